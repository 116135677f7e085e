"""The tries of two builds are never counted as one, wherever the files lie."""

import json
import os
from pathlib import Path

import pytest

from harness import inquest, run

CRASH, PASS = "return *(volatile int *)0;", "return 0;"


def cc(source, *options):
    run("cc", "-xc", "-", "-xnone", *options, input=source)


def repeat(*arguments, status):
    result = inquest("repeat", "--json", "--journal", "journal", *arguments, status=status)
    return json.loads(result.stdout)


def made_anew(name):
    """Like `go run`, it starts a copy at a new path in each try."""
    return ["--", "sh", "-c", f"cp app $TMPDIR/{name} && exec $TMPDIR/{name}"]


def test_a_program_that_is_made_at_a_new_path_is_compared():
    cc(f"int main(void) {{ {CRASH} }}", "-o", "app")
    repeat("-n", "3", *made_anew("app"), status=1)
    same = repeat("-n", "4", "--resume", *made_anew("app"), status=1)
    assert same["runs"] == 4 and not same.get("warnings")
    cc(f"int main(void) {{ {PASS} }}", "-o", "app")
    assert repeat("-n", "8", "--resume", *made_anew("app"), status=125)["runs"] == 4


@pytest.mark.parametrize("earlier", ["1", "3"])
def test_one_with_a_new_name_too_is_said_to_differ(earlier):
    command = made_anew("app$INQUEST_TRY")
    cc(f"int main(void) {{ {CRASH} }}", "-o", "app")
    assert not repeat("-n", earlier, *command, status=1).get("warnings")
    cc(f"int main(void) {{ {PASS} }}", "-o", "app")
    warnings = repeat("-n", "4", "--resume", *command, status=1)["warnings"]
    assert any(warning.endswith(f"/app{earlier}") for warning in warnings)


@pytest.mark.parametrize("link, target, program", [
    ("current", "{}", "current/app"), ("app", "{}/app", "./app"), ("current", "{}", "outer/app")])
def test_a_link_that_the_try_switches_is_the_trys_own(link, target, program):
    os.symlink(Path.cwd() / "current", "outer")
    for folder, body in ("v1", CRASH), ("v2", PASS):
        os.mkdir(folder)
        cc(f"int main(void) {{ {body} }}", "-o", f"{folder}/app")
    sides = [f"ln -sfn {target.format(folder)} {link}; {program}" for folder in ("v1", "v2")]
    answer = json.loads(inquest("compare", "--json", *sides, status=0).stdout)
    assert answer["sides"][1]["verdict"] == "better"


@pytest.mark.parametrize("old, new, options", [
    ("libf-old.so", "libf-new.so", ["-Wl,-soname,libf.so"]), ("libf-1.0.so", "libf-1.1.so", [])])
def test_a_librarys_link_that_leads_to_another_build_stops_a_resumed_job(old, new, options):
    for name, body in (old, CRASH), (new, PASS):
        cc(f"int f(void) {{ {body} }}", "-shared", "-fPIC", *options, "-o", name)
    os.symlink(old, "libf.so")
    cc("int f(void); int main(void) { return f(); }", "-L.", "-lf", f"-Wl,-rpath,{Path.cwd()}",
       "-o", "app")
    repeat("-n", "3", "./app", status=1)
    run("ln", "-sf", new, "libf.so")
    assert repeat("-n", "10", "--resume", "./app", status=125)["runs"] == 3
