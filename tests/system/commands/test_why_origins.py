"""`inquest why` names the line that made the bad value."""

import pytest

from harness import build
from origins import CASES, LARGE, SMALL, Planted, check_case, check_planted, origin_of, why


@pytest.mark.parametrize("name", CASES)
def test_the_origin_of_a_case(name):
    check_case(name)


@pytest.mark.parametrize("name", SMALL)
def test_the_origin_in_a_small_program(name):
    check_planted(SMALL[name])


@pytest.mark.parametrize("name", [name for name in LARGE if not name.startswith("crystal")])
def test_the_origin_in_a_large_program(name):
    check_planted(LARGE[name])


def bystander_origin(source, label, level):
    planted = Planted(source, "", label)
    return origin_of(why(*planted.build("gcc", level), label)), planted.lines()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("source, label, kind, is_guess, said", [
    ("bystanders.c", "die", "assigned", True, "origin-assigned"),
    ("bystanders.c", "switch", "assigned", False, "origin-assigned"),
    ("bystanders.c", "unmapped", "freed", False, "origin-freed"),
    ("bystanders.c", "mapped", "input", False, "origin-input"),
    ("bystanders.c", "parsed", "returned", False, "origin-returned-by"),
    ("bystanders.c", "grown", "never-set", False, "origin-never-set"),
    ("bystanders.c", "initial", "never-set", False, "origin-initial"),
    ("bystanders.c", "descended", "assigned", False, "origin-assigned"),
    ("bystanders.cc", "thrown", "assigned", False, "origin-assigned"),
    ("bystanders.cc", "deleted", "freed", False, "origin-freed"),
])
def test_no_bystander_is_blamed(source, label, kind, is_guess, said, level):
    origin, lines = bystander_origin(source, label, level)
    assert ([origin["line"]], origin["kind"], origin["uncertain"]) == (lines, kind, is_guess)
    assert origin["findings"][0]["id"] == said


def test_a_write_by_another_process_is_not_laid_to_a_system_call():
    origin, _ = bystander_origin("bystanders.c", "shared", "-O0")
    assert "kind" not in origin
    assert [each["id"] for each in origin["findings"]] == ["written-by-another-process"]


@pytest.mark.parametrize("source, label, level", [
    ("bystanders.c", "runaway", "-O0"), ("bystanders.cc", "merged", "-O2")])
def test_a_line_that_may_be_innocent_is_a_guess(source, label, level):
    origin, lines = bystander_origin(source, label, level)
    assert origin["uncertain"] or origin["line"] in lines


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_what_an_optimiser_has_hidden_is_a_guess_and_the_rest_is_sure(compiler):
    command = Planted("optimised.c", "", flags=("-fno-stack-protector",)).build(compiler)
    folded = [f"folded_{what}" for what in ("local", "member", "global", "call", "divisor")]
    reused = {"unset": "never-set", "out_of_scope": "dead-frame"}
    for label in [*folded, *reused, "literal", "enumerator", "macro", "elided"]:
        origin = origin_of(why(*command, label))
        assert ([origin["line"]], origin["kind"], origin["uncertain"]) == (
            Planted("optimised.c", "", label).lines(), reused.get(label, "assigned"),
            label in folded or label in reused), label
        said = [each["id"] for each in origin["findings"]]
        assert ("constant-folded" in said) == (label in folded), label


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2")])
def test_a_null_that_a_search_returns_has_its_own_line_or_is_a_guess(compiler, level):
    command = Planted("lookups.cc", "").build(compiler, level)
    for label in ("inlined", "macro", "braces", "first", "second"):
        origin = origin_of(why(*command, label))
        if not origin["uncertain"] or level == "-O0" or (label, compiler) == ("inlined", "gcc"):
            assert ([origin["line"]], origin["uncertain"]) == (
                Planted("lookups.cc", "", label).lines(), False), label


def test_of_an_overflow_that_fortify_stops_only_a_length_is_followed():
    planted = Planted("fortified.c", "computed", flags=("-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"))
    command = planted.build()
    assert [origin_of(why(*command, "memcpy"))["line"]] == planted.lines()
    assert "kind" not in origin_of(why(*command, "strcpy"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_threads_that_spin_get_their_turns(level):
    check_planted(Planted("spinners.c", "assigned"), "gcc", level)


def test_what_a_library_without_lines_returned_is_laid_to_the_call():
    build("origins/lineless.c", "-shared", "-fPIC", "-s", output="liblineless.so")
    check_planted(Planted("lineless.c", "returned", flags=("-DCALLER", "./liblineless.so")))


@pytest.mark.parametrize("compiler, label, is_guess", [
    ("clang", "pushed", False), ("clang", "reused", True), ("gcc", "reused", True)])
def test_a_local_is_not_set_by_what_its_slot_held(compiler, label, is_guess):
    planted = Planted("stale_slot.c", "never-set", label)
    origin = origin_of(why(*planted.build(compiler), label))
    assert ([origin["line"]], origin["kind"], origin["uncertain"]) == (
        planted.lines(), planted.kind, is_guess)


def test_a_value_is_followed_through_many_copies():
    check_planted(Planted("relay.c", "assigned"), "gcc", "-O1")
