#include "tool/target/managed/v8/function.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"

enum { SOURCE_LIMIT = 32 << 20, DEBUG_INFO_FIELDS = 4 };

// What V8 does not publish of a ScopeInfo and a Script; see its scope-info.tq and script.tq.
enum {
    SCOPE_TYPE = 15,
    MODULE_SCOPE = 5, // which has a count of its variables before the locals
    HAS_SAVED_CLASS = 1 << 10,
    HAS_FUNCTION_NAME = 3 << 12,
    HAS_INFERRED_NAME = 1 << 14,
    HASHED_LOCALS = 75, // so many names take one slot, for a table
    LINE_OFFSET = 8,    // from the script's name
    COLUMN_OFFSET = 16,
};

struct scope {
    uint64_t name, inferred_name;
    int64_t start;
};

typedef VECTOR(uint64_t) line_table; // the position at which each line begins

static uint64_t scope_slot(struct peek *p, uint64_t scope, int64_t index)
{
    return heap_field(p, scope, 8 + 8 * index);
}

// A function that has been compiled keeps its name after the locals of its scope.
static struct scope scope_of(struct peek *p, const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = &heap->layout;
    peek_expect(p, heap_type(heap, shared) == layout->type_shared);
    uint64_t info = heap_field(p, shared, layout->shared_name);
    if (heap_type(heap, info) != layout->type_scope)
        return (struct scope){.name = info, .start = NO_POSITION};
    uint64_t flags = scope_slot(p, info, 0);
    flags = layout->scope_begins_with_position ? flags : (uint64_t)small_integer(flags);
    int64_t locals = small_integer(scope_slot(p, info, layout->scope_local_count));
    int64_t next = layout->scope_locals + (locals < HASHED_LOCALS ? locals : 1) + locals;
    struct scope scope = {0};
    next += layout->scope_begins_with_position && (flags & SCOPE_TYPE) == MODULE_SCOPE;
    next += !!(flags & HAS_SAVED_CLASS);
    if (flags & HAS_FUNCTION_NAME) {
        scope.name = scope_slot(p, info, next);
        next += 2;
    }
    if (flags & HAS_INFERRED_NAME)
        scope.inferred_name = scope_slot(p, info, next++);
    uint64_t start = scope_slot(
        p, info, layout->scope_begins_with_position ? layout->scope_local_count + 1 : next);
    peek_expect(p, locals >= 0 && is_small_integer(start));
    scope.start = small_integer(start);
    return scope;
}

int64_t function_start(const struct v8_heap *heap, uint64_t shared)
{
    struct peek p = {.space = heap->space};
    struct scope scope = scope_of(&p, heap, shared);
    return p.failed ? NO_POSITION : scope.start;
}

// A debugger, or a measure of coverage, puts a DebugInfo between a function and its script.
static uint64_t script_of(const struct v8_heap *heap, uint64_t shared)
{
    struct peek p = {.space = heap->space};
    uint64_t holder = heap_field(&p, shared, heap->layout.shared_script), script = holder;
    bool is_debugged = heap_type(heap, holder) == heap->layout.type_debug_info;
    for (int64_t i = 1; heap_type(heap, script) != heap->layout.type_script; i++) {
        if (!is_debugged || i > DEBUG_INFO_FIELDS)
            return 0;
        script = heap_field(&p, holder, 8 * i);
    }
    return script;
}

// It ends with the length of the source. Empty if that cannot be read.
static const line_table *lines_of(struct v8_heap *heap, uint64_t script)
{
    struct arena *arena = heap->space->arena;
    line_table *lines = map_get(&heap->line_tables, script);
    if (lines)
        return lines;
    lines = must(arena_new(arena, line_table));
    must(map_put(arena, &heap->line_tables, script, lines));
    SCRATCH_ARENA(scratch);
    struct peek p = {.space = heap->space};
    struct utf16 text;
    if (!heap_string(heap, &scratch, heap_field(&p, script, heap->layout.script_source),
                     SOURCE_LIMIT, &text))
        return lines;
    must_push(arena, lines, 0);
    for (size_t i = 0; i < text.count; i++) {
        uint16_t c = text.units[i];
        if (c == '\n' || c == 0x2028 || c == 0x2029 || (c == '\r' && text.units[i + 1] != '\n'))
            must_push(arena, lines, i + 1);
    }
    must_push(arena, lines, text.count + 1);
    return lines;
}

static void set_line(struct v8_heap *heap, uint64_t script, uint64_t position,
                     struct source_frame *call)
{
    const line_table *lines = lines_of(heap, script);
    size_t line = count_keys_up_to(lines->items, lines->count, sizeof *lines->items, position);
    struct peek p = {.space = heap->space};
    int64_t first_line =
        small_integer(heap_field(&p, script, heap->layout.script_name + LINE_OFFSET));
    int64_t indent =
        small_integer(heap_field(&p, script, heap->layout.script_name + COLUMN_OFFSET));
    if (line == 0 || line == lines->count || p.failed || (int64_t)line + first_line < 1)
        return;
    int64_t column = (int64_t)(position - lines->items[line - 1]) + 1 + (line == 1 ? indent : 0);
    call->line = (unsigned)((int64_t)line + first_line);
    call->column = column > 0 ? (unsigned)column : 0;
}

// An ES module goes by its URL.
static const char *path_of(struct arena *arena, const char *name)
{
    bool is_url = text_starts_with(name, "file:///");
    return is_url ? percent_decode(arena, name + strlen("file://")) : name;
}

struct source_frame function_call(struct v8_heap *heap, uint64_t shared, int64_t position)
{
    struct peek p = {.space = heap->space};
    struct scope scope = scope_of(&p, heap, shared);
    struct source_frame call = {.runtime = "node"};
    const char *name = is_small_integer(scope.name) ? "" : heap_text(heap, scope.name);
    if (p.failed || !name)
        return call;
    name = *name ? name : heap_text(heap, scope.inferred_name);
    call.function = name && *name ? name : ANONYMOUS;
    uint64_t script = script_of(heap, shared);
    if (!script)
        return call;
    const char *file = heap_text(heap, heap_field(&p, script, heap->layout.script_name));
    call.file = file && *file ? path_of(heap->space->arena, file) : "<anonymous>";
    if (position != NO_POSITION)
        set_line(heap, script, (uint64_t)position, &call);
    return call;
}
