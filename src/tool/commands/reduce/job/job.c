#include "tool/commands/reduce/job/job.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/reduce/job/advice.h"
#include "tool/commands/reduce/job/build_folders.h"
#include "tool/commands/reduce/job/fit.h"
#include "tool/commands/reduce/job/invocation.h"
#include "tool/commands/reduce/job/other_crashes.h"
#include "tool/commands/reduce/job/runner.h"
#include "tool/commands/reduce/plan.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"

// Sixty runs miss a crash that comes 10% of the time once in 500. A command that only fails is
// more likely wrong than flaky, so it gets less time.
enum { FIRST_RUNS = 60, RUNS_BETWEEN_LOOKS = 5, SECONDS_FOR_FAILURES = 10, MOST_LEFT_OUT = 5 };

struct job {
    struct arena *arena;
    struct reduce_options options;
    struct input input;
    struct store store;
    struct session session;
    struct runner runner;
    struct map private_words;
    double started;
};

static void mark_files(struct job *job, struct file_tree *tree)
{
    invocation_mark(job->arena, tree, job->options.command, job->options.is_test);
    vector_for_each (pattern, &job->options.keep)
        keep_matching(tree, *pattern);
    const char *prepare = job->options.trial.settings.prepare;
    build_folders_mark(tree, job->options.command);
    if (prepare)
        build_folders_mark(tree, (const char *const[]){prepare, NULL});
    if (job->input.file && tree->count == 1)
        tree->items[0].named = true;
}

static bool read_input(struct job *job, struct error *err)
{
    struct reduce_options *options = &job->options;
    struct input *input = &job->input;
    if (!input_read(job->arena, options->input, input, err))
        return false;
    if (input->tree.count == 0)
        return error_set(err, "%s holds no files", options->input);
    for (size_t i = 0; i < min_u64(input->left_out.count, MOST_LEFT_OUT); i++)
        say("left out %s", input->left_out.items[i]);
    if (input->left_out.count > MOST_LEFT_OUT)
        say("left out %'zu more", input->left_out.count - MOST_LEFT_OUT);
    vector_for_each (pattern, &options->keep)
        if (!keep_matching(&input->tree, *pattern))
            return error_set(err,
                             "--keep %s matches no file in %s; write it from that folder's top",
                             *pattern, options->input);
    options->command =
        fit_command(job->arena, input, options->command, &options->trial.settings.prepare);
    mark_files(job, &input->tree);
    return true;
}

// A new time limit, or more jobs, leaves the old runs true.
static struct journal *open_journal(struct job *job, struct error *err)
{
    const struct reduce_options *options = &job->options;
    struct try_settings settings = options->trial.settings;
    settings.timeout = 0;
    size_t words = texts_count(options->command);
    const char *path = options->trial.journal;
    const char *real = path ? path_resolve(job->arena, path) : NULL;
    if (real && ((!job->input.file && path_within(job->input.root, real)) ||
                 path_within(job->store.out, real))) {
        error_set(err, "--journal must lie outside the input and the result");
        return NULL;
    }
    struct journal_job description = {
        .kind = "reduce",
        .identity = arena_printf(
            job->arena, "files %016lx%s%s -- %s", file_tree_hash(&job->input.tree),
            try_settings_spell(job->arena, &settings), options->is_test ? " --test" : "",
            shell_join(job->arena, options->command, words)),
        .path = path ? path : store_path(&job->store, job->arena, "journal"),
        .resume = options->trial.resume,
    };
    return journal_open(job->arena, &description, err);
}

static bool looks_hopeless(const struct job *job)
{
    const struct sample *original = &job->session.original;
    const struct held_outcome *miss = job->runner.miss;
    return miss && original->failures == original->runs &&
           (miss->outcome.trouble || monotonic_seconds() - job->started > SECONDS_FOR_FAILURES);
}

