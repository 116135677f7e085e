/* layout.h: where one CPython keeps the fields that we read.
 *
 * From 3.13 on, _PyRuntime begins with these offsets. For 3.11 and 3.12 they are constants, which
 * hold across a version's releases. */
#pragma once

#include "tool/target/managed/peek.h"

struct python_layout {
    unsigned minor;
    bool free_threaded;
    uint64_t runtime; // the address of _PyRuntime

    uint64_t first_interpreter, next_interpreter, first_thread;
    uint64_t next_thread, current_frame; // before 3.13, that is the current _PyCFrame
    uint64_t cframe_frame, cframe_previous;
    uint64_t frame_previous, frame_code, frame_instruction, frame_locals, frame_owner;
    uint64_t frame_is_entry; // 3.11 only
    uint64_t frame_copy;     // which thread's copy of the bytecode it runs, if free-threaded
    uint64_t code_file, code_name, code_lines, code_first_line, code_argument_count, code_flags;
    uint64_t code_local_names, code_local_kinds, code_instructions, code_copies;
    uint64_t object_size, object_type, type_name, type_flags;
    uint64_t tuple_items, item_count; // bytes, tuples and lists all have their count there
    uint64_t float_value, int_tag, int_digits, bytes_data;
    uint64_t text_state, text_length, ascii_data, wide_data;
};

// False if there is no CPython; or if it is one that we don't know, which is noted.
bool python_layout_find(struct space *space, struct python_layout *out);
