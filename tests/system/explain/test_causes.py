"""Each way to die gets its kind and its cause, from a core."""

import json
import re
from pathlib import Path

import pytest

import libinquest
from findings import args_of, ids
from harness import (INQUEST, PROGRAMS, WITHOUT_DEBUG_INFO, arguments, build, core_report,
                     dump_core, frame_of, run, run_report)


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def causes(request, tmp_path_factory):
    return build("causes/causes.c", request.param, "-w", "-pthread", "-fstack-protector-strong",
                 output=tmp_path_factory.mktemp("causes") / "causes")


def has_summary(crash, kind, finding, facts):
    """A fact that is a nested message is given by its id."""
    args = {name: value["id"] if isinstance(value, dict) else value
            for name, value in crash["findings"][0]["args"].items()}
    return (crash["kind"], ids(crash)[0]) == (kind, finding) and all(
        re.fullmatch(str(value), str(args.get(name))) for name, value in facts.items())


NODE_IS_NULL = {"access": "read", "size": 8, "address": "0x0", "pointer": "node", "value": "0x0"}
WILD = "0xdeadbeefdeadbeef"


@pytest.mark.parametrize("way, kind, finding, facts", [
    ("null_read", "null-dereference", "null-access", NODE_IS_NULL),
    ("null_member", "null-dereference", "null-access",
     NODE_IS_NULL | {"access": "write", "pointer": "node->next"}),
    ("wild", "bad-access", "bad-access",
     NODE_IS_NULL | {"address": WILD, "value": WILD, "why": "address-not-canonical"}),
    ("wild_call", "bad-jump", "call-to-invalid-address", {"address": WILD}),
    ("divide", "arithmetic", "integer-division-by-zero", {}),
    ("divide_least", "arithmetic", "integer-division-overflow", {}),
    ("trap", "illegal-instruction", "compiler-trap", {}),
    ("extension", "illegal-instruction", "instruction-needs-extension",
     {"instruction": "vprotb .*", "extension": "XOP"}),
    ("short_file", "bus-error", "mapped-file-too-short", {"offset": 8200, "path": "/.*/short.dat"}),
    ("canary", "stack-smash", "glibc-abort", {"words": r"\*\*\* stack smashing detected.*"}),
    ("huge_frame", "stack-overflow", "frame-too-large",
     {"function": "huge_frame", "size": r"671\d{5}"}),
    ("sent", "killed", "signal-sent", {"signal": "SIGSEGV", "pid": r"\d+", "user": r"\d+"}),
    ("abort", "abort", "abort-called", {}),
    ("old_assertion", "abort", "abort-called", {}),
    ("raised_again", "null-dereference", "null-access", NODE_IS_NULL),
    ("sent_and_raised_again", "other", "signal-raised", {"signal": "SIGSEGV"}),
    ("no_stack_for_handler", "stack-overflow", "stack-exhausted", {"function": "irregular"}),
])
def test_c(causes, way, kind, finding, facts):
    crash = core_report(dump_core(causes, way))["crash"]
    assert has_summary(crash, kind, finding, facts), crash


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2"])
@pytest.mark.parametrize("length", ["(64 << 20)", "(count << 26)"])
def test_a_frame_that_is_probed_page_by_page_has_its_whole_size(compiler, length):
    Path("probed.c").write_text(f"""int main(int count, char **words)
        {{ volatile char table[{length}]; table[count] = 1; return table[**words]; }}""")
    run(*compiler.split(), "-g", "-fstack-clash-protection", "probed.c", "-o", "probed")
    crash = core_report(dump_core("./probed"))["crash"]
    assert has_summary(crash, "stack-overflow", "frame-too-large", {}), crash
    assert abs(crash["findings"][0]["args"]["size"] - (64 << 20)) < 256


@pytest.mark.parametrize("way, kind, summary", [
    ("read_only", "bad-access", r"write of 1 byte at 0x\w+, in memory of causes that is read-only: "
                                r"`text` is 0x\w+"),
    ("double_free", "double-free", r"free\(\) was given the 24-byte block .* already free"),
    ("corrupt_heap", "heap-overflow", "the 24-byte block .* overflowed into the heap's .*"),
    ("null_hook", "bad-jump", "jump_to_hook called through a NULL function pointer"),
])
def test_the_wording_of_findings_that_nest(causes, way, kind, summary):
    crash = core_report(dump_core(causes, way))["crash"]
    assert (crash["kind"], bool(re.fullmatch(summary, crash["summary"]))) == (kind, True), crash


