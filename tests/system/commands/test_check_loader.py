"""Libraries, versions, symbols and interpreters, each verdict held against the real loader."""

import json
import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from checking import (cc, check, held_to_truth_here, holds_when_saved, ids, library, message_ids,
                      newer_libc, only_problem, said)
from harness import GLIBC, PROGRAMS, inquest, run, run_report
from sharing import SAMPLES

LOADER = "/lib64/ld-linux-x86-64.so.2"


def test_a_newer_glibc_is_blamed_on_its_symbols():
    cc("app", "-nodefaultlibs", "new_glibc.c", newer_libc())
    file = held_to_truth_here("app", "fails")
    detail = only_problem(file, "symbol-version")["detail"]
    assert "GLIBC_2.98" in detail and "__isoc23_strtol (plain strtol" in detail
    assert file["needs"]["glibc"] == "2.98"
    assert check("--glibc", "2.98", "app")["verdict"] == "runs"
    assert "GLIBC_2.34" in check("--glibc", "2.31", "app")["problems"][0]["detail"]


def test_a_weak_symbol_still_needs_its_version():
    cc("app", "-nodefaultlibs", "-DWEAK", "new_glibc.c", newer_libc())
    assert said(only_problem(held_to_truth_here("app", "fails"), "symbol-version"),
                "version-is-for")["weak"]


def test_packed_relocations():
    cc("app", "hello.c", "-Wl,-z,pack-relative-relocs")
    assert held_to_truth_here("app", "runs")["needs"]["glibc"] == "2.36"
    assert "relr-version" in message_ids(only_problem(check("--glibc", "2.35", "app"),
                                                      "symbol-version"))
    cc("app", "hello.c", "-fuse-ld=lld", "-Wl,--pack-dyn-relocs=relr")
    only_problem(check("--glibc", "2.35", "app"), "packed-relocations")


def test_every_problem_is_reported_at_once():
    library("libgone.so", "int gone;")
    cc("app", "-nodefaultlibs", "new_glibc.c", newer_libc(), "-Wl,-z,x86-64-v4,--no-as-needed",
       "-L.", "-lgone", "-Wl,--dynamic-linker=/no/such/ld-linux-x86-64.so.2")
    assert ids(check("--cpu", "x86-64-v3", "app")) == [
        "isa-level", "missing-interpreter", "missing-library", "symbol-version"]


def test_a_missing_interpreter():
    cc("app", "hello.c", "-Wl,--dynamic-linker=/no/such/ld.so")
    problem = only_problem(held_to_truth_here("app", "fails"), "missing-interpreter")
    assert problem["culprit"] == "/no/such/ld.so"


@pytest.mark.parametrize("tags, verdict", [("disable", "runs"), ("enable", "fails")])
def test_rpath_serves_indirect_needs_and_runpath_does_not(tags, verdict):
    library("lib/libinner.so", "int inner(int x) { return 2 * x; }")
    library("lib/libouter.so", "int inner(int); int twice(int x) { return inner(x); }",
            "-Llib", "-linner")
    cc("app", "uses.c", "-Llib", "-louter", "-Wl,-rpath-link,lib",
       f"-Wl,--{tags}-new-dtags,-rpath,${{ORIGIN}}/lib")
    Path("elsewhere").mkdir()
    os.symlink("../app", "elsewhere/link")
    file = held_to_truth_here("elsewhere/link", verdict)
    if verdict == "fails":
        assert only_problem(file, "missing-library")["culprit"] == "libinner.so"
        held_to_truth_here("app", "runs", env={"LD_LIBRARY_PATH": "/nowhere:lib"})


