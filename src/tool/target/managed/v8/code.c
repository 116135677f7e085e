#include "tool/target/managed/v8/code.h"

#include "tool/support/must.h"
#include "tool/target/managed/v8/function.h"

enum {
    LARGEST_CODE = 4 << 20,
    INLINING_LIMIT = 256,
    INLINING_ENTRY_SIZE = 16,
    NOT_INLINED = -1,
    FUNCTION_ENTRY = -1, // the offset from which a table of positions counts
    WEAK_TAG = 2,
    OPERAND_SCALES = 3,
    PREFIX_BYTECODES = 4, // wide and extra wide, then the same for a debugger
};

// V8's SourcePosition.
struct v8_position {
    int64_t in_script, inlining;
};

struct v8_code code_holding(const struct v8_heap *heap, uint64_t address)
{
    const struct v8_layout *layout = &heap->layout;
    const struct mapping *mapping = snapshot_mapping_at(heap->space->snapshot, address);
    bool has_streams = layout->type_instructions >= 0; // the rest of a Code lies elsewhere
    if (!mapping || mapping->path)
        return (struct v8_code){0};
    for (uint64_t at = align_down(address, 8); at > mapping->start && address - at < LARGEST_CODE;
         at -= 8) {
        if (heap_type(heap, at + 1) !=
            (has_streams ? layout->type_instructions : layout->type_code))
            continue;
        struct peek p = {.space = heap->space};
        uint64_t object = has_streams ? peek_word(&p, at + 8) : at + 1;
        if (heap_type(heap, object) == layout->type_code)
            return (struct v8_code){object, at + (uint64_t)layout->code_instructions};
    }
    return (struct v8_code){0};
}

static struct v8_position position_from(uint64_t bits)
{
    bool is_script = !(bits & 1);
    return (struct v8_position){is_script ? (int64_t)(bits >> 1 & 0x3fffffff) - 1 : NO_POSITION,
                                (int64_t)(bits >> 31 & 0xffff) - 1};
}

// False if the table has no entry at or before the offset, or is no table.
static bool position_at(const struct v8_heap *heap, uint64_t table, uint64_t wanted,
                        struct v8_position *out)
{
    SCRATCH_ARENA(scratch);
    struct cursor c =
        cursor_over(heap_bytes(&(struct peek){.space = heap->space}, heap, &scratch, table));
    bool found = false;
    for (uint64_t offset = (uint64_t)FUNCTION_ENTRY, bits = 0; cursor_left(&c); found = true) {
        // Two low bits, or else the sign, tell statements from expressions.
        uint64_t step =
            heap->layout.positions_have_flags ? cursor_uleb(&c) >> 2 : cursor_zigzag(&c);
        offset += (int64_t)step < 0 ? ~step : step;
        bits += cursor_zigzag(&c);
        if ((int64_t)offset > (int64_t)wanted || c.failed)
            break;
        *out = position_from(bits);
    }
    return found;
}

static void add_call(struct v8_heap *heap, uint64_t shared, int64_t position, const char *mode,
                     source_frames *out)
{
    struct source_frame call = function_call(heap, shared, position);
    call.mode = call.file ? mode : NULL;
    must_push(heap->space->arena, out, call);
}

static int64_t bytecode_position(const struct v8_heap *heap, uint64_t bytecode, uint64_t offset)
{
    struct peek p = {.space = heap->space};
    uint64_t table = heap_field(&p, bytecode, heap->layout.bytecode_positions);
    uint64_t length = (uint64_t)small_integer(heap_field(&p, bytecode, heap->layout.array_length));
    struct v8_position position = {.in_script = NO_POSITION};
    if (offset < length)
        position_at(heap, table, offset, &position);
    return position.in_script;
}

// The table has the size of the code for each bytecode in turn, after that of the prologue.
static uint64_t baseline_offset(const struct v8_heap *heap, struct v8_code code, uint64_t bytecode,
                                uint64_t pc)
{
    SCRATCH_ARENA(scratch);
    struct symbol sizes = heap_bytecode_sizes(heap);
    struct peek p = {heap->space, !sizes.address};
    struct cursor c = cursor_over(
        heap_bytes(&p, heap, &scratch, heap_field(&p, code.object, heap->layout.code_positions)));
    uint64_t first = bytecode - 1 + (uint64_t)heap->layout.bytecode_data, at = first;
    for (uint64_t end = code.start + cursor_uleb(&c); end < pc && cursor_left(&c) && !p.failed;) {
        end += cursor_uleb(&c);
        if (end >= pc)
            return at - first;
        uint64_t operation = peek_uint(&p, at, 1), scale = 0;
        if (operation < PREFIX_BYTECODES) {
            scale = 1 + operation % 2;
            operation = peek_uint(&p, ++at, 1);
        }
        at += peek_uint(&p, sizes.address + scale * (sizes.size / OPERAND_SCALES) + operation, 1);
    }
    return UINT64_MAX;
}

