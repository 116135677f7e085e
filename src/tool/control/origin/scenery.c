#include "tool/control/origin/scenery.h"

#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "engine/value/frame_variables.h"
#include "engine/value/search.h"
#include "tool/control/replay/system_calls.h"
#include "tool/support/must.h"
#include "tool/target/decode/instruction.h"
#include "tool/target/dump/live_thread.h"
#include "tool/target/symbols/search.h"

static size_t read_replica(struct memory *self, uint64_t address, void *out, size_t size)
{
    return live_read(CONTAINER_OF(self, struct scenery, memory)->replica, address, out, size);
}

static void show(struct scenery *scenery, int pid, const struct cpu_state *cpu)
{
    struct live_registers registers = {.tid = pid, .arch = &arch_x86_64};
    struct vectors *vectors = must(arena_new(&scenery->arena, struct vectors));
    memcpy(registers.words, cpu, sizeof *cpu);
    live_thread_state(&registers, vectors, &scenery->thread);
    scenery->replica = pid;
    page_cache_forget(&scenery->space->cache);
}

static bool row_at(struct scenery *scenery, uint64_t pc, struct cfi_row *row, uint64_t *bias)
{
    struct module *module = space_module_at(scenery->space, pc);
    return module && module_cfi_row(module, pc, row, bias);
}

static bool function_at(struct replay_history *history, uint64_t pc, uint64_t *start, uint64_t *end)
{
    struct cfi_row row;
    uint64_t bias;
    if (!row_at(CONTAINER_OF(history, struct scenery, history), pc, &row, &bias))
        return false;
    *start = row.function_start + bias;
    *end = row.function_end + bias;
    return true;
}

static size_t frames_of(struct replay_history *history, int pid, const struct cpu_state *cpu,
                        uint64_t *out, size_t limit)
{
    struct scenery *scenery = CONTAINER_OF(history, struct scenery, history);
    struct walk walk;
    size_t count = 0;
    show(scenery, pid, cpu);
    walk_start(&walk, scenery->space, &scenery->thread);
    // A trap must not be put where a guess may have mistaken data, or half an instruction, for
    // code.
    for (const struct frame *frame; count < limit && (frame = walk_next(&walk)) &&
                                    frame->trust <= TRUST_CFI && !frame->is_broken &&
                                    space_is_executable(scenery->space, frame->pc);)
        out[count++] = frame->pc;
    return count;
}

bool scenery_open(struct scenery *scenery, int pid, int tid, const struct examine_options *options)
{
    if (!live_open(&scenery->arena, &scenery->live, pid, tid))
        return false;
    struct snapshot *snapshot = &scenery->live.snapshot;
    live_read_mappings(&scenery->arena, &scenery->live);
    scenery->memory.read = read_replica;
    scenery->replica = tid;
    snapshot->memory = &scenery->memory;
    snapshot->threads.items = &scenery->thread;
    snapshot->threads.count = snapshot->threads.capacity = 1;
    scenery->options = (struct space_options){
        .search = report_search(NULL, options->debug_dirs.items, options->debug_dirs.count,
                                options->no_cache),
        .instruction = instruction_plain_size(),
    };
    scenery->options.search.source_dirs = options->source_dirs;
    scenery->space = must(space_open(&scenery->arena, snapshot, &scenery->options));
    scenery->history.function_at = function_at;
    scenery->history.frames_of = frames_of;
    return true;
}

void scenery_close(struct scenery *scenery)
{
    live_close(&scenery->live);
    arena_release(&scenery->arena);
}

const struct stack *scene_at(struct scenery *scenery, struct replay_step *step)
{
    struct landmark *landmark = step_landmark(&scenery->history, step);
    int pid = landmark ? landmark_replica(&scenery->history, landmark) : 0;
    if (!pid)
        return NULL;
    show(scenery, pid, &step->cpu);
    scenery->thread.id = scenery->history.stretches.items[step->stretch]->tid;
    struct stack *stack = must(arena_new(&scenery->arena, struct stack));
    size_t effort = 0;
    return stack_unwind(scenery->space, &scenery->thread, &effort, stack) && stack->frames.count
               ? stack
               : NULL;
}

struct lvalue scene_lvalue(struct scenery *scenery, struct replay_step *step, uint64_t address,
                           uint64_t size)
{
    const struct stack *stack = scene_at(scenery, step);
    return stack ? lvalue_at(scenery->space, stack, 1, address, size) : (struct lvalue){0};
}

struct replay_step *scene_call_of(struct scenery *scenery, struct replay_step *step,
                                  const struct stack_frame *frame)
{
    if (!frame || !frame->frame.cfa)
        return NULL;
    struct replay_trap slot = {frame->frame.cfa - sizeof(uint64_t), sizeof(uint64_t)};
    struct replay_step *call =
        step_last_write(&scenery->history, step, slot, (struct hit_query){0});
    return call && call->flow && call->flow->kind == OP_CALL ? call : NULL;
}

bool scene_follows_call(const struct scenery *scenery, const struct replay_step *step,
                        const char *name)
{
    return text_equal(system_call_name(scenery->history.stretches.items[step->stretch]->call),
                      name);
}

const struct stack_frame *scene_frame_holding(const struct stack *stack, uint64_t address)
{
    if (!stack || address < stack->thread->registers.value[RSP] - STACK_RED_ZONE)
        return NULL;
    const struct stack_frame *frame = stack->frames.items[0];
    while (frame && (frame->frame.trust == TRUST_CALL_SITE || frame->frame.cfa <= address))
        frame = frame->caller;
    return frame;
}

