#include "tool/commands/reduce/job/runner.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/job/other_crashes.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <errno.h>
#include <math.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SLOWNESS_ALLOWED = 10, ROOM_FOR_ANY_RUN = 64 << 20 };

static const double SHORTEST_TIMEOUT = 3, TIME_TO_REBUILD = 600, POLL_SECONDS = 0.1;
// A hang that is only slowness would shrink until it barely outlasts the time-out.
static const double HANG_MARGIN = 1.5;
// Runs get faster as the project shrinks, so one slow run is not remembered for long.
static const double FADING = 0.85;

// A worker's place: its copy, and what runs there.
struct worker_slot {
    struct mirror mirror;
    struct tree_attempt *attempt; // NULL if it is free
    struct file_tree written;     // its tree, with bitcode assembled
    struct confinement confinement;
    uint64_t tag;
    double started;
    bool is_unassembled; // its tree could not be written, so it has failed already
};

static struct runner *runner_of(struct oracle *oracle)
{
    return CONTAINER_OF(oracle, struct runner, oracle);
}

static void check(struct runner *runner, bool ok, const struct error *err)
{
    if (!ok && runner->stop != RUNNER_BROKEN) {
        runner->stop = RUNNER_BROKEN;
        error_pass_on(&runner->error, err->code, err->cause);
    }
}

static void release_outcome(struct held_outcome *held)
{
    if (held) {
        struct arena arena = held->arena;
        arena_release(&arena);
    }
}

static struct worker_slot *slot_of(const struct runner *runner, uint64_t tag)
{
    struct worker_slot *slot = runner->slots;
    while (!slot->attempt || slot->tag != tag)
        slot++;
    return slot;
}

// A remote try gets a folder that no machine has seen, not even in an earlier invocation.
static bool write_copy(struct runner *runner, struct worker_slot *slot, struct error *err)
{
    if (runner->workers->is_remote) {
        folder_remove(slot->mirror.folder);
        arena_release(&slot->mirror.arena);
        const char *name = arena_printf(runner->arena, "work/%lx-%zu", runner->invocation_id,
                                        ++runner->folders_made);
        slot->mirror = (struct mirror){store_path(runner->store, runner->arena, name)};
    }
    return mirror_update(&slot->mirror, &slot->written, err);
}

static const char *renew_folder(void *runner, uint64_t tag, struct error *err)
{
    struct worker_slot *slot = slot_of(runner, tag);
    return write_copy(runner, slot, err) ? slot->mirror.folder : NULL;
}

static void open_control(struct open_controls *open, const struct run *run)
{
    if (open->hash != run->hash)
        *open = (struct open_controls){run->hash};
    open->under_way++;
}

static void close_control(struct open_controls *open, const struct run *run, bool is_censored)
{
    if (open->hash != run->hash || open->under_way == 0)
        return;
    open->under_way--;
    *(run->result == RUN_CRASHED ? &open->censored_crashes : &open->censored_others) += is_censored;
}

static const char *const *confine(struct runner *runner, struct worker_slot *slot,
                                  struct tree_attempt *attempt)
{
    if (!runner->confining.is_on)
        return runner->command;
    struct arena *arena = &attempt->arena;
    const char *spare =
        arena_printf(arena, "work/caches-%lx-%lu", runner->invocation_id, slot->tag);
    slot->confinement = confining_choose(&runner->confining, attempt->run.purpose,
                                         store_path(runner->store, arena, spare));
    return confinement_wrap(arena, &slot->confinement, runner->command);
}

// Where a run finds its copy.
static const char *apparent_folder(const struct runner *runner, const struct worker_slot *slot)
{
    const struct confinement *confinement = &runner->confining.confinement;
    return runner->confining.is_on && !confinement->file ? confinement->original
                                                         : slot->mirror.folder;
}

