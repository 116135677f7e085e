"""Markdown as GitHub's parser reads it, and HTML as Chromium does."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from browser import chromium
from harness import build, dump_core, inquest, run
from sharing import objects_in, save, show, with_texts

KINDS = ["freed", "heap", "hang", "repeat", "compare", "reduce", "check", "groups"]
BAIT = ("</script></title></summary><img src=x onerror=alert(1)> @bait #12 GH-12 *a* _b_ ~~c~~ $d$ "
        "[e](f) www.bait.example https://bait.example :tada: &amp; a|b a\\|b \" ` `` ```\n"
        "````\n# g\n- h\033[2J <!-- \\")
OUR_TAGS = set("h2 h3 h4 p blockquote pre code strong table thead tbody tr th td details "
               "summary".split())


def baited(document, bait=BAIT):
    return save("bait.json", with_texts(
        document, lambda key, text: text if key in ("kind", "verdict") else bait))


class Rendering(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self.text, self.in_code = [], "", "", 0
        self.feed(run("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e",
                      "strikethrough", input=markdown).stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.in_code += tag == "code"

    def handle_endtag(self, tag):
        self.in_code -= tag == "code"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self.in_code else data


def test_markdown_has_what_an_issue_needs(vault):
    report, text = vault.document("null"), show(vault.saved("null"), "--format", "markdown")
    [process] = report["processes"]
    assert re.match(r"## ZqProcess .* null pointer dereference.*\n\n> read of 8 bytes", text)
    wanted = [report["tool_version"], *report["machine"].values(), process["crash"]["signature"],
              process["modules"][0]["build_id"], "XjAudit(XjWho=0x0", "// ZqSource", "XjWait"]
    assert [each for each in wanted if each not in Rendering(text).text] == []


@pytest.mark.parametrize("name, headline", [
    ("jump", "crashed: jump to a bad address"),
    ("repeat", "1 of 2 tries crashed: 50% (1.2% to 98.8%)"),
    ("compare", "Undecided between B and A"),
    ("reduce", "Reduced 16 bytes in 1 file to"),
    ("check", "will not start on glibc 2.17"),
])
def test_each_command_leads_with_its_answer(vault, name, headline):
    assert headline in Rendering(vault.answer(name, "--format", "markdown").split("\n")[0]).text
    assert headline in re.search("<h1.*", show(vault.saved(name), "--format", "html"))[0]


@pytest.mark.parametrize("name", KINDS)
def test_a_targets_text_stays_text_in_markdown(vault, name):
    plain = Rendering(show(baited(vault.document(name), "word"), "--format", "markdown"))
    short = ("1. a", "---", "    a", "`a``b`", "(@a)", "=", "\\") if name == "heap" else ()
    for bait in (BAIT, BAIT.replace("`", ""), *short):
        page = Rendering(show(baited(vault.document(name), bait), "--format", "markdown"))
        assert set(page.tags) <= OUR_TAGS, bait
        assert not re.search(r"[@#$<\033]|GH-12|:tada:", page.prose)
        assert [tag for tag in page.tags if tag != "code"] == [
            tag for tag in plain.tags if tag != "code"], bait


@pytest.mark.parametrize("name", KINDS)
def test_a_field_of_a_later_version_shows(vault, name):
    document = vault.document(name)
    report = document if "processes" in document else next(
        (each for each in objects_in(document) if "processes" in each), None)
    places = [document]
    if report:
        [process] = report["processes"]
        thread = process["threads"][0]
        places += [report["machine"], process, process["crash"], thread, thread["frames"][0]]
        process["crash"]["born_in"] = {"frames": [{"function": "later_function"}]}
    for number, each in enumerate(places):
        each["later"] = {"rows": [{"cell": f"value{number}"}]}
    for form in ("markdown", "html"):
        text = show(save("later.json", document), "--format", form)
        assert all(f"value{number}" in text for number in range(len(places)))
        assert not report or re.search("#0 .*later_function|#0<.*later_function", text)


def test_plots_are_drawn_to_scale(vault):
    document = vault.document("compare")
    for side, (crashes, interval) in zip(document["sides"], ((5, [0.2, 0.8]), (0, [0, 0.4]))):
        side |= {"crashes": crashes, "passes": 10 - crashes, "interval": interval}
    page = show(save("compare.json", document), "--format", "html")
    ticks = {label: x for x, label in re.findall(r'<text class="middle" x="(.*?)".*>(\d+)%<', page)}
    bars = re.findall(r'"interval" x1="(.*?)".* x2="(.*?)"', page)
    assert bars == [(ticks["20"], ticks["80"]), (ticks["0"], ticks["40"])]

    document = vault.document("reduce")
    assert document["progress"][-1]["bytes"] == document["bytes_after"] < document["bytes_before"]
    document |= {"runs": 20, "bytes_before": 1000, "bytes_after": 10,
                 "progress": [{"runs": 5, "bytes": 100}, {"runs": 10, "bytes": 10}]}
    page = show(save("reduce.json", document), "--format", "html")
    ticks = {label: x for x, label in re.findall(r'<text class="middle" x="(.*?)".*>(\d+)<', page)}
    levels = re.findall(r'"grid" x1=".*?" y1="(.*?)" x2=".*?" y2="\1"', page)  # from 10 B up
    assert (f'"M{ticks["0"]} {levels[2]}H{ticks["5"]}V{levels[1]}H{ticks["10"]}V{levels[0]}'
            f'H{ticks["20"]}V{levels[0]}"') in page


def check_the_keyboard(page):
    def waiter_shows():
        return "XjWait(text" in page.value("document.body.innerText")

    assert page.value("document.querySelector('main').firstElementChild.tagName") == "H1"
    assert "ZqSource" in page.value("document.querySelector('.source .fault').innerText")
    assert not waiter_shows()
    page.press("/", *"xjwait")
    assert page.value("found.value") == "1 of 2" and waiter_shows()
    page.press("Enter")
    assert page.value("found.value") == "2 of 2"
    page.press("Escape")
    assert page.value("document.querySelectorAll('mark').length") == 0 and not waiter_shows()
    page.press("Tab", "Enter")
    assert page.value("[...document.querySelectorAll('details')].every(fold => fold.open)")
    page.press("Enter", "Tab", "Tab", "Tab", "Enter")  # folds all, and opens the second thread
    assert waiter_shows() and "XjAudit(" not in page.value("document.body.innerText")


def check_the_themes(page):
    def is_dark():
        color = page.value("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", color)[0]) < 128

    for scheme in ("light", "dark"):
        page.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        assert is_dark() == (scheme == "dark")
    page.press("/", "Tab", "Tab", "Enter")
    assert not is_dark()


def check_is_inert(page):
    assert page.value("document.querySelectorAll('img, a, script').length") == 1
    assert len(page.seen("Network.requestWillBeSent")) == 1
    assert page.seen("Log.entryAdded") + page.seen("Runtime.exceptionThrown") == []
    assert page.value("!document.querySelector('header').hidden")


def check_lines_stay_whole(page, document):
    [thread, *_] = document["processes"][0]["threads"]
    thread["frames"] = [thread["frames"][0] | {"file": f"/{'x' * n}/a.c", "line": 1234}
                        for n in range(1, 100)]
    show(save("long.json", document), "--format", "html", "-o", "long.html")
    page.open("long.html")
    heights = page.value("[...document.querySelector('.stack').querySelectorAll('.file')]"
                         ".map(file => file.getBoundingClientRect().height)")
    assert len(heights) == 99 and max(heights) < 1.5 * min(heights)


def check_what_unfolds(page):
    def reads(text):
        return text in page.value("document.querySelector('.stack').innerText")

    def click(summary):
        page.value(f"[...document.querySelectorAll('.stack summary')].find(each => "
                   f"each.innerText.startsWith({json.dumps(summary)})).click()")

    core = dump_core(build("stack/shop.cc", "-pthread", compiler="g++"))
    inquest("core", "--format", "html", "-o", "shop.html", core)
    page.open("shop.html")
    assert all(map(reads, ["sum += pricing.rate(order", "std::for_each(orders.", "job();"]))
    for summary, hidden in [("job();", "sleep_for"), ("4 frames of std::function", "_M_invoke"),
                            ("orders = [", "[1] = {id = 0, customer = nullptr")]:
        assert not reads(hidden)
        click(summary)
        assert reads(hidden)
    assert page.value("document.documentElement.scrollWidth <= innerWidth")


def test_a_group_is_listed_by_its_functions_short_name(vault):
    document = vault.document("null")
    name = f"sort<{'std::vector<int>, ' * 10}int>"
    document["processes"][0]["threads"][0]["frames"][0]["function"] = name
    both = [save("one.json", document), save("two.json", document)]
    assert " in sort<…>\n" in show(*both) and f" in {name}\n" in show(*both, "--full")


def test_the_page_in_a_browser(vault, tmp_path):
    """One test, as a browser is slow to start."""
    with chromium(tmp_path / "profile") as page:
        show(vault.saved("null"), "--format", "html", "-o", "page.html")
        page.open("page.html")
        check_is_inert(page)
        check_the_keyboard(page)
        check_the_themes(page)

        check_lines_stay_whole(page, vault.document("null"))
        check_what_unfolds(page)

        for name in ("freed", "compare", "reduce", "check", "groups"):
            show(baited(vault.document(name)), "--format", "html", "-o", f"{name}.html")
            page.open(f"{name}.html")
            check_is_inert(page)
            assert BAIT[:60] in page.value("document.body.textContent")

        tampered = Path("page.html").read_text().replace("<main>", "<script>ran = 1</script><main>")
        Path("tampered.html").write_text(tampered)
        page.open("tampered.html")
        assert page.value("typeof ran") == "undefined"
