// A global that an initializer used before the one that constructs it had run.
#include "engine/base/text.h"
#include "engine/module/variables.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/used_globals.h"
#include "tool/support/must.h"
#include "tool/target/heap/damage.h"

enum { INITIALIZER_LIMIT = 16384, INSTRUCTION_LIMIT = 2000000 };

// Compilers put a file's initializers in these, which its entry in .init_array calls.
static const char *const part_names[] = {"__static_initialization_and_destruction",
                                         "__cxx_global_var_init", NULL};

// The outermost frame of the innermost initializer that is running, or NULL.
static const struct stack_frame *initializer_frame(const struct analysis *a)
{
    static const char *const runners[] = {"__libc_start_main", "__libc_csu_init", "libc_start_init",
                                          "do_init_fini", NULL};
    for (size_t i = a->fault_frame; i < a->stacks[0].frames.count; i++) {
        const struct stack_frame *frame = a->stacks[0].frames.items[i], *caller = frame->caller;
        const char *name = stack_frame_function(frame);
        if (frame->place && caller && caller->place && !module_is_system(frame->place->module) &&
            !text_equal(name, "main") && !text_starts_with(name, "__libc_") &&
            (module_is_loader(caller->place->module) ||
             text_starts_with_any(stack_frame_function(caller), runners)))
            return frame;
    }
    return NULL;
}

static addresses initializers_of(struct space *space, struct module *module)
{
    const struct elf *file = module_file(module);
    const struct elf_section *array = file ? elf_find_section(file, ".init_array") : NULL;
    uint64_t word = space->arch->word_size, entry;
    addresses all = {0};
    for (uint64_t i = 0; array && i < min_u64(array->size / word, INITIALIZER_LIMIT) &&
                         space_read_word(space, array->address + module->bias + i * word, &entry);
         i++)
        must_push(space->arena, &all, entry);
    return all;
}

static bool scan_on(struct code_scan *scan, size_t *effort)
{
    return ++*effort <= INSTRUCTION_LIMIT && code_scan_next(scan);
}

// It has called the frame, or jumped to it.
static bool leads_to(struct space *space, uint64_t initializer, const struct stack_frame *frame,
                     size_t *effort)
{
    struct code_scan scan = code_scan_start(space, initializer);
    if (frame_lookup_address(&frame->frame) - scan.start < scan.end - scan.start)
        return true;
    uint64_t start = code_scan_start(space, frame_lookup_address(&frame->frame)).start;
    while (scan_on(&scan, effort))
        if (scan.instruction.does == DOES_JUMP && start && code_scan_callee(&scan) == start)
            return true;
    return false;
}

static bool is_part(struct space *space, uint64_t address)
{
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    if (!module || module_is_system(module) || !module_symbol_at(module, address, &symbol))
        return false;
    return text_contains(symbol.name, part_names[0]) || text_contains(symbol.name, part_names[1]);
}

// For a global that is a constant from the start, an initializer only registers a destructor. This
// looks from an address to the end of its function.
static bool constructs(struct space *space, uint64_t from, const struct symbol *global,
                       bool enters_parts, size_t *effort)
{
    for (struct code_scan scan = code_scan_start(space, from); scan_on(&scan, effort);) {
        if (scan.at < from)
            continue;
        if ((scan.use == USE_WRITTEN || scan.use == USE_PASSED) &&
            scan.used - global->address < global->size)
            return true;
        uint64_t callee = enters_parts ? code_scan_callee(&scan) : 0;
        if (callee && is_part(space, callee) && constructs(space, callee, global, false, effort))
            return true;
    }
    return false;
}

// The line of the global whose turn it is. Within a file, they are constructed from the top down.
static struct source_position line_in_progress(const struct analysis *a,
                                               const struct stack_frame *outermost)
{
    struct source_position position = {0};
    for (const struct stack_frame *frame = analysis_fault_frame(a); frame != outermost->caller;
         frame = frame->caller)
        for (size_t i = 0; frame->place && i < frame->place->calls.count; i++)
            if (text_starts_with_any(frame->place->calls.items[i].function, part_names))
                position = frame->place->calls.items[i].position;
    return position;
}

struct early_global {
    const struct used_global *global;
    struct source_position defined;
    const struct dwarf_unit *unit; // that defines it, or NULL
    size_t *effort;                // instructions read so far, for all of them
    uint64_t running;              // the initializer, if it is of the same module
};