static void start(struct oracle *oracle, struct tree_attempt *attempt)
{
    struct runner *runner = runner_of(oracle);
    struct worker_slot *slot = runner->slots;
    while (slot->attempt)
        slot++;
    slot->attempt = attempt;
    slot->tag = runner->next_tag++;
    struct error err;
    slot->is_unassembled =
        !bitcode_assemble(&runner->bitcode, &attempt->arena, &attempt->tree, &slot->written, &err);
    if (slot->is_unassembled) {
        attempt->output = message_text(&attempt->arena, err.cause);
        return;
    }
    check(runner, write_copy(runner, slot, &err), &err);
    if (attempt->run.purpose == PURPOSE_ORIGINAL)
        opened_watch(&runner->opened, slot->mirror.folder, &attempt->tree);
    else
        opened_stop(&runner->opened);
    if (attempt->run.purpose != PURPOSE_CANDIDATE)
        open_control(&runner->open, &attempt->run);
    slot->started = monotonic_seconds();
    struct try_request request = {
        .tag = slot->tag,
        .command = confine(runner, slot, attempt),
        .folder = slot->mirror.folder,
        .timeout = runner->bug.kind == BUG_HANG && attempt->run.purpose == PURPOSE_CANDIDATE
                       ? HANG_MARGIN * runner->options->settings.timeout
                       : 0,
        .observe = slot->tag == 0, // a known tree; it can take a second to hash a compiler
        .note = run_note(&attempt->arena, &attempt->run),
    };
    if (runner->stop == RUNNER_GOING)
        check(runner, workers_submit(runner->workers, &request, &err), &err);
}

static void watch_control(struct runner *runner, struct worker_slot *slot,
                          const struct try_outcome *outcome)
{
    runner->controls++;
    runner->workers->withholds_notices = true; // a candidate may lack the very folder to mount
    close_control(&runner->open, &slot->attempt->run, outcome->is_censored);
    if (slot->attempt->run.result == RUN_PASSED)
        nodes_add(&runner->nodes, runner->arena, outcome->node, false);
    confining_learn(&runner->confining, runner->arena, &slot->confinement, &slot->attempt->run);
    if (slot->attempt->run.purpose != PURPOSE_ORIGINAL)
        return;
    if (!runner->first_summary && slot->attempt->run.result == RUN_CRASHED && outcome->summary)
        runner->first_summary = message_copy(runner->arena, outcome->summary);
    opened_collect(&runner->opened, slot->mirror.folder, &slot->attempt->tree);
    bool is_crash = runner->bug.kind == BUG_CRASH || runner->bug.kind == BUG_MATCH;
    const struct message *warning =
        is_crash ? cache_watch_warning(&runner->cache_watch, runner->arena, outcome) : NULL;
    if (!warning && runner->controls == 1)
        warning = outcome->unguarded;
    if (warning) {
        progress_clear(&runner->progress);
        say_message(warning);
    }
}

static struct tree_attempt *free_slot(struct runner *runner, struct worker_slot *slot,
                                      double seconds)
{
    struct tree_attempt *attempt = slot->attempt;
    struct error err;
    slot->attempt = NULL;
    check(runner, record_run(runner->journal, &attempt->run, seconds, &err), &err);
    return attempt;
}

static struct tree_attempt *take_outcome(struct runner *runner, struct held_outcome *held)
{
    const struct try_outcome *outcome = &held->outcome;
    struct worker_slot *slot = slot_of(runner, outcome->tag);
    struct tree_attempt *attempt = slot->attempt;
    bug_judge(runner->arena, &runner->bug, outcome, &attempt->run);
    double seconds = outcome->node ? outcome->whole_seconds : monotonic_seconds() - slot->started;
    if (attempt->run.purpose != PURPOSE_CANDIDATE || attempt->run.result == RUN_CRASHED)
        runner->slow_run = fmax(FADING * runner->slow_run, seconds);
    if (attempt->run.purpose != PURPOSE_CANDIDATE)
        watch_control(runner, slot, outcome);
    free_slot(runner, slot, outcome->seconds);
    if (attempt->run.result == RUN_CRASHED) {
        attempt->run.signature = must(arena_strdup(&attempt->arena, attempt->run.signature));
        attempt->details = held;
        held->folder = apparent_folder(runner, slot);
        held->next = runner->unjudged;
        runner->unjudged = held;
    } else if (attempt->run.purpose == PURPOSE_ORIGINAL) {
        release_outcome(runner->miss);
        runner->miss = held;
    } else {
        attempt->output = must(arena_strdup(&attempt->arena, outcome->output));
        release_outcome(held);
    }
    return attempt;
}

