"""scripts/install-packages, against a stand-in for apt-get that installs nothing."""

import os
from pathlib import Path

from harness import ROOT, run

STAND_INS = {
    "dpkg-query": "exit 1",
    "sudo": 'exec "$@"',
    "apt-get": """
        for word; do case $word in DPkg::Path=*)
            for starter in invoke-rc.d deb-systemd-invoke; do
                readlink "$(PATH=${word#*=} command -v $starter)" >&2
            done
        esac done""",
}


def test_a_package_cannot_start_its_service_and_nothing_is_left():
    for name, script in STAND_INS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    Path("tmp").mkdir()
    result = run(ROOT / "scripts/install-packages", "build",
                 env={"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "TMPDIR": Path.cwd() / "tmp"})
    assert result.stderr.split() == ["/bin/true", "/bin/true"]
    assert os.listdir("tmp") == []
