#include "tool/control/origin/describe.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/label.h"
#include "engine/module/names.h"
#include "engine/module/variables.h"
#include "engine/report/analysis.h"
#include "engine/value/frame_variables.h"
#include "engine/value/globals.h"
#include "engine/value/search.h"
#include "tool/control/origin/folding.h"
#include "tool/control/origin/null_return.h"
#include "tool/control/origin/tail_calls.h"
#include "tool/control/replay/system_calls.h"
#include "tool/explain/source_search.h"
#include "tool/support/must.h"
#include "tool/target/managed/managed.h"

enum { MOST_FRAMES = 200, MOST_LINKS = 40, LINE_SEARCH = 12, LONGEST_STATEMENT = 2048 };

struct describer {
    struct arena *arena;
    struct scenery *scenery;
    const struct report_process *process;
};

static int module_index_in(const struct report_process *process, const struct module *module)
{
    vector_for_each (each, &process->modules)
        if (each->base == module->start)
            return (int)(each - process->modules.items);
    return NO_MODULE;
}

static struct report_thread report_stack(struct describer *d, struct space *space,
                                         const struct stack *stack, bool names_only)
{
    struct analysis analysis;
    struct report_thread thread = {.id = stack->thread->id};
    must(analysis_begin(&analysis, d->arena, space, false));
    analysis.names_only = names_only;
    for (size_t i = 0; i < stack->frames.count && i < MOST_FRAMES; i++)
        must(analysis_add_frames(&analysis, stack->frames.items[i], &thread));
    vector_for_each (frame, &thread.frames)
        if (frame->module_index != NO_MODULE)
            frame->module_index =
                module_index_in(d->process, space->modules.items[frame->module_index]);
    return thread;
}

// With the frames of managed runtimes, whose readers take memory to be unchanging.
static struct report_thread whole_stack(struct describer *d, struct replay_step *step)
{
    struct scenery *scenery = d->scenery;
    const struct stack *native = scene_at(scenery, step);
    if (!native)
        return (struct report_thread){0};
    SCRATCH_ARENA(scratch);
    struct stack stack;
    size_t effort = 0;
    struct space *space = must(space_open(&scratch, &scenery->live.snapshot, &scenery->options));
    managed_add_sources(space, &(struct managed_options){0});
    if (!space->sources.count || !stack_unwind(space, &scenery->thread, &effort, &stack))
        return report_stack(d, scenery->space, native, false);
    return report_stack(d, space, &stack, false);
}

static const struct report_frame *own_frame(struct describer *d, const struct report_thread *thread,
                                            size_t first)
{
    const struct report_frame *own = report_first_own_frame(d->process, thread, first);
    return own || first >= thread->frames.count ? own : &thread->frames.items[first];
}

// The C library's own names for a function are like __libc_read and __strcpy_evex.
static const char *callee_of(struct describer *d, const struct report_thread *thread,
                             const struct report_frame *own)
{
    static const char *const prefixes[] = {"__GI_", "__libc_", "_IO_", "__"};
    const char *name = own > thread->frames.items ? own[-1].function : NULL;
    if (!name || report_frame_owner(d->process, own - 1) != OWNER_RUNTIME || strstr(name, "::"))
        return name ? label_of_name(d->arena, name, LABEL_BARE) : NULL;
    for (size_t i = 0; i < COUNT(prefixes); i++)
        name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    name += strspn(name, "_");
    bool has_variants = text_starts_with(name, "str") || text_starts_with(name, "stp") ||
                        text_starts_with(name, "mem");
    return must(arena_strndup(d->arena, name, strcspn(name, has_variants ? "_" : "")));
}

static const char *name_of_word(struct describer *d, struct replay_step *step, uint64_t address,
                                unsigned size)
{
    struct lvalue word = scene_lvalue(d->scenery, step, address, size);
    return object_exists(word.object) ? must(arena_strdup(d->arena, path_text(d->arena, word.path)))
                                      : NULL;
}

static struct report_link link_at(struct describer *d, struct replay_step *step,
                                  const char **callee)
{
    const struct stack *stack = scene_at(d->scenery, step);
    if (!stack)
        return (struct report_link){0};
    struct report_thread thread = report_stack(d, d->scenery->space, stack, true);
    const struct report_frame *own = own_frame(d, &thread, 0);
    if (!own)
        return (struct report_link){0};
    *callee = callee_of(d, &thread, own);
    return (struct report_link){
        .function = own->function, .file = own->file, .line = own->line, .thread = thread.id};
}

