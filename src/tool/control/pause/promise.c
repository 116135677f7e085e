// Judges how likely a pause at each surveyed site is to bring out a race.
//
// A race needs a window: a thread has seen or changed something, and has yet to act on it. So the
// best sites use a shared word, or come just after one that does, and lie outside any lock.
#include "engine/base/text.h"
#include "engine/module/go.h"
#include "engine/module/names.h"
#include "tool/control/pause/survey.h"
#include "tool/support/must.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SITES = 1500 };

// The number of the last use by another actor that conflicts with the site's own; or 0.
static size_t last_conflict(const struct seen_site *seen, const struct site_word *own)
{
    const struct seen_use *others = seen_site_writes(seen) ? own->word->uses : own->word->writes;
    return others[others[0].actor == own->use.actor].number;
}

static const struct seen_word *raced_word(const struct seen_site *seen)
{
    for (size_t i = 0; seen && i < WORDS_KEPT && seen->words[i].word; i++)
        if (last_conflict(seen, &seen->words[i]))
            return seen->words[i].word;
    return NULL;
}

// A pause can only put a use after one that would have followed it.
static bool comes_too_late(const struct seen_site *seen)
{
    for (size_t i = 0; i < WORDS_KEPT && seen->words[i].word; i++)
        if (last_conflict(seen, &seen->words[i]) > seen->words[i].use.number)
            return false;
    return raced_word(seen) != NULL;
}

static bool uses_raced_data(const struct seen_site *seen)
{
    return raced_word(seen) && seen->site->does != SITE_CALL;
}

bool function_is_surely_foreign(const struct site_function *function)
{
    struct module *module = function->file->module;
    struct go_function go;
    struct dwarf_unit *unit;
    if (function->file->owner != OWNER_USER)
        return function->file->owner != OWNER_RUNTIME;
    if (go_function_at(module, function->start, &go))
        return code_owner_of((struct code_names){
                   .function = go.name, .file = go_position(&go, go.start).file}) != OWNER_USER;
    return module_dwarf(module) && // so it is from someone else's archive
           !dwarf_units_for(module->dwarf, function->start - module->debug_bias, &unit, 1);
}

// A standard container is only as safe as its user makes it.
static double promise_by_owner(const struct site_function *function)
{
    struct code_file *file = function->file;
    if (function_is_surely_foreign(function))
        return 0.1;
    if (file->owner == OWNER_RUNTIME)
        return 0.6;
    if (go_table_of(file->module))
        return 1;
    const struct place *place = must(module_place(file->module, function->start));
    enum code_owner owner = place_call_owner(place, &place->calls.items[place->calls.count - 1]);
    return owner == OWNER_USER ? 1 : owner == OWNER_STANDARD ? 0.6 : 0.1;
}

// The read that a site most likely acts on, if its own word is not shared; or NULL.
static const struct seen_site *grounds_of(const struct seen_site *seen)
{
    if (seen->role == CALLS_LOCK &&
        seen->unlocked_arrivals == 0) // what matters is the order of locks
        return NULL;
    for (size_t i = 0; i < SITES_BEFORE && !uses_raced_data(seen); i++) {
        const struct seen_site *before = seen->before[i];
        if (uses_raced_data(before) && before->site->does == SITE_READ &&
            before->site->function->file == seen->site->function->file &&
            promise_by_owner(before->site->function) * 2 > promise_by_owner(seen->site->function))
            return before;
    }
    return NULL;
}

static double promise_by_use(const struct seen_site *seen)
{
    const struct seen_site *last = seen->before[0];
    bool follows_race = uses_raced_data(last), is_locked = seen->unlocked_arrivals == 0;
    bool follows_release = last && (last->role == CALLS_UNLOCK || last->role == CALLS_SPAWN);
    if (seen->role == CALLS_LOCK && raced_word(seen))
        return is_locked || grounds_of(seen) ? 1 : follows_release ? 0.6 : 0.3;
    double promise = seen->role == CALLS_UNLOCK ? 0.05
                     : uses_raced_data(seen)    ? (follows_race || follows_release ? 1 : 0.6)
                     : follows_race             ? 0.4
                     : follows_release || raced_word(seen) ? 0.25
                     : uses_raced_data(seen->before[1])    ? 0.12
                     : seen->site->does != SITE_CALL       ? 0.06
                                                           : 0.03;
    return is_locked ? promise / 4 : promise;
}

