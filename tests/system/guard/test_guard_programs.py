"""Correct programs under `--guard`, and what it says it has guarded."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import BUILD, DEBIAN_PATH, INQUEST, PROGRAMS, build, inquest, run, run_report

LIBRARY = BUILD / "libinquest-guard.so"
HELLO = '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n'


@pytest.fixture(scope="module")
def uses(tmp_path_factory):
    return build("guard/uses.c", "-w", "-fno-builtin", "-pthread",
                 output=tmp_path_factory.mktemp("guard") / "uses")


def coverage(*command, modes="", **options):
    report = run_report(*command, options=[f"--guard={modes}"], status=0, **options)
    assert report["processes"] == []
    return report["guard"]


def compiled(source, *flags, **options):
    Path("program.c").write_text(source)
    return build(Path("program.c").absolute(), *flags, **options)


@pytest.mark.parametrize("modes", ["", "before", "exact", "sample", "mprotect", "budget=1M"])
def test_the_malloc_family_keeps_its_promises(uses, modes):
    coverage(uses, "family", int(modes == "exact"), modes=modes)


@pytest.mark.parametrize("modes, turns", [("", 3000), ("mprotect", 1000), ("sample", 200000)])
def test_threads_trade_blocks_while_the_process_forks(uses, modes, turns):
    parent, *children = coverage(uses, "threads", turns, modes=modes)
    assert parent["blocks"] >= 4 * turns
    assert [child["blocks"] for child in children] == [100] * 3


def test_slots_and_pages_are_clean_when_they_come_round_again(uses):
    heap, _ = coverage(uses, "churn_and_take_descriptors", 70000)
    assert heap["guarded_blocks"] == heap["blocks"] > 70000


def test_a_block_may_grow_a_little_at_a_time(uses):
    [heap] = coverage(uses, "creep", 100000)  # to copy it each time would move 320 GB
    assert heap["guarded_blocks"] > 100000


def test_a_handler_may_interrupt_the_heap(uses):
    coverage(uses, "handler")


def test_past_the_budget_it_samples_and_says_so(uses):
    [heap] = coverage(uses, "many", 2000000, modes="budget=32M")
    assert heap["blocks"] > 2000000 and 5000 < heap["guarded_blocks"] < 8192
    assert heap["reason_message"] == {"id": "guard-budget-reached", "args": {"mebibytes": 32}}


def test_the_blocks_of_a_sample_are_counted_before_a_crash_too():
    program = compiled("#include <stdlib.h>\nint main(void) {"
                       "for (int i = 0; i < 200000; i++) free(malloc(20)); abort(); }",
                       "-fno-builtin")
    [heap] = run_report(program, options=["--guard=sample"])["guard"]
    assert 200000 - 2**16 < heap["blocks"] <= 200010


@pytest.mark.parametrize("use", ["many", "many_pages"])
def test_mprotect_leaves_the_program_its_mappings(uses, use):
    limit = int(Path("/proc/sys/vm/max_map_count").read_text())
    [heap] = coverage(uses, use, 40000, modes="mprotect")
    assert heap["method"] == "mprotect" and heap["blocks"] > 40000
    assert "max_map_count" in heap["reason"] if limit < 100000 else heap["guarded_blocks"] > 20000


def test_it_works_in_a_small_address_space(uses):
    _, heap = coverage("sh", "-c", f"ulimit -v 100000; exec {uses} churn 20000")
    assert heap["guarded_blocks"] > 20000


def test_a_child_counts_however_it_ends(uses):
    heaps = coverage(uses, "endings")
    assert [(heap["name"], heap["guarded_blocks"]) for heap in heaps[1:]] == [
        ("uses", 10), ("uses", 20), ("true", 0), ("uses", 30)]
    assert heaps[2]["pid"] == heaps[3]["pid"]


@pytest.mark.parametrize("modes", ["", "sample"])
@pytest.mark.parametrize("script", [
    "PYTHONMALLOC=malloc python3 -Sc 'print(sorted(str(i * i) for i in range(999))[::99])'",
    """perl -e 'my %h = map { $_ => "x" x $_ } 1..500; print length(join "", %h), "\\n"'""",
    "seq 300 | jq -sc 'map({n: tostring}) | sort_by(.n) | .[:9]'",
    "sqlite3 :memory: 'select sum(length(hex(value))) from generate_series(1, 2000)'",
    "git init -q r; seq 999 >r/f; git -C r add f; git -C r write-tree; rm -rf r",
    "echo 'int f(int n) { return n ? n * f(n - 1) : 1; }' | gcc -O1 -S -xc -o - -",
], ids=["python3", "perl", "jq", "sqlite3", "git", "gcc"])
def test_real_programs_print_the_same(script, modes):
    env = {"PATH": DEBIAN_PATH}
    alone = run("sh", "-ec", script, env=env)
    under = inquest("run", f"--guard={modes}", "--json", "-o", "r.json", "--", "sh", "-ec", script,
                    env=env)
    assert alone.stdout and (under.stdout, under.stderr) == (alone.stdout, alone.stderr)
    report = json.loads(Path("r.json").read_text())
    assert report["processes"] == [] and all(heap["guarded"] for heap in report["guard"])
    assert sum(heap["guarded_blocks"] for heap in report["guard"]) > 50


def test_the_environment_is_the_users_and_so_is_its_preload():
    wrapper = compiled('#include <unistd.h>\npid_t getppid(void) { return 77; }', "-shared")
    script = "echo $PPID; env | grep -c 'guard.so\\|^INQUEST_GUARD'; echo $LD_PRELOAD"
    result = inquest("run", "--guard", "--", "env", f"LD_PRELOAD={wrapper}", "sh", "-c", script)
    assert result.stdout == f"77\n0\n{wrapper}\n"
    assert "guard: grep (pid " in result.stderr and "not guarded" not in result.stderr


def test_a_long_command_line_arrives_whole():
    words = ["x"] * 60000
    result = inquest("run", "--guard", "--", "/bin/echo", *words)
    assert result.stdout.split() == words and "(100%)" in result.stderr


@pytest.mark.parametrize("compiler, flags, reason", [
    ("gcc", ["-static"], "it is linked statically"),
    ("musl-gcc", [], "it uses musl"),
    ("gcc", ["-fsanitize=address"], "its malloc is that of AddressSanitizer"),
    ("gcc", ["-Wl,--no-as-needed", "-l:libjemalloc.so.2"], "its malloc is that of jemalloc"),
    ("gcc", [PROGRAMS / "guard/own_malloc.c"], "it has a malloc of its own"),
])
def test_a_program_that_cannot_be_guarded_runs_undisturbed(compiler, flags, reason):
    result = inquest("run", "--guard", "--", compiled(HELLO, *flags, compiler=compiler))
    [line] = result.stderr.splitlines()
    assert result.stdout == "hello\n" and f"the malloc heap is not guarded: {reason}" in line


def test_a_32_bit_program_hears_nothing_from_the_loader():
    result = inquest("run", "--guard", "--", "/lib32/libc.so.6")
    [line] = result.stderr.splitlines()
    assert line.endswith("it is a 32-bit program") and "GNU C Library" in result.stdout


def test_the_children_of_a_static_program_are_guarded():
    program = compiled('#include <stdlib.h>\nint main(void) { return system("ls"); }', "-static")
    assert {heap["name"]: heap["guarded"] for heap in coverage(program)} == {
        "program": False, "sh": True, "ls": True}
    warning = inquest("repeat", "-n", 2, "--guard", "--", program).stdout
    assert warning.count("warning: the malloc heap of program is not guarded") == 1


def test_other_heaps_are_named():
    program = compiled("#include <gc.h>\nint main(void) { return !GC_MALLOC(8); }", "-lgc")
    assert [(heap["allocator"], heap["guarded"]) for heap in coverage(program)] == [
        ("malloc", True), ("Boehm GC", False)]
    _, pools = coverage("/usr/bin/python3", "-Sc", "pass", modes="sample")
    assert "PYTHONMALLOC=malloc" in pools["reason"]


def test_an_installation_may_move_to_any_folder(uses):
    prefix = Path("a b:c").absolute()
    (prefix / "bin").mkdir(parents=True)
    command = [shutil.copy(INQUEST, prefix / "bin"), "run", "--guard", "--", uses, "churn", 5]
    assert "--guard needs libinquest-guard.so" in run(*command, status=125).stderr
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", BUILD / "src/guard/cmake_install.cmake")
    assert run(*command).stderr.endswith("malloc blocks guarded (100%)\n")


def test_the_library_needs_only_libc_and_no_version_of_it():
    headers = run("readelf", "--dynamic", LIBRARY).stdout
    assert headers.count("(NEEDED)") == 1 and "VERNEED" not in headers and "PATH" not in headers


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a program to another group")
def test_a_privileged_program_ignores_the_settings():
    source = "#include <stdlib.h>\nint main(void) { return (long)malloc(17) % 16; }"
    program = compiled(source, LIBRARY, f"-Wl,-rpath,{BUILD}")
    run(program, env={"INQUEST_GUARD": "exact"}, status=15)
    os.chown(program, 0, 12345)
    program.chmod(0o2755)
    run(program, env={"INQUEST_GUARD": "exact"}, status=0)
    assert coverage(program)[0]["reason"] == "it is setuid or setgid"


@pytest.mark.parametrize("modes", ["after", "before,", ",", "budget=1", "budget=0M", "budget=M"])
def test_an_unknown_mode_is_refused(modes):
    assert "before, exact, sample" in inquest("run", f"--guard={modes}", "true", status=125).stderr
