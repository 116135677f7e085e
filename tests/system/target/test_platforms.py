"""What newer kernels and runtimes bring, and layouts that Inquest does not know."""

import json
import re
import struct

from go_inlining import CALLS, build_inlined, own_calls
from harness import build, core_report, dump_core, functions, inquest, run
from live import read_line, started


def test_io_urings_threads_have_no_stack_to_read():
    program = build("platforms/uring.c")
    with started(program) as target:
        assert read_line(target.stdout) == "ready"
        [process] = json.loads(inquest("attach", "--json", target.pid).stdout)["processes"]
    _, worker = process["threads"]
    assert [frame.get("runtime") for frame in worker["frames"]] == ["kernel"]
    assert worker["stop_reason"] == "outermost" and not process.get("incomplete")
    assert all(thread["stop_reason"] == "outermost"
               for thread in core_report(dump_core(program))["threads"])


def test_a_renamed_thread_that_crashes_with_no_registers_is_still_the_programs():
    process = core_report(dump_core(build("platforms/renamed.c")))
    assert process["name"] == "renamed" and functions(process)[0] is None
    assert process["threads"][0]["stop_reason"] != "outermost"


def test_gos_inlined_calls_are_found_where_they_moved_to_or_else_given_no_line():
    program, core = build_inlined("go")
    assert own_calls(core) == CALLS

    image = program.read_bytes()
    table = re.search(r"\.gopclntab +PROGBITS +(\w+)", run("readelf", "-SW", program).stdout)[1]
    [names] = struct.unpack_from("<Q", image, int(table, 16) - 0x400000 + 32)
    start = image.index(struct.pack("<QQ", int(table, 16), int(table, 16) + names)) + 8 * 33
    later = image[start:start + 8 * 16]
    for changed, expected in [(bytes(40) + later[:-40], CALLS),
                              (bytes(len(later)), [CALLS[0], ("main.outer", None), CALLS[-1]])]:
        program.write_bytes(image[:start] + changed + image[start + len(later):])
        assert own_calls(core) == expected
