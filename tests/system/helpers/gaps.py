"""What a process's report says is incomplete, by id."""

from pathlib import Path


def gaps(process):
    """The arguments of each."""
    return {gap["id"]: gap["args"] for gap in process.get("incomplete_messages", [])}


def is_complete(process):
    """conda-forge links programs without a build ID, and a core of one must say so."""
    due = [{"id": "core-lacks-build-id", "args": {"file": Path(module["path"]).name}}
           for module in process["modules"] if "build_id" not in module]
    return all(gap in due for gap in process.get("incomplete_messages", []))
