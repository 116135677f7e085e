#include "engine/report/analysis.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/report/cause.h"
#include "engine/value/lookup.h"
#include "engine/value/print.h"

enum { ABORT_DEPTH = 24 };
enum { FULL_VALUE_EFFORT = 500000 }; // values in one report, after which --full is brief too

static const char *copy(struct analysis *a, const char *text)
{
    char *kept = text ? map_get(&a->copies, (uintptr_t)text) : NULL;
    if (text && !kept && (kept = arena_strdup(a->arena, text)))
        map_put(a->space->arena, &a->copies, (uintptr_t)text, kept);
    return kept;
}

struct report_value analysis_value(struct analysis *a, const struct frame_variable *variable,
                                   struct print_request request)
{
    bool is_full = a->full && a->value_effort < FULL_VALUE_EFFORT;
    if (a->full && !is_full && !a->said_values_are_brief)
        ADD_GAP(a, "values-shortened", "after {limit:count} values, the rest are shortened",
                FULL_VALUE_EFFORT);
    a->said_values_are_brief |= !is_full;
    request.limits = is_full ? &print_full : request.limits;
    request.effort = &a->value_effort;
    request.with_children = true;
    request.may_be_unborn = variable->may_be_unborn;
    a->space->read_stale = false;
    struct report_value value = value_print(a->arena, variable->object, &request);
    value.name = copy(a, variable->name);
    value.uncertain = value.value && (a->space->read_stale || variable->may_be_stale);
    return value;
}

static void add_source_arguments(struct analysis *a, const struct source_frame *call,
                                 report_values *out)
{
    vector_for_each (argument, &call->args)
        vector_push(a->arena, out,
                    (struct report_value){.name = copy(a, argument->name),
                                          .value = copy(a, argument->value),
                                          .uncertain = argument->uncertain,
                                          .has_word = argument->has_word,
                                          .word = argument->word});
}

// Where DWARF tells of no arguments, a stack map may.
static void add_mapped_arguments(struct analysis *a, const struct stack_frame *frame,
                                 report_values *out)
{
    struct source_frame mapped = {0};
    jit_add_arguments(a->jit, &frame->frame, &mapped);
    add_source_arguments(a, &mapped, out);
}

static void add_variables(struct analysis *a, const struct stack_frame *frame,
                          const struct source_call *call, struct report_frame *out)
{
    frame_variables variables = {0};
    if (!a->names_only)
        frame_add_variables(a->space, frame, call, a->full, &variables);
    vector_for_each (variable, &variables)
        vector_push(a->arena, variable->is_argument ? &out->args : &out->locals,
                    analysis_value(a, variable, (struct print_request){.limits = &print_brief}));
}

const char *analysis_frame_label(const struct analysis *a, const struct stack_frame *frame)
{
    const char *name = stack_frame_function(frame);
    if (!name || frame->named.count)
        return name;
    const source_calls *calls = &frame->place->calls;
    name = label_of_call(a->space->arena, &calls->items[calls->count - 1]) ?: name;
    return label_of_name(a->space->arena, name, LABEL_SHORT);
}

static const char *label_of(struct analysis *a, const struct source_call *call)
{
    const char *label = map_get(&a->copies, (uintptr_t)call);
    if (!label && (label = copy(a, label_of_call(a->space->arena, call))))
        map_put(a->space->arena, &a->copies, (uintptr_t)call, (void *)label);
    return label;
}

static size_t native_call_count(const struct stack_frame *frame)
{
    if (frame->named.count)
        return 0;
    return frame->place && !frame->frame.trampoline ? frame->place->calls.count : 1;
}

// What all the calls in one machine frame have in common.
static struct report_frame machine_frame(const struct analysis *a, const struct stack_frame *frame)
{
    const struct place *place = frame->place;
    return (struct report_frame){
        .address = frame->frame.pc,
        .has_address = true,
        .offset = place ? frame->frame.pc - place->module->bias : 0,
        .module_index = place ? space_module_index(a->space, place->address) : NO_MODULE,
        .return_address = frame->frame.is_return_address,
        .signal_handler = frame->frame.trampoline != NULL,
        .trust = frame->frame.trust,
    };
}

static bool add_source_frames(struct analysis *a, struct report_frame machine,
                              const source_frames *calls, struct report_thread *thread)
{
    vector_for_each (call, calls) {
        struct report_frame out = machine;
        out.function = copy(a, call->function);
        out.runtime = copy(a, call->runtime);
        out.mode = copy(a, call->mode);
        out.file = copy(a, call->file);
        out.line = call->line;
        out.column = call->column;
        out.inlined = call->inlined;
        out.unverified = call->unverified;
        out.line_uncertain = call->line && call->line_uncertain;
        add_source_arguments(a, call, &out.args);
        if (!vector_push(a->arena, &thread->frames, out))
            return false;
    }
    return true;
}

