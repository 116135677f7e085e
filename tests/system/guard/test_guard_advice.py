"""The mode that a report advises does settle the matter."""

import pytest

from harness import build, frame_of, run_report


@pytest.fixture(scope="module")
def counters(tmp_path_factory):
    return build("guard/counters.c", "-w", output=tmp_path_factory.mktemp("advice") / "counters")


@pytest.mark.parametrize("call", ["syscall", "getrandom", "ioctl"])
def test_exact_stops_at_a_write_by_the_kernel(counters, call):
    [late] = run_report(counters, call, 4, options=["--guard"])["processes"]
    assert late["crash"]["block"]["found_at"] == "exit"
    assert "guard-exact" in [advice["id"] for advice in late["advice"]]
    [process] = run_report(counters, call, 4, options=["--guard=exact"])["processes"]
    block = process["crash"]["block"]
    assert (process["crash"]["kind"], block["offset"], block["size"], block["found_at"]) == (
        "heap-overflow", 24, 24, "access")
    assert frame_of(process, "store_id")


@pytest.mark.parametrize("call, repeats", [("syscall", 3), ("getrandom", 3), ("ioctl", 3),
                                           ("probe", 4)])
def test_a_call_that_stays_in_its_block_or_only_probes_is_left_alone(counters, call, repeats):
    report = run_report(counters, call, repeats, options=["--guard=exact"], status=0)
    assert report["processes"] == []
