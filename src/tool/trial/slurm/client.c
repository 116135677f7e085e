#include "tool/trial/slurm/client.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/spawn.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const double usual_timeout = 60, timeout_after_interrupt = 10; // seconds

struct tool_answer {
    struct spawn_result ran;
    bool is_retrying;
    const char *complaint; // its standard error, as one line
    double deadline;       // after Ctrl-C
};

// These would hide our jobs from us, ask questions, or make one submission wait or run many times.
static const char *const *quiet_environment(struct arena *arena)
{
    static const char *const unwanted[] = {"SQUEUE_", "SCANCEL_",
                                           "SBATCH_WAIT=", "SBATCH_ARRAY_INX=", NULL};
    text_list kept = {0};
    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with_any(*entry, unwanted))
            must_push(arena, &kept, *entry);
    must_push(arena, &kept, NULL);
    return kept.items;
}

// A full controller makes sbatch sleep and try again for minutes, in which no result would be read.
static bool should_stop(void *context, const char *errors)
{
    struct tool_answer *answer = context;
    if (interrupt_signal())
        answer->deadline = fmin(answer->deadline, monotonic_seconds() + timeout_after_interrupt);
    answer->is_retrying = text_contains(errors, "sleeping and retrying") ||
                          text_contains(errors, "disabled, retrying");
    return answer->is_retrying || monotonic_seconds() > answer->deadline;
}

static const char *as_one_line(struct arena *arena, const char *program, char *text)
{
    const char *prefixes[] = {arena_printf(arena, "%s: ", program), "error: "};
    struct writer out = writer_to_arena(arena);
    for (const char *line; (line = strsep(&text, "\n"));) {
        for (size_t i = 0; i < COUNT(prefixes); i++)
            line += text_starts_with(line, prefixes[i]) ? strlen(prefixes[i]) : 0;
        if (*line)
            writer_printf(&out, "%s%s", out.length ? "; " : "", line);
    }
    return out.length ? writer_text(&out) : "it gave no reason";
}

// False if the program cannot be started.
static bool ask(struct arena *arena, text_list *words, const char *input, struct tool_answer *out,
                struct error *err)
{
    const char *program = words->items[0];
    must_push(arena, words, NULL);
    *out = (struct tool_answer){.deadline = INFINITY};
    // In a process group of its own, as a Ctrl-C that reached sbatch would lose the id of its job.
    struct spawn tool = {
        .argv = words->items, .environment = quiet_environment(arena), .has_own_group = true};
    out->ran = spawn_capture(
        arena, tool,
        (struct capture_options){
            .input = input, .seconds = usual_timeout, .should_stop = should_stop, .context = out});
    out->complaint = as_one_line(arena, program, out->ran.errors);
    if (out->ran.start_error == ENOENT)
        return FAIL(
            err, "slurm-tool-missing",
            "--slurm needs {tool:word}, which is not on the PATH; run inquest on a login node",
            program);
    return !out->ran.start_error || FAIL_ERRNO(err, out->ran.start_error, "cannot-run-slurm-tool",
                                               "cannot run {tool:word}", program);
}

static bool report_failure(const char *program, const struct tool_answer *answer, struct error *err)
{
    if (answer->ran.was_stopped)
        return FAIL(err, "slurm-tool-timed-out", "{tool:word} did not finish in time", program);
    return FAIL(err, "slurm-tool-failed", "{tool:word} failed: {complaint:text}", program,
                answer->complaint);
}

static bool mentions_any(const char *text, const char *const *parts)
{
    while (*parts && !strcasestr(text, *parts))
        parts++;
    return *parts != NULL;
}

static enum slurm_reply classify_refusal(const struct tool_answer *answer, struct error *err)
{
    static const char *const full[] = {"MaxSubmit", "SubmitJob", "temporarily", "queue full", NULL};
    static const char *const silent[] = {
        "Unable to contact", "timed out",     "Zero Bytes",          "Connection refused",
        "standby mode",      "Communication", "Transport endpoint ", NULL};
    if (answer->is_retrying) {
        FAIL(err, "sbatch-busy", "sbatch says: {complaint:text}", answer->complaint);
        return SLURM_BUSY;
    }
    report_failure("sbatch", answer, err);
    if (mentions_any(answer->complaint, full))
        return SLURM_FULL;
    if (answer->ran.was_stopped || mentions_any(answer->complaint, silent))
        return SLURM_NO_ANSWER;
    FAIL(err, "sbatch-refused", "sbatch refused the job: {complaint:text}", answer->complaint);
    return SLURM_REFUSED;
}

// The line is "ID" or "ID;CLUSTER". A site's wrapper may print others around it.
static bool find_id(char *output, uint64_t *id, const char **cluster)
{
    for (char *line, *end; (line = strsep(&output, "\n"));) {
        *id = strtoull(line, &end, 10);
        *cluster = end + (*end == ';');
        if (isdigit((unsigned char)*line) && *id > 0 && (!*end || *end == ';'))
            return true;
    }
    return false;
}