def test_a_library_of_another_architecture_is_skipped_and_a_damaged_one_is_not():
    cc("right/libtwice.so", "-shared", "-fPIC", "twice.c")
    cc("wrong/libtwice.so", "-shared", "-fPIC", "twice.c", compiler="aarch64-linux-gnu-gcc")
    cc("app", "uses.c", "-Lright", "-ltwice")
    held_to_truth_here("app", "runs", env={"LD_LIBRARY_PATH": "wrong:right"})
    file = held_to_truth_here("app", "fails", env={"LD_LIBRARY_PATH": "wrong"})
    assert said(only_problem(file, "missing-library"), "known-elf-machine") == {"arch": "aarch64"}
    only_problem(check("wrong/libtwice.so"), "wrong-architecture")
    Path("wrong/libtwice.so").write_text("version https://git-lfs.github.com/spec/v1\n" * 9)
    file = held_to_truth_here("app", "fails", env={"LD_LIBRARY_PATH": "wrong:right"})
    problem = only_problem(file, "missing-library")
    assert {"is-git-lfs-pointer", "replace-damaged-library"} <= set(message_ids(problem))


@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
@pytest.mark.parametrize("older, missing", [("int count;", "tick"), ("void tick() {}", "count")])
def test_a_missing_symbol(hashes, older, missing):
    library("libx.so", "int count; void tick() {}", f"-Wl,--hash-style={hashes}")
    Path("app.c").write_text("extern int count; void tick(); int main() { tick(); return count; }")
    cc("app", "app.c", "-L.", "-lx", "-Wl,-rpath,$ORIGIN")
    held_to_truth_here("app", "runs")
    library("libx.so", older, f"-Wl,--hash-style={hashes}")
    problem = only_problem(held_to_truth_here("app", "fails"), "missing-symbol")
    assert problem["symbols"] == [missing] and problem["culprit"].endswith("/libx.so")


@pytest.mark.parametrize("damaged", ["libtwice.so", "app"])
def test_a_segment_that_was_moved_is_not_blamed_on_the_page_size(damaged):
    cc("libtwice.so", "-shared", "-fPIC", "twice.c")
    cc("app", "uses.c", "-L.", "-ltwice", "-Wl,-rpath,$ORIGIN")
    held_to_truth_here("app", "runs")
    run("python3", PROGRAMS / "starting/shift.py", damaged)
    problem = only_problem(held_to_truth_here("app", "fails"), "misaligned-segment")
    assert Path(problem["file"]).name == damaged


def test_a_copy_that_hides_a_better_one():
    library("new/libx.so", "int count; void tick(void) {}")
    library("old/libx.so", "int other;")
    Path("app.c").write_text("extern int count; int main() { return count; }")
    cc("app", "app.c", "-Lnew", "-lx", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/new")
    held_to_truth_here("app", "runs")
    problem = only_problem(held_to_truth_here("app", "fails", env={"LD_LIBRARY_PATH": "old"}),
                           "missing-symbol")
    assert said(problem, "path-variable") == {"variable": "LD_LIBRARY_PATH"}
    assert said(problem, "other-copy-would-do")["file"].endswith("/new/libx.so")


def test_a_plugin_may_take_symbols_from_its_host():
    library("plugin.so", "void host(void); void run(void) { host(); }")
    file = check("plugin.so")
    assert file["verdict"] == "runs" and "must define host" in file["notes"][0]


def test_a_newer_libstdcxx():
    Path("names").write_text("GLIBCXX_3.4.99 { _Z5twicei; };")
    library("new/libstdc++.so.6", "int _Z5twicei(int x) { return x; }",
            "-Wl,-soname,libstdc++.so.6,--version-script=names")
    cc("app", "-Dtwice=_Z5twicei", "uses.c", "new/libstdc++.so.6")
    inquest("profile", "-o", "server.profile")
    for file in held_to_truth_here("app", "fails"), check("--on", "server.profile", "app"):
        problem = only_problem(file, "symbol-version")
        assert "goes up to GLIBCXX_3.4.3" in problem["detail"]
        assert "GLIBCXX_3.4.99 is for twice" in problem["detail"]
        assert "-static-libstdc++" in problem["remedy"]


def install(root, source, path=None):
    copy = Path(root + (path or source))
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, copy)


