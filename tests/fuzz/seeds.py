"""usage: seeds.py FOLDER TARGET

Makes a target's seeds, all from the programs in tests/, and checks that each reaches deep."""

import os
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / each)
             for each in ("system/helpers", "extended")]

import harness  # noqa: E402
import parts  # noqa: E402
import seeds_files  # noqa: E402
import seeds_processes  # noqa: E402
import seeds_texts  # noqa: E402


def main(folder, target):
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    make = next(getattr(module, target) for module in (seeds_processes, seeds_files, seeds_texts)
                if hasattr(module, target))
    path = f"{harness.DEBIAN_PATH}:{os.environ['PATH']}" if target == "v8" else harness.DEBIAN_PATH
    root = bytes(harness.ROOT)
    with tempfile.TemporaryDirectory(prefix="seed") as work:
        os.chdir(work)
        os.environ.clear()  # a core holds it, and a seed may be published
        os.environ.update(PATH=path, HOME=work, LANG="C.UTF-8")
        for name, seed in make():
            (folder / f"seed-{name}").write_bytes(
                parts.join(seed).replace(root, b"/src".ljust(len(root), b"_")))
    os.chdir(folder)
    harness.run(harness.BUILD / "tests/fuzz/inquest-replay", target, *sorted(folder.glob("seed-*")))


if __name__ == "__main__":
    main(*sys.argv[1:])
