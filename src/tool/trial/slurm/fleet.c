#include "tool/trial/slurm/fleet.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <math.h>

void fleet_say(struct fleet *fleet, const char *key, const char *format, ...)
{
    if (key && map_get(&fleet->said, hash_text(HASH_START, key)))
        return;
    if (key)
        must(map_put(fleet->arena, &fleet->said, hash_text(HASH_START, key), fleet));
    SCRATCH_ARENA(scratch);
    va_list values;
    va_start(values, format);
    const char *text = arena_vprintf(&scratch, format, values);
    va_end(values);
    progress_clear(fleet->progress);
    say("%s", text);
}

struct batch_job *fleet_add(struct fleet *fleet)
{
    struct arena arena = {0};
    struct batch_job *job = must(arena_new(&arena, struct batch_job));
    job->arena = arena;
    must_push(fleet->arena, &fleet->jobs, job);
    return job;
}

void fleet_drop(struct fleet *fleet, struct batch_job *job, bool kept)
{
    size_t left = 0;
    vector_for_each (other, &fleet->jobs)
        if (*other != job)
            fleet->jobs.items[left++] = *other;
    fleet->jobs.count = left;
    fleet->workers.in_flight -= job->is_claimed;
    if (job->sent.stem && !kept)
        spool_remove_all(job->sent.stem);
    json_decref(job->sent.result);
    struct arena arena = job->arena;
    arena_release(&arena);
}

void job_withdraw(struct batch_job *job)
{
    job_read_pulse(job);
    job->ticket.cut_off = fmax(job->ticket.cut_off, job->sent.seconds_run);
    job->ticket.id = 0;
    if (job->sent.stem)
        spool_remove_all(job->sent.stem);
    json_decref(job->sent.result);
    job->sent = (struct submission){0};
}

bool every_job(const struct batch_job *job, const void *context)
{
    return true;
}

// Keeps how long the try ran, by which a later invocation tells whether its second run was a fair
// one.
static bool keep_for_resume(const struct fleet *fleet, struct batch_job *job)
{
    if (job->sent.stem) {
        job_read_pulse(job);
        spool_remove(job->sent.stem, ".order");
        return job->sent.has_started || job->ticket.cut_off > 0;
    }
    if (job->ticket.cut_off <= 0)
        return false;
    ticket_rename(&job->ticket);
    const char *stem = arena_printf(&job->arena, "%s/%s", fleet->context.spool, job->ticket.name);
    return ticket_save(stem, &job->ticket, NULL);
}

void fleet_cancel(struct fleet *fleet, job_filter *is_chosen, const void *context, bool for_resume)
{
    SCRATCH_ARENA(scratch);
    slurm_ids ids = {0};
    for (size_t i = fleet->jobs.count; i-- > 0;) {
        struct batch_job *job = fleet->jobs.items[i];
        if (!is_chosen(job, context))
            continue;
        if (job->ticket.id && !job->sent.result)
            must_push(&scratch, &ids, job->ticket.id);
        fleet_drop(fleet, job, for_resume && keep_for_resume(fleet, job));
    }
    struct error err;
    if (slurm_cancel(&fleet->client, &ids, &err))
        return;
    fleet->may_have_strays = true;
    fleet_say(fleet, "scancel", "%s; the jobs named %s will end by themselves",
              message_text(&scratch, err.cause), fleet->client.job_name);
}

void fleet_break(struct fleet *fleet, struct batch_job *job, const struct message *why)
{
    if (!fleet->failure)
        fleet->failure = message_copy(fleet->arena, why);
    if (job)
        job_withdraw(job);
}

void fleet_lose(struct fleet *fleet, struct batch_job *job, struct loss loss, const char *node)
{
    SCRATCH_ARENA(scratch);
    const struct message *story = MESSAGE(
        &scratch, "job-lost",
        "job {id:number}{? on {node:text}} {what:message}{?: {last_words:text}}", job->ticket.id,
        *node ? node : NULL, loss.what, spool_last_words(&scratch, job->sent.stem));
    job_withdraw(job);
    if (++job->losses >= loss.submissions)
        fleet_break(fleet, job,
                    MESSAGE(&scratch, "gave-up-on-try",
                            "gave up on try {tag:number} after {count} jobs: {story:message}{?; "
                            "{remedy:message}}",
                            job->ticket.tag, job->losses, story, loss.remedy));
    else if (!fleet->failure)
        fleet_say(fleet, NULL, "%s; try %lu will run again", message_text(&scratch, story),
                  job->ticket.tag);
}
