"""`inquest catch`, and the manual's systemd unit, on a real kernel with real systemd.

All run in one guest. Nothing here touches this machine's own core_pattern."""

import json
import re
from pathlib import Path

import pytest

import schemas
from cases import ids_within
from guest import ANN, BOB, Guest, as_user
from harness import INQUEST, ROOT, arguments, build, frame_of, functions, run
from live import wait_until
from sharing import SAMPLES

STORE = "/var/lib/inquest"
RECORD = "/etc/sysctl.d/zz-inquest-catch.conf"
SETTINGS = "sysctl -n kernel.core_pattern kernel.core_pipe_limit"
# pgrep's own command line does not begin so.
HANDLERS = "pgrep -f '^/usr/bin/inquest catch'"
SETTLE = f"while {HANDLERS} >/dev/null; do sleep 0.2; done"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    run("strip", "-o", folder / "inquest", INQUEST)
    build("servers/victim.c", "-pthread", output=folder / "victim")
    build("servers/victim.c", "-pthread", "-static", output=folder / "static")
    build("servers/master.c", output=folder / "master")
    return folder


@pytest.fixture(scope="module")
def booted(guest_disk, programs, tmp_path_factory):
    with Guest(guest_disk(), tmp_path_factory.mktemp("guest")) as machine:
        machine.put("/usr/bin", *programs.iterdir())
        yield machine


@pytest.fixture
def bare(booted):
    booted.run(f"rm -rf {STORE} {RECORD} /tmp/*; chmod 1777 /tmp; sysctl kernel.core_pattern=core "
               "kernel.core_pipe_limit=0 fs.suid_dumpable=0 kernel.yama.ptrace_scope=0; dmesg -C")
    return booted


@pytest.fixture
def machine(bare):
    bare.run("inquest catch --install")
    return bare


def crash(machine, command):
    assert machine.run(f"exec 2>/dev/null; ({command}); echo $?; {SETTLE}") == "139\n"


def kept(machine, ending, store=STORE):
    return {path: data for path, data in machine.get(store).items() if path.endswith(ending)}


def only_report(machine, owner):
    [(path, text)] = kept(machine, ".json").items()
    assert Path(path).parent.name == str(owner) and schemas.problems(json.loads(text)) == []
    return json.loads(text)["processes"][0]


def test_it_installs_only_when_asked_lasts_over_a_boot_and_puts_back_what_it_replaced(bare):
    bare.run("sysctl 'kernel.core_pattern=|/bin/other %p' kernel.core_pipe_limit=16")
    before = bare.run(SETTINGS)
    bare.run("inquest catch", status=1)
    bare.run(as_user(ANN, "inquest catch --install"), status=2)
    assert bare.run(SETTINGS) == before
    assert "|/bin/other %p" in bare.run("inquest catch --install")
    bare.run("inquest catch --install --report-dir /var/crashes")
    installed = bare.run(SETTINGS)
    bare.reboot()
    assert bare.run(SETTINGS) == installed != before
    crash(bare, "victim")
    assert "charge" in bare.run("inquest catch && inquest core")
    bare.run(f"inquest catch --uninstall && ! test -e {RECORD}")
    assert bare.run(SETTINGS) == before and len(kept(bare, ".json", "/var/crashes")) == 1


def test_uninstall_reads_the_sample_and_leaves_a_later_handler_alone(machine):
    machine.put("/tmp", SAMPLES / "catch-v1.conf")
    machine.run(f"cp /tmp/catch-v1.conf {RECORD}; inquest catch --uninstall")
    assert re.fullmatch(r"\|/lib/systemd/systemd-coredump .* %h\n16\n", machine.run(SETTINGS))
    machine.run("inquest catch --install; sysctl kernel.core_pattern=later; "
                f"inquest catch --uninstall && ! test -e {RECORD}")
    assert machine.run(SETTINGS) == "later\n0\n"


@pytest.mark.parametrize("command", [
    "cp /usr/bin/inquest /tmp; /tmp/inquest catch --install",
    "inquest catch --install --report-dir /tmp/store",
    "inquest catch --install --report-dir '/var/my crashes'",
    "unshare -pf --mount-proc inquest catch --install",
])
def test_it_will_not_install_what_is_unsafe(bare, command):
    bare.run(command, status=2)
    assert bare.run(f"{SETTINGS}; ! test -e {RECORD}") == "core\n0\n"


