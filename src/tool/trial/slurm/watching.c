/* Follows the submitted jobs: often through the shared folder, and seldom through squeue. */
#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/trial/slurm/fleet.h"

#include <math.h>

// NFS hides a new file for up to a minute, which is four polls.
enum { POLLS_FOR_A_RESULT = 6, MOST_SILENCES = 40, SHORTEST_GAP_IN_POLLS = 16 };

bool job_read_pulse(struct batch_job *job)
{
    struct submission *sent = &job->sent;
    double before = sent->seconds_run;
    sent->has_started |= sent->stem && pulse_read(sent->stem, &sent->seconds_run);
    return sent->seconds_run > before;
}

bool job_has_answer(const struct batch_job *job)
{
    return job->sent.result &&
           (job->sent.is_completed || !field_flag(job->sent.result, "unconfirmed"));
}

void fleet_ask_soon(struct fleet *fleet)
{
    fleet->asking_gap = fleet->poll / SHORTEST_GAP_IN_POLLS;
    fleet->next_asking = fmin(fleet->next_asking, monotonic_seconds() + fleet->asking_gap);
}

static void read_result(struct fleet *fleet, struct batch_job *job)
{
    job->sent.result = spool_read_json(job->sent.stem, ".result");
    if (!job->sent.result) // it may yet become readable, so it counts as missing
        return;
    fleet->silences = 0;
    if (!job_has_answer(job))
        fleet_ask_soon(fleet);
}

void fleet_collect(struct fleet *fleet)
{
    SCRATCH_ARENA(scratch);
    text_list names = spool_list(&scratch, fleet->context.spool, ".result");
    vector_for_each (name, &names)
        vector_for_each (job, &fleet->jobs)
            if ((*job)->sent.stem && !(*job)->sent.result && text_equal((*job)->ticket.name, *name))
                read_result(fleet, *job);
}

static void await_result(struct fleet *fleet, struct batch_job *job, const char *node)
{
    struct submission *sent = &job->sent;
    if (sent->looks_since_end++ == 0)
        sent->end_time = monotonic_seconds();
    if (sent->looks_since_end > POLLS_FOR_A_RESULT &&
        monotonic_seconds() > sent->end_time + POLLS_FOR_A_RESULT * fleet->poll)
        fleet_lose(
            fleet, job,
            loss_of(spool_lacks(sent->stem, ".result") ? LOSS_NO_RESULT : LOSS_DAMAGED_RESULT),
            node);
}

static void take_loss(struct fleet *fleet, struct batch_job *job, const struct slurm_job *listed,
                      struct loss loss)
{
    SCRATCH_ARENA(scratch);
    struct error why;
    // An earlier invocation's setup may have been mended since. A job that withdrew its own order
    // found the lease run out.
    if (job->is_claimed && !spool_lacks(job->sent.stem, ".order") &&
        fate_blames_setup(listed, &fleet->context, job->request.folder,
                          spool_last_words(&scratch, job->sent.stem), &why))
        fleet_break(fleet, job, why.cause);
    else
        fleet_lose(fleet, job, loss, listed->node);
}

static void follow(struct fleet *fleet, struct batch_job *job, const struct slurm_job *listed)
{
    SCRATCH_ARENA(scratch);
    struct loss loss;
    // An earlier invocation's job that Slurm has forgotten ended too long ago for its result to be
    // late.
    if (!listed && (job->sent.result || !job->is_claimed)) {
        fleet_lose(fleet, job, loss_of(job->sent.result ? LOSS_UNCONFIRMED : LOSS_NO_RESULT), "");
        return;
    }
    if (!listed) {
        await_result(fleet, job, "");
        return;
    }
    switch (fate_of(listed, job->sent.has_started, &loss)) {
    case FATE_QUEUED: {
        const char *waiting = fate_explain_waiting(&scratch, listed->reason);
        if (waiting)
            fleet_say(fleet, waiting, "jobs wait %s", waiting);
        break;
    }
    case FATE_RUNNING:
        break;
    case FATE_COMPLETED:
        job->sent.is_completed = true;
        if (!job->sent.result)
            await_result(fleet, job, listed->node);
        break;
    case FATE_LOST:
        take_loss(fleet, job, listed, loss);
        break;
    }
}

// Such as one whose sbatch seemed to fail, or one that was requeued.
static void cancel_strays(struct fleet *fleet, const slurm_jobs *listing)
{
    SCRATCH_ARENA(scratch);
    struct map wanted = {0};
    slurm_ids strays = {0};
    vector_for_each (job, &fleet->jobs)
        must(map_put(&scratch, &wanted, (*job)->ticket.id, *job));
    vector_for_each (listed, listing) {
        bool is_ending =
            map_get(&fleet->spared, listed->id) && text_equal(listed->state, "RUNNING");
        if (!fate_is_final(listed) && !is_ending && !map_get(&wanted, listed->id))
            must_push(&scratch, &strays, listed->id);
    }
    fleet->may_have_strays = !slurm_cancel(&fleet->client, &strays, NULL);
}

// Jobs run on without a controller, so there is hope for as long as one shows a pulse.
static void endure_silence(struct fleet *fleet, const struct message *why)
{
    SCRATCH_ARENA(scratch);
    if (++fleet->silences < MOST_SILENCES) {
        fleet_say(fleet, "squeue", "%s; trying again", message_text(&scratch, why));
        return;
    }
    fleet_break(fleet, NULL, why);
    fleet_cancel(fleet, every_job, NULL, true);
}

void fleet_ask(struct fleet *fleet)
{
    SCRATCH_ARENA(scratch);
    vector_for_each (job, &fleet->jobs)
        if (job_read_pulse(*job))
            fleet->silences = 0;
    slurm_jobs listing = {0};
    struct error err;
    bool answered = slurm_list(&fleet->client, &scratch, &listing, &err);
    fleet->asking_gap = fmin(2 * fleet->asking_gap, fleet->poll);
    fleet->next_asking = monotonic_seconds() + fleet->asking_gap;
    if (!answered) {
        if (fleet->jobs.count > 0)
            endure_silence(fleet, err.cause);
        return;
    }
    fleet->silences = 0;
    spool_refresh(fleet->context.spool);
    fleet_collect(fleet);
    struct map by_id = {0};
    vector_for_each (listed, &listing)
        must(map_put(&scratch, &by_id, listed->id, listed));
    vector_for_each (job, &fleet->jobs)
        if ((*job)->ticket.id && !job_has_answer(*job))
            follow(fleet, *job, map_get(&by_id, (*job)->ticket.id));
    cancel_strays(fleet, &listing);
}