static bool calibrate(struct job *job, struct error *err)
{
    struct session *session = &job->session;
    session->stage = "learning the crash";
    size_t batch = max_u64(RUNS_BETWEEN_LOOKS, job->runner.oracle.width);
    for (size_t runs = 0; runs < FIRST_RUNS && !looks_hopeless(job); runs += batch)
        if (session_calibrate(session, batch))
            return true;
    if (job->runner.stop == RUNNER_BROKEN) {
        *err = job->runner.error;
        return false;
    }
    return explain_no_crash(&job->runner, &job->input, err);
}

static void announce(struct job *job)
{
    const struct session *session = &job->session;
    struct runner *runner = &job->runner;
    if (!runner->crash)
        return;
    const char *summary =
        runner->is_test ? "the test passes" : OLD_WORDS(runner->crash->outcome.summary);
    size_t runs = plan_estimate_runs(session), kinds = session->signatures.count;
    double seconds = runs * runner->control_seconds / runner->controls / runner->oracle.width;
    progress_clear(&runner->progress);
    say("%zu of %zu run%s crashed%s: %s", session->original.crashes, session->original.runs,
        plural(session->original.runs),
        kinds > 1 ? arena_printf(job->arena, ", in %zu places", kinds) : "", summary);
    say("expect most of the gain within about %'zu runs, or %s at the present speed", runs,
        duration_text(job->arena, seconds));
}

static struct plan_result reduce(struct job *job)
{
    struct session *session = &job->session;
    struct plan plan = {.max_runs = session->run_limit, .deadline = session->deadline};
    const size_history *sizes = &job->runner.sizes;
    bool ended_with_nothing = sizes->count > 0 && sizes->items[sizes->count - 1].bytes == 0;
    if (job->store.result.count > 0 || ended_with_nothing) {
        mark_files(job, &job->store.result);
        history_push(&session->history, &job->store.result);
        session->stage = "checking the result so far";
        session_control(session, 1);
    } else {
        job->runner.oracle.adopt(&job->runner.oracle, &job->input.tree);
    }
    announce(job);
    if (!job->runner.confining.is_on)
        warn_of_paths_to_original(&job->runner, &job->input);
    if (job->options.anonymize) {
        job->private_words = words_of_tree(job->arena, &job->input.tree);
        plan.private_words = &job->private_words;
    }
    return plan_carry_out(&plan, session);
}

static enum reduce_end end_of(const struct job *job, const struct plan_result *result)
{
    if (job->runner.stop == RUNNER_BROKEN)
        return REDUCE_BROKEN;
    if (job->runner.stop == RUNNER_INTERRUPTED)
        return REDUCE_INTERRUPTED;
    if (job->session.lost)
        return REDUCE_LOST;
    if (result->is_complete)
        return REDUCE_FINISHED;
    return result->ran_out_of_runs ? REDUCE_MAX_RUNS : REDUCE_MAX_TIME;
}

static void list_crashes(struct job *job, struct summary *summary)
{
    struct arena *arena = job->arena;
    vector_for_each (signature, &job->session.signatures) {
        const char *copy = must(arena_strdup(arena, *signature));
        must_push(arena, &summary->signatures, copy);
    }
    summary->signature = summary->signatures.items[0];
    const struct try_outcome *crash = runner_keep_crash(&job->runner, arena);
    if (crash && crash->result == TRY_CRASHED) {
        summary->signature = crash->signature;
        summary->report = crash->report;
    }
    summary->node = crash ? crash->node : NULL;
    summary->nodes = job->runner.nodes;
    summary->others = job->runner.others;
    const char *here = path_resolve(arena, ".");
    vector_for_each (other, &summary->others) {
        const char *folder =
            store_path(&job->store, arena, other_crash_folder(arena, other->signature));
        const char *relative = here ? path_within(here, folder) : NULL;
        must_push(arena, &summary->other_folders, relative ? relative : folder);
    }
}

