"""What a process's report says is incomplete, by id."""


def gaps(process):
    """The arguments of each."""
    return {gap["id"]: gap["args"] for gap in process.get("incomplete_messages", [])}