bool analysis_add_frames(struct analysis *a, const struct stack_frame *frame,
                         struct report_thread *thread)
{
    struct report_frame machine = machine_frame(a, frame), interpreted = machine;
    interpreted.module_index = NO_MODULE;
    interpreted.trust = TRUST_RUNTIME;
    if (!add_source_frames(a, interpreted, &frame->interpreted, thread) ||
        !add_source_frames(a, machine, &frame->named, thread))
        return false;
    for (size_t i = 0; i < native_call_count(frame); i++) {
        struct report_frame out = machine;
        if (frame->place) {
            const struct source_call *call = &frame->place->calls.items[i];
            out.inlined = i + 1 < native_call_count(frame);
            out.function = copy(a, call->function);
            out.label = label_of(a, call);
            out.merged_with = out.inlined ? NULL : copy(a, frame->place->merged_with);
            out.file = copy(a, call->position.file);
            out.line = call->position.line;
            out.column = out.line ? call->position.column : 0;
            out.unverified =
                (out.function || out.file) && analysis_is_unverified(a, frame->place->module);
            out.runtime = copy(a, jit_runtime_of(a->jit, &frame->frame));
            add_variables(a, frame, call, &out);
            if (!out.inlined && !out.args.count)
                add_mapped_arguments(a, frame, &out.args);
        }
        if (!vector_push(a->arena, &thread->frames, out))
            return false;
    }
    return true;
}

// How many of a report's frames the stack's [start, end) become.
static size_t call_count(const struct stack *stack, size_t start, size_t end)
{
    size_t count = 0;
    for (size_t i = start; i < end; i++) {
        const struct stack_frame *frame = stack->frames.items[i];
        count += frame->interpreted.count + frame->named.count + native_call_count(frame);
    }
    return count;
}

size_t analysis_report_index(const struct stack *stack, size_t stack_index)
{
    return call_count(stack, 0, stack_index);
}

const struct source_call *analysis_call_at(const struct stack *stack, size_t report_index,
                                           const struct stack_frame **frame)
{
    size_t end = 0;
    for (size_t i = 0; i < stack->frames.count; i++) {
        *frame = stack->frames.items[i];
        if (report_index >= (end += call_count(stack, i, i + 1)))
            continue;
        size_t count = (*frame)->place ? native_call_count(*frame) : 0, outer = end - report_index;
        return count && outer <= count ? &(*frame)->place->calls.items[count - outer] : NULL;
    }
    *frame = NULL;
    return NULL;
}

const struct source_call *analysis_own_call(const struct analysis *a,
                                            const struct stack_frame **frame)
{
    const struct report_frame *own = report_own_frame(a->process);
    const struct report_frame *frames = own ? a->process->threads.items[0].frames.items : NULL;
    if (!own || !frames || own->runtime) { // a managed frame's variables are not known
        *frame = analysis_fault_frame(a);
        return *frame && (*frame)->place ? (*frame)->place->calls.items : NULL;
    }
    return analysis_call_at(a->stacks, (size_t)(own - frames), frame);
}

static void add_registers(struct analysis *a, const struct registers *registers, report_values *out)
{
    const struct arch *arch = a->space->arch;
    uint64_t value;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (registers_get(registers, i, &value))
            vector_push(a->arena, out,
                        (struct report_value){arch->registers[i].name,
                                              arena_printf(a->arena, "%#lx", value)});
}

bool analysis_describe_stack(struct analysis *a, const struct stack *stack,
                             struct report_thread *out)
{
    static const char *const stop_names[] = {
        [STOP_OUTERMOST] = "outermost",     [STOP_UNREADABLE] = "unreadable-memory",
        [STOP_NO_RULES] = "no-unwind-info", [STOP_CORRUPT] = "corrupt-stack",
        [STOP_LIMIT] = "frame-limit",
    };
    struct report_thread thread = {
        .id = stack->thread->id,
        .name = copy(a, stack->thread->name),
        .stop_reason = stop_names[stack->stop],
        .omitted_at = analysis_report_index(stack, stack->omitted_at),
        .omitted_count = stack->omitted_count,
    };
    size_t count = analysis_report_index(stack, stack->frames.count);
    thread.frames.items = arena_array(a->arena, struct report_frame, count);
    thread.frames.capacity = thread.frames.items ? count : 0;
    vector_for_each (frame, &stack->frames)
        if (!analysis_add_frames(a, *frame, &thread))
            return false;
    if (thread.frames.count && snapshot_is_kernel_worker(a->space->snapshot, stack->thread)) {
        thread.frames.items[0].function = "<worker thread>";
        thread.frames.items[0].runtime = "kernel";
    }
    size_t counted = 0, start = 0;
    vector_for_each (cycle, &stack->cycles) {
        start += call_count(stack, counted, cycle->start);
        counted = cycle->start;
        size_t length = call_count(stack, cycle->start, cycle->start + cycle->length);
        vector_push(a->arena, &thread.cycles,
                    (struct report_cycle){.start = start, .length = length, .count = cycle->count});
    }
    const struct stack_frame *faulting = stack == a->stacks ? analysis_fault_frame(a) : NULL;
    if (a->full)
        add_registers(a, faulting ? &faulting->frame.registers : &stack->thread->registers,
                      &thread.registers);
    *out = thread;
    return true;
}