static void sum_up(struct job *job, const struct plan_result *result, struct summary *summary)
{
    const struct file_tree *best = &session_best(&job->session)->tree;
    struct tally final = runner_tally(&job->runner, result->final);
    *summary = (struct summary){
        .end = end_of(job, result),
        .out = job->options.out,
        .command = invocation_for_result(job->arena, job->options.command, job->store.out,
                                         job->options.trial.settings.guard),
        .runs = job->session.runs,
        .steps_back = job->session.steps_back,
        .seconds = monotonic_seconds() - job->started,
        .bytes_before = file_tree_size(&job->input.tree),
        .bytes_after = job->store.size,
        .files_before = job->input.tree.count,
        .files_after = job->store.file_count,
        .sizes = job->runner.sizes,
        .final = result->final,
        .interval = tally_interval(&final, result->final_is_fixed),
        .has_rate = tally_has_rate(&final),
        .interval_is_exact = result->final_is_fixed,
        .anonymized = job->options.anonymize,
    };
    if (summary->end == REDUCE_BROKEN)
        summary->trouble = must(arena_strdup(job->arena, job->runner.error.message));
    if (summary->anonymized) {
        words_surviving(job->arena, &job->private_words, best, &summary->surviving_words,
                        &summary->surviving_keywords);
        summary->surviving_numbers = numbers_of_tree(job->arena, best);
    }
    list_crashes(job, summary);
    advise_on_result(&job->runner, &job->input, summary);
}

// A summary would describe a tree that OUT does not hold.
static bool check_stored(const struct job *job, struct error *err)
{
    return !job->runner.is_store_behind ||
           error_set(err, "%s; once that is mended, add --resume to go on",
                     job->runner.error.message);
}

static bool run(struct job *job, struct summary *summary, struct error *err)
{
    const struct trial_options *trial = &job->options.trial;
    struct session *session = &job->session;
    session->any_crash = job->options.any_crash;
    session->signature_is_given = trial->settings.match != NULL;
    session->run_limit = trial->max_runs;
    session->deadline = job->runner.deadline = trial->max_time ? job->started + trial->max_time : 0;
    session_begin(session, &job->runner.oracle, &job->input.tree);
    records_recall(job->runner.journal, job->arena, session, &job->runner.others,
                   &job->runner.sizes, &job->runner.tools.builds);
    if (!trial->resume)
        folder_remove(store_path(&job->store, job->arena, "other-crashes"));
    bool ok = tools_check(&job->runner.tools, err) && runner_open(&job->runner, err) &&
              calibrate(job, err);
    if (ok) {
        struct plan_result result = reduce(job);
        sum_up(job, &result, summary);
        ok = check_stored(job, err);
    }
    runner_close(&job->runner);
    session_end(session);
    return ok;
}

bool reduce_job(struct arena *arena, const struct reduce_options *options, struct summary *summary,
                struct error *err)
{
    struct job *job = must(arena_new(arena, struct job));
    job->arena = arena;
    job->options = *options;
    job->started = monotonic_seconds();
    struct confining confining;
    if (!read_input(job, err) ||
        !confining_begin(&confining, arena, &options->permissions, &job->input,
                         job->options.command, err) ||
        !store_open(&job->store, arena, options->out, &job->input, options->trial.resume, err))
        return false;
    if (options->trial.settings.fresh_cache)
        confining.state = LAYER_NONE;
    job->runner = (struct runner){
        .arena = arena,
        .options = &job->options.trial,
        .command = job->options.command,
        .is_test = options->is_test,
        .session = &job->session,
        .store = &job->store,
        .journal = open_journal(job, err),
        .confining = confining,
    };
    if (!job->runner.journal)
        return false;
    bool may_write = !confining.is_on || confining.confinement.writable.count > 0;
    if (may_write)
        builds_await_tick();
    job->runner.tools = (struct tools){
        .builds.arena = arena,
        .input = path_join(arena, job->input.root, job->input.file ? job->input.file : ""),
        .state = job->store.state,
        .writable_since = may_write ? builds_clock() : UINT64_MAX,
    };
    bool ok = run(job, summary, err);
    bool has_result = job->store.file_count > 0;
    store_close(&job->store, !ok && !has_result);
    journal_close(job->runner.journal, ok ? summary->end == REDUCE_FINISHED : !has_result);
    return ok;
}
