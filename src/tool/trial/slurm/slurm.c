#include "tool/trial/slurm/slurm.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/option_words.h"
#include "tool/trial/outcome.h"
#include "tool/trial/slurm/fleet.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { USUAL_JOBS = 16, GRACES_IN_A_POLL = 4 };
static const double usual_poll = 15, longest_poll = 3600, seconds_between_looks = 0.05;
static const double seconds_between_pulse_reads = 0.5;

static struct fleet *fleet_of(struct workers *workers)
{
    return CONTAINER_OF(workers, struct fleet, workers);
}

static struct batch_job *find_job(const struct fleet *fleet, uint64_t tag, bool is_claimed)
{
    vector_for_each (job, &fleet->jobs)
        if ((*job)->ticket.tag == tag && (*job)->is_claimed == is_claimed)
            return *job;
    return NULL;
}

static struct try_request copy_request(struct arena *arena, const struct try_request *request)
{
    struct bytes words =
        words_pack(arena, option_words(arena, &try_request_shape, request, request->command));
    struct try_request copy = {.note = must_copy_text(arena, request->note)};
    copy.command = option_words_load(arena, &try_request_shape, words_unpack(arena, words), &copy);
    return copy;
}

static bool submit(struct workers *workers, const struct try_request *request, struct error *err)
{
    struct fleet *fleet = fleet_of(workers);
    if (fleet->failure)
        return error_pass_on(err, 0, fleet->failure);
    struct batch_job *job = find_job(fleet, request->tag, false);
    job = job ? job : fleet_add(fleet);
    job->is_claimed = true;
    job->request = copy_request(&job->arena, request);
    job->ticket.tag = request->tag;
    job->ticket.note = job->request.note;
    workers->in_flight++;
    return true;
}

// The job must have an answer. On success the caller drops it.
static bool load_answer(struct fleet *fleet, struct batch_job *job, struct arena *arena,
                        struct try_outcome *out)
{
    struct try_reply reply;
    if (try_reply_load(arena, job->sent.result, &reply) && reply.version == SPOOL_VERSION &&
        reply.outcome.tag == job->ticket.tag && reply.outcome.node) {
        *out = reply.outcome;
        outcome_renew_signature(arena, out);
        out->is_censored = out->whole_seconds < job->ticket.cut_off;
        must(map_put(fleet->arena, &fleet->spared, job->ticket.id, fleet));
        fleet->next_sending = 0; // there may be room now
        return true;
    }
    if (reply.failure && job->is_claimed)
        fleet_break(fleet, job, reply.failure);
    else
        fleet_lose(fleet, job, loss_of(LOSS_DAMAGED_RESULT), "");
    return false;
}

static struct batch_job *first_answered(struct fleet *fleet, bool is_claimed, struct arena *arena,
                                        struct try_outcome *out)
{
    vector_for_each (job, &fleet->jobs)
        if ((*job)->is_claimed == is_claimed && job_has_answer(*job) &&
            load_answer(fleet, *job, arena, out))
            return *job;
    return NULL;
}

static bool is_not_under_way(const struct batch_job *job, const void *context)
{
    return job->is_claimed && !job->sent.has_started && !job->sent.result;
}

// What has not started might wait for hours, only to meet the same trouble.
static void wind_down(struct fleet *fleet)
{
    if (!fleet->has_told_error)
        vector_for_each (job, &fleet->jobs)
            job_read_pulse(*job);
    fleet_cancel(fleet, is_not_under_way, NULL, true);
}

static enum workers_event next(struct workers *workers, struct arena *arena, double timeout,
                               struct try_outcome *out, struct error *err)
{
    struct fleet *fleet = fleet_of(workers);
    for (double deadline = monotonic_seconds() + timeout;;) {
        fleet_send(fleet, deadline);
        fleet_collect(fleet);
        if (workers->in_flight && !interrupt_signal() && monotonic_seconds() >= fleet->next_asking)
            fleet_ask(fleet);
        struct batch_job *job = first_answered(fleet, true, arena, out);
        if (job) {
            fleet_drop(fleet, job, false);
            return WORKERS_OUTCOME;
        }
        if (interrupt_signal())
            return WORKERS_INTERRUPTED;
        if (fleet->failure)
            wind_down(fleet);
        if (fleet->failure && !fleet->has_told_error) {
            fleet->has_told_error = true;
            error_pass_on(err, 0, fleet->failure);
            return WORKERS_BROKEN;
        }
        double left = deadline - monotonic_seconds();
        if (workers->in_flight == 0 || left <= 0)
            return workers->in_flight ? WORKERS_WAITING : WORKERS_IDLE;
        usleep((useconds_t)(fmin(left, seconds_between_looks) * 1e6));
    }
}

static bool has_tag_in(const struct batch_job *job, const void *context)
{
    const uint64_t *range = context;
    return job->ticket.tag >= range[0] && job->ticket.tag <= range[1];
}

static void cancel(struct workers *workers, uint64_t first_tag, uint64_t last_tag)
{
    fleet_cancel(fleet_of(workers), has_tag_in, (uint64_t[]){first_tag, last_tag}, false);
}

