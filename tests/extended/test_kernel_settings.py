"""What only another kernel's settings show: Yama, and systemd-coredump's store and journal.

All run in one guest, on Debian's own kernel."""

import json
import re

import pytest

from guest import ANN, BOB, Guest, as_user
from harness import BUILD, PROGRAMS, build, functions, run

STORE = "/var/lib/systemd/coredump"
SOURCE = (PROGRAMS / "logs/printer.c").read_text().splitlines()
FAULT = 1 + next(i for i, line in enumerate(SOURCE) if line.endswith("// fault"))
EXPORTED = 1 + next(i for i, line in enumerate(SOURCE) if line.endswith("// exported"))


@pytest.fixture(scope="module")
def machine(guest_disk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in ("inquest", "libinquest-preload.so"):
        run("strip", "-o", folder / name, BUILD / name)
    run("strip", "-o", folder / "printer", build("logs/printer.c", output=folder / "unstripped"))
    disk = guest_disk("amd64", ["systemd-coredump", "libdw1"])
    with Guest(disk, tmp_path_factory.mktemp("guest")) as guest:
        guest.put("/usr/bin", *folder.iterdir())
        guest.run("chmod 1777 /tmp; mkdir /built; cp /usr/bin/unstripped /built/printer; "
                  "systemd-sysusers; systemctl start systemd-coredump.socket")
        yield guest


def only_process(output):
    start = re.search(r"^\{(?!\{)", output, re.MULTILINE)  # markup has three braces
    assert start, output
    [process] = json.JSONDecoder().raw_decode(output, start.start())[0]["processes"]
    return process


def crash(machine, uid, program):
    """Returns once systemd has stored the core and written of it."""
    pid = machine.run(as_user(uid, f"cd /; {program} >/dev/null & echo $!; wait")).split()[0]
    machine.run(f"until coredumpctl -q info {pid} >/dev/null 2>&1; do sleep 0.5; done")
    return int(pid)


def test_the_kernel_is_debian_12s(machine):
    assert machine.run("uname -r").startswith("6.1.")


def test_an_empty_store_is_explained(machine):
    machine.run(f"rm -f {STORE}/*")
    assert "systemd-coredump takes them" in machine.run("inquest core", status=2)


def test_each_user_finds_their_own_newest_core_in_systemds_store(machine):
    machine.run(f"rm -f {STORE}/*")
    anns = crash(machine, ANN, "unstripped")
    assert f"try: sudo inquest core {STORE}/" in machine.run(as_user(BOB, "inquest core"), status=2)
    bobs = crash(machine, BOB, "unstripped")
    for uid, pid in [(ANN, anns), (BOB, bobs), (0, bobs)]:
        output = machine.run(as_user(uid, "inquest core --json"))
        process = only_process(output)
        assert "in systemd's store" in output and process["pid"] == pid
        assert functions(process)[:3] == ["descend", "exported", "main"]
    piped = only_process(machine.run(f"coredumpctl -q dump {anns} | inquest core --json -"))
    assert (piped["pid"], piped["crash"]["kind"]) == (anns, "null-dereference")


@pytest.fixture(scope="module")
def stripped_crash(machine):
    return crash(machine, ANN, "printer")


@pytest.mark.parametrize("printer", ["coredumpctl info {}", "journalctl COREDUMP_PID={}",
                                     "journalctl -o cat COREDUMP_PID={}"])
def test_the_journals_frames_are_named(machine, stripped_crash, printer):
    log = printer.format(stripped_crash)
    assert "printer + 0x" in machine.run(log)
    named = machine.run(f"{log} | inquest symbolize --exe /built/printer")
    assert re.search(rf"#0 .* descend at \S*printer.c:{FAULT}\b", named), named
    assert re.search(rf"#1 .* exported at \S*printer.c:{EXPORTED}\b", named), named


@pytest.mark.parametrize("printer", ["dmesg", "journalctl -k"])
def test_the_kernels_segfault_line_is_named(machine, printer):
    pid = crash(machine, ANN, "unstripped")
    named = machine.run(rf"{printer} | grep 'unstripped\[{pid}\]: segfault' | inquest symbolize")
    assert re.search(rf"descend at \S*printer.c:{FAULT}\b", named), named


# ---- Yama ----

RUN = "inquest run --json -o - unstripped"
SUDO = "run inquest with sudo"


@pytest.fixture
def sleeper(machine):
    """A process of Ann's that descends from no inquest."""
    pid = machine.run(as_user(ANN, "sleep 600 >/dev/null 2>&1 & echo $!")).strip()
    yield pid
    machine.run(f"kill {pid}")


def set_scope(machine, scope):
    machine.run(f"sysctl kernel.yama.ptrace_scope={scope}")


def assert_attaches(machine, uid, pid):
    process = only_process(machine.run(as_user(uid, f"inquest attach --json {pid}")))
    assert process["threads"][0]["stop_reason"] == "outermost"
    return process


def assert_runs(machine, uid):
    process = only_process(machine.run(as_user(uid, RUN), status=139))
    assert functions(process)[:3] == ["descend", "exported", "main"]


def refusal(machine, uid, command, status):
    [line] = machine.run(as_user(uid, command), status=status).splitlines()
    return line


def follow_sysctl(machine, advice):
    machine.run(re.search(r"'sudo (sysctl [^']*)'", advice)[1])


def test_scope_1_lets_run_work_and_each_remedy_for_attach_helps(machine, sleeper):
    set_scope(machine, 1)
    assert_runs(machine, ANN)
    assert refusal(machine, BOB, f"inquest attach {sleeper}", 2).endswith(SUDO)
    advice = refusal(machine, ANN, f"inquest attach {sleeper}", 2)
    assert "ptrace_scope" in advice and SUDO in advice
    assert_attaches(machine, 0, sleeper)
    follow_sysctl(machine, advice)
    assert_attaches(machine, ANN, sleeper)
    assert "as that user" in refusal(machine, BOB, f"inquest attach {sleeper}", 2)


def test_scope_1_lets_run_read_a_process_that_has_lost_its_parent(machine):
    set_scope(machine, 1)
    script = "( (sleep 1; exec unstripped 2>&3) & ) 3>&1 | cat"
    output = machine.run(as_user(ANN, f"inquest run --json -o - sh -c '{script}'"), status=None)
    assert functions(only_process(output))[:3] == ["descend", "exported", "main"]


def test_scope_1_lets_its_user_into_a_process_that_the_library_suspended(machine):
    set_scope(machine, 1)
    pid = machine.run(as_user(ANN, "INQUEST_SUSPEND=1 LD_PRELOAD=/usr/bin/libinquest-preload.so "
                                   "unstripped >/dev/null 2>&1 & echo $!")).strip()
    machine.run(f"until grep -q 'State:.T' /proc/{pid}/status; do sleep 0.2; done")
    assert "descend" in functions(assert_attaches(machine, ANN, pid))
    machine.run(f"kill -9 {pid}")


def test_scope_2_leaves_both_to_root_and_run_asks_for_no_more_than_it_needs(machine, sleeper):
    set_scope(machine, 2)
    assert_runs(machine, 0)
    assert_attaches(machine, 0, sleeper)
    assert SUDO in refusal(machine, ANN, f"inquest attach {sleeper}", 2)
    advice = refusal(machine, ANN, RUN, 125)
    assert SUDO in advice and "ptrace_scope=1" in advice
    follow_sysctl(machine, advice)
    assert_runs(machine, ANN)


def test_scope_3_refuses_even_root_and_leaves_cores_and_the_library(machine, sleeper):
    set_scope(machine, 3)  # for good, so this test is the last
    for uid in (0, ANN):
        for command, status in [(RUN, 125), (f"inquest attach {sleeper}", 2)]:
            advice = refusal(machine, uid, command, status)
            assert "ptrace_scope is 3" in advice and "'inquest core'" in advice
    pid = crash(machine, ANN, "unstripped")
    assert only_process(machine.run(as_user(ANN, "inquest core --json")))["pid"] == pid
    output = machine.run(as_user(ANN, "INQUEST_FORMAT=json "
                                 "LD_PRELOAD=/usr/bin/libinquest-preload.so unstripped"), 139)
    assert functions(only_process(output))[:3] == ["descend", "exported", "main"]