def test_a_users_crash_is_read_in_place_and_is_theirs_alone(machine, programs):
    machine.run("sysctl kernel.yama.ptrace_scope=2")
    crash(machine, as_user(ANN, "victim 300 thread"))
    process = only_report(machine, ANN)
    assert process["command"] == ["victim", "300", "thread"]
    assert process["crash"]["kind"] == "null-dereference"
    assert process["threads"][0]["name"] == "teller" and "main" in functions(process, 1)
    assert "ZqCard" in arguments(frame_of(process, "charge"))["card"]
    [core] = kept(machine, ".core").values()
    assert len(core) < 1 << 20 and b"K" * 32 not in core and "KKKK" not in str(process)
    assert machine.run(f"stat -c '%u %a' {STORE}/* {STORE}/*/*") == (
        f"{ANN} 700\n{ANN} 600\n{ANN} 600\n")
    assert "ZqCard" in machine.run(as_user(ANN, "inquest core"))
    assert "ZqCard" in machine.run("inquest core")
    assert "charge" in machine.run(f"inquest show {STORE}")
    assert "charge" not in machine.run(as_user(BOB, f"inquest core; ls {STORE}/{ANN}"), status=2)
    log = machine.run("dmesg")
    assert f"inquest show {STORE}/{ANN}/" in log and "charge" not in log
    Path("small").write_bytes(core)
    assert "ZqCard" in run("gdb", "-nx", "-batch", "-ex", "f", programs / "victim", "small").stdout


def test_it_sees_into_a_container_and_through_a_deleted_file(machine):
    crash(machine, "mkdir /tmp/root; unshare -mpf sh -c 'mount -t tmpfs none /tmp/root; "
          "cp /usr/bin/static /tmp/root/app; cd /tmp/root; mkdir old; pivot_root . old; "
          "exec /app thread'")
    machine.run(f"rm {STORE}/0/*-unshare-*")  # which dies of its child's signal
    process = only_report(machine, 0)
    assert process["modules"][0]["path"] == "/app" and process["pid"] > 1
    assert process["threads"][0]["name"] == "teller" and frame_of(process, "charge")["line"]
    machine.run(f"rm -r {STORE}")
    crash(machine, as_user(ANN, "cp /usr/bin/victim /tmp/gone; /tmp/gone unlink"))
    assert frame_of(only_report(machine, ANN), "charge")["line"]


def test_a_rootless_containers_crash_goes_to_whoever_started_it(machine):
    inside = "echo $$ >/tmp/pid; until [ -e /tmp/go ]; do sleep 0.1; done; setpriv --reuid 1 victim"
    crash(machine, f"""{as_user(ANN, f"unshare -U sh -c '{inside}; exit $?'")} &
        until [ -s /tmp/pid ]; do sleep 0.1; done
        printf '0 {ANN} 1\\n1 100000 9\\n' >/proc/$(cat /tmp/pid)/uid_map; touch /tmp/go
        wait $!""")
    assert functions(only_report(machine, ANN))[0] == "charge"


@pytest.mark.parametrize("mode, words, suid_dumpable, is_kept", [
    ("4755", "", 0, False), ("755", "private", 2, False), ("4755", "", 2, True),
    ("2755", "", 2, True), ("4755", "dumpable", 0, True), ("4755", "", 1, True),
    ("4755", "aside dumpable", 0, True), ("4755", "drop dumpable", 0, True),
    ("4755", "drop", 1, True),
])
def test_a_set_id_or_undumpable_process_is_never_its_users(machine, mode, words, suid_dumpable,
                                                           is_kept):
    machine.run(f"install -m {mode} /usr/bin/victim /tmp; sysctl fs.suid_dumpable={suid_dumpable}")
    crash(machine, as_user(ANN, f"/tmp/victim {words}"))
    if is_kept:
        assert functions(only_report(machine, f"{ANN}.root"))[0] == "charge"
        assert machine.run(f"stat -c '%u %a' {STORE}/*") == "0 700\n"
    assert machine.run(f"ls {STORE}") == (f"{ANN}.root\n" if is_kept else "")
    assert "charge" not in machine.run(as_user(ANN, "inquest core"), status=2)


