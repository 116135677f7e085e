#include "tool/commands/reduce/job/job.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/reduce/job/advice.h"
#include "tool/commands/reduce/job/build_folders.h"
#include "tool/commands/reduce/job/difference.h"
#include "tool/commands/reduce/job/fit.h"
#include "tool/commands/reduce/job/invocation.h"
#include "tool/commands/reduce/job/moved_report.h"
#include "tool/commands/reduce/job/other_crashes.h"
#include "tool/commands/reduce/job/runner.h"
#include "tool/commands/reduce/plan.h"
#include "tool/commands/reduce/text/words.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"

// Sixty runs miss a crash that comes 10% of the time once in 500. A command that only fails is
// more likely wrong than flaky, so it gets less time.
enum { FIRST_RUNS = 60, RUNS_BETWEEN_LOOKS = 5, SECONDS_FOR_FAILURES = 10, MOST_LEFT_OUT = 5 };

struct reduce_job {
    struct arena *arena;
    struct reduce_options options;
    struct input input;
    struct store store;
    struct reduction reduction;
    struct runner runner;
    struct map private_words;
    double started;
};

static void mark_files(struct reduce_job *job, struct file_tree *tree)
{
    invocation_mark(job->arena, tree, job->options.command, job->options.bug == BUG_TEST);
    if (job->options.other)
        invocation_mark(job->arena, tree, (const char *const[]){"sh", job->options.other, NULL},
                        false);
    vector_for_each (pattern, &job->options.keep)
        keep_matching(tree, *pattern);
    const char *prepare = job->options.trial.settings.prepare;
    build_folders_mark(tree, job->options.command);
    if (prepare)
        build_folders_mark(tree, (const char *const[]){prepare, NULL});
    if (job->input.file && tree->count == 1)
        tree->items[0].named = true;
}

static bool read_input(struct reduce_job *job, struct error *err)
{
    struct reduce_options *options = &job->options;
    struct input *input = &job->input;
    if (!input_read(job->arena, options->input, input, err))
        return false;
    if (input->tree.count == 0)
        return FAIL(err, "input-is-empty", "{input:text} holds no files", options->input);
    for (size_t i = 0; i < min_u64(input->left_out.count, MOST_LEFT_OUT); i++)
        say("left out %s", input->left_out.items[i]);
    if (input->left_out.count > MOST_LEFT_OUT)
        say("left out %'zu more", input->left_out.count - MOST_LEFT_OUT);
    vector_for_each (pattern, &options->keep)
        if (!keep_matching(&input->tree, *pattern))
            return FAIL(err, "keep-matches-nothing",
                        "--keep {pattern:text} matches no file in {input:text}; write it from that "
                        "folder's top",
                        *pattern, options->input);
    const char **lines[] = {&options->trial.settings.prepare, &options->other, NULL};
    options->command = fit_command(job->arena, input, options->command, lines);
    mark_files(job, &input->tree);
    return true;
}

static const char *bug_options(struct arena *arena, const struct reduce_options *options)
{
    const char *kind = options->other             ? arena_printf(arena, " --differs-from %s",
                                                                 shell_quote(arena, options->other))
                       : options->bug == BUG_TEST ? " --test"
                       : options->bug == BUG_HANG ? " --hang"
                                                  : "";
    return arena_printf(arena, "%s%s", kind, options->any_error ? " --any-error" : "");
}

// A new time limit, or more jobs, leaves the old runs true.
static struct journal *open_journal(struct reduce_job *job, struct error *err)
{
    const struct reduce_options *options = &job->options;
    struct run_settings settings = options->trial.settings;
    settings.timeout = 0;
    size_t words = texts_count(options->command);
    const char *path = options->trial.journal;
    const char *real = path ? path_resolve(job->arena, path) : NULL;
    if (real && ((!job->input.file && path_within(job->input.root, real)) ||
                 path_within(job->store.out, real))) {
        FAIL(err, "journal-in-input", "--journal must lie outside the input and the result");
        return NULL;
    }
    struct journal_job description = {
        .kind = "reduce",
        .identity = arena_printf(
            job->arena, "files %016lx%s%s -- %s", file_tree_hash(&job->input.tree),
            try_settings_identity(job->arena, &settings), bug_options(job->arena, options),
            shell_join(job->arena, options->command, words)),
        .path = path ? path : store_path(&job->store, job->arena, "journal"),
        .resume = options->trial.resume,
    };
    return journal_open(job->arena, &description, err);
}

static bool looks_hopeless(const struct reduce_job *job)
{
    const struct sample *original = &job->reduction.original;
    const struct held_outcome *miss = job->runner.miss;
    return miss && original->failures == original->runs &&
           (miss->outcome.trouble || monotonic_seconds() - job->started > SECONDS_FOR_FAILURES);
}

