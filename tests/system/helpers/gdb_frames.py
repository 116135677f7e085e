"""Run inside gdb: prints the selected thread's frames and arguments as one line of JSON."""

import json

import gdb


def arguments_of(frame):
    try:
        block = frame.block()
    except RuntimeError:
        return {}
    while block and not block.function:
        block = block.superblock
    found = {}
    for symbol in block or ():
        if symbol.is_argument:
            try:
                value = frame.read_var(symbol.name, block)
                found[symbol.name] = None if value.is_optimized_out else value.format_string(
                    raw=True, deref_refs=True, static_members=False, repeat_threshold=0)
            except gdb.error:
                found[symbol.name] = None
    return found


def all_frames():
    frame = gdb.newest_frame()
    while frame:
        place = frame.find_sal()
        yield {
            "address": hex(frame.pc()),
            "function": frame.name(),
            "file": place.symtab.filename if place.symtab else None,
            "line": place.line or None,
            "tail_call": frame.type() == gdb.TAILCALL_FRAME,
            "args": arguments_of(frame),
        }
        frame = frame.older()


gdb.execute("set backtrace past-main on")
print("FRAMES", json.dumps(list(all_frames())))
