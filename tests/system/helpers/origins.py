"""Programs whose crash has a known origin, and what `inquest why` says of them.

A folder of tests/origins has its own build script and answer. In tests/programs/origins, a comment
"origin" marks the line, with a label where a file has several."""

import json
import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAMS, ROOT, build, inquest, run

CASES = sorted(path.name for path in (ROOT / "tests/origins").glob("[a-z]*"))
PERL = """require DynaLoader;
my $library = DynaLoader::dl_load_file("./module.so");
DynaLoader::dl_install_xsub("boot", DynaLoader::dl_find_symbol($library, "boot"))->();
my %sizes = map { ("row$_" => $_) } 1 .. 5000;
for my $columns (qw(40 120 wide)) { set_columns($columns); rows_for($_) for values %sizes }"""
REDIS = """ln -sf /usr/bin/redis-check-rdb redis-server
./redis-server --port 0 --unixsocket socket --save '' --loadmodule ./module.so >log &
until redis-cli -s socket ping; do sleep 0.1; done
for plan in free paid gold; do
    redis-cli -s socket plan.choose $plan
    redis-cli -s socket -r 50 incr visits
    redis-cli -s socket plan.quota
done
wait"""


def python(script):
    return ["/usr/bin/python3", "-c", "import json, planted\n" + script]


@dataclass
class Planted:
    source: str
    kind: str
    label: str = ""
    flags: tuple[str, ...] = ()
    command: list[str] | None = None

    def lines(self):
        mark = re.compile(rf"(//|#) origin{self.label and ': ' + self.label}$")
        text = (PROGRAMS / "origins" / self.source).read_text()
        return [number for number, line in enumerate(text.splitlines(), 1) if mark.search(line)]

    def build(self, compiler="gcc", level="-O2"):
        """Returns the command."""
        source, flags = PROGRAMS / "origins" / self.source, list(self.flags)
        if source.suffix == ".cr":
            run("crystal", "build", "--debug", source, "-o", "crash")
            return ["./crash"]
        if source.suffix == ".cc":
            compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
        if source.stem == "perl_module":
            flags += run("perl", "-MExtUtils::Embed", "-e", "ccopts").stdout.split()
        output = {"python_module": "planted.so"}.get(
            source.stem, "module.so" if "-shared" in flags else "crash")
        build(source, level, "-pthread", *flags, compiler=compiler, output=output)
        return self.command or ["./crash"]


SHARED = ("-shared", "-fPIC")
EXTENSION = (*SHARED, "-I", sysconfig.get_path("include"))
UNCHECKED = (*EXTENSION, "-U_FORTIFY_SOURCE")
SMALL = {
    "word-overflow": Planted("word_overflow.c", "overwritten"),
    "unset-local": Planted("unset_local.c", "never-set"),
    "hot-writer": Planted("hot_writer.c", "returned"),
    "heap-header": Planted("heap_header.c", "overwritten"),
    "freed-twice": Planted("freed_twice.c", "freed"),
    "smashed-canary": Planted("smashed_canary.c", "overwritten",
                              flags=("-fstack-protector-strong",)),
    "wrapped-length": Planted("wrapped_length.c", "computed"),
    "producers": Planted("producers.cc", "returned"),
    "stale-element": Planted("stale_element.cc", "freed"),
    "forked-worker": Planted("forked_worker.c", "assigned"),
    "timer-signal": Planted("timer_signal.c", "assigned"),
    "random-share": Planted("random_share.c", "computed"),
}
LARGE = {
    "python-lookup": Planted("python_module.c", "returned", "lookup", EXTENSION, python(
        "planted.configure(json.loads('{\"width\": 3, \"color\": 1}'))\n"
        "queue = [planted.describe() for _ in range(3)]\n"
        "squares = {i: i * i for i in range(50000)}\n"
        "width, colour = queue.pop()\nprint(colour)")),
    "python-name": Planted("python_module.c", "overwritten", "name", UNCHECKED, python(
        "for name in 'latin', 'utf-8', 'windows-1252-with-euro':\n"
        "    planted.rename(name)\n    planted.measure(json.dumps(list(range(9999))))")),
    "python-closed": Planted("python_module.c", "freed", "closed", EXTENSION, python(
        "planted.open()\nfor i in range(999): planted.score(i)\n"
        "planted.close()\nplanted.score(500000)")),
    "perl-columns": Planted("perl_module.c", "returned", "", SHARED, ["perl", "-e", PERL]),
    "sqlite-aggregate": Planted("sqlite_functions.c", "returned", "aggregate", ("-lsqlite3",), [
        "./crash", "SELECT last(name) FROM t GROUP BY id / 1000"]),
    "sqlite-data": Planted("sqlite_functions.c", "freed", "data", ("-lsqlite3",), [
        "./crash", "SELECT scaled(id) FROM t"]),
    "redis-plan": Planted("redis_module.c", "returned", "", SHARED, ["sh", "-c", REDIS]),
    "crystal-setting": Planted("settings.cr", "returned"),
}


def why(*command, options=(), status=0, **more):
    """The whole JSON report."""
    inquest("why", "--json", "-o", "why.json", *options, "--", *command, status=status, **more)
    return json.loads(Path("why.json").read_text())


def origin_of(report):
    return report["processes"][0]["crash"]["origin"]


def check_planted(planted, *how):
    report = why(*planted.build(*how), options=["--max-runs", "200"])
    origin = origin_of(report)
    assert (Path(origin.get("file", "")).name, origin.get("kind")) == (
        planted.source, planted.kind), origin["findings"]
    # Where the compiler gave the instruction no line, the one before it is named, as a guess.
    has_no_line = "line" not in origin["frames"][origin["frame"]]
    assert origin["uncertain"] == has_no_line, origin["findings"]
    assert origin["line"] + has_no_line in planted.lines(), origin["findings"]
    return report


def check_case(name, rewrite=lambda script: script, is_guess=False):
    """`rewrite` may change how it is built."""
    case = ROOT / "tests/origins" / name
    run("sh", "-c", rewrite((case / "build.sh").read_text()), case / "build.sh", Path.cwd())
    wanted, report = json.loads((case / "expect.json").read_text())["origin"], why("./crash")
    origin = origin_of(report)
    assert (Path(origin.get("file", "")).name, origin["uncertain"]) == (wanted["file"], is_guess), (
        origin.get("findings"))
    assert origin["line"] in wanted["lines"], origin["findings"]
    assert re.search(rf"\b{wanted['function']}\b", origin["function"])
    assert report["runs"] == 1
    return origin
