// The observer that finds a recipe's places in each process, and counts who comes to them.
#include "engine/base/text.h"
#include "tool/control/pause/holds.h"
#include "tool/control/pause/places.h"
#include "tool/support/must.h"

#include <stdlib.h>

// A trap is taken out when it has been passed this often to no purpose.
enum { SPARE_PASSES = 300, PASSES_FOR_EACH_ARRIVAL = 8, MOST_LAPSES = 2, MOST_MISSED_MEETINGS = 3 };
static const double seconds_for_a_trap = 1e-4;

enum role { ROLE_EXIT, ROLE_WATCH, ROLE_AT, ROLE_OTHER, ROLE_COUNT }; // in the order of answering

struct trap_use {
    enum role role;
    size_t pause;
};

struct trap {
    uint64_t address;
    const struct code_site *site;
    VECTOR(struct trap_use) uses;
    size_t passes;
};

struct paused_process {
    loaded_codes codes;
    VECTOR(struct trap) traps;
    struct pause_progress progress[MOST_PAUSES];
};

// What a thread last used at each pause's `watch`.
struct paused_thread {
    struct watchpoint words[MOST_PAUSES];
    const struct code_site *sites[MOST_PAUSES];
};

struct pausing {
    struct observer observer;
    struct recipe_run *run;
    struct holds holds;
    double fault_time;
};

static struct pausing *pausing_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct pausing, observer);
}

static struct paused_process *notes_of(struct pausing *pausing, struct process *process)
{
    void **notes = &process->notes[pausing->observer.slot];
    return *notes = *notes ?: must(arena_new(&pausing->run->scratch, struct paused_process));
}

static struct trap *trap_at(struct paused_process *notes, uint64_t address)
{
    vector_for_each (trap, &notes->traps)
        if (trap->address == address)
            return trap;
    return NULL;
}

static bool has_company(const struct pause *pause, const struct process *process)
{
    return process->task_count > 1 || pause->is_between_processes;
}

static bool is_open(const struct pause *pause, const struct pause_progress *progress)
{
    return progress->arrivals < pause->last && progress->lapses < MOST_LAPSES;
}

static bool is_wanted(struct pausing *pausing, struct process *process, const struct trap *trap)
{
    vector_for_each (use, &trap->uses) {
        if (use->role == ROLE_EXIT)
            return true;
        const struct pause *pause = &pausing->run->recipe.pauses.items[use->pause];
        const struct pause_progress *progress = &notes_of(pausing, process)->progress[use->pause];
        if (has_company(pause, process) && is_open(pause, progress) &&
            trap->passes < SPARE_PASSES + (size_t)pause->last * PASSES_FOR_EACH_ARRIVAL &&
            (use->role != ROLE_OTHER || progress->missed_meetings < MOST_MISSED_MEETINGS))
            return true;
    }
    return false;
}

static void plant(struct pausing *pausing, struct process *process)
{
    vector_for_each (trap, &notes_of(pausing, process)->traps)
        if (is_wanted(pausing, process, trap))
            observer_break_at(&pausing->observer, process, trap->address, NULL);
}

static void add_use(struct pausing *pausing, struct paused_process *notes, uint64_t bias,
                    const struct code_site *site, struct trap_use use)
{
    struct arena *arena = &pausing->run->scratch;
    uint64_t address = bias + site->offset;
    if (!trap_at(notes, address))
        must_push(arena, &notes->traps, (struct trap){.address = address, .site = site});
    must_push(arena, &trap_at(notes, address)->uses, use);
}

// What was unloaded may have left its addresses to this module.
static void forget_code(struct paused_process *notes, const struct observed_module *module)
{
    size_t kept = 0;
    vector_for_each (trap, &notes->traps)
        if (trap->address < module->start || trap->address >= module->end)
            notes->traps.items[kept++] = *trap;
    notes->traps.count = kept;
}

