"""The findings that look behind a fault, at how the program was built and linked."""

from harness import core_report, dump_core, run_report

ROOT_CAUSES = {
    "symbol-clash", "global-in-two-modules", "global-has-two-copies", "library-loaded-twice",
    "layout-mismatch", "global-used-before-constructor", "global-used-after-destructor",
    "library-overwritten", "missing-return", "stack-too-small", "exception-left-noexcept",
    "joinable-thread-destroyed", "vtable-mismatch",
}
POINTER_CAUSES = {
    "stale-pointer", "stale-pointer-reused", "leftover-link", "block-has-no-valid-pointer",
    "pointer-past-array", "dead-stack-frame", "pointer-is-text", "pointer-truncated",
    "pointer-half-overwritten", "unloaded-library", "python-used-after-finalize",
    "index-out-of-block", "pointer-is-fill",
}


def from_core(*command, **options):
    core = dump_core(*command, **options)
    process = core_report(core)
    core.unlink()
    return process


def under_run(*command, **options):
    [process] = run_report(*command, **options)["processes"]
    return process


def root_causes(process):
    return [finding for finding in process["crash"]["findings"] if finding["id"] in ROOT_CAUSES]


def cause(process, wanted, sure=True):
    """The arguments of the only root cause, which has this id and comes with a remedy."""
    found = root_causes(process)
    assert [(each["id"], not each.get("uncertain")) for each in found] == [(wanted, sure)], (
        process["crash"]["findings"])
    assert any(advice.get("remedy") for advice in process["advice"])
    return found[0]["args"]