def test_a_root_is_searched_by_its_own_links_and_cache():
    install("root", LOADER, "/real/ld.so")
    Path("root/lib64").mkdir()
    os.symlink("/real/ld.so", "root" + LOADER)
    install("root", "/lib/x86_64-linux-gnu/libc.so.6")
    cc("root/opt/lib/libtwice.so.1", "-shared", "-fPIC", "twice.c", "-Wl,-soname,libtwice.so.1")
    cc("app", "uses.c", "root/opt/lib/libtwice.so.1")
    only_problem(check("--root", "root", "app"), "missing-library")

    cc("root/opt/lib/glibc-hwcaps/x86-64-v3/libtwice.so.1", "-shared", "-fPIC", "twice.c",
       "-Wl,-soname,libtwice.so.1")
    Path("root/etc").mkdir()
    Path("root/etc/ld.so.conf").write_text("/opt/lib\n")
    run("ldconfig", "-r", "root", "-X")
    assert check("--root", "root", "app")["verdict"] == "runs"
    library("root/opt/lib/glibc-hwcaps/x86-64-v3/libtwice.so.1", "int other;")
    only_problem(check("--root", "root", "--cpu", "x86-64-v3", "app"), "missing-symbol")
    assert check("--root", "root", "--cpu", "x86-64-v2", "app")["verdict"] == "runs"

    cc("root/opt/bin/app", "uses.c", "root/opt/lib/libtwice.so.1", "-Wl,-rpath,$ORIGIN/../lib")
    os.remove("root/etc/ld.so.cache")
    os.symlink("/opt/bin/app", "root/app")
    assert check("--root", "root", "--cpu", "x86-64", "root/app")["verdict"] == "runs"


def test_musl_against_glibc():
    install("alpine", "/lib/ld-musl-x86_64.so.1")
    install("debian", LOADER)
    cc("with-musl", "hello.c", compiler="musl-gcc")
    cc("with-glibc", "hello.c")
    held_to_truth_here("with-musl", "runs")
    assert check("--root", "alpine", "with-musl")["verdict"] == "runs"
    for root, program, words in (("alpine", "with-glibc", "glibc, and the target has musl"),
                                 ("debian", "with-musl", "musl, and the target has glibc")):
        assert words in only_problem(check("--root", root, program), "wrong-libc")["detail"]


def test_what_a_file_is_instead():
    program = Path(cc("app", "hello.c")).read_bytes()
    run("objcopy", "--only-keep-debug", "app", "debug")
    cc("hello.o", "-c", "hello.c")
    run("ar", "rc", "lib.a", "hello.o")
    for content, words in [
            (b"", "is empty"), (b"hello\n", "is text"),
            (b"MZ\x90\0", "a Windows program"), (b"\xcf\xfa\xed\xfe", "macOS"),
            (program[:30], "cut short"), (program[:100], "cut short"),
            (program[:5000], "cut short: it has 5,000 bytes"),
            (Path("hello.o").read_bytes()[:300], "cut short"),
            (Path("lib.a").read_bytes()[:300], "archive that is cut short"),
            (Path("debug").read_bytes(), "separate debug file")]:
        Path("file").write_bytes(content)
        [line] = inquest("check", "file", status=2).stderr.splitlines()
        assert words in line
    Path("file").write_bytes(program[:-100])
    os.chmod("file", 0o755)
    only_problem(check("file"), "cut-short")
    os.mkfifo("pipe")
    assert "not a regular file" in inquest("check", "pipe", status=2).stderr


def test_damage_never_crashes_it():
    cc("lib.so", "-O3", "-g", "-shared", "-fPIC", "-DCLONES", "-mavx", "sum.c")
    cc("app", "-O3", "-DGLOBAL", "-mpopcnt", "choose.c")
    cc("sum.o", "-O3", "-mavx", "-c", "sum.c")
    run("ar", "rc", "lib.a", "sum.o")
    generator = random.Random(1)
    Path("damaged").mkdir()
    for number in range(400):
        data = bytearray(Path(("lib.so", "app", "sum.o", "lib.a")[number % 4]).read_bytes())
        for _ in range(generator.choice((2, 10, 60))):
            place = generator.choice((generator.randrange(min(len(data), 2048)),
                                      generator.randrange(len(data)))) // 4 * 4
            value = generator.choice((0, 1, 0xffffffff, 0x7fffffff, generator.randrange(1 << 14)))
            data[place:place + 4] = struct.pack("<I", value)
        Path(f"damaged/{number}").write_bytes(data)
    result = inquest("check", "--json", "--cpu", "x86-64", "damaged", status=2)
    assert len(json.loads(result.stdout)["files"]) > 200


