"""What watching for a failed dlopen or exec adds to healthy commands under `inquest run`.

With INQUEST_BEFORE set to another build's command, that is measured too."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from bench_run import print_comparison
from measure import Command

PYTHON = "/usr/bin/python3"
OPENS = "import ctypes\nfor i in range(500): ctypes.CDLL(f'./lib{i}.so')"
PROBES = ("import ctypes\nfor i in range(500):\n try: ctypes.CDLL(f'./none{i}.so')\n"
          " except OSError: pass")
LOOKUPS = "import ctypes\nfor i in range(500): hasattr(ctypes.CDLL(f'./lib{i}.so'), 'optional')"
WRITES = ("import ctypes, os\ntry: ctypes.CDLL('./none.so')\nexcept OSError: pass\n"
          "for i in range(5000): os.write(1, b'a line\\n')")
HOST = """#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    char name[32];
    for (int i = 0; i < 500; i++) sprintf(name, "./lib%d.so", i), dlopen(name, RTLD_NOW);
}"""


def main() -> None:
    works: list[tuple[str, Command]] = [
        ("Python starts", [PYTHON, "-c", "pass"]),
        ("500 dlopens", [PYTHON, "-c", OPENS]),
        ("500 dlopens, each with a dlsym that fails", [PYTHON, "-c", LOOKUPS]),
        ("500 dlopens by a C program", ["./host"]),
        ("500 dlopens that fail", [PYTHON, "-c", PROBES]),
        ("one that fails, then 5,000 writes", [PYTHON, "-c", WRITES]),
        ("200 execs of true", ["sh", "-c", "for i in $(seq 200); do /bin/true; done"]),
        ("200 execs of Perl", ["sh", "-c", "for i in $(seq 200); do perl -e 1; done"]),
        ("200 execs that exit with 1", ["sh", "-c", "for i in $(seq 200); do /bin/false; done; :"]),
        ("Java starts", ["java", "-version"]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lib.c").write_text("int x;")
        subprocess.run(["cc", "-shared", "lib.c", "-o", "lib.so"], check=True, cwd=folder)
        for number in range(500):
            shutil.copy(Path(folder, "lib.so"), Path(folder, f"lib{number}.so"))
        Path(folder, "host.c").write_text(HOST)
        subprocess.run(["cc", "host.c", "-o", "host"], check=True, cwd=folder)
        print_comparison(works, folder)


if __name__ == "__main__":
    main()
