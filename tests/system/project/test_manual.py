"""The manual is true: its transcripts, its links, and the options and code that it names."""

import re

import pytest

import transcripts
from harness import INQUEST, RELEASE_INQUEST, ROOT, inquest, run
from layers import LAYERS
from transcripts import FENCE, PAGES, first_untrue_line, steps_of

README, INTERNALS = ROOT / "README.md", ROOT / "docs/internals.md"
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
PAGES_OF_FIGURES = {"performance", "fuzzing"}

# What the manual names of other programs' options, and of those that the drop-ins lack.
OTHERS_OPTIONS = {
    "cluster": "--array --clusters --error --job-name --no-requeue --test-only --wait --wrap",
    "containers": "--cap-add --change --entrypoint --restart --rm --url --user",
    "install": "--build --cflags --install --libs --static",
    "library": "--export-dynamic-symbol",
    "mono": "--interpreter",
    "runtimes": "--perf-basic-prof --perf-prof",
    "symbolizer": "--build-id --dwp --filter-markup --print-source-context-lines --relativenames "
                  "--sort --addr2line-style",
    "symbols": "--debug",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def prose(page):
    return FENCE.sub("", page.read_text())


def headings(page):
    return re.findall(r"^#+ (.*)", prose(page), re.M)


@pytest.fixture(scope="module")
def options_of():
    """The options of each command, by its --help."""
    commands = re.findall(r"^  (\w+) ", inquest("--help").stdout, re.M)
    helps = {name: inquest(name, "--help").stdout.partition("\noptions:\n")[2]
             for name in [*commands, "addr2line", "llvm-symbolizer"]}
    return {name: set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M))
            for name, text in helps.items()}


@pytest.mark.parametrize("page", transcripts.pages_that_need(""))
def test_its_transcripts_are_true(page):
    transcripts.assert_true(page)


def test_the_demo_prints_the_readmes_transcript():
    shown = "".join(f"$ {step.command}\n{step.shown}" for step in steps_of(README))
    printed = run(ROOT / "examples/demo/run", INQUEST.parent).stdout
    assert first_untrue_line(shown, printed) is None


@pytest.mark.parametrize("shown, untrue", [
    ("a (pid 1)\n  #0 f(p=0x7ffc1000)  a.c:3\nend\n", None),
    ("...\nend\n...\n", None),
    ("a ...\n  ...\n", None),
    ("...\n  #0 f(p=0x7ffc1000)  a.c:4\n...\n", "  #0 f(p=0x7ffc1000)  a.c:4"),
    ("...\n  #0 f(p=0x0)  a.c:3\n...\n", "  #0 f(p=0x0)  a.c:3"),
    ("a (pid 1)\nend\n", "end"),
    ("...\nend\n...\na (pid 1)\n", "a (pid 1)"),
    ("a (pid 1)\n", "(its end)"),
    ("", "(its end)"),
])
def test_only_what_varies_may_differ(shown, untrue):
    assert first_untrue_line(shown, "a (pid 22)\n  #0 f(p=0x55aa2000) a.c:3\nend\n") == untrue


@each_page
def test_no_transcript_escapes_the_tests(page):
    extended = "".join(path.read_text() for path in (ROOT / "tests/extended").glob("test_*.py"))
    assert not re.search(r"```|^ *\$ |<!--", prose(page), re.M)
    for need, language, text in FENCE.findall(page.read_text()):
        assert not need or f'assert_true(page, "{need}")' in extended
        if language == "console":
            assert text.startswith("$ ")
        elif language == "text":
            assert re.fullmatch(r"inquest .*\n", text), "only a synopsis is plain text"
        else:
            assert language in ("sh", "c", "cmake", "gdb") and not re.search(r"^\$ ", text, re.M)


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.stem)
def test_it_answers_a_question_that_the_readme_lists(page):
    title = headings(page)[0]
    assert title.endswith("?") and f"[{title}](docs/{page.name})" in README.read_text()
    assert "```console" in page.read_text() or page.stem in PAGES_OF_FIGURES


@each_page
def test_its_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                                        for heading in headings(target)], f"{path}#{anchor}"


@each_page
def test_its_lines_fit(page):
    text = FENCE.sub(lambda block: "" if block[2] == "console" else block[3], page.read_text())
    assert [line for line in text.splitlines() if len(line) > 100 and line[0] != "|"] == []


@each_page
def test_the_options_that_it_names_exist(page, options_of):
    ours = set().union(*options_of.values(), ["--help", "--version"])
    others = set(OTHERS_OPTIONS.get(page.stem, "").split())
    assert set(OPTION.findall(prose(page))) - ours - others == set()
    for command, words in re.findall(r"\binquest (\w+)((?: (?!-- )[^\s`|']+)*)", page.read_text()):
        if command in options_of:
            assert set(OPTION.findall(words)) <= options_of[command] | {"--help"}, command


def test_each_option_is_in_the_manual_or_the_man_page(options_of):
    man_page = run("man", "-l", RELEASE_INQUEST.parent / "man/inquest.1",
                   env={"MANWIDTH": "200", "LC_ALL": "C"}).stdout
    named = set(OPTION.findall(man_page + "".join(page.read_text() for page in PAGES)))
    assert all(options_of.values())
    assert set().union(*options_of.values()) - named == set()


def test_the_map_has_each_folder_in_its_order():
    mapped = re.findall(r"^\| `(?!src)([\w/]+)/` \|", INTERNALS.read_text(), re.M)
    assert mapped == [layer.partition("/")[2] for layer in LAYERS if "/" in layer]
    folders = [path for part in ("engine", "tool", "tool/target", "tool/control")
               for path in (ROOT / "src" / part).iterdir() if path.is_dir()]
    assert {path.name for path in folders} <= set("/".join(mapped).split("/"))


def test_the_code_that_the_map_names_exists():
    text = prose(INTERNALS)

    def find(name):
        return [*ROOT.glob(name), *(ROOT / "src").rglob(name)]

    paths = re.findall(r"`([\w-]+/[\w/.-]*)`", text)
    assert len(paths) > 50 and [path for path in paths if not find(path)] == []
    for name, path in re.findall(r"`(\w+)(?:\(\))?`\sin\s`(\S+\.c)`", text):
        [source] = find(path)
        assert re.search(rf"^\w.*\b{name}[(\[]", source.read_text(), re.M), (name, path)
    headers = "".join(path.read_text() for path in (ROOT / "src").rglob("*.h"))
    names = re.findall(r"`(struct \w+|\w+\()\)?`(?! in `)", text)
    assert names and [name for name in names if name not in headers] == []
