"""Goes through many kinds of call, saves Python's own view of the stack, and then does as told."""

import asyncio
import itertools
import json
import os
import sys


def finish():
    frame, calls = sys._getframe(1), []
    while frame:
        calls.append([frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    with open("oracle.json", "w") as out:
        json.dump(calls, out)
    if sys.argv[1] == "abort":
        os.abort()
    print("ready", flush=True)
    if sys.argv[1] == "wait":
        sys.stdin.read()
    for turn in itertools.count():
        ping(turn, turn)


def ping(turn, same):
    pong(turn)


def pong(turn):
    sum(range(2000))


def größe(none, yes, negative, big, real, text, wide, raw, captured, *rest, keyword, **more):
    def closure():
        return captured

    return (closure(),
            finish())


def generate():
    yield größe(None, True, -7, 2**100, 0.1, "it's\n\x1b", "é€😀", b"\0\xff", 5, 1, 2, keyword=2.0)


class Box:
    def __init__(self, is_last):
        if is_last:
            list(generate())


async def task():
    for turn in range(100):  # so that the call is specialised
        Box(turn == 99)


def descend(depth):
    return descend(depth - 1) if depth else asyncio.run(task())


descend(30)
