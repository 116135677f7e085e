"""`inquest show`: rendering, finishing and grouping saved reports, however they were saved."""

import json
import random
import shutil
from pathlib import Path

import pytest

import harness
from harness import build, dump_core, inquest, run
from sharing import FORMATS, objects_in, save, show, show_json


def places(process):
    """From any recursion on, as it is chance where a stack runs out."""
    thread = process["threads"][0]
    return [(frame.get("function"), frame.get("line"), frame["inlined"]) for frame
            in thread["frames"][thread["cycles"][0]["start"] if thread["cycles"] else 0:]]


def test_a_saved_report_reads_as_it_would_have(vault):
    core = dump_core(vault.program, "null")
    inquest("core", "--json", "-o", "report.json", core)
    for form in FORMATS:
        direct = inquest("core", "--format", form, core).stdout
        assert show("report.json", "--format", form) == direct == show(core, "--format", form)
    assert show(input=Path("report.json").read_text()) == inquest("core", core).stdout


@pytest.mark.parametrize("way, place", [
    ("deep", "flat"), ("null", "by-build-id"), ("null", "debuginfod")])
def test_a_report_without_symbols_is_finished(vault, way, place):
    run("strip", vault.program, "-o", "stripped")
    sent = harness.run_report("./stripped", way)
    [process], [truth] = sent["processes"], vault.document(way)["processes"]
    assert process["crash"]["signature_basis"] == "offsets"
    assert "XjVault.cc" not in show("report.json")
    build_id = process["modules"][0]["build_id"]
    path = Path({"flat": "symbols/v1.debug", "debuginfod": f"served/buildid/{build_id}/debuginfo",
                 "by-build-id": f"symbols/.build-id/{build_id[:2]}/{build_id[2:]}.debug"}[place])
    path.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", vault.program, path)
    Path("stripped").unlink()
    server = {"DEBUGINFOD_URLS": Path("served").absolute().as_uri() * (place == "debuginfod")}
    [finished] = show_json("report.json", "--debug-dir", "symbols", env=server)["processes"]
    assert set(places(finished)) == set(places(truth))
    assert finished["crash"]["signature"] == truth["crash"]["signature"]
    assert finished["advice"] == [] != process["advice"]
    if way == "deep":
        [cycle] = finished["threads"][0]["cycles"]
        turn = harness.functions(finished)[cycle["start"]:][:cycle["length"]]
        assert turn == ["XjAgain", "XjDescend"]


def test_symbols_of_another_build_are_not_used(vault):
    run("strip", vault.program, "-o", "stripped")
    sent = harness.run_report("./stripped", "null")
    Path("symbols").mkdir()
    build("cases/chain.c", output="symbols/stripped")
    assert show_json("report.json", "--debug-dir", "symbols") == sent


def test_a_folder_is_grouped_with_first_and_last_seen(vault):
    Path("inbox/old").mkdir(parents=True)
    for day, name in ((9, "null"), (3, "null"), (5, "throw"), (7, "null")):
        report = vault.document(name) | {"time": f"2026-03-0{day}T10:00:00Z"}
        report["processes"][0]["crash"]["signature"] = f"0:of another scheme {day}"
        save(f"inbox/old/{day}.json", report)
    save("inbox/old/9.json", vault.document("null") | {"time": "2026-03-10T00:30:00.5+14:30"})
    save("inbox/calm.json", vault.document("null") | {"processes": []})
    run("zstd", dump_core(vault.program, "throw"), "-o", "inbox/core.zst")
    inquest("pack", "inbox/core.zst", "-o", "inbox/bundle.tar.zst")
    run("strip", vault.program, "-o", "inbox/stripped")
    Path("inbox/old/8.json").write_text(json.dumps(
        harness.run_report("inbox/stripped", "null") | {"time": "2026-03-08T10:00:00Z"}))
    Path("inbox/notes.txt").write_text('{"format": "other"}')

    answer = show_json("inbox")
    assert [answer[key] for key in ("reports", "crashes", "without_crash", "other_files")] == [
        8, 7, 1, 2]
    null, throw = answer["groups"]
    assert (null["count"], null["function"], throw["count"]) == (4, "XjPeek", 3)
    assert (null["first_seen"][:10], null["last_seen"][:10]) == ("2026-03-03", "2026-03-09")
    assert null["signature"] == vault.document("null")["processes"][0]["crash"]["signature"]
    assert throw["sources"] == ["inbox/bundle.tar.zst", "inbox/core.zst", "inbox/old/5.json"]
    assert f"4  2026-03-03 10:00  2026-03-09 10:00  {null['signature']}" in show("inbox")


