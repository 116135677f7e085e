"""Confined reductions of real builds that keep caches in HOME, and on a real cluster's nodes."""

import os
import shutil
from pathlib import Path

import pytest

import harness
from reducing import contents, project, reduce

BUILDS = {
    "go": ("main.go", 'package main\n// remark\nfunc main() {\n\tvar p *int\n\t*p = 1\n}\n',
           "go build -trimpath -o app main.go && ./app"),
    "crystal": ("main.cr", "# remark\nLibC.kill(LibC.getpid, 6)\n",
                "crystal build main.cr && ./main"),
    "ccache": ("main.c", "// remark\nint main(void)\n{\n    __builtin_trap();\n}\n",
               "ccache cc -c main.c && cc main.o && ./a.out"),
    "cargo": ("src/main.rs", "// remark\nfn main() {\n    std::process::abort();\n}\n",
              "cargo run"),
}


@pytest.mark.parametrize("tool", BUILDS)
def test_a_build_works_and_leaves_home_as_it_was(tool):
    name, source, command = BUILDS[tool]
    project({name: source,
             "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n'})
    Path("home").mkdir()
    env = {"HOME": str(Path("home").absolute()), "XDG_CACHE_HOME": "", "GOTRACEBACK": "crash",
           "RUSTUP_HOME": str(Path.home() / ".rustup"),
           "PATH": f"{Path.home()}/.cargo/bin:{harness.DEBIAN_PATH}"}
    assert shutil.which(tool, path=env["PATH"])
    answer = reduce("--max-runs", 7, "--keep=Cargo.toml", "--", "sh", "-c",
                    f"unset XDG_CACHE_HOME; {command}", env=env)
    assert "remark" not in contents("out")[name] and "report" in answer
    assert os.listdir("home") == []


def test_a_node_confines_its_runs(cluster):  # noqa: F811
    project({"a.txt": "one\nbug\n"})
    here = Path.cwd()
    Path("thesis").write_text("precious\n")
    Path("try.sh").write_text(
        f"cd {here}; grep -q precious thesis && grep -q bug in/a.txt || exit\n"
        "echo harm | tee thesis in/a.txt out.inquest/journal; kill -SEGV $$\n")
    answer = reduce("--slurm", "-j4", "--max-runs", 16, "--", "sh", "./try.sh")
    assert answer["node"] in ("n1", "n2") and contents("out")["a.txt"].strip() == "bug"
    assert Path("thesis").read_text() == "precious\n" and contents("in") == {"a.txt": "one\nbug\n"}
