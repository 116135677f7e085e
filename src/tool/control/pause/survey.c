// Learns which code runs while there are several threads, and what memory they share.
//
// Each function gets a trap at its entry, and only one that is entered gets traps at its sites. A
// trap is lifted when it is met, so nothing is stepped over. It is put back a few times: when that
// thread comes to another, and from time to time.
#include "tool/control/pause/survey.h"

#include "engine/base/text.h"
#include "tool/control/supervise/backtrace.h"
#include "tool/support/must.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TRAPS = 60000, MOST_ENTRIES = 300000, MOST_SPAWNERS = 16, SPAWNER_FRAMES = 64 };
enum { START_UP_FUNCTIONS = 20 }; // which every program has without debug info
enum { BURST = 4, OWN_ARRIVALS = 32, OTHER_ARRIVALS = 4, LOCK_ARRIVALS = 200, DEEPEST = 2 };
enum { MOST_COMPARED = 32, MUCH_MEMORY = 2 << 20 }; // the last in KiB
static const double first_interval = 0.001, seconds_for_a_trap = 1e-4;

static struct surveying *surveying_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct surveying, observer);
}

// What is made to be called by many threads at once is full of shared words, and none is a race.
static bool is_thread_safe_runtime(const char *symbol)
{
    static const char *const families[] = {"_Znw",  "_Zna",         "_Zdl",
                                           "_Zda",  "_ZNSt6thread", "_ZNSt18condition",
                                           "_ZNSo", "posix_spawn",  NULL};
    static const char functions[] =
        "sem_init sem_destroy sem_post sem_wait sem_trywait sem_timedwait sem_clockwait "
        "sem_getvalue "
        "dlopen dlclose dlsym dlvsym dlerror dladdr dl_iterate_phdr fork _exit";
    // A thread's lambda is inlined into the first two, and setenv's work is done in the last.
    static const char *const exceptions[] = {"_ZNSt6thread11_State_impl", "_ZNSt6thread8_Invoker",
                                             "__add_to_", NULL};
    return symbol && !text_starts_with_any(symbol, exceptions) &&
           (text_starts_with_any(symbol, families) || word_is_listed(symbol, functions) ||
            code_owner_of((struct code_names){.function = symbol}) == OWNER_RUNTIME);
}

// Then its name says nothing: a program may have a `__list_add` of its own.
static bool has_users_source(const struct site_function *function)
{
    struct module *module = function->file->module;
    if (function->file->owner != OWNER_USER || !module_dwarf(module))
        return false;
    const struct place *place = must(module_place(module, function->start));
    const struct source_call *call = &place->calls.items[place->calls.count - 1];
    return call->position.file && place_call_owner(place, call) == OWNER_USER;
}

static struct seen_site *seen_of(struct surveying *s, const struct code_site *site)
{
    struct seen_site *seen = map_get(&s->by_site, (uintptr_t)site);
    if (seen)
        return seen;
    seen = must(arena_new(&s->run->scratch, struct seen_site));
    seen->site = site;
    seen->role = call_role_of(site->callee);
    must(map_put(&s->run->scratch, &s->by_site, (uintptr_t)site, seen));
    must_push(&s->run->scratch, &s->sites, seen);
    return seen;
}

static bool is_left_out(struct surveying *s, const struct site_function *function)
{
    if (s->run->recipe.survey != SURVEY_OWN || !function_is_surely_foreign(function))
        return is_thread_safe_runtime(code_function_symbol(function)) &&
               !has_users_source(function);
    s->survey->left_code_out |= ++s->functions_left_out > START_UP_FUNCTIONS;
    return true;
}

static void trap_entry(struct surveying *s, struct process *process, struct site_function *function,
                       uint64_t bias, unsigned depth)
{
    if (!function || map_get(&surveyed(s, process)->opened, bias + function->start) ||
        is_left_out(s, function) || s->entries++ >= MOST_ENTRIES)
        return;
    struct seen_site *seen = seen_of(s, &function->entry);
    seen->depth = depth;
    observer_break_at(&s->observer, process, bias + function->start, seen);
}

// Of the C library only what the user's code calls is surveyed, and a little of what that calls.
static void trap_callee(struct surveying *s, struct process *process, const struct code_site *site,
                        uint64_t bias, unsigned depth)
{
    struct code_file *file = site->function->file;
    if (file->owner == OWNER_RUNTIME && site->target && depth < DEEPEST)
        trap_entry(s, process, code_function_at(file, site->target), bias, depth + 1);
    if (file->owner != OWNER_USER || site->target || !site->callee ||
        is_thread_safe_runtime(site->callee))
        return;
    vector_for_each (code, &surveyed(s, process)->codes) {
        uint64_t offset = code->file->owner == OWNER_RUNTIME
                              ? module_own_symbol(code->file->module, SHT_DYNSYM, site->callee)
                              : 0;
        if (offset)
            trap_entry(s, process, code_function_at(code->file, offset), code->bias, 1);
    }
}

