"""Finding the source of a program that was built elsewhere."""

import json
import shutil
from pathlib import Path

import pytest

from harness import build, core_report, dump_core, inquest, run, run_report

SOURCES = {
    "app/main.c": "int user_id(int *user);\nint main(void)\n{\n    return user_id(0);\n}\n",
    "db/user.c": "int user_id(int *user)\n{\n    return *user;\n}\n",
}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def built_as(prefix):
    """A program whose debug info puts the files of checkout/ under `prefix`."""
    for name, text in SOURCES.items():
        write(f"checkout/{name}", text)
    root = Path("checkout").absolute()
    return build(root / "app/main.c", root / "db/user.c", f"-ffile-prefix-map={root}={prefix}")


def quoted(process):
    """The line of each excerpt, by the file's name."""
    return {Path(each["file"]).name: line["text"].strip() for each in process.get("excerpts", [])
            for line in each["lines"] if line["line"] == each["line"]}


def advice_ids(process):
    return [advice["id"] for advice in process["advice"]]


def assert_has_source(process):
    source = process["crash"]["source"]
    assert (source["frame"], source["lines"][2]) == (0, {"line": 3, "text": "    return *user;"})
    assert quoted(process) == {"user.c": "return *user;", "main.c": "return user_id(0);"}
    assert advice_ids(process) == []


@pytest.mark.parametrize("prefix", ["/ci/workspace", "../../src"])
def test_source_that_is_missing_is_named_and_then_found_in_a_folder(prefix):
    core = dump_core(built_as(prefix))
    process = core_report(core)
    assert "source" not in process["crash"] and advice_ids(process) == ["source-not-found"]
    assert process["advice"][0]["problem_message"]["args"]["file"].endswith("/db/user.c")
    process = core_report(core, "--source-dir", "checkout")
    assert_has_source(process)
    assert process["crash"]["source"]["path"] == str(Path("checkout/db/user.c").resolve())
    assert_has_source(core_report(core, "--source-dir=checkout/db", "--source-dir=checkout/app"))


def test_a_run_a_try_a_saved_report_and_a_bundle_all_take_the_folder():
    program, option = built_as("/ci/workspace"), "--source-dir=checkout"
    assert_has_source(run_report(program, options=[option])["processes"][0])
    tries = inquest("repeat", "-n", "1", "--json", option, "--", program, status=1).stdout
    assert "return *user;" in tries
    run_report(program)
    assert_has_source(
        json.loads(inquest("show", "--json", option, "report.json").stdout)["processes"][0])
    assert "return *user" not in inquest("show", "--redact", option, "report.json").stdout
    inquest("pack", "-o", "crash.bundle", dump_core(program))
    assert_has_source(core_report("crash.bundle", option))


def test_a_bundle_holds_the_lines_of_each_frame():
    inquest("pack", "-o", "crash.bundle", dump_core(built_as(Path("checkout").absolute())))
    shutil.rmtree("checkout")
    assert_has_source(core_report("crash.bundle"))


def test_a_file_that_only_has_the_same_name_is_passed_over():
    core = dump_core(built_as("/ci/workspace"))
    write("other/db/user.c", "// Of another project.\n" * 9)
    assert advice_ids(core_report(core, "--source-dir=other")) == ["source-not-found"]
    write("other/db/user.c", "// It only mentions user_id.\n" * 9)
    assert_has_source(core_report(core, "--source-dir=other", "--source-dir=checkout/db",
                                  "--source-dir=checkout/app"))


def test_a_path_does_not_lead_out_of_the_folder():
    core = dump_core(built_as("/ci/../checkout"))
    Path("empty/ci").mkdir(parents=True)
    for folder in ("empty", "empty/ci"):
        assert quoted(core_report(core, "--source-dir", folder)) == {}


def test_a_callers_source_does_not_hide_that_the_faults_is_missing():
    core = dump_core(built_as(Path("checkout").absolute()))
    run("rm", "checkout/db/user.c")
    process = core_report(core)
    assert (process["crash"]["source"]["frame"], advice_ids(process)) == (1, ["source-not-found"])
