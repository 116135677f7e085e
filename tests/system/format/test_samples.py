"""A saved sample of each stored format still opens, and nothing in it is lost.

Never write a sample again to make a test pass: users have files just like it."""

import json
import re
import shutil
from pathlib import Path

import schemas
from harness import build, inquest
from sharing import FORMATS, SAMPLES, show, show_json


def resume(kind, *arguments, **options):
    """The answer from a journal, and the journal's records."""
    journal = Path(shutil.copy(SAMPLES / f"{kind}-v1.journal", ".")).absolute()
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    assert [problem for each in records for problem in schemas.problems(each, "journal")] == []
    result = inquest(kind, "--json", "--resume", "--journal", journal, *arguments, **options)
    return json.loads(result.stdout), records[1:]


def first_report(records, group):
    """As it was saved, but signed as its group now is."""
    report = next(each["report"] for each in records if "report" in each)
    assert group["signature"] != report["processes"][0]["crash"]["signature"]
    report["processes"][0]["crash"]["signature"] = group["signature"]
    return report


def test_the_report():
    path = SAMPLES / "report-v1.json"
    report = json.loads(path.read_text())
    assert schemas.problems(report) == []
    assert show_json(path) == report
    for form in FORMATS:
        text = show(path, "--full", "--all-threads", "--format", form)
        for part in ("SIGSEGV", "XjAgain call each other", "/srv/shop/vault.cc", "rsp",
                     "return XjDescend(XjDepth) + 1;", "ZqThread", "held by thread", "[stack]"):
            assert part in text, (form, part)


def test_the_machine_profile():
    program = build("trial/scripted.c")
    answer = json.loads(inquest("check", "--json", "--on", SAMPLES / "machine-v1.profile",
                                program).stdout)
    assert answer["target"] == {"name": "machine-v1", "arch": "x86_64", "level": "x86-64-v4",
                                "glibc": "2.36", "kernel": "6.1.0-18-amd64"}
    needy = build("trial/scripted.c", "-Wl,--no-as-needed", "-lzstd", "-lz", output="needy")
    refusal = inquest("check", "--on", SAMPLES / "machine-v1.profile", needy, status=1).stdout
    assert "libzstd.so.1" in refusal and "libz.so.1" not in refusal


def test_the_journal_of_repeat():
    answer, records = resume("repeat", "--", "scripted", "pnfpn", cwd="/", status=1)
    counts = [answer[key] for key in ("resumed_runs", "runs", "passes", "crashes", "failures")]
    assert counts == [5, 5, 2, 2, 1]
    [group] = answer["groups"]
    assert group["report"] == first_report(records, group)
    assert group["last_line"] == "stage: codegen"


def test_the_journal_of_compare():
    answer, records = resume("compare", "MODE=old scripted np", "MODE=new scripted p", cwd="/")
    assert [(side["runs"], side["crashes"]) for side in answer["sides"]] == [(3, 3), (3, 0)]
    assert answer["resumed_runs"] == 6
    [group] = answer["sides"][0]["groups"]
    assert group["report"] == first_report(records, group)
    assert [each["name"] for each in answer["differences"]] == ["MODE"]


def test_the_journal_of_reduce():
    Path("in").mkdir()
    Path("in/notes").write_text("".join(f"{number}\n" for number in range(1, 10)))
    answer, records = resume("reduce", "in", "-o", "out", "--match", "7", "--", "cat", "notes")
    best = [{"runs": each["runs"], "bytes": each["bytes"]}
            for each in records if each["type"] == "best"]
    assert answer["progress"][:len(best)] == best and len(best) > 3
    assert answer["runs"] > sum(each["type"] == "run" for each in records)
    assert Path("out/notes").read_text().strip() == "7"


def test_no_sample_names_the_machine_that_made_it():
    for path in SAMPLES.iterdir():
        assert not re.search(rb"/(tmp|home|root|work)/", path.read_bytes()), path
