"""A process that runs out of memory, or is killed when large: its size, limit and what fills it."""

import pytest

from findings import args_of, ids
from harness import build
from root_causes import from_core, under_run

MEBIBYTES = 60


@pytest.fixture(scope="module")
def grow(tmp_path_factory):
    return build("memory/grow.cc", "-O1", compiler="g++",
                 output=tmp_path_factory.mktemp("memory") / "grow")


def limited(*command, option="-v"):
    return ["sh", "-c", f'ulimit {option} {MEBIBYTES << 10}; exec "$@"', "sh", *command]


def mebibytes(amount):
    assert amount["args"]["unit"] == "MiB"
    return amount["args"]["amount"]


def test_a_kill_gives_the_size_and_the_blocks(grow):
    crash = under_run(grow, "large")["crash"]
    [size], [heap], [blocks] = (args_of(crash, name)
                                for name in ("memory-resident", "heap-size", "heap-blocks"))
    assert 76 <= mebibytes(size["size"]) < 90 and mebibytes(heap["used"]) == 76
    assert (blocks["blocks"], blocks["size"], blocks["pointer"]) == (800, 100008, "last")


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_bad_alloc_gives_the_request_the_limit_and_the_class(grow, option):
    crash = under_run(*limited(grow, "sessions", option=option))["crash"]
    [request], [mapped] = args_of(crash, "allocation-refused"), args_of(crash, "memory-mapped")
    assert request["bytes"] in (4008, 1 << 17)
    assert (mapped["option"], mebibytes(mapped["limit"])) == (option, MEBIBYTES)
    blocks = args_of(crash, "heap-blocks")[0]
    assert (blocks["type"], blocks["size"], blocks["pointer"]) == ("Session", 4008, "sessions[0]")
    assert blocks["percent"] > 95


def test_a_core_gives_blocks_of_many_sizes_as_one_group(grow):
    crash = from_core(*limited(grow, "lines"))["crash"]
    blocks = args_of(crash, "heap-blocks")[0]
    assert 2048 <= blocks["size"] < blocks["greatest"] < 4096 and blocks["percent"] > 85
    assert "limit" not in args_of(crash, "memory-mapped")[0]


@pytest.mark.parametrize("examine", [from_core, under_run])
def test_an_allocation_that_fails_in_rust(examine):
    crash = examine(*limited(build("memory/grow.rs", compiler="rustc")))["crash"]
    blocks = args_of(crash, "heap-blocks")[0]
    assert blocks["size"] == 50008 and blocks["percent"] > 95
    assert MEBIBYTES - 2 <= mebibytes(args_of(crash, "memory-mapped")[0]["size"]) <= MEBIBYTES


def test_an_unchecked_malloc_is_a_guess(grow):
    crash = from_core(*limited(grow, "unchecked"))["crash"]
    [guess] = [each for each in crash["findings"] if each["id"] == "errno-is-enomem"]
    assert guess["uncertain"] and args_of(crash, "heap-blocks")[0]["blocks"] > 200


def test_an_absurd_request_does_not_blame_the_heap(grow):
    process = from_core(grow, "absurd")
    assert args_of(process["crash"], "allocation-refused")[0]["bytes"] == 6 << 50
    assert "heap-size" not in ids(process["crash"])
    assert "absurd-request" in [advice["id"] for advice in process["advice"]]


@pytest.mark.parametrize("name", ["small", "null"])
def test_other_deaths_say_nothing_of_memory(grow, name):
    assert not {"memory-resident", "memory-mapped", "heap-size", "errno-is-enomem"} & set(
        ids(under_run(grow, name)["crash"]))
