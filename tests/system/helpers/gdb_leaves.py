"""Run inside gdb: for each member of `all`, the numbers and strings that its printer shows."""

import json
import re

import gdb


def leaves(value):
    if not isinstance(value, gdb.Value):
        return [value.value().string(length=value.length) if hasattr(value, "encoding") else value]
    printer = gdb.default_visualizer(value)
    kind = value.type.strip_typedefs()
    if printer and str(kind).endswith("::path"):  # its children are its parts
        return [{"text": printer.to_string()}]
    if printer and hasattr(printer, "children"):
        found = [leaf for _, child in printer.children() for leaf in leaves(child)]
        if found or getattr(printer, "display_hint", lambda: None)() != "string":
            return found
    if printer:
        words = printer.to_string()
        if "chrono::" in str(kind) and isinstance(words, str):
            words = re.sub(r" \[\d{4}-.*\]", "", words)  # the same time again, as a date
        is_text = getattr(printer, "display_hint", lambda: None)() == "string"
        return [{"text": words}] if isinstance(words, str) and not is_text else leaves(words)
    if kind.code == gdb.TYPE_CODE_PTR and kind.target().name in ("char", "wchar_t"):
        return [value.string()]
    if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
        is_null = kind.code == gdb.TYPE_CODE_PTR and not value
        return [] if is_null else leaves(value.referenced_value())
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return [leaf for i in range(kind.range()[1] + 1) for leaf in leaves(value[i])]
    if kind.code == gdb.TYPE_CODE_STRUCT:
        return [leaf for field in kind.fields() if hasattr(field, "bitpos") and not field.artificial
                for leaf in leaves(value[field])]
    return [float(value) if kind.code == gdb.TYPE_CODE_FLT else int(value)]


def members():
    frame = gdb.newest_frame()
    while not frame.name().endswith("crash"):
        frame = frame.older()
    whole = frame.read_var("all").referenced_value()
    for field in whole.type.strip_typedefs().fields():
        try:
            yield field.name, leaves(whole[field])
        except (gdb.error, RuntimeError, TypeError, ValueError):
            continue  # a type for which it has no printer that works


print("LEAVES", json.dumps(dict(members())))
