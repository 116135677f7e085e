"""docs/schemas against real output, and the saved samples of each stored format."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

import harness
import schemas
from harness import ROOT, inquest, run
from sharing import ANSWERS, objects_in


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_the_schemas_are_valid():
    for schema in schemas.PUBLISHED.values():
        jsonschema.Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("name", ["report", "groups", "check", "repeat", "compare", "reduce",
                                  "provoke"])
def test_each_schema_is_the_one_that_its_fields_give(name):
    """scripts/write-schemas writes them again."""
    assert schemas.PUBLISHED[f"{name}.schema.json"] == json.loads(
        inquest("__schema", f"inquest-{name}").stdout)


@pytest.mark.parametrize("name", ANSWERS)
def test_each_answer_is_described_whole(vault, name):
    assert schemas.problems(vault.document(name)) == []


@pytest.mark.parametrize("name", ["repeat", "compare", "reduce"])
def test_each_line_of_a_journal_is_described_whole(vault, name):
    vault.saved(name)
    lines = lines_of(vault.folder / f"{name}.journal")
    assert len(lines) > 3
    assert [problem for line in lines for problem in schemas.problems(line, "journal")] == []


def test_a_manifest_and_the_symbolizers_replies_are_described_whole(vault):
    inquest("pack", harness.dump_core(vault.program, "null"), "-o", "bundle.tar.zst")
    manifest = run("tar", "-xOf", "bundle.tar.zst", "inquest-bundle/manifest.json").stdout
    assert schemas.problems(json.loads(manifest)) == []
    offset = vault.document("null")["processes"][0]["threads"][0]["frames"][0]["offset"]
    requests = f"{vault.program} {offset}\nDATA {vault.program} {offset}\nmissing 0x1\n"
    replies = run(harness.BUILD / "compat/llvm-symbolizer", "--output-style=JSON", input=requests)
    assert [schemas.problems(json.loads(line), "llvm-symbolizer")
            for line in replies.stdout.splitlines()] == [[]] * 3


def test_every_key_that_is_written_is_in_a_schema():
    """Of the documents that are written by hand; it covers what no test's output has."""
    described = {key for schema in schemas.PUBLISHED.values() for each in objects_in(schema)
                 for key in each.get("properties", ())}
    writing = re.compile(r'\b(?:json_(?:put|begin)_\w+|put\w*)\(&?(?:\w+->)?json,\s+"(\w+)"')
    private = re.compile("/slurm/|/worker|container|/schema.c")  # which are no answers
    written = {key for path in (ROOT / "src").rglob("*.c") if not private.search(str(path))
               for key in writing.findall(path.read_text())}
    assert len(written) > 20 and written - described == set()


def test_the_published_schemas_allow_growth_but_not_change(vault):
    report = vault.document("null")
    crash = report["processes"][0]["crash"]
    crash |= {"kind": "a-later-kind", "a_later_field": 1}
    assert schemas.problems(report, schemas=schemas.PUBLISHED) == []
    assert len(schemas.problems(report)) == 2
    crash["address"] = 8
    assert len(schemas.problems(report, schemas=schemas.PUBLISHED)) == 1
    assert schemas.problems({"type": "later"}, "journal", schemas.PUBLISHED) == []
    assert schemas.problems({"type": "try"}, "journal", schemas.PUBLISHED) != []