static void close_all(struct workers *workers)
{
    struct fleet *fleet = fleet_of(workers);
    SCRATCH_ARENA(scratch);
    fleet_cancel(fleet, every_job, NULL, true);
    if (fleet->may_have_strays)
        fleet_ask(fleet);
    lease_end(&fleet->lease);
    if (spool_list(&scratch, fleet->context.spool, ".ticket").count == 0)
        folder_remove(fleet->context.spool);
}

// By the job's own clock, which stands still while it is queued, and once its node is dead.
static double seconds_run(struct workers *workers, uint64_t tag)
{
    struct batch_job *job = find_job(fleet_of(workers), tag, true);
    if (!job || job->sent.result)
        return 0;
    if (monotonic_seconds() >= job->sent.next_pulse_time) {
        job_read_pulse(job);
        job->sent.next_pulse_time = monotonic_seconds() + seconds_between_pulse_reads;
    }
    return job->sent.seconds_run;
}

static bool salvage(struct workers *workers, struct arena *arena, struct try_outcome *out,
                    const char **note)
{
    struct fleet *fleet = fleet_of(workers);
    struct batch_job *job = first_answered(fleet, false, arena, out);
    if (!job)
        return false;
    *note = must_copy_text(arena, job->ticket.note);
    fleet_drop(fleet, job, false);
    return true;
}

static void load_earlier_jobs(struct fleet *fleet)
{
    SCRATCH_ARENA(scratch);
    text_list names = spool_list(&scratch, fleet->context.spool, ".ticket");
    vector_for_each (name, &names) {
        struct batch_job *job = fleet_add(fleet);
        job->sent.stem = arena_printf(&job->arena, "%s/%s", fleet->context.spool, *name);
        if (!ticket_load(&job->arena, job->sent.stem, &job->ticket) ||
            find_job(fleet, job->ticket.tag, false) != job)
            fleet_drop(fleet, job, false);
    }
    fleet_collect(fleet);
    vector_for_each (job, &fleet->jobs)
        if (!job_has_answer(*job) &&
            (!(*job)->ticket.id || spool_lacks((*job)->sent.stem, ".order")))
            job_withdraw(*job);
    fleet->may_have_strays = names.count > 0;
}

static const char *real_path(struct arena *arena, const char *path, struct error *err)
{
    const char *real = realpath(path, must(arena_alloc(arena, PATH_LIMIT)));
    if (!real)
        FAIL_ERRNO(err, errno, "cannot-resolve-for-nodes", "cannot find {path:text}", path);
    return real;
}

static bool read_poll(double *out, struct error *err)
{
    const char *text = getenv("INQUEST_SLURM_POLL");
    char *end = NULL;
    *out = text && *text ? strtod(text, &end) : usual_poll;
    return (*out > 0 && *out <= longest_poll && !(end && *end)) ||
           FAIL(err, "bad-slurm-poll",
                "INQUEST_SLURM_POLL must be a number of seconds, at most an hour");
}

static const char *spool_beside(struct arena *arena, const char *journal)
{
    return arena_printf(arena, "%s.slurm", journal);
}

bool slurm_has_jobs_left(const char *journal)
{
    SCRATCH_ARENA(scratch);
    return spool_list(&scratch, spool_beside(&scratch, journal), ".order").count > 0;
}

struct workers *workers_open_slurm(struct arena *arena, const struct trial_options *options,
                                   const char *journal, struct progress *progress,
                                   struct error *err)
{
    static const struct workers_backend backend = {.submit = submit,
                                                   .next = next,
                                                   .cancel = cancel,
                                                   .close = close_all,
                                                   .seconds_run = seconds_run,
                                                   .salvage = salvage};
    struct fleet *fleet = must(arena_new(arena, struct fleet));
    *fleet = (struct fleet){
        .workers = {.backend = &backend, .jobs = options->jobs ?: USUAL_JOBS, .is_remote = true},
        .arena = arena,
        .progress = progress,
        .client = {.options = options->slurm.words.items,
                   .option_count = options->slurm.words.count},
        .context = {.settings = &options->settings},
        .next_asking = INFINITY,
    };
    struct script_context *context = &fleet->context;
    const char *spool = spool_beside(arena, journal);
    if (!read_poll(&fleet->poll, err) ||
        !(context->program = real_path(arena, "/proc/self/exe", err)) ||
        !(context->folder = real_path(arena, ".", err)) ||
        !spool_open(arena, spool, &fleet->client, err) ||
        !(context->spool = real_path(arena, spool, err)) ||
        !lease_take(&fleet->lease, context->spool, fleet->poll, err))
        return NULL;
    context->grace = fleet->poll / GRACES_IN_A_POLL;
    signal(SIGCHLD, SIG_DFL); // if ignored, sbatch's exit status would be lost
    interrupt_catch();

    load_earlier_jobs(fleet);
    if (!options->resume)
        fleet_cancel(fleet, every_job, NULL, false);
    fleet_ask_soon(fleet);
    if (fleet->may_have_strays)
        fleet_ask(fleet);
    if (fleet->jobs.count == 0) // the user may have chosen another
        fleet->client.cluster[0] = '\0';
    return &fleet->workers;
}