static void at_module(struct observer *self, struct task *task,
                      const struct observed_module *module)
{
    struct pausing *pausing = pausing_of(self);
    struct recipe_run *run = pausing->run;
    struct paused_process *notes = notes_of(pausing, task->process);
    double began = recipe_run_time(run);
    struct code_file *file = code_file_of(&run->files, module);
    forget_code(notes, module);
    if (!file)
        return;
    must_push(&run->scratch, &notes->codes,
              (struct loaded_code){file, module->bias, module->start, module->end});
    for (size_t i = 0; i < run->recipe.pauses.count; i++) {
        const struct pause *pause = &run->recipe.pauses.items[i];
        const struct recipe_place *places[ROLE_COUNT] = {
            [ROLE_WATCH] = &pause->watch, [ROLE_AT] = &pause->at, [ROLE_OTHER] = &pause->other};
        for (enum role role = ROLE_WATCH; role < ROLE_COUNT; role++) {
            code_sites sites = place_may_be_in(places[role], module)
                                   ? sites_of_place(file, places[role])
                                   : (code_sites){0};
            vector_for_each (site, &sites)
                add_use(pausing, notes, module->bias, *site, (struct trap_use){role, i});
            run->log->pauses.items[i].is_found |= role == ROLE_AT && sites.count > 0;
        }
    }
    const struct code_site *exit_site = code_exit_site(file);
    if (exit_site)
        add_use(pausing, notes, module->bias, exit_site, (struct trap_use){.role = ROLE_EXIT});
    plant(pausing, task->process);
    observer_excuse_time(self, recipe_run_time(run) - began);
}

static void at_exec(struct observer *self, struct task *task)
{
    observer_follow_modules(self, task);
}

static void at_birth(struct observer *self, struct task *parent, struct task *child)
{
    struct pausing *pausing = pausing_of(self);
    struct arena *arena = &pausing->run->scratch;
    struct paused_process *old = notes_of(pausing, parent->process);
    struct paused_process *notes = notes_of(pausing, child->process);
    if (notes == old) {
        plant(pausing, child->process);
        return;
    }
    vector_for_each (code, &old->codes)
        must_push(arena, &notes->codes, *code);
    vector_for_each (trap, &old->traps)
        vector_for_each (use, &trap->uses)
            add_use(pausing, notes, trap->address - trap->site->offset, trap->site, *use);
}

static bool is_named(const struct task *task, const char *name)
{
    char own[32];
    buffer_printf(own, sizeof own, "%lx", task->place);
    return !name || text_equal(own, name);
}

static bool arrive(struct pausing *pausing, struct task *task,
                   const struct live_registers *registers, const struct code_site *site,
                   size_t index)
{
    const struct pause *pause = &pausing->run->recipe.pauses.items[index];
    struct pause_progress *progress = &notes_of(pausing, task->process)->progress[index];
    if (!is_named(task, pause->thread) || ++progress->arrivals < pause->first)
        return false;
    const struct paused_thread *thread = task->notes[pausing->observer.slot];
    struct hold_moments moments = {.site = site, .word = code_site_word(site, registers)};
    if (thread && thread->words[index].size) {
        moments.word = thread->words[index];
        moments.watch_site = thread->sites[index];
    }
    moments.word.sees_reads =
        pause->until == UNTIL_ACCESS ||
        (pause->until == UNTIL_IDLE && site->does == SITE_WRITE && !moments.watch_site);
    return holds_begin_pause(&pausing->holds, task, registers, index, progress, moments);
}

static void answer_use(struct pausing *pausing, struct task *task,
                       const struct live_registers *registers, const struct trap *trap,
                       struct trap_use use, bool *is_paused)
{
    const struct pause *pause = &pausing->run->recipe.pauses.items[use.pause];
    struct pause_progress *progress = &notes_of(pausing, task->process)->progress[use.pause];
    void **notes = &task->notes[pausing->observer.slot];
    if (use.role == ROLE_EXIT) {
        holds_at_exit(&pausing->holds, task);
    } else if (!has_company(pause, task->process) || !is_open(pause, progress)) {
        return;
    } else if (use.role == ROLE_WATCH) {
        struct paused_thread *thread = *notes = *notes ?: must(calloc(1, sizeof *thread));
        thread->words[use.pause] = code_site_word(trap->site, registers);
        thread->sites[use.pause] = trap->site;
    } else if (use.role == ROLE_AT && !*is_paused) {
        *is_paused = arrive(pausing, task, registers, trap->site, use.pause);
    } else if (use.role == ROLE_OTHER && !*is_paused &&
               progress->missed_meetings < MOST_MISSED_MEETINGS) {
        holds_begin_meeting(&pausing->holds, task, use.pause, progress);
    }
}

