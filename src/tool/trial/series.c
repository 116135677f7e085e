#include "tool/trial/series.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/interrupt.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/trial/journal.h"
#include "tool/trial/outcome.h"
#include "tool/trial/secrets.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BRIEF_RECORD_SIZE = 4096 }; // holds any outcome that has no details
enum { HANG_FACTOR = 10 };
static const double seconds_between_looks = 0.25, seconds_between_cut_off_records = 5;

// clang-format off
#define R struct series_summary
const struct shape series_shape = SHAPE(NULL, R,
    {"stopped_by", AT(R, end), CHOICES("settled", "max-runs", "max-time", "interrupted", "error")},
    {"partial", AT(R, is_partial), .presence = ALWAYS},
    {"resumable", AT(R, is_resumable), .about = "It is partial, and --resume goes on with it"},
    {"seconds", AT(R, seconds), .presence = ALWAYS},
    {"resumed_runs", AT(R, resumed_runs), .presence = ALWAYS},
    {"journal", AT(R, journal)},
    {"warnings", LIST(R, warnings), .presence = ALWAYS});
#undef R
// clang-format on

static bool was_cut_short(const struct series *series)
{
    return series->end == SERIES_INTERRUPTED || series->end == SERIES_BROKEN;
}

struct series_summary series_summarize(const struct series *series)
{
    return (struct series_summary){
        .end = series->end,
        .is_partial = was_cut_short(series),
        .is_resumable = was_cut_short(series) && series->journal && !series->was_rebuilt,
        .seconds = series->seconds,
        .resumed_runs = series->resumed_runs,
        .journal = series->journal ? journal_path(series->journal) : NULL,
        .warnings = series->warnings,
    };
}

const struct try_ending *series_result(const struct series *series, uint64_t tag)
{
    return map_get(&series->results, tag);
}

void series_warn(struct series *series, const struct message *warning)
{
    if (!warning)
        return;
    progress_clear(&series->progress);
    say("warning: %s", message_text(series->arena, warning));
    must_push(series->arena, &series->warnings, warning);
}

// Leaves `memory`, which holds the outcome, for the caller to release unless the question needs it.
static void take(struct series *series, struct try_outcome *outcome, struct arena *memory)
{
    static struct try_ending endings[TRY_CRASHED + 1][2]; // shared, as there may be millions
    bool is_uncertain = outcome->is_censored || outcome->is_unwatched || outcome->is_unprovoked;
    struct try_ending *ending = &endings[outcome->result][is_uncertain];
    *ending = (struct try_ending){outcome->result, is_uncertain};
    must(map_put(series->arena, &series->results, outcome->tag, ending));
    series->runs++;
    series->longest_try = fmax(series->longest_try, outcome->seconds);
    if (outcome->unguarded && !series->told_of_unguarded) {
        series->told_of_unguarded = true;
        series_warn(series, message_copy(series->arena, outcome->unguarded));
    }
    if (outcome->notice && !series->has_notice) { // which the workers have said already
        series->has_notice = true;
        must_push(series->arena, &series->warnings, message_copy(series->arena, outcome->notice));
    }
    series->question->take(series, outcome);
    if (outcome->report || *outcome->output || outcome->observation)
        *memory = (struct arena){0};
}

static void warn_of_varying(struct series *series, const char *path)
{
    if (!path || series->told_of_varying)
        return;
    series->told_of_varying = true;
    series_warn(series, MESSAGE(series->arena, "rebuilt-during-try",
                                "the counts are of more than one build, as a file was rebuilt "
                                "during a try: {path:text}",
                                path));
}

// A file that the command names may be its input or its output, so this is no ground to refuse.
static void warn_of_edits(struct series *series, const char *folder, const char *command)
{
    SCRATCH_ARENA(scratch);
    char *rest = must(arena_strdup(&scratch, command));
    for (const char *word; series->runs > 0 && (word = strsep(&rest, SHELL_SEPARATORS));) {
        word += text_starts_with(word, "./") ? strlen("./") : 0;
        const char *path = *word == '/' ? word : arena_printf(&scratch, "%s/%s", folder, word);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            timespec_nanoseconds(status.st_ctim) >
                timespec_nanoseconds(journal_last_written(series->journal)) &&
            !builds_include(&series->builds, path)) {
            series_warn(series, MESSAGE(series->arena, "input-changed-since",
                                        "the earlier tries may have had other input, as a file has "
                                        "changed since: {path:text}",
                                        path));
            return;
        }
    }
}