static bool has_run_for(const struct runner *runner, const struct worker_slot *slot, double seconds)
{
    return monotonic_seconds() - slot->started > seconds &&
           (!runner->workers->is_remote ||
            workers_seconds_run(runner->workers, slot->tag) > seconds);
}

// Ends an attempt that never started, or that has taken too long.
static struct tree_attempt *take_failure(struct runner *runner)
{
    double shortest = runner->reduction->is_rebuilding ? TIME_TO_REBUILD : SHORTEST_TIMEOUT;
    double limit = fmax(shortest, SLOWNESS_ALLOWED * runner->slow_run);
    for (struct worker_slot *slot = runner->slots; slot < runner->slots + runner->oracle.width;
         slot++) {
        if (!slot->attempt)
            continue;
        bool is_overdue = !runner->options->settings.timeout && runner->controls > 0 &&
                          slot->attempt->run.purpose == PURPOSE_CANDIDATE &&
                          has_run_for(runner, slot, limit);
        if (!slot->is_unassembled && !is_overdue)
            continue;
        workers_cancel(runner->workers, slot->tag, slot->tag);
        slot->attempt->run.result = RUN_FAILED;
        return free_slot(runner, slot, slot->is_unassembled ? 0 : limit);
    }
    return NULL;
}

static void show_progress(struct runner *runner)
{
    const struct reduction *reduction = runner->reduction;
    const struct milestone *best = reduction_best(reduction);
    if (reduction->original.crashes == 0)
        progress_show(&runner->progress, "no crash yet in %'zu runs", reduction->runs);
    else
        progress_show(&runner->progress, "%'zu bytes in %'zu file%s, %'zu runs, rate %.0f%%: %s",
                      best->size, best->tree.count, plural(best->tree.count), reduction->runs,
                      100 * reduction->seen_rate, reduction->stage);
}

// A run that found no room says nothing of its tree, unless it filled the disk itself.
static bool had_room(struct worker_slot *slot, struct error *err)
{
    struct statvfs disk;
    if (statvfs(slot->mirror.folder, &disk) != 0 || disk.f_blocks == 0 || disk.f_bavail > 0)
        return true;
    if (!mirror_update(&slot->mirror, &slot->written, err))
        return false;
    bool is_known = slot->attempt->run.purpose != PURPOSE_CANDIDATE;
    return (!is_known && statvfs(slot->mirror.folder, &disk) == 0 &&
            disk.f_bavail * disk.f_frsize >= ROOM_FOR_ANY_RUN) ||
           FAIL_ERRNO(err, ENOSPC, "run-has-no-room", "a run cannot write in {folder:text}",
                      slot->mirror.folder);
}

static struct tree_attempt *finish(struct oracle *oracle)
{
    struct runner *runner = runner_of(oracle);
    while (runner->stop == RUNNER_GOING) {
        show_progress(runner);
        struct arena arena = {0};
        struct held_outcome *held = must(arena_new(&arena, struct held_outcome));
        struct error err;
        enum workers_event event =
            workers_next(runner->workers, &arena, POLL_SECONDS, &held->outcome, &err);
        held->arena = arena;
        if (event == WORKERS_OUTCOME &&
            (!had_room(slot_of(runner, held->outcome.tag), &err) ||
             !tools_add(&runner->tools, &held->outcome, runner->journal, &err)))
            event = WORKERS_BROKEN;
        if (event == WORKERS_OUTCOME)
            return take_outcome(runner, held);
        release_outcome(held);
        check(runner, event != WORKERS_BROKEN, &err);
        if (event == WORKERS_INTERRUPTED)
            runner->stop = RUNNER_INTERRUPTED;
        else if (runner->deadline && monotonic_seconds() > runner->deadline)
            runner->stop = RUNNER_OUT_OF_TIME;
        struct tree_attempt *failed = runner->stop == RUNNER_GOING ? take_failure(runner) : NULL;
        if (failed)
            return failed;
    }
    return NULL;
}

static void adopt(struct oracle *oracle, const struct file_tree *best)
{
    struct runner *runner = runner_of(oracle);
    SCRATCH_ARENA(scratch);
    struct file_tree written;
    struct error err;
    runner->is_store_behind = !bitcode_assemble(&runner->bitcode, &scratch, best, &written, &err) ||
                              !store_publish(runner->store, &written, &err);
    check(runner,
          !runner->is_store_behind &&
              record_best(runner->journal, runner->reduction->runs, runner->store->size, &err),
          &err);
    size_history_add(runner->arena, &runner->sizes, runner->reduction->runs, runner->store->size);
}