static void note_compared(struct surveying *s, const struct site_function *function)
{
    vector_for_each (byte, &function->compared_bytes) {
        if (!s->has_compared[*byte] && s->survey->compared_bytes.count < MOST_COMPARED)
            must_push(s->run->arena, &s->survey->compared_bytes, *byte);
        s->has_compared[*byte] = true;
    }
}

// The variables of a function that starts threads may be theirs too.
static void open_function(struct surveying *s, struct process *process,
                          struct site_function *function, uint64_t bias, unsigned depth,
                          bool with_stack)
{
    struct map *opened = &surveyed(s, process)->opened;
    enum code_owner owner = function->file->owner;
    if ((map_get(opened, bias + function->start) && !with_stack) ||
        (s->traps > MOST_TRAPS && owner != OWNER_USER))
        return;
    must(map_put(&s->run->scratch, opened, bias + function->start, function));
    code_function_decode(function);
    if (owner == OWNER_RUNTIME && function->calls_kernel)
        return;
    if (owner == OWNER_USER)
        note_compared(s, function);
    vector_for_each (site, &function->sites) {
        if (site->does == SITE_CALL)
            trap_callee(s, process, site, bias, depth);
        bool is_inner_call = site->target && call_role_of(site->callee) == CALLS_OTHER;
        if (!is_inner_call && (with_stack || !site->is_on_stack))
            observer_break_at(&s->observer, process, bias + site->offset, seen_of(s, site));
    }
}

static void at_module(struct observer *self, struct task *task,
                      const struct observed_module *module)
{
    struct surveying *s = surveying_of(self);
    double began = recipe_run_time(s->run);
    struct code_file *file = code_file_of(&s->run->files, module);
    if (!file)
        return;
    must_push(&s->run->scratch, &surveyed(s, task->process)->codes,
              (struct loaded_code){file, module->bias, module->start, module->end});
    if (file->owner != OWNER_RUNTIME && file->owner != OWNER_USER &&
        s->run->recipe.survey == SURVEY_OWN)
        s->survey->left_code_out = true;
    else if (file->owner != OWNER_RUNTIME)
        vector_for_each (range, code_function_bounds(file))
            trap_entry(s, task->process, code_function_at(file, range->start), module->bias, 0);
    const struct code_site *exit_site = code_exit_site(file);
    if (exit_site)
        observer_break_at(self, task->process, module->bias + exit_site->offset,
                          seen_of(s, exit_site));
    observer_excuse_time(self, recipe_run_time(s->run) - began);
}

static void begin_process(struct surveying *s, struct task *task)
{
    if (surveyed(s, task->process))
        return;
    task->process->notes[s->observer.slot] =
        must(arena_new(&s->run->scratch, struct surveyed_process));
    observer_follow_modules(&s->observer, task);
}

static bool runs_own_program(const struct task *task)
{
    SCRATCH_ARENA(scratch);
    struct code_names program = {.module = proc_link(&scratch, task->tid, "exe")};
    return code_owner_of(program) == OWNER_USER;
}

static void at_exec(struct observer *self, struct task *task)
{
    struct surveying *s = surveying_of(self);
    if (s->run->recipe.survey == SURVEY_ALL && runs_own_program(task))
        begin_process(s, task);
}

// These were entered before there was a trap to say so.
static void open_callers(struct surveying *s, struct task *task)
{
    struct live_registers registers;
    struct backtrace trace;
    if (s->spawners++ >= MOST_SPAWNERS || !live_registers_read(task->tid, &registers))
        return;
    backtrace_open(&trace, &registers, SPAWNER_FRAMES);
    for (const struct frame *frame; (frame = backtrace_next(&trace));) {
        uint64_t address = frame_lookup_address(frame);
        vector_for_each (code, &surveyed(s, task->process)->codes) {
            struct site_function *function =
                address - code->start < code->end - code->start
                    ? code_function_at(code->file, address - code->bias)
                    : NULL;
            if (function && code->file->owner != OWNER_RUNTIME && !is_left_out(s, function))
                open_function(s, task->process, function, code->bias, 0,
                              code->file->owner == OWNER_USER);
        }
    }
    backtrace_close(&trace);
}

static void at_fork(struct surveying *s, struct task *parent, struct task *child)
{
    s->survey->has_processes = true;
    const struct surveyed_process *old = surveyed(s, parent->process);
    if (old) { // the child has its traps
        struct surveyed_process *notes = must(arena_new(&s->run->scratch, struct surveyed_process));
        vector_for_each (code, &old->codes)
            must_push(&s->run->scratch, &notes->codes, *code);
        child->process->notes[s->observer.slot] = notes;
    }
    if (old && s->run->recipe.survey == SURVEY_ALL) {
        survey_note_shared_memory(s, parent);
        survey_note_shared_memory(s, child);
    }
}

