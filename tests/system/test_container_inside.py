"""Supervision inside a container, with a stand-in engine that uses namespaces."""

import json
import os

import pytest

from container_cases import Cases
from harness import PROGRAMS, functions, run_report
from images import make_root, provide_static_tool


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
        assert "the image is for s390x" in report["advice"][0]["problem"]
        assert report["processes"][0]["crash"]["signal"] == "SIGSEGV"


def test_a_traced_process_1_still_dies_of_its_fault(roots):
    report = run_report("unshare", "-rpf", roots / "glibc/bin/app", status=-11)
    [process] = report["processes"]
    assert functions(process)[0] == "shape_area" and "details" not in process["crash"]