static void saw_crash(struct oracle *oracle, const struct tree_attempt *attempt, bool is_wanted)
{
    struct runner *runner = runner_of(oracle);
    struct held_outcome *held = attempt->details, **link = &runner->unjudged;
    while (*link != held)
        link = &(*link)->next;
    *link = held->next;
    if (is_wanted) {
        nodes_add(&runner->nodes, runner->arena, held->outcome.node, true);
        release_outcome(runner->crash);
        runner->crash = held;
        return;
    }
    struct error err;
    check(runner, other_crash_save(runner, attempt, held, &err), &err);
    release_outcome(held);
}

static bool was_opened(struct oracle *oracle, const char *path)
{
    return opened_holds(&runner_of(oracle)->opened, path);
}

static bool disassemble(struct oracle *oracle, struct arena *arena, const struct file_tree *tree,
                        struct file_tree *out)
{
    return bitcode_disassemble(&runner_of(oracle)->bitcode, arena, tree, out);
}

struct tally runner_tally(const struct runner *runner, struct sample sample)
{
    struct open_controls open = {0};
    if (runner->open.hash == reduction_best(runner->reduction)->hash)
        open = runner->open;
    return (struct tally){
        .runs = sample.runs,
        .crashes = sample.crashes,
        .passes = sample.runs - sample.crashes,
        .reached = sample.runs + open.under_way,
        .censored_crashes = min_u64(open.censored_crashes, sample.crashes),
        .censored_passes = min_u64(open.censored_others, sample.runs - sample.crashes),
    };
}

// The search will not ask for the same trees again, so what still runs is of no use.
static void take_over_earlier_runs(struct runner *runner)
{
    for (;;) {
        SCRATCH_ARENA(scratch);
        struct try_outcome outcome;
        struct error err;
        struct run run;
        const char *note;
        if (!workers_salvage(runner->workers, &scratch, &outcome, &note))
            break;
        if (!run_from_note(note, &run))
            continue;
        bug_judge(runner->arena, &runner->bug, &outcome, &run);
        reduction_learn(runner->reduction, &run);
        check(runner, record_run(runner->journal, &run, outcome.seconds, &err), &err);
    }
    workers_cancel(runner->workers, 0, UINT64_MAX);
}

bool runner_open(struct runner *runner, struct error *err)
{
    const char *work = store_path(runner->store, runner->arena, "work");
    if (!folder_make(work, err) || !(runner->workers = trial_open_workers(
                                         runner->arena, runner->options,
                                         journal_path(runner->journal), &runner->progress, err)))
        return false;
    runner->workers->renew_folder = renew_folder;
    runner->workers->owner = runner;
    runner->invocation_id = (uint64_t)time(NULL) << 22 | (uint64_t)getpid();
    take_over_earlier_runs(runner);
    size_t width = runner->workers->jobs;
    runner->oracle = (struct oracle){.width = width,
                                     .start = start,
                                     .finish = finish,
                                     .adopt = adopt,
                                     .saw_crash = saw_crash,
                                     .was_opened = was_opened,
                                     .disassemble = disassemble};
    runner->slots = must(arena_array(runner->arena, struct worker_slot, width));
    for (size_t i = 0; i < width; i++)
        runner->slots[i].mirror.folder = arena_printf(runner->arena, "%s/%zu", work, i + 1);
    return true;
}

void runner_close(struct runner *runner)
{
    if (runner->workers) {
        workers_cancel(runner->workers, 0, UINT64_MAX);
        workers_close(runner->workers);
    }
    progress_clear(&runner->progress);
    opened_stop(&runner->opened);
    arena_release(&runner->opened.arena);
    for (size_t i = 0; i < runner->oracle.width; i++)
        arena_release(&runner->slots[i].mirror.arena);
    release_outcome(runner->crash);
    release_outcome(runner->miss);
    while (runner->unjudged) {
        struct held_outcome *held = runner->unjudged;
        runner->unjudged = held->next;
        release_outcome(held);
    }
}