@pytest.mark.parametrize("options", [[], ["--redact"]])
def test_a_group_is_named_after_the_caller_of_a_container(vault, options):
    report = vault.document("null")
    frames = report["processes"][0]["threads"][0]["frames"]
    frames.insert(0, frames[0] | {"function": "std::vector<int>::at",
                                  "file": "/usr/include/c++/12/bits/stl_vector.h"})
    Path("inbox").mkdir()
    save("inbox/a.json", report)
    assert [group["function"] for group in show_json("inbox", *options)["groups"]] == ["XjPeek"]


def test_the_librarys_lines_are_grouped_and_a_cut_one_is_named(vault):
    preload = {"LD_PRELOAD": str(harness.ROOT / "build/libinquest-preload.so"),
               "INQUEST_FORMAT": "json", "INQUEST_OUTPUT": "log"}
    for way in ("null", "jump"):
        run(vault.program, way, status=None, env=preload)
    null, jump = Path("log").read_text().splitlines()
    cut = null[:null.index('"frames": [') + 11]
    Path("log").write_text("\n".join([null, cut, jump, "noise {", null] + [jump] * 300))
    result = inquest("show", "--json", "log")
    answer = json.loads(result.stdout)
    assert [group["count"] for group in answer["groups"]] == [301, 2]
    assert answer["groups"][1]["sources"] == ["log", "log:5"]
    assert answer["incomplete"] == ["log:2: the document is cut short"]
    assert "log:2" in result.stderr


PASTED = {
    "utf-16": lambda text: text.encode("utf-16"),
    "mark and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "in an issue": lambda text: f'It says {{"oops}}:\n```json\n{text}```\nThanks!'.encode(),
    "sorted by jq": lambda text: json.dumps(json.loads(text), sort_keys=True, indent=0).encode(),
}


@pytest.mark.parametrize("way", PASTED)
def test_a_pasted_report_is_read(vault, way):
    for name in ("null", "repeat"):
        Path("pasted").write_bytes(PASTED[way](vault.saved(name).read_text()))
        assert show_json("pasted") == vault.document(name)


@pytest.mark.parametrize("content, complaint", [
    ("", "holds no core, and no report"),
    ("app (pid 1) crashed", "saved with --json"),
    ('{"format": "inquest-report", "version": 1, "proc', "cut short"),
    ('{"format": "inquest-report", "version": 1,\n "a" 1}', "damaged in its line 2"),
    ('{"format": "inquest-report", "version": 2}', "version 2, and this inquest reads up to 1"),
    ('{"format": "inquest-journal", "version": 1}', "--resume"),
    ('{"format": "inquest-report", "a": ' + "[" * 100000, "maximum parsing depth"),
], ids=range(7))
def test_what_cannot_be_shown_is_refused_with_the_cause(content, complaint):
    Path("input").write_text(content)
    result = inquest("show", "input", "-o", "answer", status=2)
    assert complaint in result.stderr and not Path("answer").exists()


def test_an_input_is_never_overwritten_and_a_missing_one_is_told(vault):
    shutil.copy(vault.saved("null"), "a.json")
    assert "overwrite" in inquest("show", "a.json", "-o", "a.json", status=2).stderr
    result = inquest("show", "a.json", "b.json", vault.saved("check"), status=2)
    assert "1 crash in 1 report" in result.stdout
    assert "b.json: no such file" in result.stdout and "shown alone" in result.stdout


@pytest.mark.parametrize("name", "freed deep repeat compare reduce check groups".split())
def test_fields_of_any_type_do_no_harm(vault, name):
    chance = random.Random(name)
    odd = [None, -1, 0, 1, 2**63 - 1, 1e308, -1e308, "", "0x", [], [[]], [1, None], {}, True]
    for turn in range(8):
        document = vault.document(name)
        for each in list(objects_in(document)):
            for key in sorted(set(each) - {"format", "version"}):
                if chance.random() < 0.04 * (turn + 1):
                    each[key] = chance.choice(odd)
        redact = ["--redact"] * (turn >= 4)
        show(save("odd.json", document), *redact, "--format", FORMATS[turn % 4])
    assert inquest("show", "odd.json", "odd.json", status=None).returncode in (0, 2)
