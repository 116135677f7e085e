"""The ids and arguments of what a report says."""


def ids(crash):
    """The summary's, and then each detail's."""
    return [finding["id"] for finding in crash["findings"]]


def args_of(crash, wanted):
    """Of each finding that has this id."""
    return [finding["args"] for finding in crash["findings"] if finding["id"] == wanted]


def gap_ids(process):
    return [gap["id"] for gap in process.get("incomplete_messages", [])]