def test_a_worker_that_left_root_for_good_is_its_users_and_one_that_can_go_back_is_not(machine):
    crash(machine, "victim ann dumpable")
    assert functions(only_report(machine, ANN))[0] == "charge"
    machine.run(f"rm -r {STORE}")
    crash(machine, "victim ann-for-now dumpable")
    assert functions(only_report(machine, f"{ANN}.root"))[0] == "charge"


def test_a_32_bit_program_is_its_users(machine):
    Path("narrow.c").write_text("void _start(void) { *(volatile int *)0 = 1; }")
    run("gcc", "-m32", "-static", "-nostdlib", "narrow.c", "-o", "narrow")
    machine.put("/tmp", "narrow")
    crash(machine, as_user(ANN, "/tmp/narrow"))
    assert functions(only_report(machine, ANN))[0] == "_start"


def test_a_hard_limit_of_zero_keeps_the_memory_private(machine):
    crash(machine, as_user(ANN, "ulimit -Hc 0; victim"))
    process = only_report(machine, ANN)
    assert functions(process)[0] == "charge" and "cores-forbidden" in ids_within(process)
    assert "ZqCard" not in str(process) and not kept(machine, ".core")


def test_a_core_too_small_to_hold_the_process_back(machine):
    crash(machine, "victim tiny")
    assert only_report(machine, 0)["crash"]["signal"] == "SIGSEGV"


def test_a_link_in_the_store_leads_root_nowhere(machine):
    machine.run(f"mkdir /tmp/target; ln -s /tmp/target {STORE}/{ANN}")
    crash(machine, as_user(ANN, "victim"))
    assert machine.run("stat -c %u /tmp/target; ls /tmp/target") == "0\n"
    assert "no report was kept" in machine.run("dmesg")


def stop_anns_handler(machine):
    """The handler's id, and those of its two children, which are stopped."""
    # While Ann holds her folder's lock, her keeper waits, and her examiner with it.
    return machine.run(f"""
        flock {STORE}/{ANN} sleep 600 >/dev/null 2>&1 & echo $! >/tmp/locker
        while flock -n {STORE}/{ANN} true; do :; done
        ({as_user(ANN, 'victim')}; echo $? >/tmp/status) >/dev/null 2>&1 &
        until pids=$({HANDLERS} -U {ANN}) && [ $(echo $pids | wc -w) = 2 ]; do sleep 0.1; done
        kill -STOP $pids; kill $(pgrep -P $(cat /tmp/locker))
        {HANDLERS} -U 0; echo $pids""").split()


def test_only_a_process_that_parses_nothing_is_root_and_killing_it_frees_the_crashed_one(machine):
    crash(machine, as_user(ANN, "victim"))
    finished = machine.get(STORE)
    handler, *children = stop_anns_handler(machine)
    for child in children:
        status = machine.run(f"cat /proc/{child}/status; ls -l /proc/{child}/fd")
        assert re.search(rf"Uid:(\t{ANN}){{4}}\nGid:(\t{ANN}){{4}}\n", status)
        assert "CapPrm:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
        assert ".lock" not in status
        machine.run(as_user(ANN, f"cat /proc/{child}/environ"), status=1)
    crash_of_bob = machine.run(f"({as_user(BOB, 'victim')}) 2>/dev/null; ls {STORE}/{BOB}")
    assert ".json" in crash_of_bob
    machine.run(f"! test -e /tmp/status && kill -KILL {handler} && {SETTLE}")
    assert wait_until(lambda: machine.run("cat /tmp/status", status=None) == "139\n")
    assert machine.get(STORE).items() >= finished.items()


def test_an_examiner_that_is_late_is_killed(machine):
    crash(machine, as_user(ANN, "victim"))
    keeper = stop_anns_handler(machine)[2]
    machine.run(f"until [ -s /tmp/status ]; do sleep 1; done; kill -CONT {keeper}; {SETTLE}")
    assert len(kept(machine, ".json")) == 2 and len(kept(machine, ".core")) == 1


def test_a_process_that_cannot_be_examined_is_still_reported(machine):
    machine.run("echo no core | inquest catch $$ $$ 11 1 0 0")
    process = only_report(machine, 0)
    assert process["crash"]["signal"] == "SIGSEGV" and "examination-cut-off" in ids_within(process)