static bool calibrate(struct reduce_job *job, struct error *err)
{
    struct reduction *reduction = &job->reduction;
    reduction->stage = "learning the crash";
    size_t batch = max_u64(RUNS_BETWEEN_LOOKS, job->runner.oracle.width);
    for (size_t runs = 0; runs < FIRST_RUNS && !looks_hopeless(job); runs += batch)
        if (reduction_calibrate(reduction, batch))
            return true;
    if (job->runner.stop == RUNNER_BROKEN)
        return error_pass_on(err, job->runner.error.code, job->runner.error.cause);
    return explain_no_crash(&job->runner, &job->input, err);
}

static void announce(struct reduce_job *job)
{
    const struct reduction *reduction = &job->reduction;
    struct runner *runner = &job->runner;
    if (!runner->crash)
        return;
    static const char *const summaries[] = {[BUG_TEST] = "the test passes",
                                            [BUG_HANG] = "they ran past --timeout",
                                            [BUG_DIFFERENCE] = "each output is stable"};
    const char *summary =
        summaries[runner->bug.kind] ?: message_text(job->arena, runner->crash->outcome.summary);
    size_t kinds = reduction->signatures.count;
    progress_clear(&runner->progress);
    say("%zu of %zu run%s %s%s: %s", reduction->original.crashes, reduction->original.runs,
        plural(reduction->original.runs), bug_verb(runner->bug.kind),
        kinds > 1 ? arena_printf(job->arena, ", in %zu places", kinds) : "", summary);
}

static struct plan_result reduce(struct reduce_job *job)
{
    struct reduction *reduction = &job->reduction;
    struct plan plan = {.max_runs = reduction->run_limit, .deadline = reduction->deadline};
    const size_history *sizes = &job->runner.sizes;
    bool ended_with_nothing = sizes->count > 0 && sizes->items[sizes->count - 1].bytes == 0;
    if (job->store.result.count > 0 || ended_with_nothing) {
        mark_files(job, &job->store.result);
        history_push(&reduction->history, &job->store.result);
        reduction->stage = "checking the result so far";
        reduction_control(reduction, 1);
    } else {
        job->runner.oracle.adopt(&job->runner.oracle, &job->input.tree);
    }
    if (!job->runner.bug.is_seen) // the journal does not say what errors it comes with
        reduction_control(reduction, 1);
    announce(job);
    if (!job->runner.confining.is_on)
        warn_of_paths_to_original(&job->runner, &job->input);
    if (job->options.anonymize) {
        job->private_words = words_of_tree(job->arena, &job->input.tree);
        plan.private_words = &job->private_words;
    }
    return plan_carry_out(&plan, reduction);
}

static enum reduce_end end_of(const struct reduce_job *job, const struct plan_result *result)
{
    if (job->runner.stop == RUNNER_BROKEN)
        return REDUCE_BROKEN;
    if (job->runner.stop == RUNNER_INTERRUPTED)
        return REDUCE_INTERRUPTED;
    if (job->reduction.lost)
        return REDUCE_LOST;
    if (result->is_complete)
        return REDUCE_FINISHED;
    return result->ran_out_of_runs ? REDUCE_MAX_RUNS : REDUCE_MAX_TIME;
}

static void list_crashes(struct reduce_job *job, struct reduce_answer *answer)
{
    struct arena *arena = job->arena;
    vector_for_each (signature, &job->reduction.signatures) {
        const char *copy = must(arena_strdup(arena, *signature));
        must_push(arena, &answer->signatures, copy);
    }
    answer->signature = answer->signatures.items[0];
    const struct held_outcome *held = job->runner.crash;
    if (held && held->outcome.result == TRY_CRASHED) {
        answer->signature = must(arena_strdup(arena, held->outcome.signature));
        answer->report = report_moved(arena, held->outcome.report, held->folder, job->store.out);
    }
    if (held && held->outcome.result == TRY_TIMED_OUT && held->outcome.report)
        answer->report = report_moved(arena, held->outcome.report, held->folder, job->store.out);
    if (held && held->outcome.node)
        answer->node = must(arena_strdup(arena, held->outcome.node));
    answer->nodes = job->runner.nodes;
    answer->others = job->runner.others;
    const char *here = path_resolve(arena, ".");
    vector_for_each (other, &answer->others) {
        const char *folder =
            store_path(&job->store, arena, other_crash_folder(arena, other->signature));
        const char *relative = here ? path_within(here, folder) : NULL;
        other->path = relative ? relative : folder;
    }
}

