"""What the programs in tests/programs/values hold, and how to ask for it."""

import json
import re
from pathlib import Path

from harness import core_report, run

HELPERS = Path(__file__).parent


def printed(core, *expressions, options=()):
    """The answers to --print, by expression."""
    process = core_report(core, *options, *(f"--print={each}" for each in expressions))
    assert [answer["expression"] for answer in process["printed"]] == list(expressions)
    return {answer["expression"]: answer for answer in process["printed"]}


def values(core, *expressions, options=()):
    """Each one's value with its addresses as "A", or else the ID of its error."""
    return {expression: without_addresses(answer["value"]) if "value" in answer
            else answer["error_message"]["id"]
            for expression, answer in printed(core, *expressions, options=options).items()}


def assert_values(core, expected, options=()):
    assert values(core, *expected, options=options) == expected


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]{6,}", "A", text)


def members(value):
    return {child["name"]: without_addresses(child["value"]) for child in value["children"]}


def assert_holds(shown, expected):
    def in_any_order(members):
        """Hash tables list their entries as they please."""
        return {name: sorted(text.strip("{}").split(", "))
                if re.match("unordered|hash_(map|set)", name) else text
                for name, text in members.items()}
    assert in_any_order(shown) == in_any_order(expected)


def leaves(text):
    """The numbers and strings in a value, without its notes, addresses and names."""
    text = re.sub(r" \((index \d+|(weak, )?\d+ owners?|[\d:TZ-]+)\)| '.'", "", text)
    found = re.findall(r'"(?:[^"\\]|\\.)*"|\btrue\b|\bfalse\b|(?<![\w.])-?[\d.]+(?![\dx])', text)
    return [json.loads(each.replace("\\000", "\\u0000")) for each in found]


def oracle_leaves(*command):
    """A printer that only gives words has its leaves taken from those."""
    found = json.loads(run(*command).stdout.split("LEAVES ", 1)[1].splitlines()[0])
    return {name: [leaf for part in parts
                   for leaf in (leaves(part["text"]) if isinstance(part, dict) else [part])]
            for name, parts in found.items()}


def gdb_leaves(program, core, debugger="gdb"):
    return oracle_leaves(debugger, "-nx", "-batch", "-iex", "set auto-load safe-path /", "-x",
                         HELPERS / "gdb_leaves.py", program, core)


def lldb_leaves(program, core):
    return oracle_leaves("lldb-19", "--no-lldbinit", "--batch", "--core", core, program, "-o",
                         f"command script import {HELPERS / 'lldb_leaves.py'}")


CXX = {
    "short_string": '"alice "',
    "long_string": '"a string that is too long to lie in the object"',
    "empty_string": '""',
    "string_with_nul": '"a\\000b"',
    "wide_string": '"grüße"',
    "utf16_string": '"a😀"',
    "utf32_string": '"日本"',
    "view": '"string"',
    "vector": '[10, 20, 30]',
    "empty_vector": '[]',
    "bits": '[true, false, true]',
    "strings": '["a", "b"]',
    "points": '[{x = 1, y = 2}, {x = 3, y = 4}]',
    "nested": '[[1], [], [2, 3]]',
    "array": '[7, 8, 9]',
    "span": '[20, 30]',
    "fixed_span": '[7, 8, 9]',
    "deque": '[1020, 1021, 1022, 1023, 1024, 1025, 1026, 1027]',
    "list": '[4, 5, 6]',
    "aligned_list": '[{n = 1}, {n = 2}]',
    "empty_list": '[]',
    "forward_list": '[1, 2]',
    "map": '{"one": 1, "three": 3, "two": 2}',
    "padded_map": "{97 'a': 0.5}",
    "map_of_vectors": '{1: [2], 3: [4, 5]}',
    "empty_map": '{}',
    "multimap": '{1: 2, 1: 3}',
    "set": '{1, 3, 5, 7, 9}',
    "multiset": '{1, 2, 2}',
    "unordered_map": '{"y": 2, "x": 1}',
    "unordered_multimap": '{1: 2, 1: 2}',
    "unordered_set": '{13, 12, 11}',
    "unordered_multiset": '{4, 4}',
    "stack": '[1, 2]',
    "queue": '[3, 4]',
    "priority_queue": '[5]',
    "pair": '{first = 1, second = "one"}',
    "tuple": '(1, "two", {x = 3, y = 4})',
    "optional": '"WELCOME"',
    "no_optional": 'nullopt',
    "variant": '"text" (index 1)',
    "plain_variant": '{x = 5, y = 6} (index 2)',
    "unique_ptr": 'A -> {x = 1, y = 2}',
    "empty_unique_ptr": 'nullptr',
    "deleter_ptr": 'A -> {x = 8, y = 9}',
    "shared_ptr": 'A -> {x = 3, y = 4} (2 owners)',
    "second_owner": 'A -> {x = 3, y = 4} (2 owners)',
    "empty_shared_ptr": 'nullptr',
    "weak_ptr": 'A -> {x = 3, y = 4} (weak, 2 owners)',
    "expired": 'expired',
    "dynamic": 'A -> Circle {name = "disc", id = 7, radius = 3}',
    "reference": '[10, 20, 30]',
    "atomic": '42',
    "atomic_flag": 'true',
    "atomic_pointer": '0x0',
    "function": 'A <twice>',
    "no_function": 'nullptr',
    "small_lambda": 'lambda at containers.cc:116 {step = 5}',
    "large_lambda": 'lambda at containers.cc:117 {user = "bob"}',
    "vector_iterator": 'A -> 20',
    "list_iterator": 'A -> 4',
    "forward_iterator": 'A -> 1',
    "deque_iterator": 'A -> 1025',
    "map_iterator": 'A -> {first = "two", second = 2}',
    "map_end": 'end',
    "set_iterator": 'A -> 7',
    "hash_iterator": 'A -> {first = "y", second = 2}',
    "hash_end": 'end',
    "duration": '1500ms',
    "frames": '3 * 1/30 s',
    "time_point": '1700000000s (2023-11-14T22:13:20Z)',
    "path": '"/etc/shop.conf"',
    "mutex": 'unlocked',
}