// An earlier release's signature would equal no new try's. Only the first try that had each kept
// its report, so the rest follow that one.
static void renew_signature(struct series *series, struct map *renewed, struct try_outcome *outcome)
{
    if (!signature_is_outdated(outcome->signature))
        return;
    uint64_t key = hash_text(HASH_START, outcome->signature);
    outcome_renew_signature(series->arena, outcome);
    if (!signature_is_outdated(outcome->signature) && !map_get(renewed, key))
        must(map_put(series->arena, renewed, key, (void *)outcome->signature));
    outcome->signature = map_get(renewed, key) ?: outcome->signature;
}

static bool replay(struct series *series, struct error *err)
{
    const char *type;
    bool knows_builds = false;
    size_t unverified = 0;
    struct map renewed = {0};
    for (const json_t *record; (record = journal_next(series->journal, &type));) {
        SCRATCH_ARENA(memory);
        struct try_outcome outcome;
        if (text_equal(type, "start")) {
            size_t old_limit = field_count(record, "run_limit");
            if (!series->options->max_runs && !series->options->max_time)
                series->run_limit = old_limit;
            series->started = field_count(record, "started");
            knows_builds = field_flag(record, "records_builds");
            series->limit_changed |= series->run_limit != old_limit;
        } else if (text_equal(type, "try") && outcome_load(&memory, record, &outcome) &&
                   !series_result(series, outcome.tag)) {
            renew_signature(series, &renewed, &outcome);
            take(series, &outcome, &memory);
            unverified += !knows_builds;
        } else if (text_equal(type, BUILDS_RECORD)) {
            warn_of_varying(series, builds_load(&series->builds, record));
        } else if (text_equal(type, CUT_OFFS_RECORD)) {
            cut_offs_load(&series->cut_offs, series->arena, record);
        }
    }
    const char *changed = builds_find_change(&series->builds);
    if (changed)
        return FAIL(err, "resume-other-build",
                    "cannot resume, as {path:text} has changed since the earlier tries ran it; "
                    "leave out --resume to start afresh",
                    changed);
    series->resumed_runs = series->runs;
    series->builds.resumes_one_try = series->runs <= series->sides;
    if (series->runs > 0)
        say("resuming after %'zu %s", series->runs, series->runs == 1 ? "try" : "tries");
    else
        say("this job has no tries to resume from, so it starts afresh");
    if (unverified > 0)
        series_warn(series,
                    PHRASE("builds-unverified",
                           "the journal does not say which build its tries ran, so it is not "
                           "verified that the programs and libraries are still the same"));
    return true;
}

bool series_open(struct series *series, const char *command, struct error *err)
{
    const struct trial_options *options = series->options;
    struct arena *arena = series->arena;
    char buffer[PATH_LIMIT];
    const char *folder = getcwd(buffer, sizeof buffer) ? buffer : ".";
    const struct journal_job job = {
        .kind = series->question->kind,
        .identity = arena_printf(arena, "cd %s && inquest %s%s %s", shell_quote(arena, folder),
                                 series->question->kind,
                                 try_settings_identity(arena, &options->settings), command),
        .path = options->journal,
        .resume = options->resume,
    };
    series->run_limit = options->max_runs;
    series->started = (uint64_t)time(NULL);
    series->journal = journal_open(arena, &job, err);
    if (!series->journal && (job.path || job.resume))
        return false;
    series->builds.arena = arena;
    if (!series->journal)
        say("%s; going on without a journal, so --resume will not work (--journal FILE keeps one)",
            message_text(arena, err->cause));
    if (!series->journal || !job.resume)
        return true;
    if (!replay(series, err)) {
        journal_close(series->journal, false);
        return false;
    }
    warn_of_edits(series, folder, command);
    return true;
}

static void draft_try(struct journal *journal, struct try_outcome outcome)
{
    if (outcome.result == TRY_PASSED) // no answer shows it
        outcome.last_line = NULL;
    fields_put_members(journal_begin(journal, "try"), &try_outcome_shape, &outcome);
    if (outcome.result != TRY_PASSED || *outcome.output || outcome.observation || outcome.notice)
        journal_mark_text(journal);
}