// Without debug info or a name, a compiler's own copies between slots of a frame tell nothing.
static void add_link(struct describer *d, struct report_origin *origin, const struct hop *hop)
{
    if (!hop->store || hop->is_spill)
        return;
    const char *callee = NULL, *name = name_of_word(d, hop->store, hop->word.at, hop->word.size);
    struct report_link link = link_at(d, hop->store, &callee);
    const struct dataflow *flow = hop->store->flow;
    bool is_slot = flow && scenery_is_frame_register(d->scenery, hop->store->cpu.pc,
                                                     flow->operands[flow->destination].number);
    if (is_slot && (!name || callee))
        return;
    link.variable = name;
    link.what = MESSAGE(d->arena, "origin-stored", "stored{? in {variable}}{? by {callee:name}}",
                        name, callee);
    struct report_link *last =
        origin->chain.count ? &origin->chain.items[origin->chain.count - 1] : NULL;
    if (last && last->line == link.line && text_equal(last->file, link.file) &&
        last->thread == link.thread)
        *last = link.variable || !last->variable ? link : *last;
    else if (origin->chain.count < MOST_LINKS)
        must_push(d->arena, &origin->chain, link);
    else
        *last = link;
}

static void add_crash_link(struct describer *d, struct report_origin *origin, const char *name)
{
    const struct report_frame *frame = report_own_frame(d->process);
    struct report_link link = {.variable = name, .thread = d->process->threads.items[0].id};
    link.what = MESSAGE(d->arena, "origin-used", "used{? from {variable}}, which crashed", name);
    if (frame) {
        link.function = frame->function;
        link.file = frame->file;
        link.line = frame->line;
    }
    must_push(d->arena, &origin->chain, link);
}

// False if the position is not known.
static bool move_origin(struct describer *d, struct report_origin *origin, const char *function,
                        struct source_position position)
{
    if (!position.file || !position.line)
        return false;
    origin->function = must_copy_text(d->arena, function);
    origin->file = must(arena_strdup(d->arena, position.file));
    origin->line = position.line;
    return true;
}

// The variable that holds the blamed word, and where it is declared.
static const char *find_variable(struct describer *d, const struct blame *blame,
                                 struct report_origin *origin)
{
    struct space *space = d->scenery->space;
    const struct stack *stack = scene_at(d->scenery, blame->step);
    struct scene_variable variable = scene_variable_at(d->scenery, stack, blame->address);
    const char *name = variable.name, *function = name ? variable.call->function : NULL;
    struct die die = variable.die;
    uint64_t start;
    struct source_position position =
        die.unit ? dwarf_declared_position(die) : (struct source_position){0};
    if (stack && !name && object_exists(global_at(space, blame->address, &name, &start)))
        position = variable_declared_at(space_module_at(space, start), start);
    return move_origin(d, origin, function, position) ? name : NULL;
}

// An optimiser drops the stores to a local that is read only after its inlined call has returned,
// so the word seems never to have been set.
static const char *find_dead_variable(struct describer *d, const struct blame *blame,
                                      struct report_origin *origin)
{
    struct die call, variable = scene_inlined_variable_at(
                         d->scenery, scene_at(d->scenery, blame->step), blame->address, &call);
    if (!die_exists(variable) ||
        !move_origin(d, origin, name_of_die(d->arena, call), dwarf_declared_position(variable)))
        return NULL;
    return must_copy_text(d->arena, die_name(variable));
}

static bool is_destructor_of(struct space *space, const struct stack_frame *frame,
                             const struct source_call *call, uint64_t block)
{
    frame_variables variables = {0};
    uint64_t self = 0;
    if (call->function && strstr(call->function, "::~"))
        frame_add_variables(space, frame, call, true, &variables);
    const struct frame_variable *variable = frame_variable_named(&variables, "this");
    return variable && object_integer(variable->object, &self) && self == block;
}

// The compiler's own part of a destructor frees the object, even where it has been inlined.
static size_t frame_after_delete(struct scenery *scenery, struct replay_step *free)
{
    const struct stack *stack = scene_at(scenery, free);
    for (size_t i = 0; stack && i + 1 < stack->frames.count; i++) {
        const struct stack_frame *frame = stack->frames.items[i];
        const struct source_call *own = place_own_call(frame->place);
        if (own && (place_is_deleting(frame->place) ||
                    is_destructor_of(scenery->space, frame, own, free->cpu.rdi)))
            return analysis_report_index(stack, i) + (size_t)(own - frame->place->calls.items) + 1;
        if (own)
            break;
    }
    return 0;
}

