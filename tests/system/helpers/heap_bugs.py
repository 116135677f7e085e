"""The bugs of tests/programs/heap/bugs.c, and the answer that each must get."""

import re

from harness import PROGRAMS, core_report, dump_core

BUGS = re.findall(r"^BUG\((\w+)\)", (PROGRAMS / "heap/bugs.c").read_text(), re.M)
KINDS = {"overflow": "heap-overflow", "underflow": "heap-underflow", "double": "double-free",
         "free": "invalid-free", "realloc": "invalid-free", "write": "use-after-free"}
# The block at fault is otherwise `culprit` in an overflow and `victim` in the rest.
VARIABLES = {"overflow_through_member": "table->columns[2].cells", "free_stack": None,
             "free_global": None, "double_free_mmapped": None}


def crash_of(*command):
    process = core_report(core := dump_core(*command))
    core.unlink()
    assert not [gap for gap in process["incomplete"] if "heap" in gap]
    return process["crash"]


def pointers(block):
    return [pointer["expression"] for pointer in block["pointers"]]


def check(bug, crash):
    kind = KINDS[bug.split("_")[0]]
    found = crash.get("heap_damage", [])
    if bug == "double_free_in_fastbin":  # glibc misses it, and dies of a later invalid free
        found = [damage for damage in found if damage["kind"] != "invalid-free"]
    else:
        assert crash["kind"] == kind, crash
    assert [damage["kind"] for damage in found] == [kind], crash
    is_overflow = kind == "heap-overflow"
    if variable := VARIABLES.get(bug, "culprit" if is_overflow else "victim"):
        assert variable in pointers(found[0]["neighbour" if is_overflow else "block"]), crash
