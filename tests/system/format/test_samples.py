"""A saved sample of each stored format still opens, and nothing in it is lost.

Never write a sample again to make a test pass: users have files just like it."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

import schemas
from harness import build, core_report, inquest
from sharing import FORMATS, SAMPLES, show, show_json


def resume(kind, *arguments, **options):
    """The answer from a journal, and the journal's records."""
    lines = (SAMPLES / f"{kind}-v1.journal").read_text().splitlines(keepends=True)
    records = [json.loads(line) for line in lines]
    journal = Path("journal").absolute()  # less the builds that were tried, which are not here
    journal.write_text("".join(line for line, record in zip(lines, records)
                               if record.get("type") != "builds"))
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


ANSWERS = {"check": "will not", "compare": "MODE is set to different values",
           "groups": "2 crashes of scripted", "provoke": "provoked a crash in try 1",
           "reduce": "18 bytes in 1 file to 2 bytes", "repeat": "1 of 3 tries crashed",
           "why": "NULL was returned"}


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer(name):
    path = SAMPLES / f"{name}-v1.json"
    answer = json.loads(path.read_text())
    assert schemas.problems(answer) == [] and show_json(path) == answer
    for form in ("text", "markdown", "html"):
        assert ANSWERS[name] in show(path, "--format", form), form


def test_the_store_of_catch_and_the_report_folders_in_it():
    for folder in ("store/1000", "store/1000.root"):
        stem = f"{folder}/20270102T030405Z-shop-7-0badcafe"
        Path(folder).mkdir(parents=True)
        shutil.copy(SAMPLES / "why-v1.json", f"{stem}.json")
        shutil.copy(SAMPLES / "small-v1.core", f"{stem}.core")
        shutil.copy(SAMPLES / "repeats-v1.count", f"{stem}.count")
    answer = show_json("store")
    assert (answer["reports"], answer["crashes"], answer["other_files"]) == (2, 2 * (1 + 195), 0)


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


def test_the_journal_of_provoke():
    answer, records = resume("provoke", "--save", Path("recipe").absolute(), "--", "status",
                             cwd="/", status=1)
    saved = json.loads((SAMPLES / "provoke-v1.json").read_text())
    for key in ("runs", "found_at", "cause", "replay", "recipe_text"):
        assert answer[key] == saved[key], key
    assert answer["resumed_runs"] == answer["runs"]


def test_the_journal_of_reduce():
    Path("in").mkdir()
    Path("in/notes").write_text("".join(f"{number}\n" for number in range(1, 10)))
    answer, records = resume("reduce", "in", "-o", "out", "--match", "7", "--", "cat", "notes")
    best = [{"runs": each["runs"], "bytes": each["bytes"]}
            for each in records if each["type"] == "best"]
    assert answer["progress"][:len(best)] == best and len(best) > 3
    assert answer["runs"] > sum(each["type"] == "run" for each in records)
    assert Path("out/notes").read_text().strip() == "7"


def test_the_manifest_of_reduce():
    for path, text in {"in/src/notes": "6\n7\n8\n", "out/src/notes": "7\n", "out/mine": ""}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    Path("out.inquest").mkdir()
    line = ["reduce", "in", "-o", "out", "--resume", "--match", "7", "--", "cat", "src/notes"]
    assert "not a reduction's" in inquest(*line, status=2).stderr
    shutil.copy(SAMPLES / "reduce-v1.manifest", "out.inquest/manifest")
    assert "holds mine, which is not part of the result" in inquest(*line, status=2).stderr
    Path("out/mine").unlink()
    inquest(*line)
    assert Path("out/src/notes").read_text().strip() == "7"


@pytest.mark.parametrize("name, kind, facts, callers", [
    ("slot", "use-after-free", [24, "read", 8, "access"],
     {"allocated": "0x1157", "freed": "0x1171"}),
    ("cell", "heap-overflow", [20, "write", 20, "free"], {"allocated": "0x1178"})])
def test_the_records_of_the_guard(name, kind, facts, callers):
    """In small cores, whose programs and guard library are not here."""
    crash = core_report(SAMPLES / f"guard-{name}-v2.core.gz")["crash"]
    block = crash["block"]
    assert crash["kind"] == kind
    assert [block[key] for key in ("size", "access", "offset", "found_at")] == facts
    assert {key: block[key]["frames"][0]["offset"] for key in callers} == callers


def test_each_document_has_a_sample():
    formats = {json.loads(path.read_text())["format"] for path in SAMPLES.glob("*.json")}
    others = {"bundle": "bundle-v1.tar.zst", "journal": "repeat-v1.journal",
              "repeats": "repeats-v1.count"}
    for name in schemas.PUBLISHED.keys() - {"llvm-symbolizer.schema.json"}:
        name = name.removesuffix(".schema.json")
        assert f"inquest-{name}" in formats or (SAMPLES / others[name]).exists()


def test_no_sample_names_the_machine_that_made_it():
    for path in filter(Path.is_file, SAMPLES.rglob("*")):
        contents = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert not re.search(rb"/(tmp|home|root|work)/", contents), path
