#include "tool/target/managed/v8/v8.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/runtime.h"
#include "tool/target/managed/v8/code.h"
#include "tool/target/managed/v8/function.h"

enum { WORD = 8, FRAME_TYPE_LIMIT = 64 };

struct v8 {
    struct code_source source;
    struct v8_heap heap;
    struct map codes;                      // by address
    const struct thread_state *allocating; // for the next JavaScript frame that is named
};

// What a frame pointer points at.
struct frame_header {
    enum { FRAME_FOREIGN, FRAME_TYPED, FRAME_FUNCTION } kind;
    int64_t type;
    uint64_t shared; // the function's SharedFunctionInfo
};

// V8's builtins lie in its own file, where they are the code without unwind rules. Whether
// generated code is V8's shows only in its frames.
static bool find(struct code_source *self, uint64_t address)
{
    const struct v8_heap *heap = &CONTAINER_OF(self, struct v8, source)->heap;
    struct module *module = space_module_at(heap->space, address);
    struct cfi_row row;
    return space_is_executable(heap->space, address) &&
           (!module ||
            (module == heap->module && !module_cfi_row(module, address, &row, &(uint64_t){0})));
}

// During a collection, an object that has moved holds its new address in the place of its map.
static uint64_t follow_move(const struct v8_heap *heap, uint64_t object)
{
    uint64_t map = heap_field(&(struct peek){.space = heap->space}, object, 0);
    return !is_small_integer(object) && map && is_small_integer(map) ? map + 1 : object;
}

static struct frame_header header_of(const struct v8_heap *heap, const struct frame *frame)
{
    uint64_t fp;
    struct peek p = {heap->space, !registers_get(&frame->registers, heap->space->arch->fp, &fp)};
    uint64_t marker = peek_word(&p, fp + (uint64_t)heap->layout.frame_marker);
    if (!p.failed && is_small_integer(marker) && marker && marker >> 1 < FRAME_TYPE_LIMIT)
        return (struct frame_header){FRAME_TYPED, .type = (int64_t)(marker >> 1)};
    if (heap_type(heap, follow_move(heap, marker)) < 0) // else it is a context
        return (struct frame_header){.kind = FRAME_FOREIGN};
    uint64_t function =
        follow_move(heap, peek_word(&p, fp + (uint64_t)heap->layout.frame_function));
    peek_expect(&p, heap_type(heap, function) >= heap->layout.type_function);
    return (struct frame_header){FRAME_FUNCTION,
                                 .shared = heap_field(&p, function, heap->layout.function_shared)};
}

// Interrupted before it built a frame, or as it has no need of one, code has its return address
// on top of the stack or just under a saved frame pointer. Returns the frame's size, or 0.
static uint64_t size_without_frame(const struct v8_heap *heap, const struct frame *frame)
{
    struct space *space = heap->space;
    uint64_t sp = frame->registers.value[space->arch->sp];
    uint64_t fp = frame->registers.value[space->arch->fp];
    if (frame->is_return_address)
        return 0;
    if (runtime_holds_return_address(space, sp))
        return WORD;
    bool has_pushed_fp = sp == fp || peek_word(&(struct peek){.space = space}, sp) == fp;
    return has_pushed_fp && runtime_holds_return_address(space, sp + WORD) ? WORD + WORD : 0;
}

// The perf map's source, if it knows the frame's code.
static struct code_source *next_source(const struct v8 *v8, const struct frame *frame)
{
    vector_for_each (source, &v8->heap.space->sources)
        if (*source != &v8->source && (*source)->find && (*source)->step && (*source)->name &&
            (*source)->find(*source, frame_lookup_address(frame)))
            return *source;
    return NULL;
}

static enum stop_reason step(struct code_source *self, const struct thread_state *thread,
                             struct frame *frame, struct frame *caller)
{
    const struct v8 *v8 = CONTAINER_OF(self, struct v8, source);
    struct space *space = v8->heap.space;
    uint64_t size = size_without_frame(&v8->heap, frame);
    if (size && runtime_step(space, frame, frame->registers.value[space->arch->sp] + size,
                             size > WORD, caller)) {
        caller->trust = TRUST_PROLOGUE;
        return STOP_NOT_YET;
    }
    if (header_of(&v8->heap, frame).kind != FRAME_FOREIGN &&
        runtime_step_by_fp(space, frame, caller))
        return STOP_NOT_YET;
    struct code_source *next = next_source(v8, frame);
    return next ? next->step(next, thread, frame, caller) : STOP_NO_RULES;
}