static void at_birth(struct observer *self, struct task *parent, struct task *child)
{
    struct surveying *s = surveying_of(self);
    s->next_round = 0;
    if (child->process != parent->process) {
        at_fork(s, parent, child);
        return;
    }
    s->survey->has_threads = true;
    begin_process(s, parent);
    surveyed(s, parent->process)->has_had_threads = true;
    open_callers(s, parent);
}

static bool has_seen_enough(const struct surveying *s, const struct seen_site *seen)
{
    bool is_own = seen->site->function->file->owner == OWNER_USER || seen->depth;
    bool is_lock = seen->role == CALLS_LOCK || seen->role == CALLS_UNLOCK;
    unsigned most = is_lock                               ? LOCK_ARRIVALS
                    : is_own && s->traps < MOST_TRAPS / 8 ? OWN_ARRIVALS
                                                          : OTHER_ARRIVALS;
    return s->traps > MOST_TRAPS || seen->arrivals >= most;
}

static void at_breakpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data)
{
    struct surveying *s = surveying_of(self);
    struct process *process = task->process;
    struct seen_site *seen = data;
    const struct code_site *site = seen->site;
    uint64_t address = live_pc(registers);
    s->traps++;
    observer_excuse_time(self, seconds_for_a_trap);
    observer_unbreak(self, process, address);
    if (!surveyed(s, process))
        return;
    if (site->does == SITE_ENTRY && site != code_exit_site(site->function->file)) {
        open_function(s, process, site->function, address - site->offset, seen->depth, false);
        const struct code_site *first = site->function->sites.items;
        struct seen_site *own = site->function->sites.count && first->offset == site->offset
                                    ? map_get(&s->by_site, (uintptr_t)first)
                                    : NULL;
        if (own)
            at_breakpoint(self, task, registers, own);
        return;
    }
    void **notes = &task->notes[self->slot];
    struct surveyed_thread *thread = *notes = *notes ?: must(calloc(1, sizeof *thread));
    if (thread->lifted.seen && thread->lifted.address != address)
        observer_break_at(self, process, thread->lifted.address, thread->lifted.seen);
    thread->lifted.seen = NULL;
    survey_note_arrival(s, task, registers, seen, thread);
    seen->is_hot = has_seen_enough(s, seen);
    if (seen->is_hot)
        return;
    struct resting_trap trap = {seen, address};
    if (++seen->burst < BURST || seen->role == CALLS_LOCK || seen->role == CALLS_UNLOCK)
        thread->lifted = trap;
    must_push(&s->run->scratch, &surveyed(s, process)->resting, trap);
}

// Ever more seldom, so that a long run is seen at all its stages.
static double at_time(struct observer *self)
{
    struct surveying *s = surveying_of(self);
    double now = recipe_run_time(s->run);
    if (now < s->next_round)
        return s->next_round - now;
    tree_for_each_process (process, &self->session->tree) {
        struct surveyed_process *notes = surveyed(s, process);
        if (!notes || (process->task_count == 1 && s->run->recipe.survey != SURVEY_ALL))
            continue;
        vector_for_each (trap, &notes->resting) {
            trap->seen->burst = 0;
            if (!trap->seen->is_hot)
                observer_break_at(self, process, trap->address, trap->seen);
        }
        notes->resting.count = 0;
    }
    s->next_round = now + first_interval + now / 8;
    return s->next_round - now;
}

static void at_end(struct observer *self, struct task *task)
{
    free(task->notes[self->slot]);
    surveying_of(self)->survey->seconds = self->session->excused_time;
    if (task->process->ending && proc_status_number(task->tid, "VmPeak") > MUCH_MEMORY)
        surveying_of(self)->survey->reserves_much = true;
}

struct observer *surveying_begin(struct recipe_run *run)
{
    if (!run->recipe.survey)
        return NULL;
    struct surveying *s = must(arena_new(&run->scratch, struct surveying));
    s->observer = (struct observer){.at_birth = at_birth,
                                    .at_exec = at_exec,
                                    .at_module = at_module,
                                    .at_breakpoint = at_breakpoint,
                                    .at_end = at_end,
                                    .at_time = at_time};
    s->run = run;
    s->survey = run->log->survey = must(arena_new(run->arena, struct survey));
    return &s->observer;
}

void surveying_end(struct observer *observer)
{
    struct surveying *s = surveying_of(observer);
    s->survey->traps = s->traps;
    promise_judge(s->run, &s->sites, s->survey);
}