def test_a_full_disk_loses_no_finished_report(machine):
    machine.run(f"mount -t tmpfs -o size=64k,mode=711 none {STORE}")
    try:
        crash(machine, "victim")
        finished = machine.get(STORE)
        machine.run(f"cat /dev/zero >{STORE}/filler", status=1)
        crash(machine, "static")
        machine.run(f"rm {STORE}/filler")
        assert machine.get(STORE) == finished and functions(only_report(machine, 0))[0] == "charge"
        assert re.search("static .* no report was kept.*space", machine.run("dmesg"))
    finally:
        machine.run(f"umount {STORE}")


def test_the_whole_store_is_bounded_and_the_largest_folders_give_way(machine):
    machine.run(f"""for uid in 2001 2002 2003 2004 2005 2006; do
            mkdir -m 700 {STORE}/$uid; cd {STORE}/$uid
            for pid in $([ $uid = 2006 ] && echo 1 || seq 5); do
                stem=20200101T000000Z-old-$pid-000000aa
                echo {{}} >$stem.json; truncate -s 50M $stem.core
            done
            chown -R $uid .
        done
        touch /tmp/roots; ln -s /tmp/roots {STORE}/2001/20200101T000000Z-old-9-000000aa.core""")
    crash(machine, as_user(ANN, "victim"))
    counts = machine.run(f"for folder in {STORE}/*; do find $folder -type f -name '*.core' | "
                         f"wc -l; done; ls {STORE}/*/*.json /tmp/roots | wc -l").split()
    assert counts == ["1", "3", "3", "3", "3", "3", "1", "28"]


def test_one_user_cannot_fill_the_machine_with_waiting_handlers(machine):
    build("servers/hold_locks.c", "-static", output=Path("hold").absolute())
    machine.put("/tmp", "hold")
    first_place = 8 + ANN * 258 + 2
    holding = f"/tmp/hold /run/inquest-catch.lock {first_place} 256 "
    crash(machine, holding + as_user(ANN, "victim"))
    assert "are waiting already" in machine.run("dmesg") and not kept(machine, ".json")
    crash(machine, holding + as_user(BOB, "victim; exit $?"))
    assert functions(only_report(machine, BOB))[0] == "charge"


def test_two_hundred_crashes_at_once_are_all_counted_and_none_is_stuck(machine):
    assert machine.run(f"""mkfifo /tmp/go; exec 3<>/tmp/go
        for i in $(seq 200); do static wait </tmp/go 3>&- & pids="$pids $!"; done
        until [ $(pgrep -cx static) = 200 ]; do sleep 0.2; done; exec 3>&-
        for pid in $pids; do wait $pid; echo $?; done 2>/dev/null >/tmp/statuses
        sort -u /tmp/statuses; {SETTLE}""") == "139\n"
    answer = json.loads(machine.run(f"inquest show --json {STORE}"))
    assert answer["crashes"] == 200 and not answer["incomplete"]
    assert "charge" in [group.get("function") for group in answer["groups"]]
    assert len(kept(machine, ".json")) <= 10 and len(kept(machine, ".core")) == 5


def test_the_manuals_unit(bare):
    [unit] = re.findall(r"^\[Service\].*?(?=^EOF)", (ROOT / "docs/servers.md").read_text(),
                        re.S | re.M)
    Path("shop.service").write_text(
        "[Unit]\nDefaultDependencies=no\n" + unit.replace("/usr/bin/shop", "/usr/bin/master")
        + "User=ann\nStandardInput=file:/tmp/requests\n")
    bare.put("/etc/systemd/system", "shop.service")
    bare.run("mkfifo /tmp/requests; sleep 600 <>/tmp/requests >/dev/null 2>&1 & "
             "systemctl daemon-reload; systemctl start shop; printf a >/tmp/requests")
    wait_until(lambda: "handle(" in bare.run("journalctl -u shop"))
    assert "handle" in bare.run("systemctl is-active shop && inquest show /var/lib/shop/crashes")
    bare.run("printf '!' >/tmp/requests")
    wait_until(lambda: bare.run("systemctl show -P NRestarts shop") == "1\n")
    assert bare.run("systemctl stop shop; systemctl show -P Result shop") == "success\n"
    assert len(kept(bare, ".core", "/var/lib/shop/crashes")) == 2