static size_t index_of_module(struct recipe_run *run, struct survey *survey,
                              const struct code_file *file)
{
    vector_for_each (module, &survey->modules)
        if (text_equal(module->build, file->name.build) &&
            text_equal(module->module, file->name.module))
            return (size_t)(module - survey->modules.items);
    struct recipe_place name = file->name;
    name.module = must(arena_strdup(run->arena, name.module));
    name.build = must(arena_strdup(run->arena, name.build));
    must_push(run->arena, &survey->modules, name);
    return survey->modules.count - 1;
}

struct judged {
    double promise;
    const struct seen_site *seen;
};

static void add_site(struct recipe_run *run, struct survey *survey, struct judged judged)
{
    const struct seen_site *seen = judged.seen, *grounds = grounds_of(seen);
    const struct site_function *function = seen->site->function;
    const struct seen_word *word = raced_word(grounds ?: seen);
    const char *symbol = code_function_symbol(function);
    struct surveyed_site site = {
        .module = index_of_module(run, survey, function->file),
        .offset = seen->site->offset,
        .watch = grounds ? grounds->site->offset : 0,
        .function_start = function->start,
        .function_end = function->end,
        .function =
            symbol ? must(arena_strdup(run->arena, name_of_symbol(&run->scratch, symbol))) : NULL,
        .promise = judged.promise,
        .word = word ? word->number : 0,
        .arrivals = seen->arrivals,
        .is_hot = seen->is_hot,
        .writes = seen->site->does == SITE_WRITE,
        .ends_process = seen->site->does == SITE_ENTRY,
        .is_alone = seen->arrivals && !seen->is_in_threaded,
    };
    for (size_t i = 0; i < seen->thread_count; i++)
        must_push(run->arena, &site.threads, arena_printf(run->arena, "%lx", seen->threads[i]));
    must_push(run->arena, &survey->sites, site);
}

static int compare_promises(const void *a, const void *b)
{
    double first = ((const struct judged *)a)->promise,
           second = ((const struct judged *)b)->promise;
    return (first < second) - (first > second);
}

void promise_judge(struct recipe_run *run, const seen_sites *sites, struct survey *survey)
{
    VECTOR(struct judged) all = {0};
    const struct seen_site *previous = NULL;
    vector_for_each (each, sites) {
        const struct seen_site *seen = *each;
        const struct code_site *site = seen->site;
        bool is_next = previous && previous->site->function == site->function;
        double promise = 0;
        if (site->does == SITE_ENTRY)
            promise = seen->had_company; // only that of _exit has arrivals
        else if (seen->is_in_threaded || (seen->arrivals && survey->has_processes))
            promise = promise_by_use(seen) * promise_by_owner(site->function) *
                      (comes_too_late(grounds_of(seen) ?: seen) ? 0.3 : 1) *
                      (seen->had_company || raced_word(seen) ? 1 : 0.3);
        else if (is_next && uses_raced_data(previous)) // the survey's own delays may have hidden it
            promise = 0.2 * promise_by_owner(site->function);
        else if (!seen->arrivals && site->function->file->owner == OWNER_USER &&
                 survey->has_threads)
            promise = 0.01 * promise_by_owner(site->function);
        if (promise > 0)
            must_push(&run->scratch, &all, (struct judged){promise, seen});
        previous = seen;
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_promises);
    for (size_t i = 0; i < min_u64(all.count, MOST_SITES); i++)
        add_site(run, survey, all.items[i]);
}
