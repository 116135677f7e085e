#include "library/inspection.h"

#include "engine/base/text.h"
#include "library/host.h"
#include "library/options.h"
#include "library/side_stack.h"

enum { MAX_CALLS = 1 << 20, MAX_ARGUMENTS = 64, TEXT_LIMIT = 4096 };
enum { WARMED_FRAMES = 10000 };

struct inquest_expansion {
    struct self_inspection *inspection;
    source_frames calls;
    struct source_frame only_call; // the usual case, in a stack that may be very deep
};

struct inquest_frame inspection_describe(struct self_inspection *inspection,
                                         const struct frame *frame)
{
    uint64_t address = frame_lookup_address(frame);
    const struct module *module = space_module_at(inspection->self.space, address);
    struct function_bounds function = jit_function_at(inspection->self.jit, address);
    return (struct inquest_frame){
        .size = sizeof(struct inquest_frame),
        .address = frame->pc,
        .function_start = function.start,
        .function_end = function.end,
        .cfa = frame->cfa,
        .function = function.name,
        .module = module ? module->path : NULL,
        .offset = module ? frame->pc - module->bias : 0,
        .cookie = (void *)function.cookie,
        .flags = (frame->is_return_address ? INQUEST_FRAME_RETURN_ADDRESS : 0) |
                 (frame->trampoline ? INQUEST_FRAME_SIGNAL : 0) |
                 (frame->trust == TRUST_SCAN ? INQUEST_FRAME_GUESSED : 0),
        .known_registers = frame->registers.known & ~frame->clobbered,
        .registers = frame->registers.value,
    };
}

// A hook's pointers may lead into a wrecked heap. They may also lead to a buffer that it reuses,
// so they are read past the space's cache.
static const char *read_text(struct self *self, const char *text)
{
    return text
               ? memory_read_string(&self->memory.memory, &self->arena, (uintptr_t)text, TEXT_LIMIT)
               : NULL;
}

static bool read_element(struct self *self, const void *array, size_t index, uint64_t *out)
{
    return array && memory_read_uint(&self->memory.memory, (uintptr_t)array + index * 8, 8, out);
}

static bool copy_call(struct self_inspection *inspection, const struct inquest_call *call,
                      source_frames *out)
{
    struct self *self = &inspection->self;
    struct source_frame copy = {
        .function = read_text(self, call->function),
        .runtime = inspection->hooks.runtime.name,
        .file = read_text(self, call->file),
        .line = call->line,
        .column = call->column,
    };
    for (size_t i = 0; i < min_u64(call->argument_count, MAX_ARGUMENTS); i++) {
        uint64_t name = 0, word;
        read_element(self, call->argument_names, i, &name);
        bool is_known = read_element(self, call->arguments, i, &word);
        vector_push(&self->arena, &copy.args,
                    jit_argument(self->jit, read_text(self, (const char *)name), i,
                                 is_known ? &word : NULL));
    }
    return vector_push(&self->arena, out, copy);
}

int inquest_add_call(struct inquest_expansion *out, const struct inquest_call *call)
{
    KEEP_ERRNO;
    struct inquest_call copy;
    int error = out ? options_copy(&copy, sizeof copy, call) : EINVAL;
    if (error)
        return error;
    return out->calls.count < MAX_CALLS && copy_call(out->inspection, &copy, &out->calls) ? 0
                                                                                          : ENOMEM;
}

// The engine walks twice. The hook is asked once, so a frame is the same even if it later fails.
static source_frames calls_of(struct code_source *source, const struct thread_state *thread,
                              const struct frame *frame)
{
    struct self_inspection *inspection = CONTAINER_OF(source, struct self_inspection, interpreter);
    struct arena *arena = &inspection->self.arena;
    if (thread != inspection->self.snapshot.threads.items)
        return (source_frames){0}; // the hook finds its state through the thread that it runs on
    uint64_t key = hash_bytes(frame->pc, &frame->cfa, sizeof frame->cfa);
    struct inquest_expansion *expansion = map_get(&inspection->expansions, key);
    if (!expansion && (expansion = arena_new(arena, struct inquest_expansion))) {
        struct inquest_frame described = inspection_describe(inspection, frame);
        expansion->inspection = inspection;
        expansion->calls.items = &expansion->only_call;
        expansion->calls.capacity = 1;
        hooks_expand(&inspection->hooks, &described, expansion);
        map_put(arena, &inspection->expansions, key, expansion);
    }
    return expansion ? expansion->calls : (source_frames){0};
}