// For a job that sbatch took without giving its id. Ids grow, and only we use this name.
static bool find_newest(const struct slurm_client *client, uint64_t *id)
{
    SCRATCH_ARENA(arena);
    slurm_jobs jobs = {0};
    struct error err;
    slurm_list(client, &arena, &jobs, &err);
    *id = 0;
    vector_for_each (job, &jobs)
        *id = job->id > client->last_id ? max_u64(*id, job->id) : *id;
    return *id > 0;
}

enum slurm_reply slurm_submit(struct slurm_client *client, const char *script, uint64_t *id,
                              struct error *err)
{
    static const char *const hiding_the_id[] = {"--quiet", "-Q", NULL};
    SCRATCH_ARENA(arena);
    text_list words = {0};
    must_push(&arena, &words, "sbatch");
    for (size_t i = 0; i < client->option_count; i++)
        if (!text_is_one_of(client->options[i], hiding_the_id))
            must_push(&arena, &words, client->options[i]);
    // Slurm could not say what is wrong with a node on which it cannot open a file for the output.
    static const char *const own[] = {"--parsable", "--no-requeue", "--output=/dev/null",
                                      "--error=/dev/null"};
    for (size_t i = 0; i < COUNT(own); i++)
        must_push(&arena, &words, own[i]);
    must_push(&arena, &words, arena_printf(&arena, "--job-name=%s", client->job_name));
    if (*client->cluster) // of several that the user allows, as ids are unique only within one
        must_push(&arena, &words, arena_printf(&arena, "--clusters=%s", client->cluster));

    struct tool_answer answer;
    const char *cluster;
    if (!ask(&arena, &words, script, &answer, err))
        return SLURM_REFUSED;
    if (!answer.ran.succeeded)
        return classify_refusal(&answer, err);
    if (find_id(answer.ran.output, id, &cluster)) {
        buffer_printf(client->cluster, sizeof client->cluster, "%s", cluster);
    } else if (!find_newest(client, id)) {
        FAIL(err, "sbatch-gave-no-id",
             "sbatch printed no job id, and squeue does not list the job");
        return SLURM_UNTRACEABLE;
    }
    client->last_id = *id;
    return SLURM_ACCEPTED;
}

static text_list about_our_jobs(const struct slurm_client *client, struct arena *arena,
                                const char *program)
{
    text_list words = {0};
    must_push(arena, &words, program);
    must_push(arena, &words, arena_printf(arena, "--name=%s", client->job_name));
    must_push(arena, &words, arena_printf(arena, "--user=%u", getuid()));
    if (*client->cluster)
        must_push(arena, &words, arena_printf(arena, "--clusters=%s", client->cluster));
    return words;
}

// squeue gives a wait status, or "STATUS:SIGNAL".
static int exit_status_in(const char *text)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    return (int)((*end == ':' ? number : number >> 8) & 0xff);
}

static bool parse_job(char *line, struct slurm_job *out)
{
    char *fields[5], *end;
    for (size_t i = 0; i < COUNT(fields); i++)
        if (!(fields[i] = strsep(&line, "|")))
            return false;
    *out = (struct slurm_job){.id = strtoull(fields[0], &end, 10),
                              .state = fields[1],
                              .node = fields[3],
                              .reason = fields[4],
                              .exit_status = exit_status_in(fields[2])};
    return out->id > 0 && !*end;
}

bool slurm_list(const struct slurm_client *client, struct arena *arena, slurm_jobs *out,
                struct error *err)
{
    static const char *const options[] = {
        "--noheader", "--all", "--states=all",
        "--Format=JobID:|,State:|,exit_code:|,NodeList:|,Reason:|"};
    text_list words = about_our_jobs(client, arena, "squeue");
    for (size_t i = 0; i < COUNT(options); i++)
        must_push(arena, &words, options[i]);
    struct tool_answer answer;
    if (!ask(arena, &words, "", &answer, err))
        return false;
    if (!answer.ran.succeeded)
        return report_failure("squeue", &answer, err);
    struct slurm_job job;
    for (char *line; (line = strsep(&answer.ran.output, "\n"));)
        if (parse_job(line, &job))
            must_push(arena, out, job);
    return true;
}

bool slurm_cancel(const struct slurm_client *client, const slurm_ids *ids, struct error *err)
{
    static const char *const ended[] = {"Invalid job id", "already completing", NULL};
    if (ids->count == 0) // with no id, scancel would go by the name alone
        return true;
    SCRATCH_ARENA(arena);
    text_list words = about_our_jobs(client, &arena, "scancel");
    vector_for_each (id, ids)
        must_push(&arena, &words, arena_printf(&arena, "%lu", *id));
    struct tool_answer answer;
    return ask(&arena, &words, "", &answer, err) &&
           (answer.ran.succeeded ||
            (!answer.ran.was_stopped && mentions_any(answer.complaint, ended)) ||
            report_failure("scancel", &answer, err));
}
