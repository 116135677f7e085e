"""What a bad pointer is, from a core; and that an innocent twin gets no such finding."""

from pathlib import Path

import pytest

from findings import args_of, ids
from harness import GLIBC, PROGRAMS, PYTHON_HEADERS, build, core_report, dump_core, inquest, run
from root_causes import POINTER_CAUSES, from_core, under_run

PYTHON = ["-shared", "-fPIC", PYTHON_HEADERS]


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def pointers(request, tmp_path_factory):
    return build("pointers/pointers.c", request.param, "-w", "-pthread", "-rdynamic",
                 output=tmp_path_factory.mktemp("pointers") / "pointers")


def verdicts(process):
    """Each id, and whether it is sure."""
    return [(each["id"], not each.get("uncertain")) for each in process["crash"]["findings"]
            if each["id"] in POINTER_CAUSES]


def verdict(process, wanted, sure=True):
    assert verdicts(process) == [(wanted, sure)], process["crash"]["findings"]
    return args_of(process["crash"], wanted)[0]


def advice(process):
    return [each["id"] for each in process["advice"]]


def remedies(process):
    return " ".join(each.get("remedy", "") for each in process["advice"])


def holders(crash):
    listed = [each["args"]["pointer"] for args in args_of(crash, "heap-pointed-to")
              for each in args["pointers"]]
    return listed + [crash["findings"][0]["args"].get("pointer")]


def build_screen():
    build("pointers/screen.c", "-O1", "-shared", "-fPIC", output="libscreen.so")


@pytest.mark.parametrize("case", [
    "freed_link", "freed_key", "freed_into_fastbin", "freed_into_bin", "freed_into_top",
    "freed_mapping", "freed_in_thread", "freed_long_before", "freed_then_strlen"])
def test_a_freed_block_and_who_points_to_it(pointers, case):
    process = from_core(pointers, case)
    verdict(process, "stale-pointer")
    assert process["crash"]["kind"] == "use-after-free" and "kept" in holders(process["crash"])
    assert "use-guard" in advice(process)


@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-static", "-s"]], ids=" ".join)
def test_a_tail_call_through_a_freed_block_is_no_smashed_stack(flags):
    process = from_core(build("pointers/tail_call.c", "-w", *flags, compiler="clang"))
    verdict(process, "stale-pointer")
    assert process["crash"]["kind"] == "use-after-free"


@pytest.mark.parametrize("case, finding", [
    ("freed_and_trimmed", "stale-pointer"), ("freed_huge_mapping", "stale-pointer"),
    ("reused_by_struct", "stale-pointer-reused"), ("reused_by_text", "stale-pointer-reused")])
def test_a_block_that_has_left_no_proof_is_a_guess(pointers, case, finding):
    process = from_core(pointers, case)
    verdict(process, finding, sure=False)
    assert process["crash"]["kind"] == "use-after-free"


@pytest.mark.parametrize("examine", [from_core, under_run])
def test_a_deleted_objects_vtable(examine):
    process = examine(build("pointers/dangling.cc", "-O0", compiler="g++"))
    args = verdict(process, "stale-pointer")
    assert (args["pointer"], args["size"]) == ("pricer", 24)
    assert args_of(process["crash"], "read-mark-of-free")[0]["mark"] == "link"


@pytest.mark.parametrize("case, is_stale", [("freed_link", True), ("wild_member", False)])
def test_aarch64(case, is_stale):
    program = build("pointers/pointers.c", "-O1", "-w", "-static", f"-DONLY={case}",
                    compiler="aarch64-linux-gnu-gcc")
    run("sh", "-c", 'echo 0 >/proc/self/coredump_filter; exec "$@"', "sh", "qemu-aarch64",
        "-s", 262144, program, status=None, cores=True)
    [core] = Path.cwd().glob("qemu_*.core")
    assert verdicts(core_report(core, "--exe", program)) == [("stale-pointer", True)] * is_stale


def test_a_bundle_gives_the_same_answer(pointers):
    core = dump_core(pointers, "freed_into_fastbin")
    inquest("pack", "-o", "crash.inquest", core)
    packed, whole = (core_report(each)["crash"] for each in ("crash.inquest", core))
    assert packed["findings"] == whole["findings"] and ids(packed)[0] == "stale-pointer"


@pytest.mark.parametrize("case", ["freed_in_loop", "freed_in_plain_loop"])
def test_a_link_that_is_given_to_free(pointers, case):
    crash = from_core(pointers, case)["crash"]
    # A later free keeps no copy of its argument, and this one came straight from a call.
    is_lost = case == "freed_in_loop" and GLIBC >= (2, 42)
    assert (crash["kind"], ids(crash)[0]) == (
        ("invalid-free", "glibc-abort") if is_lost else ("use-after-free", "stale-pointer"))


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_a_pure_virtual_call_on_a_deleted_object_and_on_a_live_one(level):
    program = build("pointers/pure.cc", level, compiler="g++")
    assert verdict(from_core(program, "deleted"), "stale-pointer")["pointer"] == "task"
    assert verdicts(from_core(program)) == []