static void expand(struct code_source *source, const struct thread_state *thread,
                   const struct frame *frame, source_frames *out)
{
    *out = calls_of(source, thread, frame);
}

static uint64_t identify(struct code_source *source, const struct thread_state *thread,
                         const struct frame *frame)
{
    source_frames calls = calls_of(source, thread, frame);
    uint64_t hash = 0;
    vector_for_each (call, &calls)
        hash = hash_text(hash + call->line, call->function ? call->function : "");
    return hash;
}

// Reads the debug info of the frames, so that a frozen world need not wait for it.
static void warm_up(struct self *self)
{
    struct walk walk;
    walk_start(&walk, self->space, self->snapshot.threads.items);
    for (const struct frame *frame; walk.count < WARMED_FRAMES && (frame = walk_next(&walk));) {
        space_place(self->space, frame_lookup_address(frame));
        jit_find_place(self->jit, &(struct stack_frame){*frame});
    }
}

static void run_prepare(void *data)
{
    struct self_inspection *inspection = data;
    if (!self_open(&inspection->self, &inspection->thread, inspection->is_dying))
        return;
    if (inspection->prepare)
        inspection->prepare(inspection);
    hooks_init(&inspection->hooks, inspection->is_in_debugger);
    if (inspection->hooks.runtime.freeze)
        warm_up(&inspection->self);
    inspection->is_going_well = true;
}

static bool collect_words(struct self_inspection *inspection)
{
    struct arena *arena = &inspection->self.arena;
    vector_for_each (thread, &inspection->analysis.process->threads)
        vector_for_each (frame, &thread->frames)
            vector_for_each (value, &frame->args)
                if (value->has_word && !vector_push(arena, &inspection->values, value))
                    return false;
    inspection->words = arena_array(arena, uintptr_t, inspection->values.count);
    for (size_t i = 0; inspection->words && i < inspection->values.count; i++)
        inspection->words[i] = inspection->values.items[i]->word;
    return inspection->words != NULL;
}

static void run_gather(void *data)
{
    struct self_inspection *inspection = data;
    struct self *self = &inspection->self;
    inspection->interpreter = (struct code_source){.expand = expand, .identify = identify};
    inspection->is_going_well =
        page_cache_init(&self->space->cache, &self->arena, &self->memory.memory) && // may be stale
        (!inspection->hooks.runtime.expand ||
         vector_push(&self->arena, &self->space->sources, &inspection->interpreter)) &&
        inspection->gather(inspection) && collect_words(inspection);
}

bool inspection_run(struct self_inspection *inspection)
{
    struct hooks *hooks = &inspection->hooks;
    if (!side_stack_run(run_prepare, inspection) || !inspection->is_going_well)
        return false;
    bool may_thaw = hooks_freeze(hooks) || !hooks->runtime.freeze;
    bool is_gathered = side_stack_run(run_gather, inspection) && inspection->is_going_well;
    inspection->is_held =
        is_gathered && hooks_hold(hooks, inspection->words, inspection->values.count);
    if (may_thaw)
        hooks_thaw(hooks);
    return is_gathered;
}

static void release(struct self_inspection *inspection)
{
    if (inspection->is_held)
        hooks_release(&inspection->hooks, inspection->words, inspection->values.count);
    inspection->is_held = false;
}

void inspection_print_values(struct self_inspection *inspection)
{
    struct arena *arena = &inspection->self.arena;
    const char *text;
    const struct message *problem;
    for (size_t i = 0; i < inspection->values.count; i++)
        if ((text = hooks_print(&inspection->hooks, arena, &inspection->words[i])))
            inspection->values.items[i]->value = text;
    release(inspection);
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        if ((problem = hooks_problem(&inspection->hooks, arena, hook)))
            analysis_add_gap(&inspection->analysis, problem);
}

void inspection_end(struct self_inspection *inspection)
{
    release(inspection);
    self_close(&inspection->self);
}