def test_a_misaligned_pointer_that_is_freed(causes):
    """Whether the pointer can still be found depends on how glibc was compiled."""
    crash = core_report(dump_core(causes, "invalid_free"))["crash"]
    assert (crash["kind"], crash["abort_message"]) == ("invalid-free", "free(): invalid pointer")
    assert ids(crash)[0] == "glibc-abort" or "is 1 byte into the 72-byte block" in crash["summary"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_access_in_a_core_from_aarch64(level):
    program = build("causes/causes.c", level, "-w", "-static", compiler="aarch64-linux-gnu-gcc")
    run("sh", "-c", 'echo 0 >/proc/self/coredump_filter; exec "$@"', "sh", "qemu-aarch64",
        "-s", 262144, program, "null_member", status=None, cores=True)
    [core] = Path.cwd().glob("qemu_*.core")
    crash = core_report(core, "--exe", program)["crash"]
    assert has_summary(crash, "null-dereference", "null-access",
                       NODE_IS_NULL | {"access": "write", "pointer": "node->next"}), crash


IN_PID_NAMESPACE = ["unshare", "-rpf", "--kill-child", "sh", "-c", '"$@"; true', "sh"]


def test_an_abort_in_a_pid_namespace_is_not_taken_for_anothers_signal(causes):
    [process] = run_report(*IN_PID_NAMESPACE, causes, "assertion")["processes"]
    assert process["crash"]["kind"] == "assertion"


def test_assertions_that_glibc_does_not_keep():
    musl = build("causes/causes.c", "-O2", "-w", compiler="musl-gcc")
    crash = core_report(core := dump_core(musl, "assertion"))["crash"]
    assert args_of(crash, "assertion-failed") == [{"condition": "zero == 9"}]
    core.unlink()
    checked = build("causes/exceptions.cc", "-D_GLIBCXX_ASSERTIONS", "-w", compiler="g++")
    [failed] = args_of(core_report(dump_core(checked, "index"))["crash"], "assertion-failed")
    assert "__n < this->size()" in failed["condition"]


@pytest.mark.parametrize("before, way", [
    ([], "deadlock"), ([], "inheriting_deadlock"), (IN_PID_NAMESPACE, "deadlock")])
def test_a_deadlock_is_named_with_its_mutexes(causes, before, way):
    report = run_report(*before, causes, way, options=["--timeout", "2"], status=124)
    [process] = [each for each in report["processes"] if each["name"] == "causes"]
    assert process["crash"]["kind"] == "deadlock"
    first, second = sorted(process["threads"], key=lambda thread: thread["id"] != process["pid"])
    assert first["waits_for"] == f"mutex `journal`, held by thread {second['id']}"
    assert second["waits_for"] == f"mutex `accounts`, held by thread {first['id']}"


def test_recursion_without_a_period_keeps_both_ends(causes):
    process = core_report(dump_core(causes, "no_period"))
    [thread] = process["threads"]
    assert process["crash"]["kind"] == "stack-overflow"
    assert thread["omitted"]["count"] > 10000 >= len(thread["frames"]) - 10
    assert frame_of(process, "main")["line"]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -static"])
def test_cpp_exceptions(flags):
    program = build("causes/exceptions.cc", *flags.split(), "-w", "-pthread", compiler="g++")
    for way, summary in {
        "second-base": "Late: too late",
        "own-what": "Own: its own words",
        "virtual-base": "Shared: through a virtual base",
        "member": ("Kept: words that", 'Kept, which holds the text "words that'),
        "number": "int: 42",
        "text": "char const*: plain text",
        "noexcept": "std::out_of_range: vector::_M_range_check: __n (which is 3)",
        "rethrown": "std::runtime_error: kept for later",
        "thread": "std::runtime_error: in a thread",
        "none": "std::terminate was called",
    }.items():
        core = dump_core(program, way)
        crash = core_report(core)["crash"]
        core.unlink()
        assert crash["summary"].startswith(summary), way
        assert crash["kind"] == ("abort" if way == "none" else "uncaught-exception")
    crash = core_report(dump_core(program, "memory"))["crash"]
    assert args_of(crash, "uncaught-exception") == [{"type": "std::bad_alloc"}]


def test_go_panics():
    run("go", "build", "-o", "panics", PROGRAMS / "causes/panics.go", env={"CGO_ENABLED": "0"})
    for way, message in {
        "text": "no such text",
        "error": "disk on fire",
        "index": "runtime error: index out of range [5] with length 2",
        "number": "-2",
        "record": "it panicked; the message went to its standard error",
        "fatal": "Go's runtime met a fatal error: sync: unlock of unlocked mutex",
    }.items():
        report = run_report("./panics", way, env={"GOTRACEBACK": "crash"})
        assert report["processes"][0]["crash"]["summary"] == message


def test_rust_panics():
    program = build("causes/panics.rs", "-C", "panic=abort", compiler="rustc")
    for way, message in {
        "constant": "plain words",
        "formatted": "formatted went wrong",
        "index": "index out of bounds: the len is 2 but the index is 5",
    }.items():
        core = dump_core(program, way)
        process = core_report(core)
        core.unlink()
        assert (process["crash"]["kind"], process["crash"]["summary"]) == ("panic", message)
    values = arguments(frame_of(process, "panics::pick"))
    assert (values["index"], values["label"], values["limit"]) == ("5", '"tea"', "Some(3)")


@pytest.fixture(scope="module")
def in_main(tmp_path_factory):
    return build("causes/in_main.cc", "-w", compiler="clang++-19",
                 output=tmp_path_factory.mktemp("in_main") / "in_main")


@pytest.mark.parametrize("way, kind, finding, facts", [
    ("abort", "abort", "abort-called", {}),
    ("raise", "abort", "signal-raised", {"signal": "SIGABRT"}),
    ("kill", "abort", "signal-raised", {"signal": "SIGABRT"}),
    ("pthread_kill", "abort", "signal-raised", {"signal": "SIGABRT"}),
    ("trap", "illegal-instruction", "verbose-trap", {"text": "ZqLicence: ZqCustomer has no seat"}),
    ("code 4", "bad-access", "bad-address", {"why": "protection-key"}),
    ("code 8", "bad-access", "earlier-wrong-memory-tag", {}),
    ("code 9", "bad-access", "bad-address", {"why": "wrong-memory-tag"}),
    ("code 10", "bad-jump", "control-flow-protection", {}),
    ("code -2", "other", "signal-from-event", {"signal": "SIGSEGV"}),
    ("code 77", "other", "unknown-segv-code", {"code": 77}),
    ("code 2", "bad-access", "bad-address", {"why": "address-protected"}),
])
def test_nothing_is_claimed_that_the_stack_and_the_signal_do_not_show(in_main, way, kind, finding,
                                                                      facts):
    command = [in_main, *way.split()]
    for process in (run_report(*command)["processes"][0], core_report(dump_core(*command)),
                    libinquest.only_process(libinquest.preloaded_report(*command, status=None))):
        crash = process["crash"]
        assert has_summary(crash, kind, finding, facts), crash
        if way == "code 2":
            assert crash["findings"][0]["args"]["why"]["args"]["why"]["id"] == (
                "memory-refused-though-allowed")


def test_an_assertion_that_was_survived_is_not_blamed_for_a_raise(in_main):
    crash = core_report(dump_core(in_main, "raise-after-assertion"))["crash"]
    assert has_summary(crash, "abort", "signal-raised", {"signal": "SIGABRT"})


def test_without_symbols_an_abort_is_not_told_from_a_raise():
    program = build("causes/in_main.cc", "-w", "-static", "-s", compiler="g++")
    for way in ("raise", "abort"):
        [process] = run_report(program, way)["processes"]
        assert has_summary(process["crash"], "abort", "signal-raised", {"signal": "SIGABRT"})


def test_the_kernels_signal_is_not_taken_for_the_programs_own(in_main):
    [process] = run_report(in_main, "file-size")["processes"]
    assert ids(process["crash"])[0] in ("sigxfsz", "file-size-limit")


def hung(*command, before=()):
    run(*before, INQUEST, "run", "--json", "-o", "report.json", "--timeout", "1", "--", *command,
        status=124)
    report = json.loads(Path("report.json").read_text())
    return next(each for each in report["processes"] if each["name"] == "join")


def test_a_deadlock_through_a_join_is_found_without_libcs_symbols():
    process = hung(build("causes/join.c", "-pthread"), "held", before=WITHOUT_DEBUG_INFO)
    assert process["crash"]["kind"] == "deadlock"


def test_the_state_that_a_join_waits_on_is_not_taken_for_a_threads_id():
    """musl's is 2, as is glibc's since 2.43; and so is the id of this process's main thread."""
    process = hung(*IN_PID_NAMESPACE, build("causes/join.c", "-static", compiler="musl-gcc"))
    main, worker = sorted(process["threads"], key=lambda thread: thread["id"] != process["pid"])
    assert (process["crash"]["kind"], main["waits_for"]) == (
        "hang", f"thread {worker['id']} to end")