static void at_breakpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data)
{
    struct pausing *pausing = pausing_of(self);
    struct trap *trap = trap_at(notes_of(pausing, task->process), live_pc(registers));
    if (!trap)
        return;
    bool is_paused = false;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        vector_for_each (use, &trap->uses)
            if (use->role == role)
                answer_use(pausing, task, registers, trap, *use, &is_paused);
    trap->passes++;
    observer_excuse_time(self, seconds_for_a_trap);
    // A child of vfork shares its parent's traps, and must leave them be.
    if (!is_wanted(pausing, task->process, trap) && task->process->breakpoints->users == 1)
        observer_unbreak(self, task->process, trap->address);
}

static void at_watchpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, unsigned index)
{
    holds_at_watchpoint(&pausing_of(self)->holds, task, registers, index);
}

static void at_call(struct observer *self, struct task *task, struct live_registers *registers)
{
    holds_at_call(&pausing_of(self)->holds, task, registers);
}

static double at_time(struct observer *self)
{
    return holds_at_time(&pausing_of(self)->holds);
}

static void at_stop(struct observer *self, struct task *task, int stop)
{
    struct pausing *pausing = pausing_of(self);
    if (stop == SIGTRAP || !is_fault_signal(stop) || task->faults.open_count)
        return;
    pausing->fault_time = recipe_run_time(pausing->run);
    holds_at_fault(&pausing->holds, task);
}

static void explain(struct pausing *pausing, const struct task *task)
{
    // A user's own recipe has been explained before.
    if (!pausing->run->settings->recipe && !pausing->run->recipe.is_replay)
        holds_explain(&pausing->holds, task, &notes_of(pausing, task->process)->codes);
}

static void at_report(struct observer *self, struct report_process *report)
{
    struct pausing *pausing = pausing_of(self);
    struct pause_log *log = pausing->run->log;
    if (log->end_time == 0)
        log->end_time = report->crash && report->crash->signal && pausing->fault_time > 0
                            ? pausing->fault_time
                            : recipe_run_time(pausing->run);
    const struct task *current = self->session->current;
    tree_for_each_process (process, &self->session->tree)
        explain(pausing,
                current && current->process == process ? current : LIST_FIRST(&process->tasks));
}

static void at_end(struct observer *self, struct task *task)
{
    struct pausing *pausing = pausing_of(self);
    struct recipe_run *run = pausing->run;
    holds_at_end(&pausing->holds, task);
    free(task->notes[self->slot]);
    if (task->process->ending && task == self->session->current &&
        (run->recipe.explains || run->settings->match))
        explain(pausing, task);
    if (task->process->task_count == 1)
        holds_forget(&pausing->holds, task->process->pid);
}

struct observer *pausing_begin(struct recipe_run *run)
{
    if (run->recipe.pauses.count == 0)
        return NULL;
    struct pausing *pausing = must(arena_new(&run->scratch, struct pausing));
    *pausing = (struct pausing){
        .observer = {.at_birth = at_birth,
                     .at_exec = at_exec,
                     .at_module = at_module,
                     .at_breakpoint = at_breakpoint,
                     .at_watchpoint = at_watchpoint,
                     .at_call = at_call,
                     .at_stop = at_stop,
                     .at_report = at_report,
                     .at_end = at_end,
                     .at_time = at_time},
        .run = run,
        .holds = {.run = run, .observer = &pausing->observer},
    };
    return &pausing->observer;
}