// Commits the draft, unless that would take the room that is set aside for so many results.
static bool commit_leaving_room(struct journal *journal, size_t results, struct error *err)
{
    size_t needed = journal_draft_size(journal) + results * BRIEF_RECORD_SIZE;
    return journal_reserve(journal, needed, err) && journal_commit(journal, err);
}

// On a disk that is nearly full, the result matters more than its details.
static bool record(struct journal *journal, struct try_outcome outcome, size_t in_flight,
                   struct error *err)
{
    draft_try(journal, outcome);
    if (commit_leaving_room(journal, in_flight, err))
        return true;
    outcome.report = NULL;
    outcome.output = "";
    outcome.observation = NULL;
    outcome.recipe = NULL;
    outcome.pauses = NULL;
    draft_try(journal, outcome);
    return journal_commit(journal, err);
}

static void record_cut_offs(struct series *series)
{
    size_t running = series->cut_offs.running.count;
    if (!series->journal || running == 0)
        return;
    cut_offs_draft(&series->cut_offs, series->journal);
    commit_leaving_room(series->journal, running, NULL);
}

// What does not fit is offered again after the next try.
static void record_builds(struct series *series, size_t in_flight)
{
    if (!series->journal || !series->builds.has_news)
        return;
    builds_draft(&series->builds, series->journal);
    if (commit_leaving_room(series->journal, in_flight + 1, NULL))
        builds_note_saved(&series->builds);
}

static uint64_t take_submission_time(struct series *series, uint64_t tag)
{
    vector_for_each (each, &series->submitted) {
        if (each->tag == tag) {
            uint64_t time = each->time;
            *each = series->submitted.items[--series->submitted.count];
            return time;
        }
    }
    return 0;
}

static bool ran_same_build(struct series *series, const struct try_outcome *outcome,
                           struct error *err)
{
    struct try_builds ran = {
        .observation = outcome->observation,
        .side = outcome->tag % series->sides,
        .node = outcome->node,
        .began = take_submission_time(series, outcome->tag),
    };
    if (!ran.observation)
        return true;
    struct build_news news = builds_add(&series->builds, &ran);
    warn_of_varying(series, news.varied);
    if (!news.changed)
        return true;
    if (!series->was_rebuilt)
        series_warn(
            series,
            MESSAGE(series->arena, "rebuilt-between-tries",
                    "only the tries of the earlier build count, as a file has changed: {path:text}",
                    news.changed));
    series->was_rebuilt = true;
    return FAIL(err, "stopped-by-rebuild",
                "stopped, as the build has changed; start afresh to try the new one");
}

static bool count_outcome(struct series *series, struct try_outcome *outcome, struct arena *memory,
                          size_t in_flight, struct error *err)
{
    series->longest_try = fmax(series->longest_try, cut_offs_note_end(&series->cut_offs, outcome));
    if (!ran_same_build(series, outcome, err))
        return false;
    record_builds(series, in_flight);
    take(series, outcome, memory);
    return !series->journal || record(series->journal, *outcome, in_flight, err);
}

static bool start_tries(struct series *series, struct workers *workers, struct error *err)
{
    struct try_request request;
    while (workers_have_room(workers) && !interrupt_signal() &&
           (!series->run_limit || series->runs + workers->in_flight < series->run_limit) &&
           series->question->propose(series, &request)) {
        if (series_result(series, request.tag))
            continue;
        request.observe = true;
        must_push(series->arena, &series->submitted,
                  (struct submitted_try){request.tag, builds_clock()});
        size_t needed = (workers->in_flight + 1) * BRIEF_RECORD_SIZE;
        if ((series->journal && !journal_reserve(series->journal, needed, err)) ||
            !workers_submit(workers, &request, err))
            return false;
        if (!workers->is_remote)
            cut_offs_note_start(&series->cut_offs, series->arena, request.tag);
    }
    return true;
}

