"""A program that was built against the first release's header runs on today's library."""

import re
import signal
from pathlib import Path

import harness
import libinquest
from sharing import SAMPLES

FIRST = SAMPLES / "header-0.1.0"


def build(name, *flags):
    """The first folder of headers wins, and the compiler's list of them proves it."""
    program = libinquest.build(name, f"-I{FIRST}", "-fno-optimize-sibling-calls", "-MD", "-MF",
                               "headers", *flags)
    assert re.findall(r"\S*/inquest\.h", Path("headers").read_text()) == [f"{FIRST}/inquest.h"]
    return program


def test_each_function_is_still_there_under_the_same_soname():
    header = (FIRST / "inquest.h").read_text()
    declared = set(re.findall(r"^(?!typedef)\w[^(\n]*\b(inquest_\w+)\(", header, re.M))
    library = libinquest.FOLDER / "libinquest.so.1"
    exported = re.findall(r" T (\w+)@@?INQUEST_1$", harness.run("nm", "-D", library).stdout, re.M)
    assert len(declared) > 10 and declared <= set(exported)
    assert "[libinquest.so.1]" in harness.run("readelf", "-d", library).stdout


def test_capture_frames_and_registered_code():
    program = build("api")
    for part in ("capture", "coroutine", "registry", "refusals", "reading"):
        harness.run(program, part)


def test_a_crash_report_with_options_and_a_hook():
    as_json = 1
    harness.run(build("ordeal", "-rdynamic"), "claimed_barriers", as_json, "report",
                status=-signal.SIGSEGV)
    process = libinquest.only_process(Path("report").read_text())
    assert harness.arguments(harness.frame_of(process, "crash")) == {"answer": "42"}
