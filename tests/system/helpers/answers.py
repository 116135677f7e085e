"""What holds for the answer of every command that runs tries."""

import json
import re
from pathlib import Path

import harness
import schemas
from sharing import objects_in


def _values(document, key):
    return [each[key] for each in objects_in(document) if key in each]


def ids(answer, key):
    """Of a list of messages, such as the warnings."""
    return [each["id"] for each in answer.get(f"{key}_messages", [])]


def _all_ids(document):
    """The next step, an error and the other crashes of a reduction are private as a whole."""
    public = {key: value for key, value in document.items()
              if key not in ("next_step", "error_message", "other_crashes")}
    return sorted(_values(public, "id"), key=str)


def assert_shown_alike(text, answer, *options, varying=r"(?<= in )[\d.]+ m?s\b"):
    """`text` is what the job of `answer` prints, but for what matches `varying`."""
    def show(*more):
        return harness.inquest("show", "answer.json", *options, *more).stdout

    assert schemas.problems(answer) == []
    Path("answer.json").write_text(json.dumps(answer))
    assert re.sub(varying, "", show()) == re.sub(varying, "", text)
    assert _values(json.loads(show("--json")), "signature") == _values(answer, "signature")
    for level in ("--redact", "--redact=names"):
        redacted = json.loads(show("--json", level))
        assert schemas.problems(redacted) == []
        assert _all_ids(redacted) == _all_ids(answer)


def assert_resumed_job_is_shown_alike(command, *arguments, full=False):
    """Returns the answer. The job is run once, and its journal then gives both forms."""
    options = ["--full"] * full
    harness.inquest(command, *options, *arguments, status=None)
    text, saved = (harness.inquest(command, "--resume", *form, *options, *arguments,
                                   status=None).stdout for form in ([], ["--json"]))
    assert_shown_alike(text, json.loads(saved), *options)
    return json.loads(saved)


def mark_passes_unwatched(journal):
    """As after tries whose container could not be watched."""
    records = [json.loads(line) for line in Path(journal).read_text().splitlines()]
    Path(journal).write_text("".join(
        json.dumps(each | {"unwatched": True} if each.get("result") == "passed" else each) + "\n"
        for each in records))
