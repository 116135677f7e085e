// Tells what a recipe does, as a person would.
#include "engine/base/text.h"
#include "engine/module/label.h"
#include "engine/module/names.h"
#include "tool/commands/provoke/aim.h"
#include "tool/commands/provoke/provoke.h"
#include "tool/commands/provoke/slowed.h"
#include "tool/support/must.h"

static bool shows_word(const struct hold_record *hold, bool knows_word)
{
    return hold->other && hold->other->process &&
           (knows_word || hold->end == ENDED_BY_WORD || hold->end == ENDED_WITH_RUN);
}

bool account_is_whole(const struct pause_log *log, bool knows_word)
{
    size_t explained = 0, with_word = 0;
    vector_for_each (hold, &log->holds) {
        explained += hold->waiter != NULL;
        with_word += hold->waiter &&
                     (shows_word(hold, knows_word) || hold->waiter->place.does == SITE_ENTRY);
    }
    // Of several pauses, one may wait only for another to begin.
    return log->pauses.count == 0 || with_word > 0 || explained > 1;
}

bool account_needs_word(const struct report_process *failed, const struct hold_record *hold)
{
    return !process_hangs(failed) &&
           (!failed->threads.count || failed->threads.items[0].id == hold->tid);
}

// Its frames are made to refer to the modules of the answer's report.
static struct racer racer_of(struct arena *arena, const struct report_process *process,
                             const struct report_thread *thread, const struct report_process *shown)
{
    struct racer racer = {.thread = *thread};
    const struct report_frame *own = report_first_own_frame(process, thread, 0);
    if (own) {
        racer.function = own->function;
        racer.label = own->function ? report_frame_label(arena, own, LABEL_SHORT) : NULL;
        const struct report_module *module = report_frame_module(process, own);
        if (!racer.label && module)
            racer.label = arena_printf(arena, "%s+%#lx", path_base_name(module->path), own->offset);
        racer.file = own->file;
        racer.line = own->line;
    }
    racer.thread.frames.count = racer.thread.frames.capacity = 0;
    racer.thread.frames.items = NULL;
    vector_for_each (each, &thread->frames) {
        struct report_frame frame = *each;
        const struct report_module *module = report_frame_module(process, each);
        frame.module_index = NO_MODULE;
        for (size_t i = 0; module && i < shown->modules.count; i++)
            if (text_equal(shown->modules.items[i].path, module->path))
                frame.module_index = (int)i;
        must_push(arena, &racer.thread.frames, frame);
    }
    return racer;
}

static struct racer racer_of_party(struct arena *arena, const struct party *party,
                                   struct report_process *shown)
{
    struct racer racer = racer_of(arena, party->process, party->process->threads.items, shown);
    racer.time = party->time;
    vector_for_each (frame, &racer.thread.frames) {
        const struct report_excerpt *excerpt = report_frame_excerpt(party->process, frame);
        if (excerpt && !report_frame_excerpt(shown, frame))
            must_push(arena, &shown->excerpts, *excerpt);
    }
    if (!racer.function && party->place.function)
        racer.label = racer.function = party->place.function;
    return racer;
}

static bool frees(const char *function)
{
    static const char *const starts[] = {"_int_free", "_int_realloc",    "tcache_put", "cfree",
                                         "_Zd",       "operator delete", NULL};
    static const char *const names[] = {"free",           "realloc",          "__libc_free",
                                        "__libc_realloc", "__GI___libc_free", NULL};
    return text_starts_with_any(function, starts) || text_is_one_of(function, names);
}

static void describe_deed(struct arena *arena, const struct party *party, struct racer *racer)
{
    const char *callee = party->place.callee;
    racer->does = party->writes ? "writes" : "reads";
    vector_for_each (frame, &racer->thread.frames)
        racer->does = frees(frame->function) ? "frees" : racer->does;
    if (frees(callee))
        racer->does = "frees";
    else if (text_starts_with(callee, "pthread_") && text_ends_with(callee, "lock"))
        racer->does = text_ends_with(callee, "unlock") ? "unlocks" : "locks";
    else if (callee && text_equal(party->place.function, racer->function))
        racer->callee = label_of_name(arena, name_of_symbol(arena, callee), LABEL_BARE);
}

static const char *file_of(const struct racer *racer)
{
    return racer->file ? path_base_name(racer->file) : NULL;
}

static const struct message *deed_words(struct arena *arena, const struct racer *other)
{
    const struct message *what = other->word
                                     ? MESSAGE(arena, "raced-variable", "`{variable}`", other->word)
                                     : PHRASE("raced-memory", "memory that it relies on");
    if (text_equal(other->does, "sticks"))
        return MESSAGE(arena, "racer-sticks",
                       "`{function:name=another thread}` gets stuck{? at {file}:{line}}",
                       other->label, file_of(other), other->line);
    if (text_equal(other->does, "runs"))
        return MESSAGE(arena, "racer-runs-on",
                       "`{function:name=another thread}` runs on{? to {file}:{line}}", other->label,
                       file_of(other), other->line);
    return MESSAGE(arena, "racer-uses",
                   "`{function:name=another thread}` {does:word} {what:message}{? at {file}:{line}}"
                   "{?, in its call of `{callee:name}`}",
                   other->label, other->does, what, file_of(other), other->line, other->callee);
}

