"""One real answer of each kind, full of secrets, for the tests of show, redaction and schemas.

In tests/programs/share/vault.cc, values begin with "Zq" and names with "Xj"."""

import functools
import json
import shutil
from pathlib import Path

import harness

FORMATS = ("text", "json", "markdown", "html")
SAMPLES = harness.ROOT / "tests/samples"
CRASHES = ("null", "wild", "jump", "deep", "assert", "assert-other", "throw", "bus")


class Vault:
    """Each answer is made when it is first asked for."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copy(harness.PROGRAMS / "share/vault.cc", folder / "XjVault.cc")
        self.program = harness.build(folder / "XjVault.cc", "-pthread", compiler="g++",
                                     output=folder / "XjVault")

    def inquest(self, *arguments):
        return harness.inquest(*arguments, status=None, cwd=self.folder, env={
            "ZqVariable": "ZqEnvironment", "XDG_STATE_HOME": str(self.folder / "ZqState")})

    def arguments(self, name):
        program = self.program
        if name == "repeat":
            script = f"exec {program} $(echo assert fail pass | cut -d' ' -f$((INQUEST_TRY + 1)))"
            return ["repeat", "-n", 3, "--journal", "repeat.journal", "--", "sh", "-c", script]
        if name == "matched":
            return ["repeat", "-n", 1, "--match", "ZqOutput.*", "--", program, "pass"]
        if name == "compare":
            return ["compare", "--max-runs", 4, "--env-values", "--journal", "compare.journal",
                    f"ZqVariable=ZqOne {program} null", f"ZqVariable=ZqTwo {program} pass"]
        if name == "reduce":
            (self.folder / "ZqInput").mkdir(exist_ok=True)
            (self.folder / "ZqInput/ZqWay").write_text("jump\nZqArgument\n")
            return ["reduce", "ZqInput", "-o", "ZqResult", "--max-runs", 8, "--journal",
                    "reduce.journal", "--", "sh", "-c", f"exec {program} $(cat ZqWay)"]
        if name == "check":
            return ["check", "--glibc", "2.17", program, "ZqMissing"]
        if name == "heap":
            return ["run", "-o", "-", "--", program, "overflow"]
        more = {"freed": ["--guard"], "hang": ["--timeout", "0.5"]}.get(name, [])
        return ["run", "--full", *more, "-o", "-", "--", program, name, "ZqArgument"]

    def answer(self, name, *options):
        command, *rest = self.arguments(name)
        shutil.rmtree(self.folder / "ZqResult", ignore_errors=True)
        printed = self.inquest(command, *options, *rest).stdout
        return printed.removeprefix("ZqOutput ZqEnvironment\n")

    @functools.cache
    def saved(self, name):
        path = self.folder / f"{name}.json"
        if name == "groups":
            text = self.inquest("show", "--json", *map(self.saved, CRASHES), "ZqMissing").stdout
        else:
            text = self.answer(name, "--json")
        path.write_text(text)
        return path

    def document(self, name):
        return json.loads(self.saved(name).read_text())


ANSWERS = (*CRASHES, "freed", "heap", "hang", "repeat", "matched", "compare", "reduce", "check",
           "groups")


def show(*arguments, **options):
    return harness.inquest("show", *arguments, **options).stdout


def show_json(*arguments, **options):
    return json.loads(show("--json", *arguments, **options))


def save(name, document):
    Path(name).write_text(json.dumps(document))
    return name


def with_texts(value, change, key=None):
    """A copy in which each string is change(key, string)."""
    if isinstance(value, dict):
        return {key: with_texts(each, change, key) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change, key) for each in value]
    return change(key, value) if isinstance(value, str) and key != "format" else value


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, (dict, list)):
            yield from objects_in(each)
