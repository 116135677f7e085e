#include "tool/target/managed/python/layout.h"

#include "tool/target/managed/runtime.h"

enum { OLDEST = 11, FIRST_TO_PUBLISH = 13, NEWEST = 15, RELEASE_CANDIDATE = 0xc };

// The structs within _Py_DebugOffsets, in order. Most begin with the size of what they describe.
enum group {
    HEADER,
    RUNTIME,
    INTERPRETER,
    THREAD,
    EXCEPTION,
    FRAME,
    CODE,
    OBJECT,
    TYPE,
    HEAP_TYPE,
    TUPLE,
    LIST,
    SET,
    DICT,
    FLOAT,
    INT,
    BYTES,
    TEXT,
    GROUP_COUNT,
};

// How many words each has, from 3.13 on.
static const uint8_t group_sizes[NEWEST - FIRST_TO_PUBLISH + 1][GROUP_COUNT] = {
    {3, 3, 13, 9, 0, 6, 10, 2, 4, 0, 3, 3, 0, 3, 2, 3, 3, 4},
    {3, 3, 16, 9, 0, 8, 11, 2, 4, 0, 3, 3, 4, 3, 2, 3, 3, 4},
    {3, 3, 16, 16, 1, 8, 11, 2, 6, 2, 3, 3, 4, 3, 2, 3, 3, 5},
};

#define FIELD(name) offsetof(struct python_layout, name)
static const struct {
    size_t field;
    uint8_t group, index;                           // where it is published
    uint8_t unpublished[FIRST_TO_PUBLISH - OLDEST]; // its value in 3.11 and 3.12
} fields[] = {
    {FIELD(first_interpreter), RUNTIME, 2, {40, 40}},
    {FIELD(next_interpreter), INTERPRETER, 2, {0, 0}},
    {FIELD(first_thread), INTERPRETER, 3, {16, 72}},
    {FIELD(next_thread), THREAD, 2, {8, 8}},
    {FIELD(current_frame), THREAD, 4, {56, 56}},
    {FIELD(frame_previous), FRAME, 1, {48, 8}},
    {FIELD(frame_code), FRAME, 2, {32, 0}},
    {FIELD(frame_instruction), FRAME, 3, {56, 56}},
    {FIELD(frame_locals), FRAME, 4, {72, 72}},
    {FIELD(frame_owner), FRAME, 5, {69, 70}},
    {FIELD(code_file), CODE, 1, {112, 112}},
    {FIELD(code_name), CODE, 3, {128, 128}},
    {FIELD(code_lines), CODE, 4, {136, 136}},
    {FIELD(code_first_line), CODE, 5, {72, 68}},
    {FIELD(code_argument_count), CODE, 6, {56, 52}},
    {FIELD(code_local_names), CODE, 7, {96, 96}},
    {FIELD(code_local_kinds), CODE, 8, {104, 104}},
    {FIELD(code_instructions), CODE, 9, {184, 192}},
    {FIELD(object_size), OBJECT, 0, {16, 16}},
    {FIELD(object_type), OBJECT, 1, {8, 8}},
    {FIELD(type_name), TYPE, 1, {24, 24}},
    {FIELD(type_flags), TYPE, 3, {168, 168}},
    {FIELD(tuple_items), TUPLE, 1, {24, 24}},
    {FIELD(item_count), TUPLE, 2, {16, 16}},
    {FIELD(float_value), FLOAT, 1, {16, 16}},
    {FIELD(int_tag), INT, 1, {16, 16}},
    {FIELD(int_digits), INT, 2, {24, 24}},
    {FIELD(bytes_data), BYTES, 2, {32, 32}},
    {FIELD(text_state), TEXT, 1, {32, 32}},
    {FIELD(text_length), TEXT, 2, {16, 16}},
    {FIELD(ascii_data), TEXT, 3, {48, 40}},
};

static uint64_t published(struct peek *p, const struct python_layout *layout, enum group group,
                          uint64_t index)
{
    for (unsigned before = 0; before < group; before++)
        index += group_sizes[layout->minor - FIRST_TO_PUBLISH][before];
    return peek_word(p, layout->runtime + 8 * index);
}

static void read_threading(struct peek *p, struct python_layout *layout)
{
    uint64_t cookie = published(p, layout, HEADER, 0);
    peek_expect(p, memcmp(&cookie, "xdebugpy", sizeof cookie) == 0);
    layout->free_threaded = published(p, layout, HEADER, 2);
    if (layout->free_threaded && layout->minor >= 14) {
        layout->frame_copy = published(p, layout, FRAME, 7);
        layout->code_copies = published(p, layout, CODE, 10);
    }
}

static bool read_layout(struct space *space, struct python_layout *layout)
{
    struct peek p = {.space = space};
    bool publishes = layout->minor >= FIRST_TO_PUBLISH, is_oldest = layout->minor == OLDEST;
    for (size_t i = 0; i < COUNT(fields); i++)
        ((uint64_t *)layout)[fields[i].field / sizeof(uint64_t)] =
            publishes ? published(&p, layout, fields[i].group, fields[i].index)
                      : fields[i].unpublished[layout->minor - OLDEST];
    if (publishes)
        read_threading(&p, layout);
    layout->code_flags = layout->code_argument_count - (is_oldest ? 8 : 4);
    layout->wide_data = layout->ascii_data + (is_oldest ? 24 : 16);
    layout->cframe_frame = is_oldest ? 8 : 0;
    layout->cframe_previous = layout->cframe_frame + 8;
    layout->frame_is_entry = layout->frame_owner - 1;
    // These would not agree if the table had moved.
    return !p.failed && layout->float_value == layout->object_size &&
           layout->text_length == layout->object_size && layout->item_count == layout->object_size;
}

bool python_layout_find(struct space *space, struct python_layout *out)
{
    struct module *module = runtime_find(space, "libpython", "Py_GetVersion");
    if (!module)
        return false;
    uint64_t version;
    if (!memory_read_uint(&space->memory, runtime_symbol(module, "Py_Version"), 4, &version)) {
        SPACE_NOTE(space, "python-too-old",
                   "Python frames are not shown: this CPython is older than 3.{minor:number}",
                   OLDEST);
        return false;
    }
    unsigned major = (unsigned)(version >> 24), minor = version >> 16 & 0xff;
    bool is_preview = (version >> 4 & 15) < RELEASE_CANDIDATE;
    *out = (struct python_layout){.minor = minor, .runtime = runtime_symbol(module, "_PyRuntime")};
    if (space->arch->word_size != 8)
        space_note(space, PHRASE("python-not-64-bit",
                                 "Python frames are not shown: only a 64-bit CPython can be read"));
    else if (major != 3 || minor < OLDEST || minor > NEWEST || is_preview)
        SPACE_NOTE(space, "python-version",
                   "Python frames are not shown: {?{preview:flag}a preview of }CPython "
                   "{major:number}.{minor:number} is not a version that inquest knows",
                   is_preview, major, minor);
    else if (!read_layout(space, out))
        SPACE_NOTE(space, "python-offsets-damaged",
                   "Python frames are not shown: the offsets that CPython 3.{minor:number} "
                   "publishes are damaged",
                   minor);
    else
        return true;
    return false;
}