struct scene_variable scene_variable_at(struct scenery *scenery, const struct stack *stack,
                                        uint64_t address)
{
    const struct stack_frame *frame = scene_frame_holding(stack, address);
    for (size_t i = 0; frame && frame->place && i < frame->place->calls.count; i++) {
        const struct source_call *call = &frame->place->calls.items[i];
        frame_variables variables = {0};
        frame_add_variables(scenery->space, frame, call, true, &variables);
        vector_for_each (variable, &variables)
            if (object_has_address(variable->object) &&
                address - variable->object.address < object_size(variable->object))
                return (struct scene_variable){.name = variable->name,
                                               .die = variable->die,
                                               .object = variable->object,
                                               .call = call,
                                               .is_inlined = i + 1 < frame->place->calls.count};
    }
    return (struct scene_variable){0};
}

struct die scene_inlined_variable_at(struct scenery *scenery, const struct stack *stack,
                                     uint64_t address, struct die *call)
{
    const struct stack_frame *frame = scene_frame_holding(stack, address);
    struct die found = {0}, around[MAX_SCOPES];
    struct die_walk walk = {.at = frame && frame->place ? frame->place->function : found};
    while (die_exists(walk.at) && die_walk_next(&walk, true)) {
        if (die_tag(walk.at) != DW_TAG_variable ||
            !die_attribute(walk.at, DW_AT_location).block.size)
            continue;
        struct object object = frame_object(scenery->space, frame, walk.at);
        if (!object_has_address(object) || address - object.address >= object_size(object))
            continue;
        if (die_exists(found))
            return (struct die){0};
        found = walk.at;
    }
    for (size_t i = die_exists(found) ? die_ancestors(found, around, COUNT(around)) : 0; i-- > 0;)
        if (die_tag(*call = around[i]) == DW_TAG_inlined_subroutine)
            return found;
    return (struct die){0};
}

bool place_has_call_of(const struct place *place, const char *function)
{
    for (size_t i = 0; place && i < place->calls.count; i++)
        if (text_equal(place->calls.items[i].function, function))
            return true;
    return false;
}

bool place_is_deleting(const struct place *place)
{
    return place && place->symbol && text_ends_with(place->symbol, "D0Ev") &&
           place_own_call(place) == &place->calls.items[place->calls.count - 1];
}

bool scenery_is_runtime(struct scenery *scenery, uint64_t pc)
{
    const struct place *place = space_place(scenery->space, pc);
    return place &&
           (module_is_c_library(place->module) ||
            place_call_owner(place, &place->calls.items[place->calls.count - 1]) == OWNER_RUNTIME);
}

const struct stack_frame *scene_runtime_entry(struct scenery *scenery, const struct stack *stack)
{
    const struct stack_frame *entry = NULL;
    for (const struct stack_frame *frame = stack ? stack->frames.items[0] : NULL; frame;
         frame = frame->caller) {
        if (frame->frame.trust == TRUST_CALL_SITE)
            continue;
        if (!scenery_is_runtime(scenery, frame_lookup_address(&frame->frame)))
            break;
        entry = frame;
    }
    return entry;
}

bool scenery_is_frame_register(struct scenery *scenery, uint64_t pc, unsigned number)
{
    struct cfi_row row;
    uint64_t bias;
    return number == RSP || (number == RBP && row_at(scenery, pc, &row, &bias) &&
                             (row.cfa.kind != RULE_IS_OFFSET || row.cfa.number == RBP));
}

bool scenery_is_mapped(const struct scenery *scenery, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(&scenery->live.snapshot, address);
    return mapping && mapping->access;
}

bool scenery_is_like_pointer(const struct scenery *scenery, uint64_t value)
{
    uint64_t region = value >> 40; // where the kernel puts programs, heaps and other mappings
    return scenery_is_mapped(scenery, value) || scenery_is_mapped(scenery, value - 1) ||
           region == 0x55 || region == 0x56 || region == 0x7e || region == 0x7f;
}

static enum heap_function heap_function_named(const char *name)
{
    static const char *const prefixes[] = {"__GI_", "__libc_", "je_", "tc_", "mi_"};
    static const char *const allocators[] = {"malloc",   "calloc", "aligned_alloc",
                                             "memalign", "valloc", NULL};
    static const char *const frees[] = {"free", "cfree", NULL};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    return text_is_one_of(name, allocators) ? HEAP_ALLOCATES
           : text_equal(name, "realloc")    ? HEAP_REALLOCATES
           : text_is_one_of(name, frees)    ? HEAP_FREES
                                            : HEAP_NONE;
}

enum heap_function scenery_heap_function(struct scenery *scenery, uint64_t pc)
{
    struct module *module = space_module_at(scenery->space, pc);
    struct symbol symbol;
    return module && module_symbol_at(module, pc, &symbol) ? heap_function_named(symbol.name)
                                                           : HEAP_NONE;
}

size_t scenery_find_frees(struct scenery *scenery, uint64_t *out, size_t limit)
{
    static const char *const names[] = {"free", "realloc", "je_free", "je_realloc"};
    size_t count = 0;
    vector_for_each (module, &scenery->space->modules) {
        for (size_t i = 0; i < COUNT(names) && count < limit; i++) {
            out[count] = module_own_symbol(*module, SHT_DYNSYM, names[i]);
            if (!out[count] && *module == scenery->space->program)
                out[count] = module_own_symbol(*module, SHT_SYMTAB, names[i]);
            count += out[count] != 0;
        }
    }
    return count;
}