static const struct message *pause_words(struct arena *arena, const struct provoked_pause *pause,
                                         const struct recipe_place *place)
{
    const struct racer *waiter = &pause->waiter;
    const char *inner = !place->function || text_equal(place->function, waiter->function)
                            ? NULL
                            : label_of_name(arena, place->function, LABEL_BARE);
    const struct message *waits =
        pause->is_at_exit
            ? PHRASE("racer-waits-at-exit",
                     "the process waits at its exit, after its destructors have run,")
            : MESSAGE(
                  arena, "racer-waits",
                  "`{function:name=a thread}` waits{? at {file}:{line}}{?, inside `{inner:name}`,}",
                  waiter->label, file_of(waiter), waiter->line, inner);
    return pause->other ? MESSAGE(arena, "racer-waits-while",
                                  "{waits:message} while {other:message}{?{unsure:flag}, though "
                                  "what comes after that may be to blame}",
                                  waits, deed_words(arena, pause->other), pause->other->uncertain)
                        : waits;
}

static bool was_paused(const struct pause_log *log, int tid)
{
    vector_for_each (hold, &log->holds)
        if (hold->waiter && hold->tid == tid)
            return true;
    return false;
}

// The thread that crashed or, in a hang, one that waits for a lock; unless that was paused itself.
static struct racer *bystander(struct arena *arena, const struct provoke_answer *answer,
                               const struct pause_log *log)
{
    const struct report_process *process = failed_process(answer->report);
    vector_for_each (thread, &process->threads) {
        bool takes_part = process_hangs(process)
                              ? thread->waits_for && !message_is(thread->waits_for, "thread-join")
                              : thread == process->threads.items;
        if (!takes_part || was_paused(log, thread->id))
            continue;
        struct racer racer = racer_of(arena, process, thread, process);
        racer.does = process_hangs(process) ? "sticks" : "runs";
        racer.time = log->end_time;
        return must(arena_copy(arena, &racer, sizeof racer));
    }
    return NULL;
}

static struct provoked_pause pause_of(struct arena *arena, const struct hold_record *hold,
                                      struct report_process *shown, bool knows_word,
                                      bool lacks_bystander)
{
    struct provoked_pause pause = {
        .waiter = racer_of_party(arena, hold->waiter, shown),
        .arrival = hold->arrival,
        .end = hold->end,
        .ended = hold->ended,
        .is_at_exit = hold->waiter->place.does == SITE_ENTRY,
    };
    if (pause.is_at_exit)
        pause.waiter.label = pause.waiter.function = hold->waiter->place.function;
    if (shows_word(hold, knows_word || lacks_bystander || account_needs_word(shown, hold))) {
        struct racer other = racer_of_party(arena, hold->other, shown);
        describe_deed(arena, hold->other, &other);
        other.word = hold->word;
        other.uncertain = !shows_word(hold, knows_word);
        pause.other = must(arena_copy(arena, &other, sizeof other));
    }
    return pause;
}

static const struct message *race_words(struct arena *arena, const struct pause_log *log,
                                        bool knows_word, struct provoke_answer *answer)
{
    message_list parts = {0};
    bool lacks_other = false;
    struct racer *other = bystander(arena, answer, log);
    vector_for_each (hold, &log->holds) {
        if (!hold->waiter || !hold->waiter->process)
            continue;
        struct provoked_pause pause =
            pause_of(arena, hold, answer->report->processes.items[0], knows_word, !other);
        must_push(arena, &answer->pauses, pause);
        must_push(arena, &parts, pause_words(arena, &pause, &hold->waiter->place));
        answer->other_party = pause.other ?: answer->other_party;
        lacks_other = !pause.other;
    }
    if (!lacks_other)
        return parts.count ? MESSAGE(arena, "fails-when", "it fails when {pauses:message}", &parts)
                           : NULL;
    answer->other_party = other ?: answer->other_party;
    return MESSAGE(
        arena, "fails-when-while", "it fails when {pauses:message} while {other:message}", &parts,
        other ? deed_words(arena, other) : PHRASE("others-run-on", "the other threads run on"));
}

static const struct message *memory_words(struct arena *arena, const struct recipe *recipe)
{
    if (recipe->has_fill && recipe->pauses.count)
        return PHRASE("needs-fill-too",
                      "it shows only if freed and fresh memory is overwritten, so one "
                      "of them is probably used");
    if (recipe->has_fill)
        return MESSAGE(arena, "depends-on-fill",
                       "it depends on memory that was never set, or was freed: it fails when fresh "
                       "blocks of the heap are full of the byte {byte:address=0}",
                       recipe->fill);
    if (recipe->layout)
        return PHRASE(
            "depends-on-layout",
            "it depends on the layout of memory, which differs from run to run: look for an "
            "order or a hash of addresses, or for a variable that was never set");
    return recipe->pauses.count
               ? NULL
               : PHRASE("needs-nothing", "it fails as it is, with nothing done to it");
}

void account_for(struct arena *arena, const struct recipe *recipe, const struct pause_log *log,
                 bool knows_word, struct provoke_answer *answer)
{
    answer->failure_time = log->end_time;
    answer->needs_layout = recipe->layout != 0;
    answer->needs_fill = recipe->has_fill;
    const struct message *race = race_words(arena, log, knows_word, answer);
    const struct message *memory = memory_words(arena, recipe);
    answer->cause = race ?: memory;
    answer->detail = race ? memory : NULL;
}