def test_the_advised_guard_settles_it(pointers):
    crash = under_run(pointers, "freed_link", options=["--guard"])["crash"]
    assert crash["kind"] == "use-after-free" and crash["block"]["freed"]["frames"]


def test_it_signs_as_the_fault_does_without_the_finding(pointers):
    stale, unset = (from_core(pointers, case)["crash"] for case in ("freed_link", "never_set"))
    assert stale["signature_basis"] == unset["signature_basis"]
    assert (stale["kind"], unset["kind"]) == ("use-after-free", "bad-access")


@pytest.mark.parametrize("flags", [["-static"], ["-no-pie"], ["-s"]])
def test_other_ways_to_link(flags):
    process = from_core(build("pointers/dangling.cc", "-O0", *flags, compiler="g++"))
    assert ids(process["crash"])[0] == "stale-pointer"


@pytest.mark.parametrize("case, finding, sure", [
    ("never_set", "leftover-link", True), ("past_array", "pointer-past-array", False),
    ("past_list", "pointer-past-array", False), ("past_start_of_list", "pointer-past-array", False),
    ("never_filled_in", "block-has-no-valid-pointer", True),
    ("dead_frame_below", "dead-stack-frame", True),
    ("dead_frame_then_strlen", "dead-stack-frame", True),
    ("dead_frame_overlaid", "dead-stack-frame", False),
    ("cut_block", "pointer-truncated", True),
    ("upper_half_overwritten", "pointer-half-overwritten", False)])
def test_what_is_no_use_after_free(pointers, case, finding, sure):
    # A random address may have a lower half that is too small to tell from a number.
    process = from_core("setarch", "-R", pointers, case)
    verdict(process, finding, sure)
    assert process["crash"]["kind"] != "use-after-free" and remedies(process)
    assert ("use-guard" in advice(process)) == case.startswith(("never_", "past_"))


def test_a_wild_index_into_a_live_block(pointers):
    args = verdict(from_core(pointers, "wild_index"), "index-out-of-block")
    assert (args["distance"], args["where"], args["size"]) == (8 * (2**32 - 1), "after", 24)


def test_a_fill_is_not_taken_for_a_string(pointers):
    verdict(from_core(pointers, "filled"), "pointer-is-fill")


@pytest.mark.parametrize("case, text", [("text_in_struct", "rotha-Li"),
                                        ("text_as_pointer", "some wor")])
def test_text(pointers, case, text):
    process = from_core(pointers, case)
    assert verdict(process, "pointer-is-text")["text"] == text
    assert "use-guard" not in advice(process)  # it cannot see inside a block


@pytest.mark.parametrize("case", [
    "null_member", "null_read_before_free", "wild_member", "struct_over_buffer", "own_mapping",
    "live_frame", "live_frame_below_fiber", "wild_after_unloading"])
def test_innocent_twins(pointers, case):
    build_screen()
    process = from_core(pointers, case)
    assert verdicts(process) == [] and "use-guard" not in advice(process)


def test_a_small_number_is_not_surely_half_of_a_pointer(pointers):
    assert verdicts(from_core(pointers, "small_number")) in ([], [("pointer-truncated", False)])


def test_ctypes_without_a_restype():
    build_screen()
    process = under_run("/usr/bin/python3", PROGRAMS / "pointers/grab.py")
    assert verdict(process, "pointer-truncated")["what"]["args"] == {"name": "only",
                                                                     "file": "libscreen.so"}
    assert "restype" in remedies(process)


@pytest.mark.parametrize("examine", [from_core, under_run])
def test_a_call_into_an_unloaded_library(examine):
    build("pointers/scratch.c", "-O1", "-shared", "-fPIC", output="libscratch.so")
    args = verdict(examine(build("pointers/host.c", "-O1")), "unloaded-library")
    assert (args["symbol"], args["file"]) == ("drop_scratch", "./libscratch.so")


def test_data_of_an_unloaded_library(pointers):
    build_screen()
    args = verdict(from_core(pointers, "unloaded_data"), "unloaded-library")
    assert (args["symbol"], args["file"]) == ("only", "./libscreen.so")
    verdict(from_core(pointers, "mapping_in_place_of_library"), "unloaded-library", sure=False)


def test_a_static_that_outlives_python():
    build("pointers/memo.cc", "-O0", *PYTHON, compiler="g++", output="memo.so")
    process = under_run("/usr/bin/python3", "-c", "import memo; memo.remember({'rows': [1]})")
    assert verdict(process, "python-used-after-finalize") == {
        "function": "Held::~Held", "file": "memo.so", "global": "last_result"}


def test_an_exit_handler_that_outlives_python_and_one_that_does_not():
    build("pointers/late.c", "-O0", *PYTHON, output="late.so")
    process = from_core("/usr/bin/python3", "-c", "import late")
    assert verdict(process, "python-used-after-finalize")["function"] == "drop_cache"
    assert verdicts(from_core("/usr/bin/python3", "-c", "import late; late.leave()",
                              env={"FAIL": "1"})) == []
