"""For the tests of `inquest reduce`: its input is the folder "in", and its result "out"."""

import json
import os
from pathlib import Path

import harness


def project(files):
    for name, content in files.items():
        path = Path("in", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(folder):
    return {str(path.relative_to(folder)):
            os.readlink(path) if path.is_symlink() else path.read_text(errors="replace")
            for path in Path(folder).rglob("*") if path.is_symlink() or path.is_file()}


def reduce(*arguments, source="in", **options):
    return json.loads(harness.inquest("reduce", "--json", source, "-o", "out", *arguments,
                                      **options).stdout)


def crashed_in(answer):
    return harness.functions(answer["report"]["processes"][0])[0]


def advice(answer):
    return {one["id"]: one["problem"] for one in answer["advice"]}