// The index of the first report frame of the one that is at fault.
static size_t first_frame_at_fault(struct describer *d, const struct blame *blame)
{
    if (blame->kind == ORIGIN_FREED)
        return frame_after_delete(d->scenery, blame->step);
    const struct stack *stack = blame->frame_cfa ? scene_at(d->scenery, blame->step) : NULL;
    struct scene_variable variable = blame->kind == ORIGIN_DEAD_FRAME
                                         ? scene_variable_at(d->scenery, stack, blame->address)
                                         : (struct scene_variable){0};
    for (size_t i = 0; stack && i < stack->frames.count; i++) {
        const struct stack_frame *frame = stack->frames.items[i];
        if (frame->frame.cfa == blame->frame_cfa && frame->frame.trust != TRUST_CALL_SITE)
            return analysis_report_index(stack, i) +
                   (variable.name ? (size_t)(variable.call - frame->place->calls.items) : 0);
    }
    return 0;
}

// An optimiser gives line 0 to an instruction that it has made for several statements.
static unsigned nearby_line(struct describer *d, struct replay_step *step, const char *function)
{
    for (int i = 0; i < LINE_SEARCH && (step = step_before(&d->scenery->history, step)); i++) {
        const struct source_call *call =
            place_own_call(space_place(d->scenery->space, step->cpu.pc));
        if (call && call->position.line && text_equal(call->function, function))
            return call->position.line;
    }
    return 0;
}

static const char *value_of(struct describer *d, const struct carried *carried)
{
    bool is_pointer = carried->role == ROLE_BAD_POINTER || carried->role == ROLE_PRIVATE;
    int64_t number = sign_extend(carried->value, carried->size);
    if (!carried->is_known)
        return NULL;
    if (is_pointer && !number)
        return "NULL";
    return is_pointer || scenery_is_like_pointer(d->scenery, carried->value)
               ? arena_printf(d->arena, "%#lx", carried->value)
               : arena_printf(d->arena, "%ld", number);
}

static const struct message *summary_of(struct describer *d, struct slice *slice,
                                        const struct blame *blame, const char *name,
                                        const char *callee)
{
    struct arena *arena = d->arena;
    const char *value = value_of(d, &slice->carried);
    const char *array =
        object_exists(blame->array.object) ? path_text(arena, blame->array.path) : NULL;
    if (!blame->step->flow && blame->kind != ORIGIN_FREED && !callee)
        callee = system_call_name(d->scenery->history.stretches.items[blame->step->stretch]->call);
    switch (blame->kind) {
    case ORIGIN_RETURNED:
        return callee ? MESSAGE(arena, "origin-returned-by",
                                "{callee:name} returned {value:text=it}", callee, value)
                      : MESSAGE(arena, "origin-returned", "{value:text=it} was returned", value);
    case ORIGIN_COMPUTED:
        return slice->ending == SLICE_CUT
                   ? PHRASE("origin-cut", "a pointer was cut to 32 bits")
                   : MESSAGE(arena, "origin-computed",
                             "{value:text=it} was computed{?, for `{variable}`}", value, name);
    case ORIGIN_OVERWRITTEN:
        return MESSAGE(
            arena, "origin-overwritten",
            "{callee:name=a store} wrote{? past the end of `{array:variable}`,} over "
            "{target:message}",
            callee, array,
            name ? MESSAGE(arena, "origin-variable", "`{variable}`", name)
            : d->process->crash->heap_damage.count
                ? PHRASE("origin-heap-word", "a word that malloc keeps")
            : slice->ending == SLICE_STORED
                ? PHRASE("origin-frame-word", "a word that a call had saved on the stack")
                : PHRASE("origin-pointer", "the pointer"));
    case ORIGIN_INPUT:
        return MESSAGE(arena, "origin-input",
                       "{callee:name=the kernel} gave {value:text=it} as input{?, in `{variable}`}",
                       callee, value, name);
    case ORIGIN_FREED:
        return MESSAGE(arena, "origin-freed",
                       "the block was freed{? by {callee:name}}, and a pointer to it was kept",
                       callee);
    case ORIGIN_DEAD_FRAME:
        if (blame->is_of_block)
            return MESSAGE(arena, "origin-dead-block",
                           "the address of {variable=a local} was kept after its scope ended",
                           name);
        return MESSAGE(arena, "origin-dead-frame",
                       "the address of {variable=a local} was kept after its function returned",
                       name);
    case ORIGIN_NEVER_SET:
        if (space_module_at(d->scenery->space, blame->address))
            return MESSAGE(arena, "origin-initial",
                           "{variable=a global} still had its initial value{?, {value:text}}", name,
                           value);
        return MESSAGE(arena, "origin-never-set",
                       "{variable=the word} was never set{? in the block from {callee:name}}", name,
                       callee);
    default:
        return MESSAGE(arena, "origin-assigned",
                       "{value:text=it} was assigned{? to `{variable}`}{? by {callee:name}}", value,
                       name, callee);
    }
}

