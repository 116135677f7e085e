#include "tool/target/managed/python/call.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/python/object.h"

enum {
    ARGUMENT_LIMIT = 256,
    KEYWORD_ONLY_COUNT = 8, // from co_argcount
    TAKES_ARGS = 4,
    TAKES_KWARGS = 8,
    KIND_CELL = 0x40,
    FIRST_COPY = 8, // in a _PyCodeArray
};

// The forms of an entry in a line table, as CPython's InternalDocs/code_objects.md has them.
enum { FORM_ONE_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG = 14, FORM_NO_LOCATION = 15 };

struct parameter {
    const char *name;
    bool is_cell;
};

struct python_code {
    bool is_sound;
    const char *function, *file;
    unsigned first_line;
    struct bytes lines;
    VECTOR(struct parameter) parameters;
};

static unsigned take_line_change(struct cursor *c)
{
    unsigned value = 0;
    for (unsigned shift = 0, byte = 64; byte & 64 && shift < 32; shift += 6) {
        byte = cursor_u8(c);
        value |= (byte & 63) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

// `instruction` counts code units. 0 if it has no line.
static unsigned line_at(struct bytes table, unsigned first_line, int64_t instruction)
{
    if (instruction == -1) // it has not begun
        return first_line;
    unsigned line = first_line;
    for (struct cursor c = cursor_over(table); instruction >= 0 && cursor_left(&c);) {
        unsigned head = cursor_u8(&c), form = head >> 3 & 15;
        if (head < 0x80) // the columns of the entry before
            continue;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += take_line_change(&c);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        instruction -= (head & 7) + 1;
        if (instruction < 0 && form != FORM_NO_LOCATION)
            return line;
    }
    return 0;
}

static void read_parameters(struct peek *p, const struct python_layout *layout, uint64_t address,
                            struct python_code *code)
{
    uint64_t flags = peek_uint(p, address + layout->code_flags, 4);
    uint64_t count = peek_uint(p, address + layout->code_argument_count, 4) +
                     peek_uint(p, address + layout->code_argument_count + KEYWORD_ONLY_COUNT, 4) +
                     !!(flags & TAKES_ARGS) + !!(flags & TAKES_KWARGS);
    uint64_t names = peek_word(p, address + layout->code_local_names);
    uint64_t kinds = peek_word(p, address + layout->code_local_kinds);
    peek_expect(p, count <= peek_word(p, names + layout->item_count));
    for (uint64_t i = 0; i < min_u64(count, ARGUMENT_LIMIT) && !p->failed; i++) {
        struct parameter parameter = {
            .name = python_text(p, layout, peek_word(p, names + layout->tuple_items + 8 * i)),
            .is_cell = peek_uint(p, kinds + layout->bytes_data + i, 1) & KIND_CELL,
        };
        must_push(p->space->arena, &code->parameters, parameter);
    }
}

static const struct python_code *code_at(struct python_reader *reader, uint64_t address)
{
    struct python_code *code = map_get(&reader->codes, address);
    if (code)
        return code;
    struct arena *arena = reader->space->arena;
    const struct python_layout *layout = &reader->layout;
    struct peek p = {reader->space, !python_is_a(reader->space, layout, address, "code")};
    code = must(arena_new(arena, struct python_code));
    code->function = python_text(&p, layout, peek_word(&p, address + layout->code_name));
    code->file = python_text(&p, layout, peek_word(&p, address + layout->code_file));
    code->first_line = (unsigned)peek_uint(&p, address + layout->code_first_line, 4);
    uint64_t lines = peek_word(&p, address + layout->code_lines);
    peek_expect(&p, python_is_a(reader->space, layout, lines, "bytes"));
    code->lines = peek_bytes(&p, arena, lines + layout->bytes_data,
                             peek_word(&p, lines + layout->item_count));
    read_parameters(&p, layout, address, code);
    code->is_sound = !p.failed;
    must(map_put(arena, &reader->codes, address, code));
    return code;
}

static unsigned line_of(struct python_reader *reader, uint64_t frame, uint64_t code_address,
                        const struct python_code *code)
{
    const struct python_layout *layout = &reader->layout;
    struct peek p = {.space = reader->space};
    uint64_t start = code_address + layout->code_instructions;
    if (layout->code_copies)
        start = peek_word(&p, peek_word(&p, code_address + layout->code_copies) + FIRST_COPY +
                                  8 * peek_uint(&p, frame + layout->frame_copy, 4));
    int64_t offset = (int64_t)(peek_word(&p, frame + layout->frame_instruction) - start);
    return p.failed ? 0 : line_at(code->lines, code->first_line, offset / 2);
}

static struct source_argument argument_at(struct python_reader *reader, uint64_t slot,
                                          const struct parameter *parameter)
{
    struct space *space = reader->space;
    struct peek p = {.space = space};
    space->read_stale = false;
    uint64_t value = python_untag(peek_word(&p, slot));
    if (parameter->is_cell && python_is_a(space, &reader->layout, value, "cell"))
        value = peek_word(&p, value + reader->layout.object_size);
    const char *text = python_repr(space, &reader->layout, value);
    return (struct source_argument){
        .name = parameter->name, .value = text, .uncertain = text && space->read_stale};
}

void python_add_call(struct python_reader *reader, uint64_t frame, source_frames *out)
{
    struct space *space = reader->space;
    struct peek p = {.space = space};
    uint64_t address = python_untag(peek_word(&p, frame + reader->layout.frame_code));
    const struct python_code *code = code_at(reader, address);
    struct source_frame call = {.runtime = "python"};
    if (!code->is_sound) {
        SPACE_NOTE(space, "python-code-damaged",
                   "a Python frame has no name: its code object at {address} is damaged", address);
    } else if (text_equal(code->file, "__init__") && text_equal(code->function, "__init__")) {
        return; // no call, but the interpreter's own check of what a constructor returns
    } else {
        call.function = code->function;
        call.file = code->file;
        call.line = line_of(reader, frame, address, code);
        for (size_t i = 0; i < code->parameters.count; i++)
            must_push(space->arena, &call.args,
                      argument_at(reader, frame + reader->layout.frame_locals + 8 * i,
                                  &code->parameters.items[i]));
    }
    must_push(space->arena, out, call);
}
