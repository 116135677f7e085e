"""Crashes in a native library, under a function that the interpreter's own sort calls."""

import ctypes

decode = ctypes.CDLL("./libdecode.so")


def brightness(row):
    return decode.decode_row(None, row)


def scan(name, rows):
    return sorted(rows, key=brightness)


scan("cover.png", [3, 1, 2])