static struct source_file *add_source(struct describer *d, struct report_origin *origin)
{
    struct space *space = d->scenery->space;
    struct analysis analysis = {
        .arena = d->arena, .space = space, .process = (struct report_process *)d->process};
    struct source_search search = {.scratch = space->arena,
                                   .process = d->process,
                                   .folders = space->options.search.source_dirs,
                                   .analysis = &analysis};
    struct source_file *file =
        origin->thread.frames.items &&
                text_equal(origin->file, origin->thread.frames.items[origin->frame].file)
            ? source_search_frame(&search, &origin->thread, (size_t)origin->frame)
            : NULL;
    if (file)
        origin->source = source_lines_around(d->arena, file, origin->line);
    return file;
}

// True if the origin has been moved to the statement that returns the NULL.
static bool place_null(struct describer *d, struct blame *blame, struct source_file *file,
                       struct report_origin *origin)
{
    struct analysis analysis = {.arena = d->arena,
                                .space = d->scenery->space,
                                .process = (struct report_process *)d->process};
    struct null_return found = null_return_at(d->scenery, &analysis, blame->step, file, origin);
    blame->is_uncertain |= found.is_one_of_several;
    if (found.is_one_of_several)
        origin->incomplete =
            origin->incomplete
                ?: PHRASE("returns-merged", "the optimiser may have made one NULL serve several "
                                            "lines; build with -O0 to tell which");
    if (!found.line)
        return false;
    origin->kind = blame->kind = ORIGIN_RETURNED;
    origin->line = origin->thread.frames.items[origin->frame].line = found.line;
    origin->source = source_lines_around(d->arena, file, origin->line);
    return true;
}

static void check_for_folding(struct describer *d, struct slice *slice, struct blame *blame,
                              struct source_file *file, struct report_origin *origin)
{
    struct bytes line;
    const char *text = NULL, *variable;
    if (blame->step != slice->at)
        return;
    if (file && source_line_at(file, origin->line, &line)) {
        size_t rest = file->text.size - (size_t)(line.data - file->text.data);
        text = must(arena_strndup(&d->scenery->arena, (const char *)line.data,
                                  min_u64(rest, LONGEST_STATEMENT)));
    }
    if (!constant_may_be_folded(slice, blame->step, text, &variable))
        return;
    blame->is_uncertain = true;
    origin->incomplete = origin->incomplete
                             ?: MESSAGE(d->arena, "constant-folded",
                                        "the optimiser may have carried the value{? of "
                                        "`{variable}`} here from another line; "
                                        "build with -O0 to follow it further",
                                        must_copy_text(d->arena, variable));
}

