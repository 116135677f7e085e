/* Submits tries, and backs off while Slurm cannot take them. */
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/interrupt.h"
#include "tool/trial/slurm/fleet.h"

#include <math.h>

// A controller that has never answered is more likely misconfigured than restarting.
enum { REFUSALS_AT_FIRST = 3, MOST_REFUSALS = 40, SHORTEST_PAUSE_IN_POLLS = 16 };

static bool write_order(struct fleet *fleet, struct batch_job *job, struct error *err)
{
    struct try_request *request = &job->request;
    struct workers *workers = &fleet->workers;
    if (job->has_used_folder && request->folder && workers->renew_folder &&
        !(request->folder = workers->renew_folder(workers->owner, request->tag, err)))
        return false;
    job->has_used_folder = false;
    ticket_rename(&job->ticket);
    const char *stem = arena_printf(&job->arena, "%s/%s", fleet->context.spool, job->ticket.name);
    job->sent.stem = stem;
    SCRATCH_ARENA(scratch);
    return spool_write(stem, ".order", script_order(&scratch, &fleet->context, request, stem), err);
}

static void back_off(struct fleet *fleet, enum slurm_reply reply, const struct message *why)
{
    SCRATCH_ARENA(scratch);
    fleet->refusals++;
    double polls = fmin(exp2(fleet->refusals - 1) / SHORTEST_PAUSE_IN_POLLS, 1);
    fleet->next_sending = monotonic_seconds() + polls * fleet->poll;
    if (reply == SLURM_FULL || reply == SLURM_BUSY) {
        fleet->refusals = min_u64(fleet->refusals, MOST_REFUSALS / 2);
        fleet_say(fleet, "full", "%s; further tries wait for room", message_text(&scratch, why));
    } else if (reply == SLURM_UNTRACEABLE ||
               (fleet->has_been_accepted
                    ? fleet->refusals >= MOST_REFUSALS
                    : reply == SLURM_REFUSED || fleet->refusals >= REFUSALS_AT_FIRST)) {
        fleet_break(fleet, NULL, why);
    } else {
        fleet_say(fleet, "sbatch", "%s; trying again", message_text(&scratch, why));
    }
}

static bool record_acceptance(struct fleet *fleet, struct batch_job *job, struct error *err)
{
    bool is_first = !fleet->has_been_accepted;
    fleet->has_been_accepted = true;
    fleet->refusals = 0;
    if (is_first)
        fleet_ask_soon(fleet);
    return (!is_first || spool_save_client(fleet->context.spool, &fleet->client, err)) &&
           ticket_save(job->sent.stem, &job->ticket, err);
}

static void send_one(struct fleet *fleet, struct batch_job *job)
{
    SCRATCH_ARENA(scratch);
    struct error err;
    if (!write_order(fleet, job, &err) || !ticket_save(job->sent.stem, &job->ticket, &err)) {
        fleet_break(fleet, job, err.cause);
        return;
    }
    const char *script = script_for_slurm(&scratch, &fleet->context, &job->request, job->sent.stem);
    enum slurm_reply reply = slurm_submit(&fleet->client, script, &job->ticket.id, &err);
    job->has_used_folder = reply != SLURM_FULL && reply != SLURM_REFUSED;
    if (reply != SLURM_ACCEPTED) {
        fleet->may_have_strays |= job->has_used_folder;
        job_withdraw(job);
        back_off(fleet, reply, err.cause);
    } else if (!record_acceptance(fleet, job, &err)) {
        fleet_break(fleet, NULL, err.cause);
    }
}

void fleet_send(struct fleet *fleet, double deadline)
{
    vector_for_each (job, &fleet->jobs) {
        if (fleet->failure || interrupt_signal() || monotonic_seconds() < fleet->next_sending)
            return;
        if ((*job)->sent.stem || !(*job)->is_claimed)
            continue;
        send_one(fleet, *job);
        if (monotonic_seconds() > deadline)
            return;
    }
}
