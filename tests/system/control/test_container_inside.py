"""Supervision inside a container, with a stand-in engine that uses namespaces."""

import json
import os
import shutil

import pytest

from container_cases import Cases
from harness import PROGRAMS, functions, inquest, run, run_report
from images import make_root, provide_static_tool, without_addresses


class StandIn:
    def __init__(self, roots):
        self.roots = roots

    def run(self, image, *command, options=()):
        return [str(PROGRAMS / "container/docker"), "run", "--rm", *options, image, *command]

    def containers(self):
        return []


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    provide_static_tool()
    folder = tmp_path_factory.mktemp("images")
    for name, libc in {"glibc": "glibc", "fixed": "glibc", "musl": "musl"}.items():
        make_root(folder / name, libc, fixed=name == "fixed")
        (folder / f"{name}.json").write_text(json.dumps([{"Config": {}}]))
    return folder


@pytest.fixture
def engine(roots, monkeypatch):
    monkeypatch.setitem(os.environ, "IMAGES", str(roots))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    return StandIn(roots)


class TestInside(Cases):
    def test_an_emulated_image_counts_by_its_status(self, engine):
        line = engine.run("musl", "app", options=["--platform", "linux/s390x"])
        report = run_report(*line, status=139)
        cause = report["advice"][0]["problem_message"]["args"]["why"]["args"]["cause"]
        assert cause == {"id": "image-emulated", "args": {"architecture": "s390x"}}
        assert report["processes"][0]["crash"]["signal"] == "SIGSEGV"


def test_a_chosen_engine_that_is_here_is_watched(engine):
    report = run_report(*engine.run("musl", "app"), env={"DOCKER_CONTEXT": "rootless"}, status=139)
    assert functions(report["processes"][0])[0] == "shape_area"


def test_frames_are_named_outside_from_debug_info_that_the_container_never_sees(engine):
    root = engine.roots / "stripped"
    shutil.copytree(engine.roots / "musl", root, symlinks=True)
    shutil.copy(engine.roots / "musl.json", engine.roots / "stripped.json")
    os.mkdir("debug")
    for path in (root / "bin/app", root / "lib/libshape.so.1"):
        run("objcopy", "--only-keep-debug", path, f"debug/{path.name}.debug")
        run("strip", path)
    [whole] = run_report(*engine.run("musl", "app"), status=139)["processes"]
    line = engine.run("stripped", "sh", "-c", "echo /.inquest/*; app")
    answer = json.loads(inquest("repeat", "-n", "1", "--json", "--debug-dir", "debug",
                                "--keep-cores", *line, status=1).stdout)
    [group] = answer["groups"]
    assert "/.inquest/answer" in group["output"] and "debug" not in group["output"]
    [process] = group["report"]["processes"]
    assert without_addresses(process)[1] == without_addresses(whole)[1]
    assert group["signature"] == whole["crash"]["signature"] and os.path.exists(group["core"])
    [lent] = run_report(*engine.run("stripped", "app"), options=["--debug-dir", "debug"],
                        env={"INQUEST_CONTAINERS": "mount-debug-info"}, status=139)["processes"]
    assert lent["crash"]["summary"] == whole["crash"]["summary"]


def test_a_traced_process_1_still_dies_of_its_fault(roots):
    report = run_report("unshare", "-rpf", roots / "glibc/bin/app", status=-11)
    [process] = report["processes"]
    assert functions(process)[0] == "shape_area" and "details" not in process["crash"]