// `last_arrival` is when the latest outcome came, so the estimate counts down between outcomes.
static void show_progress(struct series *series, double last_arrival)
{
    SCRATCH_ARENA(scratch);
    double max_time = series->options->max_time;
    double left = max_time ? max_time - series->seconds : INFINITY;
    size_t fresh_runs = series->runs - series->resumed_runs;
    if (series->run_limit > series->runs && fresh_runs > 0)
        left = fmin(left,
                    last_arrival / (double)fresh_runs * (double)(series->run_limit - series->runs) -
                        (series->seconds - last_arrival));
    const char *time =
        isfinite(left) && left > 0
            ? arena_printf(&scratch, "up to %s left", duration_text(&scratch, left))
            : arena_printf(&scratch, "%s so far", duration_text(&scratch, series->seconds));
    progress_show(&series->progress, "%s; %s", series->question->describe(series, &scratch), time);
}

// After trouble of our own no try starts, but those in flight still finish and count.
static enum series_end drive(struct series *series, struct workers *workers, struct error *err)
{
    double start = monotonic_seconds(), last_arrival = 0, last_cut_off_record = 0;
    double max_time = series->options->max_time ? series->options->max_time : INFINITY;
    for (bool sound = true;;) {
        if (series->question->is_settled(series))
            return sound ? SERIES_SETTLED : SERIES_BROKEN;
        if (series->seconds >= max_time &&
            (workers->in_flight || series->runs != series->run_limit))
            return sound ? SERIES_OUT_OF_TIME : SERIES_BROKEN;
        sound = sound && start_tries(series, workers, err);

        SCRATCH_ARENA(memory);
        struct try_outcome outcome;
        double timeout = fmin(seconds_between_looks, max_time - series->seconds);
        enum workers_event event = workers_next(workers, &memory, timeout, &outcome, err);
        series->seconds = monotonic_seconds() - start;
        if (event == WORKERS_INTERRUPTED)
            return SERIES_INTERRUPTED;
        if (event == WORKERS_IDLE)
            return sound ? SERIES_OUT_OF_RUNS : SERIES_BROKEN;
        sound &= event != WORKERS_BROKEN;
        if (event == WORKERS_OUTCOME) {
            last_arrival = series->seconds;
            sound &= count_outcome(series, &outcome, &memory, workers->in_flight, err);
        }
        if (series->seconds > last_cut_off_record + seconds_between_cut_off_records) {
            last_cut_off_record = series->seconds;
            record_cut_offs(series);
        }
        if (progress_is_due(&series->progress))
            show_progress(series, last_arrival);
    }
}

static bool record_start(struct series *series, struct error *err)
{
    if (!series->journal)
        return true;
    struct json *json = journal_begin(series->journal, "start");
    json_put_integer(json, "started", (int64_t)series->started);
    json_put_integer(json, "run_limit", (int64_t)series->run_limit);
    json_put_bool(json, "records_builds", true);
    return journal_commit(series->journal, err);
}

// Without --timeout a try that hangs never gets a result, and those before it would seem to be all.
static void look_for_hang(struct series *series, struct workers *workers)
{
    double longest = 0;
    vector_for_each (each, &series->submitted)
        longest = fmax(longest, workers->is_remote ? workers_seconds_run(workers, each->tag)
                                                   : (double)(builds_clock() - each->time) / 1e9);
    series->may_hang = series->runs > 0 && longest > series->longest_try * HANG_FACTOR + 1;
    if (series->may_hang)
        series_warn(series,
                    PHRASE("try-may-hang", "--max-time cut off a try that had run far longer than "
                                           "any other, and may hang; --timeout shows where"));
}

bool series_run(struct series *series, struct error *err)
{
    const char *journal = series->journal ? journal_path(series->journal) : NULL;
    struct workers *workers =
        record_start(series, err)
            ? trial_open_workers(series->arena, series->options, journal, &series->progress, err)
            : NULL;
    builds_await_tick();
    series->end = workers ? drive(series, workers, err) : SERIES_BROKEN;
    progress_clear(&series->progress);
    if (workers && series->end == SERIES_OUT_OF_TIME)
        look_for_hang(series, workers);
    if (series->end != SERIES_SETTLED)
        record_cut_offs(series);
    if (workers && series->end == SERIES_SETTLED) // nothing is worth keeping for --resume
        workers_cancel(workers, 0, UINT64_MAX);
    if (workers)
        workers_close(workers);
    if (series->journal)
        journal_close(series->journal, !was_cut_short(series));
    return series->end != SERIES_BROKEN;
}
