"""--print gives an expression's value, or says why it has none."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, build, core_report, dump_core, inquest, run
from values import assert_values, printed, values


@pytest.fixture(scope="module", params=["g++", "clang++-19"])
def core(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    os.chdir(folder)
    build("values/plugin.c", "-shared", "-fPIC", "-mtls-dialect=gnu", output="plugin.so")
    for name, retries in ("first", 1), ("second", 2):
        shutil.copy(PROGRAMS / "values/twin.c", f"{name}.c")
        run("gcc", "-g", "-c", f"-DRETRIES={retries}", f"{name}.c")
    return dump_core(build("values/shop.cc", "-std=c++20", "first.o", "second.o",
                           compiler=request.param))


def test_names_members_and_elements(core):
    assert_values(core, {
        "order.customer": '"alice "', "order.customer[5]": "32 ' '", "order.lines[1].sku": '"B-7"',
        'order.tags["two words"]': "2", "order.tags[order.lines[0].sku]": "print-no-such-key",
        "order.notes[-5]": '"late"', "order.by_tier[shop::Tier::Gold]": "3",
        "order.gift->quantity": "9", "*order.gift": '{sku = "G-0", quantity = 9}',
        "order.urgent": "1", "order.delta": "-3", "order.grid[1]": "{4, 5, 6}",
        "order.grid[1][2]": "6", "order.pricer->discount": "15", "order.pricer->base": "100",
        "*order.pricer": "{tag = 11, base = 100, discount = 15}", "prices[2]": "7",
        "*prices@3": "{5, 6, 7}", "drawer": "2", "this->drawer": "2", "size": "47",
        "order.lines._M_impl._M_start->quantity": "2", " order . id ": "4711"})


def test_globals_and_thread_locals(core):
    assert_values(core, {
        "shop::limit": "50", "limit": "50", "shop::greeting": 'A "hello"', "shop::Order::made": "6",
        "count": "101", "::count": "100", "shop::served": "1", "plugin_calls": "7",
        "plugin_version": "3", "retries": "print-ambiguous", "'second.c'::retries": "2",
        "shop::LARGE": "shop::LARGE", "box == LARGE": "true"})
    other = str(core_report(core)["threads"][1]["id"])
    assert_values(core, {"served": "22", "worker": "2", "plugin_calls": "print-no-thread-block"},
                  options=["--thread", other])


def test_arithmetic_and_casts_are_gdbs(core):
    expressions = [
        "1 + 2 * 3", "(1 + 2) * 3", "-7 / 2", "-7 % 3", "1u - 2", "-1 < 1u", "-1 < 1", "1 << 4 | 1",
        "0x10 ^ 010", "~0", "!5", "2147483648 + 1", "order.id % 1000 - drawer", "order.delta >> 1",
        "drawer == 2 && size > 3", "(short)70000", "(unsigned char)-1 + 1", "*(prices + 3)",
        "&prices[3] - prices", "sizeof(shop::Line)", "sizeof order.grid", "'a' + 1",
        "(long)&((shop::Order *)0)->customer", "((shop::Tiered *)&*order.pricer)->tag",
        "*(unsigned char *)prices + 0", "((const short *)order.grid)[4]"]
    frame = printed(core, "depth")["depth"]["frame"]
    theirs = run("gdb", "-nx", "-batch", "-ex", f"frame {frame}",
                 *(f"-ex=print {each}" for each in expressions), core.parent / "shop", core).stdout
    answers = [line.split(" = ")[1] for line in theirs.splitlines() if line.startswith("$")]
    assert values(core, *expressions) == dict(zip(expressions, answers, strict=True))
    assert_values(core, {"((shop::Line *)untyped)->sku": '"B-7"', "(Tier)1": "shop::Tier::Gold"})


def test_an_answer_has_its_type_and_its_frame(core):
    answers = printed(core, "order.id", "&order.lines[0]", "order.grid", "box", "limit")
    assert [answer["type"] for answer in answers.values()] in [
        [long, "shop::Line *", f"{short} [2][3]", "shop::Size", "int"]
        for long, short in (("long int", "short int"), ("long", "short"))]
    assert [answer.get("function") for answer in answers.values()] == [
        "Till::total", "Till::total", "Till::total", "main", None]


def test_a_frame_inside_a_folded_recursion(core):
    innermost = printed(core, "depth")["depth"]["frame"]
    for outwards in 0, 1, 17, 40:
        assert_values(core, {"depth": str(40 - outwards), "box": "print-no-such-name"},
                      options=["--frame", str(innermost + outwards)])
    assert_values(core, {"count": "101"}, options=["--frame", f"#{innermost + 41}"])
    assert_values(core, {"count": "print-no-such-frame"}, options=["--frame", "999"])
    assert_values(core, {"count": "print-no-such-thread"}, options=["--thread", "1"])
    assert "--print" in inquest("core", "--frame", "1", core, status=2).stderr


def test_what_is_wrong_is_said(core):
    assert_values(core, {
        "order.spare->sku": "print-empty", "order.lines[2]": "print-out-of-range",
        "order.lines[-1]": "print-out-of-range", "prices[1 / 0]": "print-division-by-zero",
        "order.lines.size()": "print-no-calls", "abort()": "print-no-calls",
        "order.": "print-syntax",
        "depth = 3": "print-syntax", "(depth": "print-syntax",
        '"open': "print-open-quote", "1.5": "print-bad-number", "*depth": "print-wrong-kind",
        "*untyped": "print-wrong-kind", "depth.x": "print-wrong-kind", "&1": "print-no-address",
        "order + 1": "print-no-integer", "*(int *)8": "print-unmapped",
        "1 << 64": "print-shift-too-far",
        "(struct nothing *)0": "print-no-such-type", "(" * 200 + "1": "print-too-deep",
        "1+" * 3000 + "1": "print-too-long"})


def test_a_wrong_name_gets_the_nearest(core):
    answers = printed(core, "ordr", "order.custmer", "greting", "order.zzz")
    hints = [answer["error_message"]["args"]["hint"] for answer in answers.values()]
    assert [hint["args"]["names"][0] for hint in hints] == ["order", "customer", "greeting", "id"]


def test_every_format_shows_it_and_redaction_hides_it(core):
    asked = ["--print", "order", "--print", 'order.tags["two words"]',
             "--print", "order.tags[\"ZqKey\"]"]
    for form in "text", "markdown", "html", "json":
        assert "B-7" in inquest("core", "--format", form, *asked, core).stdout
        for level in "--redact", "--redact=names":
            text = inquest("core", "--format", form, level, "--full", *asked, core).stdout
            assert not [secret for secret in ("B-7", "alice", "two words", "ZqKey", "4711")
                        if secret in text]
    inquest("core", "--json", "-o", "saved.json", *asked, core)
    assert inquest("show", "saved.json").stdout == inquest("core", *asked, core).stdout


def test_under_run_and_attach(core):
    [process] = json.loads(inquest("run", "--json", "--print", "order.id", "--", "./shop",
                                   cwd=core.parent, status=-6).stderr)["processes"]
    assert process["printed"][0]["value"] == "4711"
    Path("idle.c").write_text("#include <unistd.h>\nint ticks = 9;\n"
                              "int main(void) { write(1, \"\", 1); pause(); }\n")
    with subprocess.Popen([build(Path("idle.c").absolute())], stdout=subprocess.PIPE) as idle:
        try:
            idle.stdout.read(1)
            report = json.loads(inquest("attach", "--json", "--print", "ticks", idle.pid).stdout)
        finally:
            idle.kill()
    assert report["processes"][0]["printed"][0]["value"] == "9"


def test_without_debug_info_a_symbol_is_cast():
    Path("bare.c").write_text("int level = 12;\nint main(void) { __builtin_trap(); }\n")
    run("gcc", "bare.c", "-o", "bare")
    assert_values(dump_core("./bare"), {"level": "print-no-type", "(int)level": "12",
                                        "*(int *)&level": "12", "nothing": "print-no-such-name"})


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_what_c_has(compiler):
    Path("c.c").write_text("""
        #include <errno.h>
        struct node { struct node *next; int tail[]; };
        extern char **environ;
        int main(int count, char **words) {
            int squares[count + 2];
            struct node *none = 0;
            for (int i = 0; i < count + 2; i++)
                squares[i] = i * i;
            errno = 17;
            return none->tail[0] + !environ;
        }""")
    assert_values(dump_core(build(Path("c.c").absolute(), compiler=compiler)), {
        "squares": "{0, 1, 4}", "errno": "17", "environ[0] != 0": "true", "main": "A <main>",
        "none && none->next || 1": "true", "!none || none->next": "true",
        "none || *none": "print-empty",
        "main_arena.system_mem": "0"})