def test_an_endless_search_is_given_up():
    library("lib/libx.so", "int x;")
    for number in range(100):
        shutil.copy("lib/libx.so", f"lib/lib{number}.so")
    folders = ":".join(f"/no/{number}" for number in range(2000))
    cc("app", "hello.c", "-Llib", "-Wl,--no-as-needed", *(f"-l{n}" for n in range(100)),
       f"-Wl,-rpath,{folders}:$ORIGIN/lib")
    assert only_problem(check("app"), "not-examined")["verdict"] == "unsure"


def refusal(*command, **options):
    [process] = run_report(*command, **options)["processes"]
    assert process["crash"]["kind"] == "load-failure"
    return process


def test_run_explains_a_refusal():
    cc("too-new", "-nodefaultlibs", "new_glibc.c", newer_libc())
    process = refusal("sh", "-c", "./too-new; true")
    assert "GLIBC_2.98" in process["crash"]["summary"]
    assert "__isoc23_strtol" in process["crash"]["details"][0]
    assert process["advice"][0]["id"] == "symbol-version"

    cc("no-loader", "hello.c", "-Wl,--dynamic-linker=/no/such/ld.so")
    assert "/no/such/ld.so" in refusal("./no-loader", status=127)["crash"]["summary"]

    cc("lib/libtwice.so", "-shared", "-fPIC", "twice.c")
    cc("app", "uses.c", "-Llib", "-ltwice")
    assert "libtwice.so" in refusal("./app", status=127)["crash"]["summary"]
    assert run_report("env", "LD_LIBRARY_PATH=lib", "./app", status=0)["processes"] == []
    assert run_report("sh", "-c", "exit 127", status=127)["processes"] == []


def test_run_explains_a_mark_above_any_processor():
    program = Path(cc("app", "hello.c", "-Wl,-z,x86-64-v4"))
    needed = struct.pack("<II", 0xc0008002, 4)
    program.write_bytes(program.read_bytes().replace(needed + b"\x09", needed + b"\x11"))
    assert "ISA level is lower" in run("./app", status=127).stderr
    assert refusal("./app", status=127)["advice"][0]["id"] == "isa-level"


def test_a_library_that_has_lost_its_versions():
    Path("names").write_text("V1 { twice; };")
    library("libx.so", "int twice(int x) { return 2 * x; }", "-Wl,--version-script=names")
    cc("app", "uses.c", "-L.", "-lx", "-Wl,-rpath,$ORIGIN")
    library("libx.so", "int twice(int x) { return 2 * x; }")
    held_to_truth_here("app", "fails" if GLIBC < (2, 41) else "runs")
    problem = only_problem(check("--glibc", "2.40", "app"), "symbol-version")
    assert said(problem["summary_message"], "library-version") == {"version": "V1"}
    library("libx.so", "int getpid(void); int twice(int x) { getpid(); return 2 * x; }")
    assert message_ids(held_to_truth_here("app", "runs")) == ["no-version-information"]


@pytest.mark.parametrize("binding, verb", [("lazy", "work"), ("now", "start")])
def test_a_missing_function_stops_the_start_only_if_it_is_bound_then(binding, verb):
    library("libx.so", "void rare(void) {}")
    Path("app.c").write_text("void rare(void); int main(int n, char **v) { if (n > 1) rare(); }")
    cc("app", "app.c", "-L.", "-lx", f"-Wl,-rpath,$ORIGIN,-z,{binding}")
    library("libx.so", "int other;")
    assert (run("./app", status=None).returncode == 0) == (binding == "lazy")
    assert inquest("check", "app", status=1).stdout.startswith(f"app will not {verb} ")
    assert only_problem(check("app"), "missing-symbol").get("after_start", False) == (
        binding == "lazy")


