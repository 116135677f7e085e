"""A signature is the same for one bug, and differs between bugs."""

import json
from pathlib import Path

import harness

BUGS = ["die_in_parser", "die_in_linker", "assert_size", "assert_owner", "lower_call", "lower_load",
        "free_twice", "free_twice_elsewhere", "malloc_in_parser", "malloc_in_linker",
        "strlen_of_name", "strlen_of_path", "fault_in_tree", "overflow_in_pair",
        "overflow_with_leaves", "overflow_in_tree", "read_header", "read_body"]
CASES = ["assert-message", "call-after-dlclose", "call-null", "cxx-uncaught", "fiber-stack",
         "in-malloc-locked", "jit-frame", "sigaltstack-handler", "smashed-return",
         "thread-stack-overflow"]


def signature(*command, tries):
    """Each try has other load addresses, and in bugs.c another depth of recursion."""
    answer = json.loads(harness.inquest("repeat", "--json", "-n", tries, "--", *command,
                                        status=1).stdout)
    stacks = [harness.functions(group["report"]["processes"][0]) for group in answer["groups"]]
    assert [group["count"] for group in answer["groups"]] == [tries], f"{command}: {stacks}"
    return answer["groups"][0]["signature"]


def signatures(program, bugs, *options, tries):
    small_stack = ["sh", "-c", 'ulimit -s 64; exec "$@"', "sh"]
    found = {bug: signature(*small_stack, program, bug, *options, tries=tries) for bug in bugs}
    assert len(set(found.values())) == len(bugs), found
    return found


def test_each_bug_has_one_signature_that_outlasts_a_rebuild():
    first = harness.build("trial/bugs.c", "-O1", "-static", output="first")
    second = harness.build("trial/bugs.c", "-O2", "-fno-ipa-icf", "-DUNRELATED", "-static-pie",
                           output="second")
    assert signatures(first, BUGS, tries=4) == signatures(second, BUGS, tries=2)


def test_offsets_stand_in_for_names():
    program = harness.build("trial/bugs.c", "-O1", "-s", "-static")
    signatures(program, ["die_in_parser", "die_in_linker", "free_twice", "free_twice_elsewhere",
                         "overflow_in_pair", "overflow_in_tree"], "deeper", tries=3)


def test_awkward_crashes_keep_their_signatures_apart():
    found = set()
    for case in CASES:
        Path(case).mkdir()
        harness.run("sh", harness.ROOT / "tests/cases" / case / "build.sh", Path(case).absolute())
        found.add(signature("env", "-C", case, "./crash", tries=2))
    assert len(found) == len(CASES)