static bool add_thread(struct analysis *a, const struct stack *stack)
{
    struct report_thread thread;
    return analysis_describe_stack(a, stack, &thread) &&
           vector_push(a->arena, &a->process->threads, thread);
}

static bool add_modules(struct analysis *a)
{
    vector_for_each (each, &a->space->modules) {
        struct module *module = *each;
        struct report_module out = {
            .path = copy(a, module->path),
            .base = module->start,
            .build_id = arena_hex(a->arena, module->build_id),
            .symbols = module->places.count ? module_symbols_kind(module) : NULL,
        };
        if (!vector_push(a->arena, &a->process->modules, out))
            return false;
    }
    return true;
}

static void add_mappings(struct analysis *a)
{
    static const char *const access[] = {"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"};
    vector_for_each (mapping, &a->space->snapshot->mappings) {
        struct report_mapping out = {
            .start = mapping->start,
            .end = mapping->end,
            .offset = mapping->file_offset,
            .access = mapping->access < COUNT(access) ? access[mapping->access] : NULL,
            .path = copy(a, mapping->path)};
        vector_push(a->arena, &a->process->mappings, out);
    }
}

// The kernel's name for a process is what people see in ps, but it is cut at 15 bytes, and
// it is the main thread's, which Node and Firefox rename.
static const char *process_name(const struct space *space)
{
    const char *name = space->snapshot->name;
    if (space->program && (!name || strlen(name) >= 15 || text_equal(name, "MainThread")))
        return path_base_name(space->program->path);
    return name;
}

bool analysis_begin(struct analysis *out, struct arena *report_arena, struct space *space,
                    bool full)
{
    const struct snapshot *snapshot = space->snapshot;
    *out = (struct analysis){
        .arena = report_arena,
        .space = space,
        .jit = jit_of(space, 0),
        .full = full,
        .process = arena_new(report_arena, struct report_process),
        .stacks = arena_array(space->arena, struct stack, snapshot->threads.count + 1),
    };
    struct report_process *process = out->process;
    if (!process || !out->stacks || !out->jit)
        return false;
    if (full)
        lookup_without_limit(space);
    process->pid = snapshot->pid;
    process->name = copy(out, process_name(space));
    process->arch = snapshot->arch->name;
    vector_for_each (word, &snapshot->command)
        vector_push(report_arena, &process->command, copy(out, *word));
    return true;
}

static bool unwind(struct analysis *a, const struct thread_state *thread, size_t *effort,
                   struct stack *out)
{
    if (!stack_unwind(a->space, thread, effort, out))
        return false;
    vector_for_each (frame, &out->frames)
        jit_find_place(a->jit, *frame);
    return true;
}

bool analysis_gather(struct analysis *out, struct arena *report_arena, struct space *space,
                     bool full)
{
    const struct snapshot *snapshot = space->snapshot;
    if (!analysis_begin(out, report_arena, space, full))
        return false;
    for (size_t i = 0, effort = 0; i < snapshot->threads.count; i++)
        if (!unwind(out, &snapshot->threads.items[i], &effort, &out->stacks[i]))
            return false;
    cause_find_first_fault(out);
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (!add_thread(out, &out->stacks[i]))
            return false;
    if (!add_modules(out) || !cause_describe(out))
        return false;
    if (full)
        add_mappings(out);
    gaps_describe(out);
    return true;
}

const struct stack_frame *analysis_fault_frame(const struct analysis *analysis)
{
    const struct stack *stack = &analysis->stacks[0];
    return analysis->fault_frame < stack->frames.count ? stack->frames.items[analysis->fault_frame]
                                                       : NULL;
}

bool analysis_is_unverified(const struct analysis *analysis, const struct module *module)
{
    return analysis->space->snapshot->is_saved && module->lacks_proof;
}

const struct stack_frame *analysis_past_vdso(const struct stack_frame *frame)
{
    return frame && frame->place && text_equal(frame->place->module->path, "[vdso]") ? frame->caller
                                                                                     : frame;
}

bool analysis_pass_through(const struct analysis *analysis, const char *const *prefixes)
{
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    for (int depth = 0; frame && depth < ABORT_DEPTH; depth++, frame = frame->caller)
        if (frame->place)
            vector_for_each (call, &frame->place->calls)
                if (text_starts_with_any(call->function, prefixes))
                    return true;
    return false;
}

void analysis_conclude(struct analysis *a, enum crash_kind kind, const struct message *summary)
{
    a->process->crash->kind = kind;
    a->process->crash->summary = summary;
}

void analysis_add_detail(struct analysis *a, const struct message *detail)
{
    vector_push(a->arena, &a->process->crash->details, detail);
}

void analysis_add_gap(struct analysis *a, const struct message *gap)
{
    vector_push(a->arena, &a->process->incomplete, gap);
}

void analysis_advise(struct analysis *a, int module_index, const struct message *problem,
                     const struct message *remedy)
{
    struct report_advice advice = advice_of(problem, remedy);
    advice.module_index = module_index;
    vector_push(a->arena, &a->process->advice, advice);
}