def test_a_program_without_permission_to_run():
    os.chmod(cc("app", "hello.c"), 0o644)
    problem = only_problem(held_to_truth_here("app", "fails"), "not-executable")
    assert problem["remedy"] == "chmod +x app"
    assert "chmod +x app" in check("--cpu", "x86-64", "app")["notes"][0]
    os.rename("app", "runnable_plugin.so")
    assert check("runnable_plugin.so")["verdict"] == "runs"


def test_this_machines_files_say_nothing_of_another_architectures():
    cc("arm", "hello.c", "-Wl,--no-as-needed", "-lm", compiler="aarch64-linux-gnu-gcc")
    assert check("--no-scan", "--cpu", "neoverse-n1", "arm")["verdict"] == "runs"
    undecoded = check("--cpu", "neoverse-n1", "arm")
    assert (undecoded["verdict"], ids(undecoded)) == ("unsure", ["not-examined"])
    only_problem(check("--no-scan", "--cpu", "neoverse-n1", "--glibc", "2.31", "arm"),
                 "symbol-version")


def test_a_refusal_has_a_finding_for_each_problem():
    library("libx.so", "int x;")
    cc("app", "-nodefaultlibs", "new_glibc.c", newer_libc(), "-L.", "-Wl,--no-as-needed", "-lx")
    process = refusal("./app", status=127)
    found = [finding["id"] for finding in process["crash"]["findings"]]
    assert found[:2] == ["needs-library", "needs-version"] and "version-is-for" in found
    assert [advice["id"] for advice in process["advice"]] == ["missing-library", "symbol-version"]
    saved = json.dumps(run_report("./app", status=127))
    [shown] = json.loads(inquest("show", "--json", "-", input=saved).stdout)["processes"]
    assert shown["crash"]["signature"] == process["crash"]["signature"]


def test_redaction_keeps_the_words_of_a_problem():
    library("Zq/libXj.so", "int x;")
    cc("Zq/XjApp", "hello.c", "-LZq", "-Wl,--no-as-needed,-rpath,/ZqHome", "-lXj")
    Path("ZqNotes.Xj").write_text("text")
    for level, name, private in (("values", "libXj.so", ["Zq"]),
                                 ("names", "…", ["Zq", "Xj"])):
        for form in ("text", "json", "markdown", "html"):
            answer = inquest("check", f"--redact={level}", "--format", form, "Zq/XjApp",
                             "ZqNotes.Xj", "ZqMissing", status=2).stdout
            answer = re.sub("`|</?code>", "", answer)
            assert f"it needs {name}, which the loader cannot find on this machine" in answer
            assert "its RUNPATH is …" in answer and "is text, not an ELF file" in answer
            assert [word for word in private if word in answer] == []


def test_many_files_and_an_unreadable_one_are_saved_whole():
    arguments = ["--glibc", "2.17", cc("app", "hello.c"), cc("twice.o", "-c", "twice.c"), "nothing"]
    printed = inquest("check", *arguments, status=2)
    assert "nothing" in printed.stderr and "\nincomplete: " in printed.stdout
    holds_when_saved(inquest("check", "--json", *arguments, status=2).stdout, printed.stdout)


def test_the_answer_of_an_earlier_release_shows_whole():
    path = SAMPLES / "check-v1.json"
    answer = json.loads(path.read_text())
    problems = [problem for file in answer["files"] for problem in file["problems"]]
    parts = [problem[key] for problem in problems for key in ("detail", "remedy")]
    parts += [answer["target"]["assumption"], *answer["unreadable"], *answer["files"][0]["notes"]]
    text = inquest("show", path).stdout
    assert len(parts) == 7 and [part for part in parts if part not in text] == []
    assert "sum will not run on x86-64-v2 with glibc 2.28: " in text
    redacted = inquest("show", "--redact=names", path).stdout
    assert all(problem["id"] in redacted for problem in problems) and "squares" not in redacted


def test_a_verdict_of_a_later_version_is_not_taken_for_a_pass():
    later = {"format": "inquest-check", "version": 1,
             "files": [{"path": "app", "verdict": "slow", "problems": []}]}
    assert inquest("show", "-", input=json.dumps(later)).stdout.startswith("app may not start")
