"""usage: reach.py [--files]

Replays what scripts/fuzz has gathered, on a build that counts lines, and prints how much of each
parser the targets reach between them."""

import json
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-fuzz/coverage"
REPLAY = BUILD / "tests/fuzz/inquest-replay"
PARSERS = {
    "ELF": "engine/elf/* engine/module/*",
    "DWARF units, entries and lines": "engine/dwarf/[dfstu]* engine/dwarf/line*",
    "DWARF locations, expressions and values":
        "engine/dwarf/lists.c engine/dwarf/expression.c engine/unwind/va* engine/unwind/calls.c",
    "CFI and unwinding": "engine/dwarf/cfi.c engine/unwind/walk.c engine/unwind/guess.c",
    "the batch symbolizer": " ".join(f"tool/target/symbols/{name}.c" for name in (
        "address_*", "table_builder", "unit_*", "symbolizer", "spelling", "owners")),
    "the cache's index, with its writer": "tool/target/symbols/index.c tool/target/symbols/ch*",
    "`check`'s binaries, archives and system files": " ".join(
        f"tool/target/loader/{name}.c" for name in (
            "archive", "binary", "build_info", "code_*", "identify", "loader", "system_files")),
    "profiles": "tool/target/loader/profile_read.c tool/support/saved_text.c",
    "cores": "tool/target/dump/core.c tool/target/dump/core_[cilmn]* tool/target/dump/stream*",
    "a small core's note, with its writer": "tool/target/dump/core_own_note.c",
    "bundles, with the manifest's writer":
        "tool/target/dump/bundle_[rm]* tool/target/bundle/replay.c",
    "JIT registries and stack maps": "engine/jit/*",
    "perf maps and jitdump": "tool/target/managed/perf/*",
    "ECMA-335, PDB and MDB": " ".join(
        f"tool/target/managed/mono/{name}.c" for name in ("metadata", "lines", "signature")),
    "Mono": "tool/target/managed/mono/*",
    "CPython": "tool/target/managed/python/*",
    "V8": "tool/target/managed/v8/*",
    "HotSpot": "tool/target/managed/hotspot/*",
    "glibc's heap": "tool/target/heap/*",
    "the guard's records": "tool/explain/guard* tool/explain/findings/guard.c",
    "logs": "tool/commands/symbolize/*",
    "a try's output and the crashes that it announces":
        "tool/trial/capture.c tool/trial/output_line.c tool/explain/announcement.c",
    "a crashed program's source": " ".join(f"tool/explain/{name}.c" for name in (
        "source_file", "source_fit", "line_uses", "function_body")),
    "recipes, with their writer": "tool/control/recipe/recipe.c",
    "journals, with their writer": "tool/trial/journal.c tool/trial/outcome.c",
    "saved reports":
        "tool/format/*load* tool/commands/show/saved.c tool/commands/show/group.c",
    "`show`'s redactor and forms": "tool/format/*/*",
    "`reduce`'s lexer, outline, names and needs": "tool/commands/reduce/text/*",
    "`reduce`'s passes and search": " ".join(
        f"tool/commands/reduce/{name}" for name in ("passes/*", "search/*", "plan.c")),
    "instructions": "tool/target/decode/* tool/control/pause/sites.c",
    "a live process's files in `/proc`": " ".join(
        f"tool/target/dump/live_{name}.c" for name in ("proc", "activity", "files", "memory")),
    "settings as words, and secrets": "tool/support/option_words.c tool/trial/secrets.c",
    "`reduce`'s records, with their writer": "tool/commands/reduce/job/records.c",
    "Slurm's answers": "tool/trial/slurm/client.c tool/trial/slurm/fate.c",
    "Slurm's shared folder, with its writer": "tool/trial/slurm/spool.c",
    "Docker's and Podman's lines": " ".join(
        f"tool/control/container/{name}.c" for name in ("command_line", "image", "whole_paths")),
    "linkers' lines and traces": "tool/commands/check/link_command.c",
    "the drop-ins' requests and replies": "tool/commands/drop_ins/*",
}


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def count_lines():
    """For each source, how many lines ran and how many it has."""
    run("cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", "-DCMAKE_C_COMPILER=clang",
        "-DINQUEST_TESTS=ON", "-DCMAKE_BUILD_TYPE=None",
        "-DCMAKE_EXE_LINKER_FLAGS=-fsanitize=address",
        "-DCMAKE_C_FLAGS=-fprofile-instr-generate -fcoverage-mapping")
    run("ninja", "-C", BUILD, "inquest-replay")
    for folder in (ROOT / "build-fuzz/work").iterdir():
        inputs = [path.relative_to(folder) for path in folder.glob("*/*")
                  if path.parent.name in ("seeds", "corpus")]
        subprocess.run([REPLAY, folder.name, *inputs], cwd=folder, capture_output=True,
                       env={"LLVM_PROFILE_FILE": str(BUILD / f"{folder.name}.profraw")})
    run("llvm-profdata", "merge", "-o", BUILD / "all.profdata", *BUILD.glob("*.profraw"))
    [data] = json.loads(run("llvm-cov", "export", "-summary-only", REPLAY,
                            f"-instr-profile={BUILD}/all.profdata"))["data"]
    return {file["filename"].rpartition("/src/")[2]: file["summary"]["lines"]
            for file in data["files"] if file["filename"].endswith(".c")}


def main():
    files = count_lines()
    print("| parser | lines | reached |\n|---|--:|--:|")
    for parser, patterns in PARSERS.items():
        own = {name: files.pop(name) for name in list(files)
               if any(fnmatch(name, pattern) for pattern in patterns.split())}
        count, covered = (sum(each[key] for each in own.values()) for key in ("count", "covered"))
        print(f"| {parser} | {count:,} | {covered / count:.0%} |")
        for name, lines in own.items() if "--files" in sys.argv else ():
            print(f"| - {name} | {lines['count']:,} | {lines['percent']:.0f}% |")


if __name__ == "__main__":
    main()
