"""Each text input is read with any line ends and byte-order mark; nothing is guessed or mended."""

import json
import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, build, core_report, dump_core, inquest, run

ENCODED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
}
INDENTED = ENCODED | {"indented": lambda text: re.sub("(?m)^(?=.)", "    ", text).encode()}
PASTED = INDENTED | {"blank lines": lambda text: f"\n{text}".replace("\n", "\n \n").encode()}
NAME = "größe_𝛑"
SAMPLE = ROOT / "tests/samples/report-v1.json"


def assert_alike(path, text, forms, answer):
    """Returns the answer for the text as it was first written."""
    Path(path).write_text(text)
    expected = answer()
    for form, save in forms.items():
        Path(path).write_bytes(save(text))
        assert answer() == expected, form
    return expected


def test_a_log():
    log = run(build("logs/printer.c", output=NAME), status=None).stdout
    # Enough of it for a character to be cut in two by a read.
    names = assert_alike("log", f"{NAME * 999}\n" * 9 + log, PASTED, lambda: re.findall(
        f"(?:{NAME})+$|=> .*", inquest("symbolize", "log").stdout, re.M))
    assert names[:9] == [NAME * 999] * 9 and "print_here" in names[9]


def test_a_profile():
    profile = inquest("profile").stdout
    assert "server" in assert_alike("server", profile, PASTED, lambda: inquest(
        "check", "--on", "server", "/bin/bash").stdout)


def test_a_perf_map():
    Path("maps").mkdir()
    core = dump_core(build("runtimes/jit.c"), "map", "maps")
    [path] = Path("maps").iterdir()
    text = path.read_text().rpartition("\n")[0].replace("sum of", NAME) + "\n"
    assert NAME in assert_alike("map", text, PASTED, lambda: inquest(
        "core", "--perf-map", "map", core).stdout)


@pytest.mark.parametrize("tool", ["addr2line", "llvm-symbolizer"])
def test_a_drop_ins_input(tool):
    program = build("logs/printer.c")
    addresses = re.findall(r"(\w+) T (?:main|exported)", run("nm", program).stdout)
    assert "exported" in assert_alike(
        "input", "".join(f"0x{address}\n" for address in addresses), INDENTED,
        lambda: run(BUILD / "compat" / tool, "-f", "-e", program, text=False,
                    input=Path("input").read_bytes()).stdout.decode())


def test_a_source_file():
    lines = [f"// {NAME}", "int main(void)", "{ return *(volatile int *)8; }"]
    Path("a.c").write_text("\n".join(lines) + "\n")
    core = dump_core(build(Path.cwd() / "a.c"))
    assert lines == assert_alike("a.c", Path("a.c").read_text(), ENCODED, lambda: [
        line["text"] for line in core_report(core)["crash"]["source"]["lines"]])


def test_a_saved_report():
    report = inquest("core", "--json", dump_core(build("cases/chain.c", output=NAME))).stdout
    assert NAME in assert_alike("saved", report, PASTED, lambda: inquest("show", "saved").stdout)


@pytest.mark.parametrize("cause, save", [
    ("text-without-mark", lambda text: text.encode("utf-16-le")),
    ("text-ill-encoded", lambda text: b"\xff\xfe\0\xd8" + text.encode("utf-16-le")),
    ("curly-quotes", lambda text: re.sub('"(.*?)"', r"“\1”", text).encode()),
    ("mail-quoting", lambda text: re.sub("(?m)^", "> ", text).encode()),
    ("no-break-spaces", lambda text: text.replace(" ", "\xa0").encode()),
    ("colour-codes", lambda text: re.sub('".*?"', "\x1b[34m\\g<0>\x1b[0m", text).encode()),
    ("document-damaged", lambda text: text.replace("tool", "t\xf6\xf6l").encode("latin-1")),
])
def test_a_report_that_cannot_be_read_gets_one_message_with_the_cause(cause, save):
    Path("saved").write_bytes(save(SAMPLE.read_text()))
    answer = json.loads(inquest("show", "--json", SAMPLE, "saved", status=None).stdout)
    [problem] = answer["incomplete_messages"]
    assert f'"id": "{cause}"' in json.dumps(problem)


def test_an_altered_report_hides_no_whole_one_and_lines_count_by_any_end():
    quoted = re.sub("(?m)^", "> ", SAMPLE.read_text())
    Path("mail").write_bytes(f"Hi,\n{quoted}\nAgain: {SAMPLE.read_text()}".replace(
        "\n", "\r").encode())
    answer = json.loads(inquest("show", "--json", "mail", status=None).stdout)
    assert [group["sources"] for group in answer["groups"]] == [
        [f"mail:{len(quoted.splitlines()) + 2}"]]
    assert len(answer["incomplete"]) == 1


def test_the_static_command_names_the_encoding_that_it_cannot_convert():
    Path("saved").write_bytes(SAMPLE.read_text().encode("utf-16"))
    assert "UTF-16LE, which inquest-static cannot convert" in run(
        ROOT / "build/inquest-static", "show", "saved", status=2).stderr


def test_a_journal_is_added_to_and_never_rewritten():
    def repeat(*options):
        Path("tries").write_text("")
        result = inquest("repeat", "--json", "-n", "5", "--journal", "journal", *options, "--",
                         "sh", "-c", "echo >>tries")
        return json.loads(result.stdout)["runs"], Path("tries").read_text()

    repeat()
    text = "".join(Path("journal").read_text().splitlines(keepends=True)[:-3])
    for form, save in PASTED.items():
        Path("journal").write_bytes(save(text))
        if form.startswith("utf-"):
            assert "save it as UTF-8" in inquest(
                "repeat", "-n", "5", "--journal", "journal", "--resume", "--", "sh", "-c",
                "echo >>tries", status=125).stderr
            assert Path("journal").read_bytes() == save(text)
        else:
            assert [repeat("--resume") for _ in range(2)] == [(5, "\n\n"), (5, "")], form
            assert Path("journal").read_bytes().startswith(save(text)), form


def test_a_core_that_went_through_powershell():
    Path("core").write_bytes("\x7fELF".encode("utf-16"))
    assert "UTF-16" in inquest("core", "core", status=2).stderr
