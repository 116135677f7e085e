// The stacks and names of the threads that took part in a pause.
//
// To unwind at the time would upset the race, so only registers and stacks were copied then.
#include "engine/report/analysis.h"
#include "engine/value/globals.h"
#include "engine/value/search.h"
#include "tool/control/pause/holds.h"
#include "tool/control/pause/places.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"
#include "tool/target/symbols/search.h"

enum { MOST_EXPLAINED = 8 };

struct explaining {
    struct recipe_run *run;
    const struct task *task;
    const loaded_codes *codes;
};

// A name in a library's frame, such as `self`, would mean nothing to the user.
static struct lvalue through_variables(const struct analysis *analysis, struct watchpoint word)
{
    struct value_search roots = {.space = analysis->space};
    vector_for_each (frame, &analysis->stacks[0].frames) {
        const struct place *place = (*frame)->place;
        for (size_t i = 0; place && i < place->calls.count; i++) {
            const struct source_call *call = &place->calls.items[i];
            frame_variables variables = {0};
            if (place_call_owner(place, call) == OWNER_USER)
                frame_add_variables(analysis->space, *frame, call, true, &variables);
            vector_for_each (variable, &variables)
                search_add(&roots,
                           lvalue_of_variable(variable->name, variable->object, call->function));
        }
    }
    struct lvalue found = search_for_address(&roots, word.address, word.size);
    if (object_exists(found.object))
        return found;
    found = lvalue_at(analysis->space, analysis->stacks, 1, word.address, word.size);
    return found.function ? (struct lvalue){0} : found;
}

static const char *name_word(struct explaining *e, const struct analysis *analysis,
                             struct watchpoint word)
{
    const char *name = NULL;
    uint64_t start = 0;
    struct object global = global_at(analysis->space, word.address, &name, &start);
    struct lvalue lvalue =
        object_exists(global)
            ? lvalue_holding(lvalue_of_variable(name, global, NULL), word.address, word.size)
            : through_variables(analysis, word);
    if (object_exists(lvalue.object))
        return must(arena_strdup(e->run->arena, path_text(analysis->space->arena, lvalue.path)));
    return name && start == word.address ? must(arena_strdup(e->run->arena, name)) : NULL;
}

// The innermost site that is not the C library's, which many others share.
static const struct code_site *site_of_use(struct explaining *e, const struct stack *stack,
                                           bool *writes)
{
    vector_for_each (each, &stack->frames) {
        uint64_t before = (*each)->frame.pc - 1; // a watchpoint tells after the instruction
        for (size_t i = e->codes->count; i-- > 0;) {
            const struct loaded_code *code = &e->codes->items[i];
            const struct code_site *site = before - code->start < code->end - code->start
                                               ? code_site_at(code->file, before - code->bias)
                                               : NULL;
            *writes |= site && site->does == SITE_WRITE && each == stack->frames.items;
            if (site && code->file->owner != OWNER_RUNTIME)
                return site;
        }
    }
    return NULL;
}

// `site` is NULL for the other party. NULL if the process cannot be read.
static struct party *party_at(struct explaining *e, const struct fault_record *record,
                              const struct code_site *site, const struct hold_moments *moments,
                              const char **word)
{
    SCRATCH_ARENA(scratch);
    struct arena *arena = e->run->arena;
    struct live_process live;
    if (!record || !live_open(&scratch, &live, moments->pid, e->task->tid))
        return NULL;
    live_read_mappings(&scratch, &live);
    must_push(&scratch, &live.snapshot.threads, record->thread);
    live_keep(&scratch, &live, record->stack_address,
              (struct bytes){record->stack, record->stack_size});
    live_seal(&live);
    live_mark_stale(&live);
    if (!site) { // so that its line is that of the use, and not of what follows
        struct registers *registers = &live.snapshot.threads.items[0].registers;
        registers->value[live.snapshot.arch->pc]--;
    }
    const struct examine_options *options = &e->run->settings->examine;
    const struct space_options space_options = {
        .search = report_search(NULL, options->debug_dirs.items, options->debug_dirs.count,
                                options->no_cache),
        .instruction = instruction_plain_size(),
    };
    struct space *space = must(space_open(&scratch, &live.snapshot, &space_options));
    struct analysis analysis;
    must(analysis_gather(&analysis, arena, space, false));
    struct party *party = must(arena_new(arena, struct party));
    party->process = analysis.process;
    explain_saved_source(arena, party->process, ".", options->source_dirs);
    party->time = record->time - e->run->start;
    if (!site) {
        party->writes = moments->word_changed || !moments->word.sees_reads;
        if (analysis.stacks[0].frames.count)
            analysis.stacks[0].frames.items[0]->frame.pc++;
        site = site_of_use(e, &analysis.stacks[0], &party->writes);
    }
    if (site)
        party->place = place_of_site(arena, site);
    if (!*word && moments->other)
        *word = name_word(e, &analysis, moments->word);
    live_close(&live);
    return party;
}

static void free_records(struct hold_moments *moments)
{
    fault_record_free(moments->waiter);
    fault_record_free(moments->other);
    moments->waiter = moments->other = NULL;
}

static bool overlap(const struct hold_record *a, const struct hold_record *b)
{
    return (a->end == ENDED_WITH_RUN || a->ended >= b->began) &&
           (b->end == ENDED_WITH_RUN || b->ended >= a->began);
}

void holds_explain(struct holds *holds, const struct task *task, const loaded_codes *codes)
{
    struct recipe_run *run = holds->run;
    struct explaining e = {.run = run, .task = task, .codes = codes};
    double began = recipe_run_time(run);
    for (size_t i = holds->moments.count, left = MOST_EXPLAINED; i-- > 0 && left > 0;) {
        struct hold_moments *moments = holds->moments.items[i];
        struct hold_record *hold = &run->log->holds.items[moments->record];
        if (moments->pid != task->process->pid || !moments->waiter ||
            !overlap(hold, pause_log_key_hold(run->log, hold->pause)) ||
            (!run->recipe.explains && left < MOST_EXPLAINED))
            continue;
        left--;
        hold->waiter = party_at(&e, moments->waiter, moments->site, moments, &hold->word);
        hold->other = party_at(&e, moments->other, NULL, moments, &hold->word);
        struct pause_record *pause = &run->log->pauses.items[hold->pause];
        if (hold->waiter)
            pause->at = hold->waiter->place;
        if (moments->watch_site)
            pause->watch = place_of_site(run->arena, moments->watch_site);
    }
    holds_forget(holds, task->process->pid);
    observer_excuse_time(holds->observer, recipe_run_time(run) - began);
}

void holds_forget(struct holds *holds, int pid)
{
    vector_for_each (moments, &holds->moments)
        if ((*moments)->pid == pid)
            free_records(*moments);
}
