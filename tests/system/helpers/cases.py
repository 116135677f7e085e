"""The programs in tests/cases, and how a report of one is held to its true stack.

A case is a folder. Its build.sh makes ./crash in a work folder, and an after.sh may then change the
core or the files. A `//@` comment in a source marks the line of a frame. expect.json has:

  signal        what ./crash dies of; `first_signal` is the original fault, where that differs
  frames        each must appear, in order, on the crashing thread
  modes         those that apply, if not all
  kind          the crash's; `kind_in_library` where it takes a walk of the heap to tell
  advice        an id among the advice
  mentions      words that the text report must have
  max_frames    more than this, and the walk went past the end of the stack
  scan_allowed  whether a guessed frame counts
  exe, options  for `inquest core`; with `piped`, the core comes on standard input
  aarch64       the fields that differ on that host

No frame may name a function called wrong_*: those are decoys that never ran. Each saved report must
also give `show` the same text and signature, and keep every finding under --redact.
"""

import json
import re
from pathlib import Path

import harness
from root_causes import POINTER_CAUSES, root_causes

CASES = sorted(path.parent for path in (harness.ROOT / "tests/cases").glob("*/expect.json"))


def unfolded(thread):
    """The thread's frames, with two turns of each cycle."""
    frames = list(thread["frames"])
    for cycle in sorted(thread.get("cycles", []), key=lambda cycle: -cycle["start"]):
        start = cycle["start"]
        frames[start:start] = frames[start:start + cycle["length"]]
    return frames


def bare(function):
    """A name without template arguments or glibc's internal prefix."""
    changes = 1
    while changes:
        function, changes = re.subn(r"(?<=\w)<[^<>]*>", "", function)
    return function.removeprefix("__GI_")


def matches(wanted, frame, scan_allowed):
    seen = {"function": bare(frame.get("function", "")), "file": Path(frame.get("file", "")).name,
            "line": frame.get("line"),
            "args": {name: harness.arguments(frame).get(name) for name in wanted.get("args", {})}}
    return ((scan_allowed or frame.get("trust") != "scan")
            and all(seen[field] == value for field, value in wanted.items()))


def ids_within(value):
    """Of every message in some JSON, those that are arguments too."""
    if isinstance(value, dict):
        own = [value["id"]] if "args" in value and "id" in value else []
        return own + ids_within(list(value.values()))
    items = value if isinstance(value, list) else []
    return [found for item in items for found in ids_within(item)]


def shown(*options):
    return harness.inquest("show", *options, "saved.json").stdout


def judge_saved(crash):
    ids = ids_within(crash["findings"])
    assert len(crash["findings"]) == 1 + len(crash.get("details", [])) and "saved-text" not in ids
    [process] = json.loads(shown("--json"))["processes"]
    assert process["crash"]["signature"] == crash["signature"]
    for option in ("--redact", "--redact=names"):
        [process] = json.loads(shown("--json", option))["processes"]
        assert ids_within(process["crash"]["findings"]) == ids, option


def judge(expect, report):
    Path("saved.json").write_text(report(expect, "json"))
    [process] = json.loads(Path("saved.json").read_text())["processes"]
    crash, frames = process["crash"], unfolded(process["threads"][0])
    stack = "".join(f"\n  {frame.get('function')} {harness.arguments(frame)} {frame.get('file')}:"
                    f"{frame.get('line')} {frame.get('trust')}" for frame in frames)
    assert crash["signal"] == expect.get("first_signal", expect["signal"])
    assert crash["kind"] == expect["kind"]
    assert crash["kind"] == "stack-overflow" or root_causes(process) == []
    assert {each["id"] for each in crash["findings"]} & POINTER_CAUSES <= {expect.get("cause")}
    assert len(frames) <= expect.get("max_frames", len(frames)), f"too many frames:{stack}"
    assert not any(frame.get("function", "").startswith("wrong_") for frame in frames), stack
    rest = iter(frames)
    for wanted in expect["frames"]:
        found = any(matches(wanted, frame, expect.get("scan_allowed")) for frame in rest)
        assert found, f"{report.__name__} has no {wanted} in:{stack}"
    if "advice" in expect:
        assert expect["advice"] in [advice["id"] for advice in process["advice"]]
    judge_saved(crash)
    if "mentions" in expect:  # a path must not pass for a mention
        text = report(expect, "text").replace(str(Path.cwd()), "")
        text = re.sub(r"\S*tests/(programs/)?cases/[^/\s]*", "", text)
        for mention in expect["mentions"]:
            assert mention.lower() in text.lower()
