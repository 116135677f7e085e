"""--redact: secrets are planted in every place, and looked for in every format and spelling."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import harness
import schemas
from sharing import (ANSWERS, FORMATS, objects_in, save, show, show_json, with_texts)

PIN = 987654321
WILD = int.from_bytes(b"ZqWild", "little")
VALUES = re.compile(f"Zq|{PIN}|{PIN:x}|{PIN:,}|{WILD}|{WILD:x}|5a ?71 ?57|57 ?71 ?5a|/usr/|/tmp/")
NAMES = re.compile(VALUES.pattern + "|Xj")
LEVELS = {"--redact": VALUES, "--redact=names": NAMES}


def assert_keeps_secrets(path):
    for level, secret in LEVELS.items():
        for form in FORMATS:
            text = show(path, level, "--full", "--format", form)
            assert len(text) > 100 and not secret.search(text), (level, form)
            assert form != "json" or schemas.problems(json.loads(text)) == []


def test_the_secrets_are_there_to_be_found(vault):
    everything = "".join(vault.saved(name).read_text() for name in ANSWERS)
    planted = """ZqArgument ZqLocal ZqSource ZqThread ZqProcess ZqAssertion ZqException ZqMapped
        ZqFolder ZqOutput ZqEnvironment ZqOne ZqVariable ZqResult ZqMissing ZqWild XjLock XjRefusal
        XjAudit XjPassword XjVault.cc""".split() + [str(PIN), f"{WILD:x}", "heap_damage", "freed"]
    assert [secret for secret in planted if secret not in everything] == []


@pytest.mark.parametrize("name", ANSWERS)
def test_no_secret_is_left_in_any_format(vault, name):
    assert_keeps_secrets(vault.saved(name))


@pytest.mark.parametrize("name", ["null", "repeat", "compare", "reduce", "check"])
def test_each_command_redacts_its_own_answer(vault, name):
    no_cache = [] if name == "check" else ["--no-cache"]
    text = vault.answer(name, "--redact=names", *no_cache)
    assert "redacted:" in text and not NAMES.search(text)


def test_core_and_attach_redact(vault):
    core = harness.dump_core(vault.program, "null", "ZqArgument")
    text = harness.inquest("core", core, "--redact", "--full", "--format", "markdown").stdout
    assert "XjAudit" in text and not VALUES.search(text)
    with subprocess.Popen([vault.program, "hang"], stdout=subprocess.PIPE) as hung:
        try:
            hung.stdout.readline()
            text = harness.inquest("attach", hung.pid, "--redact", "--format", "html").stdout
        finally:
            hung.kill()
    assert "XjVault.cc:" in text and not VALUES.search(text)


@pytest.mark.parametrize("name", ["freed", "heap", "repeat", "compare", "reduce", "check"])
def test_only_what_is_known_to_be_safe_is_copied(vault, name):
    """Every string holds a secret, and every object has fields of a later version."""
    document = with_texts(vault.document(name), lambda key, text: f"{text} ZqAfter")
    for each in list(objects_in(document)):
        each |= {"later": "ZqText", "ZqKey": PIN, "nested": {"function": "ZqName"}}
    save("all.json", document)
    for form in FORMATS:
        assert not NAMES.search(show("all.json", "--redact=names", "--format", form))
    assert "later" not in show("all.json", "--redact", "--json")


@pytest.mark.parametrize("name, summary, without_names", [
    ("null", "read of 8 bytes at 0x0: `XjWho` is NULL", "read of 8 bytes at 0x0: `…` is NULL"),
    ("wild", "read of 8 bytes at …, where nothing is mapped: `XjWho` is …", "read of 8 bytes at …"),
    ("jump", "main jumped to …, where nothing is mapped", "… jumped to …"),
    ("deep", "XjDescend and XjAgain call each other", "… and … call each other"),
    ("assert", "…: Assertion `…' failed.", "…: Assertion `…' failed."),
    ("throw", "XjRefusal: …", "uncaught exception"),
    ("freed", "8-byte read, 0 bytes into a freed 16-byte block", "8-byte read, 0 bytes into"),
    ("heap", "the 24-byte block at … (`XjName`) overflowed into", "the 24-byte block at … (`…`)"),
])
def test_the_cause_is_still_told(vault, name, summary, without_names):
    for level, wanted in zip(LEVELS, (summary, without_names)):
        [process] = show_json(vault.saved(name), level)["processes"]
        assert process["crash"]["summary"].startswith(wanted)


@pytest.mark.parametrize("way", ["file", "memfd", "short"])
def test_what_is_mapped_and_where_in_it_is_private(way):
    harness.run_report(harness.build("share/mapped.c"), way)
    assert re.search(VALUES, Path("report.json").read_text())
    assert_keeps_secrets("report.json")


def test_a_line_within_a_finding_goes_with_the_names():
    harness.run_report(harness.build("share/mapped.c"), "handled")

    def lines(level):
        return [each["args"].get("line") for each in objects_in(show_json("report.json", level))
                if each.get("id") == "function-and-line"]

    assert any(lines("--redact")) and not any(lines("--redact=names"))


def test_a_detail_that_was_deleted_by_hand_stays_out(vault):
    document = vault.document("heap")
    crash = document["processes"][0]["crash"]
    del crash["details"][0]
    [process] = show_json(save("report.json", document), "--redact")["processes"]
    wanted = [each["id"] for each in crash["findings"]]
    assert [each["id"] for each in process["crash"]["findings"]] == wanted[:1] + wanted[2:]


def test_a_program_that_cannot_start_is_still_explained():
    Path("empty.c").write_text("")
    harness.run("gcc", "-shared", "empty.c", "-o", "libXj.so")
    harness.build("trial/scripted.c", "-Wl,--no-as-needed", "-L.", "-lXj", output="XjApp")
    harness.run_report("./XjApp")
    assert re.match("XjApp .* did not start\n  it needs libXj.so, which the loader cannot find",
                    show("report.json", "--redact"))
    assert_keeps_secrets("report.json")


def test_names_of_system_packages_stay(vault):
    document = vault.document("throw")
    zlib = Path("/usr/lib/x86_64-linux-gnu/libz.so.1").resolve()
    paths = [str(zlib), "/usr/lib/x86_64-linux-gnu/libXjOurs.so", "/opt/libc.so.Xj"]
    document["processes"][0]["modules"] += [{"path": path, "base": "0x0"} for path in paths]
    [process] = show_json(save("report.json", document), "--redact=names")["processes"]
    assert {"abort", "__cxxabiv1::__cxa_throw"} & set(harness.functions(process))
    assert [module["path"] for module in process["modules"][-3:]] == [zlib.name, "module", "module"]


@pytest.mark.parametrize("name, kept", [
    ("f()::(lambda at /home/Zq/my code/a.cc:3:4)", "f()::(lambda at a.cc:3:4)"),
    ("_/home/Zq/shop.Sell", "shop.Sell"),
    ("~procProc(Nil)@Zq/main.cr:3", "~procProc(Nil)@main.cr:3"),
    ("f<(unnamed struct at Zq dir/a.cc:3:4)>", "f<(unnamed struct at a.cc:3:4)>"),
    ("__clang_trap_msg$libc++$/Zq/vector:1: Zq failed", "__clang_trap_msg$…"),
    ("RegExp:^Zq$", "RegExp"),
    ("Money::operator/=", "Money::operator/="),
    ("net/http.(*conn).serve", "net/http.(*conn).serve"),
])
def test_folders_are_taken_out_of_functions_names(vault, name, kept):
    document = vault.document("null")
    document["processes"][0]["threads"][0]["frames"][0]["function"] = name
    [process] = show_json(save("report.json", document), "--redact")["processes"]
    assert harness.functions(process)[0] == kept


@pytest.mark.parametrize("path, kept", [
    ("C:\\Users\\Zq\\Program.cs", "Program.cs"),
    ("https://Zq.example/app.js?token=Zq/Zq#Zq", "app.js"),
    ("data:text/javascript,Zq()", "…"),
])
def test_of_a_source_only_its_name_is_kept(vault, path, kept):
    document = vault.document("null")
    document["processes"][0]["threads"][0]["frames"][0]["file"] = path
    [process] = show_json(save("report.json", document), "--redact")["processes"]
    assert process["threads"][0]["frames"][0]["file"] == kept


def test_a_signature_confirms_no_guess_at_what_was_removed(vault):
    def signature(document, level):
        return show_json(save("r.json", document), level)["processes"][0]["crash"]["signature"]

    original = vault.document("assert")
    for level, secret in (("--redact", "ZqAssertion"), ("--redact=names", "XjCheck")):
        guess = json.loads(json.dumps(original).replace(secret, "Guess"))
        assert signature(guess, "--full") != signature(original, "--full")
        assert signature(guess, level) == signature(original, level)
    plain = vault.document("null")
    assert signature(plain, "--redact") == signature(plain, "--full")


@pytest.mark.parametrize("name", ["null", "deep", "jump", "freed"])
def test_whoever_has_the_symbols_gets_the_names_back(vault, name):
    def stacks(document):
        return [([(frame.get("function"), frame.get("line")) for frame in each["frames"]],
                 each.get("cycles")) for each in objects_in(document) if "frames" in each]

    Path("sent.json").write_text(show(vault.saved(name), "--redact=names", "--json"))
    assert "Xj" not in show("sent.json")
    Path("symbols/1.0").mkdir(parents=True)
    shutil.copy(vault.program, "symbols/1.0/any-name")
    finished, original = show_json("sent.json", "--debug-dir", "symbols"), vault.document(name)
    assert stacks(finished) == stacks(original)
    assert (finished["processes"][0]["crash"]["signature"]
            == original["processes"][0]["crash"]["signature"])


def test_a_redacted_report_groups_with_its_twin(vault):
    names = ("null", "deep", "assert", "assert-other")
    for name in names:
        shutil.copy(vault.saved(name), f"{name}.json")
        for level in LEVELS:
            Path(f"{name}.{level[2:]}.json").write_text(show(f"{name}.json", level, "--json"))
    groups = show_json(*sorted(Path().glob("*.json"), reverse=True))["groups"]
    assert sorted([source.split(".")[0] for source in group["sources"]] for group in groups) == [
        [name] * 3 for name in sorted(names)]
    assert all("redacted" not in group["report"] for group in groups)


def test_redacting_twice_changes_nothing(vault):
    for level in LEVELS:
        once = show_json(vault.saved("freed"), level)
        assert show_json(save("once.json", once), level) == once


def test_nodes_are_numbered(vault):
    document = vault.document("repeat") | {
        "nodes": [{"node": f"Zq{n}", "runs": 5, "crashes": n} for n in range(2)],
        "only_crashing_node": "Zq1"}
    redacted = show_json(save("nodes.json", document), "--redact")
    assert [each["node"] for each in redacted["nodes"]] == ["node-1", "node-2"]
    assert redacted["only_crashing_node"] == "node-2"


@pytest.mark.parametrize("name, kept", [
    ("key<S<3>{char [3]{(char)90, (char)113}}, 987654321l>",
     "key<S<3>{char [3]{(char)…, (char)…}}, …l>"),
    ('shop::key<"Zq \\" /Zq", 4096>', "shop::key<…, 4096>"),
    ("key<'Z', 'q', '\\''>", "key<…, …, …>"),
    ('main.f[go.shape.struct { A int "Zq" }]', "main.f[go.shape.struct { A int … }]"),
    ('key<S<4>{"\\x80""Zq"}>', "key<S<4>{……}>"),
    ("key<S<3>{{90, 113, 0}}, 3.14159, 'é'>", "key<S<3>{{…, …, …}}, …, …>"),
    ('shop.key!("Zq").key', "shop.key!(…).key"),
    ("_Z3keyIXtl1SILm3EEtlA3_cLc90ELc113EEEEEvv", "_Z3keyIXtl1SI…"),
    ('A<int>::operator""_km', 'A<int>::operator""_km'),
    ("f<&'a T, Sha256123456>::'lambda'(char)", "f<&'a T, Sha256123456>::'lambda'(char)"),
])
def test_values_are_taken_out_of_templates_arguments(vault, name, kept):
    test_folders_are_taken_out_of_functions_names(vault, name, kept)


@pytest.mark.parametrize("path, kept", [
    ("<SELECT Zq FROM x>", "…"), ("select Zq from x", "…"), ("<string>", "<string>"),
    ("<frozen importlib._bootstrap>", "<frozen importlib._bootstrap>"),
    ("/Zq/my app.c", "my app.c"),
])
def test_the_label_of_code_from_a_string_is_no_files_name(vault, path, kept):
    test_of_a_source_only_its_name_is_kept(vault, path, kept)


def test_a_name_that_only_looks_like_the_systems_is_private(vault):
    document = vault.document("throw")
    [process] = document["processes"]
    exception = process["crash"]["findings"][0]["args"]
    exception["type"] = "std::our_error"
    for module in process["modules"]:
        module["path"] = module["path"].replace("XjVault", "librt.so")
    text = show(save("report.json", document), "--redact=names", "--full")
    assert "our_error" not in text and not NAMES.search(text)
    exception["type"] = "std::out_of_range"
    assert "std::out_of_range: …" in show(save("report.json", document), "--redact=names")


def test_messages_are_not_mixed_into_a_redacted_answer(vault):
    def mixed(*arguments):
        return harness.run("sh", "-c", '"$@" 2>&1', "sh", harness.INQUEST, *arguments,
                           status=2).stdout

    text = mixed("show", "--redact", vault.saved("null"), "ZqMissing")
    assert "is NULL" in text and "messages are left out" in text and not VALUES.search(text)
    assert "ZqMissing" in mixed("show", "--redact", "ZqMissing")
    assert "ZqMissing" in mixed("show", "--redact", "-o", "apart", vault.saved("null"), "ZqMissing")


def test_run_says_that_the_commands_own_output_is_not_redacted(vault):
    harness.run("sh", "-c", '"$@" 2>log', "sh", harness.INQUEST, "run", "--redact", "--",
                vault.program, "throw", status=None)
    own, line, report = Path("log").read_text().partition("only what follows is redacted")
    assert "ZqException" in own and line and not VALUES.search(report)


def test_next_steps_and_gaps_are_still_told(vault):
    assert "was not seen to pass" in show(vault.saved("compare"), "--redact=names")
    assert "next: no debug info for libstdc++" in show(vault.saved("throw"), "--redact=names")
    text = show(vault.saved("check"), "--redact=names")
    assert "file-1 will not start" in text and "build on the target" in text


def test_a_finding_is_worded_again_from_our_own_template(vault):
    document = vault.document("null")
    crash = document["processes"][0]["crash"]
    crash["summary"] = crash["findings"][0]["text"] = "Zq"
    crash["details"] = ["Zq"]
    crash["findings"][1:] = [{"id": "of-a-later-version", "args": {"count": "Zq"}, "text": "Zq"}]
    [process] = show_json(save("report.json", document), "--redact")["processes"]
    assert process["crash"]["summary"] == "read of 8 bytes at 0x0: `XjWho` is NULL"
    assert [finding["id"] for finding in process["crash"]["findings"]] == [
        crash["findings"][0]["id"]]


def test_of_a_report_without_findings_the_other_fields_are_worded(vault):
    document = vault.document("null")
    [process] = document["processes"]
    del process["crash"]["findings"]
    process["incomplete"] = ["the core is truncated: it has only Zq"]
    process["advice"] = [{"id": "no-debug-info", "problem": "Zq", "remedy": "Zq"}]
    assert "`XjWho` is NULL" in show(save("report.json", document))
    [process] = show_json("report.json", "--redact")["processes"]
    assert process["crash"]["summary"] == "null pointer dereference at 0x0"
    assert process["incomplete"] == ["the reason is redacted"]
    assert process["advice"] == [{"id": "no-debug-info", "problem": "no debug info"}]


def message_ids(document):
    return sorted(each["id"] for each in objects_in(document) if "id" in each and "args" in each)


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("level", LEVELS)
def test_every_message_is_kept(vault, name, level):
    # The next step is private as a whole, in the reports within a document too.
    ids = message_ids(json.loads(json.dumps(vault.document(name)),
                                 object_hook=lambda each: each | {"next_step": None}))
    assert ids and "saved-text" not in ids
    assert message_ids(show_json(vault.saved(name), level)) == ids


@pytest.mark.parametrize("label, kept", [
    ("py::sell:/home/Zq/shop.py", "shop.py"),
    ("sell C:\\Zq\\shop.lua:3", "sell shop.lua:3"),
    ("sell https://Zq.example/app.js?key=Zq", "…"),
    ("SELECT count(Zq) FROM Zq", "…"),
    ("(wrapper managed-to-native) Shop:Sell (int, string)",) * 2,
    ("get price",) * 2,
])
def test_a_jits_label_is_kept_only_as_far_as_it_is_a_name(vault, label, kept):
    document = vault.document("null")
    document["processes"][0]["threads"][0]["frames"][0] |= {"function": label, "runtime": "jit"}
    [process] = show_json(save("report.json", document), "--redact")["processes"]
    assert harness.functions(process)[0] == kept


def test_a_traps_message_is_removed():
    program = harness.build("causes/in_main.cc", "-w", compiler="clang++-19")
    assert "ZqCustomer" in harness.run_report(program, "trap")["processes"][0]["crash"]["summary"]
    assert_keeps_secrets("report.json")
    assert "it reached a trap: …" in show("report.json", "--redact")


def test_no_load_address_is_left(vault):
    [process] = vault.document("freed")["processes"]
    pages = {module["base"][:-5] for module in process["modules"]}
    for form in FORMATS:
        text = show(vault.saved("freed"), "--redact=names", "--full", "--format", form)
        assert [page for page in pages if page in text] == []


@pytest.mark.parametrize("maintainer, is_public", [
    ("Debian QA Group <packages@qa.debian.org>", True), ("Xj <build@xj.example>", False),
    ("Xj <build@notdebian.org>", False)])
def test_a_package_of_your_own_is_private_even_in_usr(vault, maintainer, is_public):
    Path("dpkg/info").mkdir(parents=True)
    Path("dpkg/info/shop.list").write_text("/usr/bin/XjVault\n")
    Path("dpkg/status").write_text(f"Package: shop\nMaintainer: {maintainer}\n\n")
    save("report.json", with_texts(vault.document("null"), lambda key, text: (
        "/usr/bin/XjVault" if text == str(vault.program) else text)))
    text = harness.run("unshare", "-rm", "sh", "-c", 'mount --bind dpkg /var/lib/dpkg && exec "$@"',
                       "sh", harness.INQUEST, "show", "--redact=names", "report.json").stdout
    assert ("XjAudit" in text, "Xj" in text) == (is_public, is_public)


def test_run_says_so_in_a_pipe_too(vault):
    text = harness.inquest("run", "--redact", "--", vault.program, "throw", status=None).stderr
    own, line, report = text.partition("only what follows is redacted")
    assert "ZqException" in own and line and not VALUES.search(report)
