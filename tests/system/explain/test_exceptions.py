"""What lies behind std::terminate, and the words of libraries' failed checks."""

import pytest

from findings import args_of, ids
from harness import build
from root_causes import cause, from_core, root_causes, under_run


@pytest.fixture(scope="module", params=["g++ -O0", "g++ -O2 -static", "clang++-19 -O2"])
def throws(request, tmp_path_factory):
    compiler, *flags = request.param.split()
    return build("linking/throws.cc", *flags, "-pthread", compiler=compiler,
                 output=tmp_path_factory.mktemp("throws") / "throws")


@pytest.mark.parametrize("way, function",
                         [("noexcept", "flush"), ("destructor", "Closer::~Closer")])
def test_the_noexcept_function_is_named_from_a_core(throws, way, function):
    [place] = cause(from_core(throws, way), "exception-left-noexcept")["functions"]
    assert place["args"]["function"] == function


@pytest.mark.parametrize("way", ["plain", "future", "again", "made", "terminate-in-catch"])
def test_other_exceptions_are_not_blamed_on_noexcept(throws, way):
    assert root_causes(from_core(throws, way)) == []


@pytest.mark.parametrize("way", ["thread", "thread-assigned", "thread-in-catch"])
def test_a_thread_that_is_still_joinable(throws, way):
    process = from_core(throws, way)
    assert cause(process, "joinable-thread-destroyed")["or_assigned"] or way != "thread-assigned"
    [where] = args_of(process["crash"], "joinable-thread-place")
    assert where["place"]["args"]["function"] == "forget_thread"


def test_glibs_last_words():
    program = build("linking/glib.c", "-l:libglib-2.0.so.0")
    for way, text in {"c": 'app.c:8:tick: assertion failed (state == open): ("shut" == "open")',
                      "x": "app.c:9:tick: assertion failed: (count > 0)"}.items():
        crash = from_core(program, way)["crash"]
        assert crash["kind"] == "assertion"
        assert args_of(crash, "glib-assertion-failed") == [{"text": f"app:ERROR:{text}"}]
    assert args_of(under_run(program, "error")["crash"], "glib-fatal-message") == [
        {"text": "cannot open /etc/app.conf"}]
    assert ids(from_core(program, "abort")["crash"]) == ["abort-called"]