static void describe_blame(struct describer *d, struct slice *slice, struct blame blame,
                           struct report_origin *origin)
{
    origin->thread = whole_stack(d, blame.step);
    const struct report_frame *own = own_frame(d, &origin->thread, first_frame_at_fault(d, &blame));
    if (!own)
        return;
    // A library with no lines has returned it to a caller that has one.
    if (blame.kind == ORIGIN_RETURNED && !own->file &&
        own + 1 < origin->thread.frames.items + origin->thread.frames.count && own[1].file &&
        report_frame_owner(d->process, own + 1) != OWNER_RUNTIME)
        own++;
    const char *callee = callee_of(d, &origin->thread, own);
    struct replay_step *jump = blame.frame_cfa ? NULL : tail_call_behind(d->scenery, blame.step);
    if (jump) {
        origin->thread = whole_stack(d, jump);
        size_t first = blame.kind == ORIGIN_FREED ? frame_after_delete(d->scenery, jump) : 0;
        if (!(own = own_frame(d, &origin->thread, first)))
            return;
    }
    origin->has_kind = true;
    origin->kind = blame.kind;
    origin->frame = (int)(own - origin->thread.frames.items);
    origin->function = own->function;
    origin->file = own->file;
    origin->line = own->line || !own->file ? own->line : nearby_line(d, blame.step, own->function);
    struct hop *hop = blame.hops < slice->hops.count ? &slice->hops.items[blame.hops] : NULL;
    const char *name = NULL;
    if (blame.address && hop && blame.kind != ORIGIN_FREED) {
        struct replay_step *named_at = blame.kind == ORIGIN_NEVER_SET ? hop->load : blame.step;
        name = name_of_word(d, named_at, blame.address, hop->word.size);
        name = name || blame.kind == ORIGIN_DEAD_FRAME
                   ? name
                   : name_of_word(d, hop->load, blame.address, hop->word.size);
    }
    // A variable that was never set has no statement of its own but its declaration.
    bool is_variable = blame.kind == ORIGIN_NEVER_SET && hop && blame.step == hop->load;
    if (is_variable || blame.kind == ORIGIN_DEAD_FRAME) {
        struct report_origin declared = *origin;
        const char *variable = find_variable(d, &blame, is_variable ? origin : &declared);
        name = is_variable && name ? name
               : variable          ? must(arena_strdup(d->arena, variable))
                                   : NULL;
        blame.is_uncertain |= is_variable && !variable;
        const char *dead = is_variable && !variable ? find_dead_variable(d, &blame, origin) : NULL;
        if (dead) {
            name = dead;
            origin->kind = blame.kind = ORIGIN_DEAD_FRAME;
        }
        callee = NULL;
    }
    struct source_file *file = add_source(d, origin);
    bool is_constant = slice->ending == SLICE_CONSTANT && own->line &&
                       (blame.kind == ORIGIN_ASSIGNED || blame.kind == ORIGIN_RETURNED);
    bool is_null =
        is_constant && file && !callee && !jump && text_equal(value_of(d, &slice->carried), "NULL");
    if (is_constant && !(is_null && place_null(d, &blame, file, origin)))
        check_for_folding(d, slice, &blame, file, origin);
    origin->uncertain = blame.is_uncertain || (own->file && !own->line);
    origin->summary = message_uncertain_if(d->arena, summary_of(d, slice, &blame, name, callee),
                                           origin->uncertain);
}

const struct message *describe_failure(const struct replay_history *history)
{
    switch (history->failure) {
    case HISTORY_DIVERGED:
        return PHRASE("replay-diverged",
                      "a replay took another course than the run, as it does if the program reads "
                      "shared memory, the cycle counter or the processor's random numbers");
    case HISTORY_NO_REPLICA:
        return PHRASE("replay-not-possible",
                      "the process could not be copied: memory or processes ran short");
    case HISTORY_NO_WATCHPOINTS:
        return PHRASE("no-debug-registers",
                      "this machine has no debug registers to watch memory with");
    case HISTORY_CALLED_OFF:
        return PHRASE("search-called-off", "the search was interrupted, or ran out of time");
    default:
        return history->has_lost_start
                   ? PHRASE("history-too-short",
                            "the value is older than the part of the run that was kept")
                   : PHRASE("value-not-followed", "the value could not be followed further back");
    }
}

struct report_origin *describe_no_origin(struct arena *arena, const struct message *why)
{
    struct report_origin *origin = must(arena_new(arena, struct report_origin));
    *origin = (struct report_origin){.frame = NO_FRAME, .uncertain = true, .incomplete = why};
    return origin;
}

struct report_origin *describe_origin(struct arena *arena, struct slice *slice, struct blame blame,
                                      const struct report_process *process)
{
    struct describer d = {.arena = arena, .scenery = slice->scenery, .process = process};
    struct replay_history *history = &slice->scenery->history;
    struct report_origin *origin = describe_no_origin(
        arena, history->failure || !blame.step ? describe_failure(history) : NULL);
    history->failure = HISTORY_IS_SOUND; // what was proved can still be looked at
    if (blame.step)
        describe_blame(&d, slice, blame, origin);
    if (!blame.step && slice->ending == SLICE_SHARED)
        origin->incomplete = PHRASE("written-by-another-process",
                                    "it was read from memory that another process had written");
    if (!origin->has_kind && !origin->incomplete)
        origin->incomplete = describe_failure(history);
    for (size_t i = blame.hops; i-- > 0;)
        add_link(&d, origin, &slice->hops.items[i]);
    const struct hop *first = slice->hops.items;
    while (first && first < slice->hops.items + slice->hops.count - 1 && first->is_spill)
        first++;
    add_crash_link(&d, origin,
                   first ? name_of_word(&d, first->load, first->word.at, first->word.size) : NULL);
    return origin;
}
