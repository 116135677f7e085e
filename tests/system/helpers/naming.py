"""Names addresses both ways: by `symbolize`, in a batch, and by `show`, as a report does."""

import json
import random
import re
from pathlib import Path

from harness import inquest, run, run_report

BASE = 1 << 40


def symbolized(program, addresses, kind="pc", options=()):
    log = f"{{{{{{module:0:{program}:elf:}}}}}}\n"
    log += f"{{{{{{mmap:{BASE:#x}:{BASE:#x}:load:0:rx:0x0}}}}}}\n"
    log += "".join(f"{{{{{{bt:{i}:{BASE + address:#x}:{kind if i else 'pc'}}}}}}}\n"
                   for i, address in enumerate(addresses))
    lines = inquest("symbolize", *options, input=log).stdout.splitlines()[2:]
    return [line.partition("  => ")[2].removesuffix(" (unverified build)") for line in lines]


def spelled(frames):
    """A report's frames as `symbolize` spells them, one text for each machine frame."""
    text = ""
    for frame in frames:
        text += frame.get("function", "")
        text += f" at {frame['file']}:{frame['line']}" if frame.get("line") else ""
        text += f" (same code as {frame['merged_with']})" if "merged_with" in frame else ""
        text += ", inlined in " if frame.get("inlined") else "\n"
    return text.splitlines()


def shown(program, addresses):
    """What `show` makes of a report whose frames have only these addresses."""
    report = run_report("sh", "-c", "kill -SEGV $$")
    [process] = report["processes"]
    [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    process["modules"] = [process["modules"][0] | {
        "path": str(program), "build_id": build_id, "symbols": "none"}]
    process["threads"][0]["frames"] = [
        {"address": hex(BASE + address), "offset": hex(address), "module": str(program),
         "module_index": 0, "trust": "context"} for address in addresses]
    Path("bare.json").write_text(json.dumps(report))
    [process] = json.loads(inquest("show", "--json", "bare.json").stdout)["processes"]
    return spelled(process["threads"][0]["frames"])


def assert_agreement(program):
    listing = re.findall(r"(?m)^(\w+) (\w+) [TtW] ", run("nm", "-S", program).stdout)
    chance = random.Random(1)
    addresses = [int(start, 16) + chance.randrange(int(size, 16))
                 for start, size in chance.choices(listing, k=400)]
    addresses = list(dict.fromkeys(addresses))
    expected = shown(program, addresses)
    assert sum(" at " in name for name in expected) > len(addresses) / 3
    assert symbolized(program, addresses, options=["--no-cache"]) == expected
    if ".debug_info" in run("readelf", "-SW", program).stdout:
        inquest("index", program)
        assert symbolized(program, addresses) == expected
    return expected
