"""What lies behind std::terminate, and the words of libraries' failed checks."""

import pytest

from findings import args_of, gap_ids, ids
from harness import DEBIAN, build, inquest, run_report
from libcxx import libcxx_flags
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


def thrown_at(process):
    """The function of the throw, and whether that is sure; or None."""
    for finding in process["crash"]["findings"]:
        if finding["id"] == "exception-thrown-at":
            return finding["args"]["place"]["args"]["function"], not finding["uncertain"]
    return None


@pytest.mark.parametrize("way", ["noexcept", "destructor", "future", "again", "thread-passed"])
def test_run_tells_where_an_exception_was_thrown(throws, way):
    process = under_run(throws, way, 3)
    assert thrown_at(process) == ("parse", True)
    names = [frame.get("function") for frame in process["crash"]["thrown"]["frames"]]
    assert names.index("parse") < names.index("validate")


def test_the_throws_stack_is_in_each_format_and_its_values_are_redacted(throws):
    under_run(throws, "future")
    for form in ("text", "markdown", "html"):
        assert "validate" in inquest("show", "--format", form, "report.json").stdout
    assert "later" not in inquest("show", "--redact", "--json", "report.json").stdout


@pytest.mark.parametrize("way", ["plain", "made", "thread", "thread-in-catch"])
def test_an_earlier_throw_is_not_taken_for_it(throws, way):
    assert thrown_at(under_run(throws, way, 3)) is None


def test_a_place_that_throws_all_the_time_does_not_hide_another(throws):
    assert thrown_at(under_run(throws, "future", 20000)) == ("parse", False)  # of the same type
    process = under_run(throws, "busy", 20000)
    assert (thrown_at(process), "throw-not-seen" in gap_ids(process)) in [
        (None, True), (("survive", False), False)]


def test_a_throw_in_a_plugin_of_a_c_program_and_in_its_child():
    build("linking/throws.cc", "-shared", "-fPIC", "-Dmain=start", compiler="g++",
          output="plugin.so")
    host = build("linking/host.c")
    for arguments in (["noexcept"], ["future", "0", "forked"]):
        assert thrown_at(under_run(host, *arguments)) == ("parse", True)


def test_a_program_that_catches_its_exceptions_is_not_disturbed(throws):
    assert run_report(throws, "healthy", 5000, status=0)["processes"] == []
    assert run_report(throws, "own-sigtrap", status=0)["processes"] == []


def test_a_core_says_how_to_find_the_throw(throws):
    assert "throw-is-unwound" in [each["id"] for each in from_core(throws, "future")["advice"]]


@pytest.mark.parametrize("version, flags", [
    (19, ["-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_DEBUG", "-O2"]),
] + [(14, ["-D_LIBCPP_DEBUG=0", "-std=c++17"])] * (DEBIAN == "bookworm"))  # the last to have it
def test_the_words_of_libcxxs_checks(version, flags):
    program = build("linking/checked.cc", *flags, *libcxx_flags(version),
                    compiler=f"clang++-{version}")
    for way, words in {"vector": "__n < size() failed: vector[] index out of bounds",
                       "optional": "called on a disengaged value"}.items():
        crash = from_core(program, way)["crash"]
        [failed] = args_of(crash, "libcxx-assertion-failed")
        assert crash["kind"] == "assertion" and failed["text"].endswith(words)
    assert ids(from_core(program, "abort")["crash"]) == ["abort-called"]


def test_a_check_of_libcxx_that_only_traps():
    flags = ["-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST", *libcxx_flags()]
    program = build("linking/checked.cc", *flags, compiler="clang++-19")
    [trap] = args_of(from_core(program, "vector")["crash"], "verbose-trap")
    assert "index out of bounds" in trap["text"]
    as_in_version_18 = "-D__builtin_verbose_trap(...)=__builtin_trap()"
    program = build("linking/checked.cc", as_in_version_18, *flags, compiler="clang++-19")
    [failed] = args_of(from_core(program, "vector")["crash"], "libcxx-check-trapped")
    assert "operator[]" in failed["place"]["args"]["function"]


def test_libcxxs_exceptions_and_threads():
    program = build("linking/throws.cc", "-O1", *libcxx_flags(), compiler="clang++-19")
    for way in ("noexcept", "future"):
        assert thrown_at(under_run(program, way)) == ("parse", True)
    assert thrown_at(under_run(program, "made", 3)) is None
    assert not cause(from_core(program, "thread"), "joinable-thread-destroyed")["or_assigned"]
