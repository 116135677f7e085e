"""Run inside lldb: for each member of `all`, the numbers and strings that its formatter shows."""

import ast
import json
import re

import lldb


def leaves(value, depth=0):
    if depth > 8:
        raise RecursionError
    text = re.fullmatch(r'[LuU]?(".*")', value.GetSummary() or "")
    if text:
        return [ast.literal_eval(text[1])]
    if value.MightHaveChildren():
        return [leaf for child in value for leaf in leaves(child, depth + 1)]
    if value.GetType().GetCanonicalType().GetBasicType() == lldb.eBasicTypeDouble:
        return [float(value.GetValue())]
    return [value.GetValueAsSigned()]


def members(whole):
    for member in whole:
        try:
            yield member.GetName(), leaves(member)
        except RecursionError:
            continue  # a type for which it has no formatter, and whose pointers form a ring


def __lldb_init_module(debugger, _):
    thread = debugger.GetSelectedTarget().GetProcess().GetSelectedThread()
    whole = thread.GetFrameAtIndex(0).FindVariable("all").Dereference()
    print("LEAVES", json.dumps(dict(members(whole))))