RUST = {
    "string": '"alice "',
    "empty_string": '""',
    "text": '"grüße"',
    "boxed_text": '"box"',
    "vec": '[10, 20, 30]',
    "empty_vec": '[]',
    "strings": '["a", "b"]',
    "units": '[(), ()]',
    "slice": '[20, 30]',
    "boxed_slice": '[-1, 2]',
    "array": '[1, 2, 3]',
    "borrowed_vec": '[10, 20, 30]',
    "deque": '[1, 2, 3]',
    "list": '[4, 5]',
    "heap": '[9]',
    "hash_map": '{"y": 2, "x": 1}',
    "empty_hash_map": '{}',
    "hash_set": '{12, 11, 13}',
    "btree_map": '{1: "one", 2: "two"}',
    "empty_btree_map": '{}',
    "btree_set": '{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}',
    "boxed": 'Point {x: 1, y: 2}',
    "rc": '7 (2 owners)',
    "shared_text": '"shared"',
    "shared_slice": '[8, 9]',
    "arc": 'Point {x: 3, y: 4}',
    "weak": 'A -> 7 (weak, 2 owners)',
    "expired": 'expired',
    "cell": '5',
    "ref_cell": '[6]',
    "mutex": '8',
    "rw_lock": '"open"',
    "atomic": '42',
    "some": 'Some("WELCOME")',
    "none": 'None',
    "some_number": 'Some(3)',
    "some_box": 'Some(4)',
    "error": 'Err("no")',
    "new": 'New',
    "failed": 'Failed("declined")',
    "moved": 'Moved {to: Point {x: 7, y: 8}}',
    "pair": 'Pair(1, 2)',
    "colour": 'containers::Colour::Green',
    "tuple": '(1, "two")',
    "meters": 'Meters(9)',
    "cow": 'Borrowed("moo")',
    "shape": 'Point {x: 2, y: 3}',
    "borrowed_shape": 'Point {x: 5, y: 6}',
    "shared_shape": 'Point {x: 4, y: 1}',
    "path": '"/etc"',
    "path_buf": '"/etc/shop.conf"',
    "os_string": '"os"',
    "c_string": '"c"',
}


def assert_go_values(core):
    assert_values(core, {
        "kept.text": '"alice "', "kept.slice": "[20, 30]", "kept.emptySlice": "[]",
        "kept.names": '["a", "b"]', "kept.array": "[1, 2]", "kept.small": '{"x": 1}',
        "kept.nilMap": "nil", "kept.number": "int(7)", "kept.word": 'string("seven")',
        "kept.pointer": "*main.Point({X: 1, Y: 2})", "kept.none": "nil",
        "kept.shape": "main.Point({X: 3, Y: 4})", "kept.shape.Y": "4", "main.crashes": "4",
        "kept.err": '*errors.errorString({s: "declined"})', "kept.large[2999]": "8994001"})
    for name, size, value_of in ("large", 3000, lambda n: n * n), ("grown", 55, lambda n: n):
        answer = printed(core, f"kept.{name}", options=["--full"])[f"kept.{name}"]
        assert members(answer) == {f"[{n}]": str(value_of(n)) for n in range(size)}
