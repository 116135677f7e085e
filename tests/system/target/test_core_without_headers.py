"""A core that lacks its files' first pages, and so their build IDs, after the files have moved."""

import shutil
from pathlib import Path

import pytest

from findings import gap_ids
from harness import build, core_report, dump_core, frame_of, functions


def crash_and_move(*flags):
    Path("there").mkdir()
    build("core/cells.c", "-O1", "-shared", "-fPIC", *flags, output="there/libcells.so")
    build("core/sheet.c", "-O1", "-Lthere", "-lcells", "-Wl,-rpath,$ORIGIN", output="there/sheet")
    core = dump_core("sh", "-c", "echo 3 >/proc/self/coredump_filter; exec there/sheet")
    shutil.move("there", "here")
    return core


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none", "-Wl,-z,noseparate-code"]])
def test_files_are_found_by_name_and_marked_as_unverified(flags):
    process = core_report(crash_and_move(*flags), "--debug-dir", "here")
    assert functions(process)[:3] == ["store_cell", "fill_row", "main"]
    frame = frame_of(process, "store_cell")
    assert frame["line"] == 3 and frame["unverified"]
    assert "core-lacks-build-id" in gap_ids(process)


def test_a_file_of_that_name_with_another_layout_is_refused():
    core = crash_and_move()
    Path("filler.c").write_text("const char filler[40000] = {1};")
    build("core/cells.c", "filler.c", "-O1", "-shared", "-fPIC", output="here/libcells.so")
    process = core_report(core, "--debug-dir", "here")
    assert "store_cell" not in functions(process)
    assert "build-id-mismatch" in [advice["id"] for advice in process["advice"]]