// It is pasted where `reduce` was run, and goes to the result, as the answer's command does.
static struct next_step *step_in_result(const struct reduce_job *job, const struct report *report)
{
    struct arena *arena = job->arena;
    struct run_settings settings = job->options.trial.settings;
    settings.recipe = settings.recipe ? path_resolve(arena, settings.recipe) : NULL;
    settings.examine.debug_dirs = (text_list){0};
    vector_for_each (folder, &job->options.trial.settings.examine.debug_dirs)
        must_push(arena, &settings.examine.debug_dirs, path_resolve(arena, *folder) ?: *folder);
    text_list words = invocation_for_result(arena, job->options.command, job->store.out, NULL);
    struct next_step *step = next_step_after_crash(
        arena, report,
        (struct user_command){shell_join(arena, words.items, words.count), &settings});
    if (step)
        step->command = arena_printf(arena, "cd %s && %s",
                                     shell_quote_path(arena, job->options.out), step->command);
    return step;
}

static void sum_up(struct reduce_job *job, const struct plan_result *result,
                   struct reduce_answer *answer)
{
    const struct file_tree *best = &reduction_best(&job->reduction)->tree;
    struct tally final = runner_tally(&job->runner, result->final);
    tally_estimate(&final, result->final_is_fixed ? INTERVAL_EXACT : INTERVAL_ANYTIME);
    *answer = (struct reduce_answer){
        .tool_version = INQUEST_VERSION,
        .end = end_of(job, result),
        .out = job->options.out,
        .prepare = job->options.trial.settings.prepare,
        .command = invocation_for_result(job->arena, job->options.command, job->store.out,
                                         job->options.trial.settings.guard),
        .runs = job->reduction.runs,
        .steps_back = job->reduction.steps_back,
        .seconds = monotonic_seconds() - job->started,
        .bytes_before = file_tree_size(&job->input.tree),
        .bytes_after = job->store.size,
        .files_before = job->input.tree.count,
        .files_after = job->store.file_count,
        .sizes = job->runner.sizes,
        .final = final,
        .lacks_rate = final.runs > 0 && !final.has_rate,
        .anonymized = job->options.anonymize,
        .is_not_private = job->options.anonymize && !result->is_anonymized,
        .bug = job->options.bug,
        .other = job->options.other,
        .drifts = job->reduction.drifts,
    };
    if (answer->end == REDUCE_BROKEN)
        answer->error = message_copy(job->arena, job->runner.error.cause);
    if (answer->anonymized)
        words_surviving(job->arena, &job->private_words, best, &answer->surviving_words,
                        &answer->surviving_keywords, &answer->surviving_numbers);
    list_crashes(job, answer);
    advise_on_result(&job->runner, &job->input, answer);
    if (answer->end == REDUCE_FINISHED && answer->bug == BUG_CRASH)
        answer->next_step = step_in_result(job, answer->report);
}

// An answer would describe a tree that OUT does not hold.
static bool check_stored(const struct reduce_job *job, struct error *err)
{
    return !job->runner.is_store_behind ||
           FAIL(err, "result-not-stored",
                "{cause:message}; once that is mended, add --resume to go on",
                job->runner.error.cause);
}

static bool run(struct reduce_job *job, struct reduce_answer *answer, struct error *err)
{
    const struct trial_options *trial = &job->options.trial;
    struct reduction *reduction = &job->reduction;
    reduction->any_crash = job->options.any_crash;
    reduction->signature_is_given = trial->settings.match != NULL;
    reduction->run_limit = trial->max_runs;
    reduction->deadline = job->runner.deadline =
        trial->max_time ? job->started + trial->max_time : 0;
    reduction_begin(reduction, &job->runner.oracle, &job->input.tree);
    records_recall(job->runner.journal, job->arena, reduction, &job->runner.others,
                   &job->runner.sizes, &job->runner.tools.builds);
    if (!trial->resume)
        folder_remove(store_path(&job->store, job->arena, "other-crashes"));
    bool ok = tools_check(&job->runner.tools, err) && runner_open(&job->runner, err) &&
              calibrate(job, err);
    if (ok) {
        struct plan_result result = reduce(job);
        sum_up(job, &result, answer);
        ok = check_stored(job, err);
    }
    runner_close(&job->runner);
    reduction_end(reduction);
    return ok;
}

bool reduce_job(struct arena *arena, const struct reduce_options *options,
                struct reduce_answer *answer, struct error *err)
{
    struct reduce_job *job = must(arena_new(arena, struct reduce_job));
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
        .command = options->other
                       ? difference_command(arena, job->options.command, job->options.other)
                       : job->options.command,
        .bug = {.kind = options->bug,
                .any_error = options->any_error,
                .any_place = options->any_crash},
        .reduction = &job->reduction,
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
    bool ok = run(job, answer, err);
    bool has_result = job->store.file_count > 0;
    store_close(&job->store, !ok && !has_result);
    journal_close(job->runner.journal, ok ? answer->end == REDUCE_FINISHED : !has_result);
    return ok;
}