static bool is_own_initializer(struct space *space, uint64_t initializer,
                               const struct early_global *s)
{
    if (s->unit && module_function_at(s->global->module, initializer).unit != s->unit)
        return false;
    if (space->arch != &arch_x86_64) // its code cannot be followed
        return s->unit && global_is_zero(space, &s->global->symbol);
    return constructs(space, initializer, &s->global->symbol, true, s->effort);
}

static bool is_yet_to_come(const struct analysis *a, const struct stack_frame *frame,
                           struct early_global *s)
{
    struct space *space = a->space;
    struct module *module = s->global->module;
    addresses all = initializers_of(space, module);
    size_t next = 0;
    if (module == frame->place->module) {
        for (next = all.count; next > 0 && !leads_to(space, all.items[next - 1], frame, s->effort);)
            next--;
        if (next == 0)
            return false;
        s->running = all.items[next - 1];
        struct source_position now = line_in_progress(a, frame);
        // Link-time optimisation makes one initializer of all.
        if (now.file && !text_equal(now.file, s->defined.file) &&
            global_is_zero(space, &s->global->symbol) &&
            constructs(space, frame->frame.pc, &s->global->symbol, true, s->effort))
            return true;
        next -= text_equal(now.file, s->defined.file) && now.line && now.line < s->defined.line;
    } else if (!global_is_zero(space, &s->global->symbol)) {
        return false;
    }
    for (; next < all.count; next++)
        if (is_own_initializer(space, all.items[next], s))
            return true;
    return false;
}

static void say_unconstructed(struct analysis *a, const struct stack_frame *frame,
                              const struct early_global *s)
{
    const struct used_global *global = s->global;
    const char *name = global_name(a->space->arena, global);
    // It may have left by a jump, and then the frame is of another file.
    const struct place *place =
        (s->running ? space_place(a->space, s->running) : NULL) ?: frame->place;
    const struct source_call *running = &place->calls.items[place->calls.count - 1];
    const char *running_file = line_in_progress(a, frame).file ?: running->position.file;
    // Another module's initializers may have run, and left a pointer NULL.
    bool is_unsure =
        global->is_unsure || !s->unit || a->space->arch != &arch_x86_64 ||
        (global->module != frame->place->module && global->module != a->space->program &&
         global->symbol.size <= a->space->arch->word_size);
    root_cause_add(
        a, (struct root_cause){
               .cause = MESSAGE(a->arena, "global-used-before-constructor",
                                "{user:message=it} used `{global:variable}` before it was "
                                "constructed" MAY_BE_THE_CAUSE,
                                call_place(a->arena, frame_written_call(global->frame)), name,
                                is_unsure),
               .evidence = MESSAGE(
                   a->arena, "initializer-not-run",
                   "  an initializer of {running:file} is running, and the one that constructs it, "
                   "in {defined:file}{?:{line}}, comes later",
                   running_file ? path_base_name(running_file)
                                : module_base_name(frame->place->module),
                   s->defined.file ? path_base_name(s->defined.file)
                                   : module_base_name(global->module),
                   s->defined.line),
               .remedy = MESSAGE(a->arena, "construct-on-first-use",
                                 "make `{global:variable}` a static variable of a function that "
                                 "returns it, so that its first use constructs it",
                                 name),
               .is_unsure = is_unsure});
}

static void explain_constructor_order(struct analysis *a)
{
    const struct stack_frame *frame = root_cause_is_wanted(a) ? initializer_frame(a) : NULL;
    used_globals globals = frame ? globals_in_use(a) : (used_globals){0};
    size_t effort = 0;
    vector_for_each (global, &globals) {
        struct early_global s = {.global = global,
                                 .effort = &effort,
                                 .defined =
                                     variable_declared_at(global->module, global->symbol.address)};
        const struct die *die = map_get(module_variables(global->module),
                                        global->symbol.address - global->module->debug_bias);
        s.unit = die ? die->unit : NULL;
        if (is_yet_to_come(a, frame, &s)) {
            say_unconstructed(a, frame, &s);
            return;
        }
    }
}

const struct explainer constructor_order_explainer = {.order = 140,
                                                      .explain = explain_constructor_order};
