"""`inquest symbolize` on logs that real printers wrote, and on bare addresses."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import INQUEST, PROGRAMS, build, core_report, dump_core, inquest, run
from logs import UNVERIFIED, symbolize

SOURCE = (PROGRAMS / "logs/printer.c").read_text().splitlines()
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


def at(function, mark=None):
    [line] = [n for n, text in enumerate(SOURCE, 1) if text.endswith(f"// {mark or function}")]
    return f"{function} at {PROGRAMS}/logs/printer.c:{line}"


STACK = [f"{at('print_here')}, inlined in {at('descend', 'innermost')}", at("exported"), at("main")]
AT_FAULT = [at("descend", "fault"), at("exported"), at("main")]


def output_of(*command, **options):
    return run(*command, status=None, **options).stdout


@pytest.mark.parametrize("flags", ["-pie", "-rdynamic", "-no-pie", "-no-pie -rdynamic"])
def test_glibc(flags):
    names, _ = symbolize(output_of(build("logs/printer.c", *flags.split())))
    assert names[:3] == STACK
    assert names[3].startswith("__libc_start_call_main at ")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_sanitizers(compiler):
    program = build("logs/printer.c", "-fsanitize=address", compiler=compiler)
    log = run(program, status=None, env={"ASAN_OPTIONS": "symbolize=0:color=always"}).stderr
    assert symbolize(log)[0][:3] == AT_FAULT


def test_gdb_on_a_stripped_copy():
    program = build("logs/printer.c")
    run("strip", program, "-o", "bare")
    log = output_of("gdb", "-nx", "-batch", "-ex", "run >/dev/null", "-ex", "bt", "./bare")
    assert "in ?? ()" in log
    assert "--exe" in symbolize(log)[1]
    assert symbolize(log, "--exe", program)[0][:3] == AT_FAULT


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-rdynamic", "-Wl,--build-id=none"])
def test_an_unstripped_copy_under_another_name(flags):
    program = build("logs/printer.c", flags, output="with-symbols")
    run("strip", program, "-o", "app")
    log = output_of("./app")
    assert symbolize(log)[0][:3] != STACK
    for given in [program], ["app", program], [program, "app"]:
        assert symbolize(log, *(f"--exe={each}" for each in given))[0][:3] == STACK, given
    other = build("logs/printer.c", flags, "-Wl,--build-id=0x01" if flags == "-pie" else "-O1",
                  output="other")
    run("objcopy", "--only-keep-debug", program, "only-debug")
    for given in other, "only-debug":
        assert symbolize(log, "--exe", given)[0] == symbolize(log)[0], given


def test_a_fault_just_after_a_call_is_not_taken_for_the_call():
    fault = f"use at {PROGRAMS}/logs/after_call.c:13"
    program = build("logs/after_call.c", "-O1")
    run("strip", program, "-o", "bare")
    log = output_of("gdb", "-nx", "-batch", "-ex", "handle SIGSEGV nostop", "-ex", "run handled",
                    "-ex", "bt full", "./bare")
    assert symbolize(log, "--exe", program)[0][1] == fault

    program = build("logs/after_call.c", "-O1", "-fsanitize=leak")
    log = run(program, status=None, env={"LSAN_OPTIONS": "symbolize=0"}).stderr
    assert symbolize(log)[0][0] == fault


def test_systemds_frame_in_no_file():
    assert symbolize("#4  0x00007f0000001234 n/a (n/a + 0x0)\n") == (
        [], "inquest: named 0 of 1 frame; 1 in no file\n")


def test_formats_written_from_a_real_crash():
    program = build("logs/printer.c")
    process = core_report(dump_core(program))
    frames = [(int(frame["address"], 16), int(frame["offset"], 16))
              for frame in process["threads"][0]["frames"][:3]]
    base = frames[0][0] - frames[0][1]
    [build_id] = [each["build_id"] for each in process["modules"] if each["path"] == str(program)]
    styles = {
        "systemd": "  #{n}  0x{address:016x} n/a (printer + 0x{offset:x})",
        "llvm": " #{n} 0x{address:016x} ({path}+0x{offset:x})",
        "llvm, no symbolizer": "{n}  printer   0x{address:016x}",
        "jvm": "C  [printer+0x{offset:x}]",
        "mono": "\t0x{address:x} - {path} : (null)",
        "mono, trimmed": "\t0x{address:x} - {path} :",
        "tsan": "    #{n} <null> <null> (printer+0x{offset:x})",
        "old mono": "\t{path}() [0x{address:x}]",
        "crystal": "[0x{address:x}] ?? +{address} in printer",
        "markup": "{{{{{{bt:{n}:0x{address:016x}:{kind}}}}}}}",
    }
    headers = {
        "systemd": f"Module {program} with build-id {build_id}\n",
        "markup": f"{{{{{{reset}}}}}}\n{{{{{{module:0:moved:elf:{build_id}}}}}}}\n"
                  f"{{{{{{mmap:{base + 0x1000:#x}:0x1000:load:0:rx:0x1000}}}}}}\n",
    }
    for style, form in styles.items():
        log = headers.get(style, "") + "".join(
            form.format(n=n, address=address, offset=offset, path=program,
                        kind="ra" if n else "pc") + "\n"
            for n, (address, offset) in enumerate(frames))
        assert symbolize(log, "--exe", program)[0] == AT_FAULT, style

    address, offset = frames[0]
    for where in (f"{offset:x},{base + 0x1000:x}+1000", f"{base + 0x1000:x}+1000"):
        log = (f"[ 12.5] printer[7]: segfault at 0 ip {address:016x} sp 00007ffd00000000 error 4 "
               f"in printer[{where}] likely on CPU 0\n")
        assert symbolize(log)[0] == AT_FAULT[:1]
        assert symbolize(log.replace("+1000", "+5000"))[0] == []
    other = f"Module {program} with build-id 00ff\n" + styles["systemd"].format(
        n=0, address=address, offset=offset)
    names, notes = symbolize(other)
    assert not names and "another build" in notes


def test_llvms_own_stack_dump():
    Path("crash.c").write_text("#pragma clang __debug parser_crash\n")
    log = run("clang-19", "-fno-crash-diagnostics", "-c", "crash.c", status=None,
              env={"LLVM_DISABLE_SYMBOLIZATION": "1"}).stderr
    names, _ = symbolize(log)
    assert "<signal handler called>" in names
    assert any(name.startswith("__libc_start_main_impl at ") for name in names)


@pytest.mark.parametrize("save", [
    lambda log: log.replace("\n", "\r\n").encode(),
    lambda log: log.replace("\n", "\r").encode(),
    lambda log: log.encode("utf-8-sig"),
    lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    lambda log: ("\ufeff" + log).encode("utf-16-be"),
    lambda log: re.sub("(?m)^(?=.)", "> > ", log).encode(),
    lambda log: re.sub("(?m)^(?=.)", "2026-03-02T09:14:08.120Z [worker 3] ", log).encode(),
    lambda log: re.sub(r"(0x\w+)", "\033[1;33m\\1\033[0m", log).encode(),
    lambda log: b"\xff\xfd" + b"x" * 200000 + b"\n" + log.encode(),
], ids="crlf cr bom utf-16 utf-16-be quoted stamped coloured long-line".split())
def test_logs_as_people_paste_them(save):
    saved = save(output_of(build("logs/printer.c")))
    Path("log").write_bytes(saved)
    output = inquest("symbolize", "log", text=False).stdout
    assert [name.decode() for name in re.findall(b"  => ([^\r\n]*)", output)][:3] == [
        name + UNVERIFIED for name in STACK]
    if b"\0" not in saved:
        assert re.sub(b"  => [^\r\n]*", b"", output) == saved.removeprefix(b"\xef\xbb\xbf")


def test_utf16_without_a_mark_is_refused_with_its_cause():
    Path("log").write_bytes(output_of(build("logs/printer.c")).encode("utf-16-be"))
    result = inquest("symbolize", "log", status=2)
    assert "no byte-order mark" in result.stderr and not result.stdout


@pytest.mark.parametrize("path", ["my dir/printer", "my printer", "Tools (x86)/printer"])
@pytest.mark.parametrize("before", ["", "Mar  2 09:14:08 host /bin/job: "])
def test_a_path_with_spaces(path, before):
    Path(path).parent.mkdir(exist_ok=True)
    program = build("logs/printer.c", output=path)
    logs = [re.sub("(?m)^(?=.)", before, output_of(name)) for name in (program, f"./{path}")]
    for log in logs:
        assert symbolize(log)[0][:3] == STACK
    Path("moved").mkdir()
    moved = program.rename(Path("moved", program.name))
    assert symbolize(logs[0], "--exe", moved)[0][:3] == STACK


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_a_second_pass_adds_only_what_is_new(flags):
    program = build("logs/printer.c", flags)
    log = output_of(program)
    named = inquest("symbolize", input=log).stdout
    assert inquest("symbolize", input=named).stdout == named
    run("cp", program, "whole")
    run("strip", "-g", program)
    assert inquest("symbolize", input=named).stdout == named
    partly = inquest("symbolize", input=log).stdout
    assert f"=> main{UNVERIFIED}\n" in partly
    os.replace("whole", program)
    assert inquest("symbolize", input=partly).stdout == named


@pytest.mark.parametrize("log", [
    "{libc}(+0x2724a)[0x7f000002724a]\n[0x41e2b0f5]\n",
    "#0  0x00007f000002724a in ?? () from {libc}\n#1  0x00007f0040001008 in ?? ()\n",
], ids=["glibc", "gdb"])
def test_generated_code_is_not_taken_for_the_programs(log):
    notes = symbolize(log.format(libc=LIBC))[1]
    assert "JIT" in notes and "--exe" not in notes


def test_recursion_is_folded_on_request():
    log = output_of(build("logs/printer.c"), "deep")
    assert symbolize(log)[0].count(at("descend")) == 40
    folded = inquest("symbolize", "--fold", input=log).stdout
    assert folded.count(at("descend")) == 1 and "[the line above comes 40 times]" in folded


def test_a_live_pipe_is_answered_before_it_ends():
    log = output_of(build("logs/printer.c"))
    with subprocess.Popen([INQUEST, "symbolize"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as child:
        child.stdin.write(log)
        child.stdin.flush()
        assert STACK[0] in child.stdout.readline()


def test_another_build_gives_no_names():
    log = output_of(build("logs/printer.c"))
    build("logs/printer.c", "-O2", "-fpatchable-function-entry=77")
    names, notes = symbolize(log)
    assert "no match" in notes and not any("printer.c" in name for name in names)


def test_bad_input():
    Path("text").write_text("words\n")
    for arguments in (["absent"], ["."], ["--exe", "text", "text"], ["-o", "text", "text"]):
        assert len(inquest("symbolize", *arguments, status=2).stderr.splitlines()) == 1
    assert Path("text").read_text() == "words\n"


def test_bases_from_bare_addresses():
    logger = build("logs/logger.c", "-O1")
    result = run(logger, status=11)
    _, program_base, _, libc_base = result.stdout.split()
    names, notes = symbolize(result.stderr, "--exe", logger)
    assert f"logger was loaded at {program_base}: " in notes
    assert f"libc.so.6 was loaded at {libc_base}: " in notes
    functions = [name.split(" at ")[0] for name in names]
    assert functions[:5] == ["print_backtrace", "on_fault", "<signal handler called>", "weight",
                             "by_weight"]
    assert functions[functions.index("rank"):][:3] == ["rank", "report", "main"]
    assert "crash reporter" not in notes

    _, notes = symbolize(run(logger, "3", status=11).stderr, "--exe", logger)
    assert "these frames are the crash reporter itself" in notes and "inquest run" in notes

    names, notes = symbolize(result.stderr, "--exe", "/usr/bin/perl")
    assert "no match for /usr/bin/perl" in notes and not any("Perl" in name for name in names)


def return_addresses(path):
    listing = run("objdump", "-d", "--no-show-raw-insn", path).stdout
    return [int(address, 16) for address in re.findall(r"\tcall .*\n +([0-9a-f]+):", listing)]


def test_a_thousand_trials_recover_most_and_never_err():
    seeded, sites = random.Random(1), return_addresses(LIBC)
    bases = seeded.sample(range(0x550000000000, 0x7f0000000000, 1 << 24), 1000)
    bases = [base + seeded.randrange(4096) * 4096 for base in bases]
    log = "".join("".join(f"[{base + site:#x}] ???\n" for site in seeded.sample(sites, 5))
                  + "\n" * 10 for base in bases)
    found = {int(base, 16) for base in re.findall(r"at (0x\w+):", symbolize(log, "--exe", LIBC)[1])}
    assert found <= set(bases) and len(found) >= 950

    os.symlink("/bin/bash", "other")
    assert "other was loaded" not in symbolize(log, "--exe", "other")[1]


@pytest.mark.parametrize("module", ["Module printer, build-id={}",
                                    "Module /opt/printer from deb shop, build-id={}"])
def test_names_are_sure_only_where_the_log_gives_the_build_id(module):
    program = build("logs/printer.c")
    [offset] = re.findall(r"^0*(\w+) T main$", run("nm", program).stdout, re.M)
    [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)

    def entry(line):
        return ("Process 7 (printer) of user 0 dumped core.\n\n" + line + "\n"
                f"#0  0x{0x555500000000 + int(offset, 16):016x} n/a (printer + 0x{offset})\n")

    log = "".join(map(entry, [module.format(build_id), "Module printer from deb shop-1.amd64",
                              module.format(build_id[::-1])]))
    result = inquest("symbolize", input=log)
    sure, unsure = re.findall("  => (.*)", result.stdout)
    assert sure.startswith("main at ") and unsure == sure + UNVERIFIED
    assert "the log is from another build" in result.stderr
    assert inquest("symbolize", input=result.stdout).stdout == result.stdout
