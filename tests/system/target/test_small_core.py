"""--save-core: what a small core holds, and how what it leaves out reads.

test_cases.py holds every crash case's small core to the report from its whole one."""

import json
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from cases import ids_within
from harness import arguments, build, core_report, dump_core, frame_of, functions, inquest, run
from live import read_line, started
from sharing import SAMPLES

SECRET = b"S" * 64


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    return build("servers/big.c", "-pthread", output=tmp_path_factory.mktemp("big") / "big")


def gdb(program, core, *commands):
    result = run("gdb", "-nx", "-batch", "-iex", "set auto-load off", program, core,
                 *(word for command in ("echo BEGIN", *commands) for word in ("-ex", command)),
                 status=None)
    return re.sub("warning: .*\n", "", result.stdout.split("BEGIN")[1]), result.stderr


def shrunk(*command):
    whole = dump_core(*command)
    inquest("core", "--save-core", "small", whole)
    return whole, Path("small")


def test_it_is_small_and_private_and_gdb_finds_in_it_what_it_finds_in_the_whole(big):
    whole, small = shrunk(big, 16)
    assert small.stat().st_size < 4 << 20 and small.stat().st_mode & 0o777 == 0o600
    questions = ["thread apply all bt", "p *order->customer", "p served", "info sharedlibrary",
                 "p $eflags", "p $xmm0.v2_double", "p $_siginfo._sifields._sigfault.si_addr"]
    answers, _ = gdb(big, small, *questions)
    # In the kernel's core, gdb reads what was not dumped as zeroes.
    assert re.sub("<error: Cannot.*?>", '""', answers) == gdb(big, whole, *questions)[0]
    assert 'name = "Ann' in answers and '"rush"' in answers and "= 42" in answers
    assert "bill" in run("eu-stack", "--core", small, "-e", big).stdout


@pytest.mark.parametrize("place", ["far_away[500000]", "table[5 << 20]"])
def test_what_is_left_out_is_an_error_in_gdb_and_neither_zero_nor_the_files_value(big, place):
    answers, errors = gdb(big, shrunk(big, 1)[1], f"p {place}")
    assert "Cannot access memory" in errors and "=" not in answers


def test_inquest_says_that_it_was_not_saved_and_keeps_what_was_printed(big):
    whole, small = shrunk(big, 1)
    process = core_report(small, "--print", "far_away + 500000", "--print", "table[5242880]")
    text, byte = process["printed"]
    assert text["value"].endswith("<not saved>") and "value" not in byte
    assert "memory-not-saved" in ids_within(process)
    inquest("core", "--save-core", small, "--print", "far_away[500000]", whole)
    assert "'f'" in core_report(small, "--print", "far_away[500000]")["printed"][0]["value"]


@pytest.mark.parametrize("is_live", [False, True])
def test_large_arrays_crowd_out_no_variable_and_a_changed_file_is_not_read_from_disk(is_live):
    program = build("servers/crowded.c")
    if is_live:
        inquest("run", "--save-core", "small", "--", program, status=-11)
    else:
        shrunk(program)
    answers, errors = gdb(program, "small", "p between", "p word", "p *patched", "p patched[40000]")
    assert "= 42" in answers and '"kept"' in answers and "'P'" in answers
    assert "'a'" not in answers and "Cannot access memory" in errors


def test_debug_info_that_arrives_later_finds_the_arguments(big):
    run("strip", "-o", "stripped", big)
    _, small = shrunk("./stripped", 4)
    process = core_report(small, "--exe", big)
    found = arguments(frame_of(process, "bill"))
    assert '"rush"' in found["note"] and found["rate"] == "1.5"
    assert 'name = "Ann' in gdb(big, small, "p *order->customer")[0]


@pytest.mark.parametrize("megabytes, is_kept", [(2, True), (48, False)])
def test_a_heap_that_was_walked_is_kept_whole_or_is_said_to_be_missing(big, megabytes, is_kept):
    whole, small = shrunk(big, megabytes, "double-free")
    theirs, ours = core_report(whole, "--full"), core_report(small, "--full")
    assert ours["crash"]["kind"] == theirs["crash"]["kind"] == "double-free"
    assert ours["threads"] == theirs["threads"]
    if is_kept:
        assert ours == theirs
    else:
        assert small.stat().st_size < 4 << 20
        assert "memory-not-saved" in ids_within(ours)
        assert {each["kind"] for each in ours["crash"].get("heap_damage", [])} <= {"double-free"}


def test_attach_saves_one_without_what_must_not_be_dumped(big):
    with started(big, 4, "wait") as process:
        read_line(process.stdout)
        [live] = json.loads(inquest("attach", "--json", "--save-core", "small",
                                    process.pid).stdout)["processes"]
    saved = core_report("small")
    assert "crash" not in saved and saved["pid"] == process.pid
    assert functions(saved) == functions(live) and "main" in functions(saved)
    assert "main" in gdb(big, "small", "bt")[0]
    assert SECRET not in Path("small").read_bytes()


def test_it_replaces_only_a_small_core(big):
    whole, small = shrunk(big, 1)
    inquest("core", "--save-core", small, small)
    assert "bill" in functions(core_report(small))
    size = whole.stat().st_size
    for victim in (whole, shutil.copy(big, "program")):
        assert "not a small core" in inquest("core", "--save-core", victim, whole, status=2).stderr
    assert whole.stat().st_size == size
    inquest("core", "--save-core", "same", "-o", "./same", whole, status=2)
    inquest("core", "--save-core", "absent/small", whole, status=2)


def test_a_later_version_is_refused_and_a_cut_one_has_no_false_zeroes(big):
    _, small = shrunk(big, 1)
    contents = small.read_bytes()
    Path("later").write_bytes(contents.replace(b"INQUEST\0" + struct.pack("<I", 1),
                                               b"INQUEST\0" + struct.pack("<I", 2)))
    assert "version 2" in inquest("core", "later", status=2).stderr
    os.truncate(small, len(contents) // 2)
    process = core_report(small)
    assert "core-truncated" in ids_within(process)
    assert not re.match("0x0\\b", arguments(frame_of(process, "bill"))["order"] or "")


def test_a_small_core_of_version_1_still_opens():
    sample = SAMPLES / "small-v1.core"
    process = core_report(sample, "--full")
    assert process["command"] == ["/srv/shop", "two words"]
    assert (process["crash"]["kind"], process["threads"][0]["name"]) == ("null-dereference", "shop")
    assert "[stack]" in [mapping.get("path") for mapping in process["mappings"]]
    assert len(functions(process)) > 1 and process["modules"][0]["build_id"]