// Code that was thrown away while it ran returns to a stub at its end: call [r13 + n].
static bool awaits_deoptimization(struct space *space, uint64_t pc)
{
    uint64_t code = peek_uint(&(struct peek){.space = space}, pc, 3);
    return code == 0x55ff41 || code == 0x95ff41;
}

// Where the bytecode had no positions, the compiler gave everything that of the function's start.
static void add_optimized_call(struct v8_heap *heap, uint64_t shared, struct v8_position position,
                               source_frames *out)
{
    if (position.in_script == function_start(heap, shared))
        position.in_script = NO_POSITION;
    add_call(heap, shared, position.in_script, "compiled", out);
    out->items[out->count - 1].inlined = position.inlining != NOT_INLINED;
}

static bool add_inlined_calls(struct v8_heap *heap, uint64_t data, uint64_t outermost,
                              struct v8_position position, source_frames *out)
{
    SCRATCH_ARENA(scratch);
    const struct v8_layout *layout = &heap->layout;
    struct peek p = {.space = heap->space};
    uint64_t literals = heap_item(&p, heap, data, layout->inlined_literals);
    struct bytes sites =
        heap_bytes(&p, heap, &scratch, heap_item(&p, heap, data, layout->inlined_positions));
    for (int depth = 0; position.inlining != NOT_INLINED && !p.failed; depth++) {
        struct cursor site = cursor_at(sites, (uint64_t)position.inlining * INLINING_ENTRY_SIZE);
        struct v8_position caller = position_from(cursor_u64(&site));
        int64_t literal = cursor_int(&site, 4);
        uint64_t shared =
            literal < 0 ? outermost : heap_item(&p, heap, literals, literal) & ~(uint64_t)WEAK_TAG;
        peek_expect(&p, !site.failed && depth < INLINING_LIMIT &&
                            heap_type(heap, shared) == layout->type_shared);
        add_optimized_call(heap, shared, position, out);
        position = caller;
    }
    add_optimized_call(heap, outermost, position, out);
    return !p.failed;
}

static void add_optimized_calls(struct v8_heap *heap, struct v8_code code, uint64_t data,
                                uint64_t shared, const struct frame *frame, source_frames *out)
{
    struct peek p = {.space = heap->space};
    uint64_t table = heap_field(&p, code.object, heap->layout.code_positions);
    struct v8_position position;
    size_t before = out->count;
    if (frame->is_return_address && !awaits_deoptimization(heap->space, frame->pc) &&
        position_at(heap, table, frame->pc - 1 - code.start, &position) &&
        add_inlined_calls(heap, data, shared, position, out))
        return;
    out->count = before;
    add_call(heap, shared, NO_POSITION, "compiled", out);
    if (out->items[before].function && heap_item(&p, heap, data, heap->layout.inlined_count))
        SPACE_NOTE(heap->space, "v8-inlined-call-unknown",
                   "V8 does not record which of the calls inlined into {function:name} was running",
                   out->items[before].function);
}

static uint64_t optimized_function(struct peek *p, const struct v8_heap *heap, uint64_t data)
{
    uint64_t item = heap_item(p, heap, data, heap->layout.inlined_into);
    return heap->layout.wrapped_shared < 0 ? item
                                           : heap_field(p, item, heap->layout.wrapped_shared);
}

void code_add_calls(struct v8_heap *heap, struct v8_code code, uint64_t shared,
                    const struct frame *frame, source_frames *out)
{
    const struct v8_layout *layout = &heap->layout;
    struct peek stack = {.space = heap->space}, p = {heap->space, !code.object};
    uint64_t fp = frame->registers.value[heap->space->arch->fp];
    uint64_t bytecode = peek_word(&stack, fp + (uint64_t)layout->frame_bytecode);
    uint64_t saved_offset = peek_word(&stack, fp + (uint64_t)layout->frame_offset);
    uint64_t data = heap_field(&p, code.object, layout->code_deoptimization);
    if (heap_type(heap, bytecode) == layout->type_bytecode && data == bytecode) {
        uint64_t offset = baseline_offset(heap, code, bytecode, frame_lookup_address(frame) + 1);
        add_call(heap, shared, bytecode_position(heap, bytecode, offset), "compiled", out);
    } else if (optimized_function(&p, heap, data) == shared) {
        add_optimized_calls(heap, code, data, shared, frame, out);
    } else if (heap_type(heap, bytecode) == layout->type_bytecode) {
        // The offset is saved only for a call, and counts from the tagged pointer.
        bool is_current = frame->is_return_address && frame->trust != TRUST_PROLOGUE &&
                          is_small_integer(saved_offset);
        uint64_t offset = (uint64_t)(small_integer(saved_offset) + 1 - layout->bytecode_data);
        add_call(heap, shared, is_current ? bytecode_position(heap, bytecode, offset) : NO_POSITION,
                 "interpreted", out);
    } else {
        add_call(heap, shared, NO_POSITION, NULL, out);
    }
}