static struct v8_code code_of(struct v8 *v8, uint64_t address)
{
    struct v8_code *code = map_get(&v8->codes, address);
    if (!code) {
        code = must(arena_new(v8->heap.space->arena, struct v8_code));
        *code = code_holding(&v8->heap, address);
        must(map_put(v8->heap.space->arena, &v8->codes, address, code));
    }
    return *code;
}

static void name(struct code_source *self, const struct thread_state *thread,
                 const struct frame *frame, source_frames *out)
{
    struct v8 *v8 = CONTAINER_OF(self, struct v8, source);
    struct space *space = v8->heap.space;
    struct frame_header header = header_of(&v8->heap, frame);
    if (header.kind == FRAME_FUNCTION && !size_without_frame(&v8->heap, frame)) {
        size_t innermost = out->count;
        code_add_calls(&v8->heap, code_of(v8, frame_lookup_address(frame)), header.shared, frame,
                       out);
        out->items[innermost].line_uncertain =
            v8->allocating == thread && text_equal(out->items[innermost].mode, "compiled");
        v8->allocating = NULL;
        const struct source_frame *call = &out->items[out->count - 1];
        if (!call->file && text_equal(call->function, ANONYMOUS)) // a builtin, which has a symbol
            out->count--;
        else if (!call->function)
            SPACE_NOTE(space, "v8-function-unreadable",
                       "a JavaScript frame of thread {thread:number} has no name: its function "
                       "cannot be read",
                       thread->id);
        return;
    }
    struct code_source *next = next_source(v8, frame);
    if (next)
        next->name(next, thread, frame, out);
    else if (header.kind == FRAME_TYPED && header.type == v8->heap.layout.wasm_frame)
        space_note(space,
                   PHRASE("wasm-needs-perf-map",
                          "WebAssembly frames have names only if node ran with --perf-basic-prof"));
}

// Optimized code records no position where it allocates, so that of an earlier statement is found.
static void note_allocation(struct code_source *self, const struct thread_state *thread,
                            const struct frame *frame, source_frames *out)
{
    struct v8 *v8 = CONTAINER_OF(self, struct v8, source);
    uint64_t address = frame_lookup_address(frame);
    struct symbol symbol;
    if (space_module_at(v8->heap.space, address) == v8->heap.module &&
        module_symbol_at(v8->heap.module, address, &symbol) &&
        (text_contains(symbol.name, "Runtime_Allocate") ||
         text_contains(symbol.name, "FatalProcessOutOfMemory") ||
         text_contains(symbol.name, "OOMErrorHandler")))
        v8->allocating = thread;
}

static uint64_t identify(struct code_source *self, const struct thread_state *thread,
                         const struct frame *frame)
{
    const struct v8_heap *heap = &CONTAINER_OF(self, struct v8, source)->heap;
    uint64_t shared = frame->source == self ? header_of(heap, frame).shared : 0;
    if (!shared)
        return 0;
    struct peek p = {.space = heap->space};
    uint64_t fp = frame->registers.value[heap->space->arch->fp];
    uint64_t bytecode = peek_word(&p, fp + (uint64_t)heap->layout.frame_bytecode);
    uint64_t offset = peek_word(&p, fp + (uint64_t)heap->layout.frame_offset);
    bool is_interpreted = heap_type(heap, bytecode) == heap->layout.type_bytecode;
    return is_interpreted ? hash_bytes(shared, &offset, sizeof offset) : shared;
}

void v8_add_source(struct space *space, const struct managed_options *options)
{
    struct v8 *v8 = must(arena_new(space->arena, struct v8));
    v8->source = (struct code_source){
        .find = find, .step = step, .name = name, .expand = note_allocation, .identify = identify};
    if (heap_open(&v8->heap, space))
        must_push(space->arena, &space->sources, &v8->source);
}
