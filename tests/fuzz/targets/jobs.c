// What a long job reads back: `reduce`'s journal under --resume, what Slurm's commands print, and
// the files that a batch job leaves.
#include "engine/base/text.h"
#include "fuzz/files.h"
#include "fuzz/helpers.h"
#include "fuzz/project.h"
#include "fuzz/target.h"
#include "tool/commands/reduce/job/records.h"
#include "tool/commands/reduce/plan.h"
#include "tool/support/must.h"
#include "tool/trial/outcome.h"
#include "tool/trial/slurm/fate.h"
#include "tool/trial/slurm/spool.h"

enum { MORE_RUNS = 8 };

static void check_recalled(const struct reduction *reduction, const other_crashes *others,
                           const size_history *sizes)
{
    require(reduction->rate > 0 && reduction->rate < 1, "SUMMARY: the rate is no probability");
    require(!reduction->original.crashes || reduction->signatures.count,
            "SUMMARY: a crash has no signature");
    vector_for_each (other, others)
        require(other->summary && other_crash_find(others, other->signature) == other,
                "SUMMARY: another crash is listed twice, or without its summary");
    for (size_t i = 1; i < sizes->count; i++)
        require(sizes->items[i - 1].runs < sizes->items[i].runs,
                "SUMMARY: the sizes are out of order");
}

static bool resume(const struct input *input, const char *path)
{
    struct error err;
    struct journal_job job = {"reduce", "job", path, .resume = true};
    struct journal *journal = journal_open(input->arena, &job, &err);
    if (!journal)
        return false;
    struct project *project = project_open(input, 1 + input_choice(input, 0, MOST_WORKERS));
    struct reduction *reduction = &project->reduction;
    other_crashes others = {0};
    size_history sizes = {0};
    reduction->any_crash = input_choice(input, 1, 2);
    records_recall(journal, input->arena, reduction, &others, &sizes,
                   &(struct builds){.arena = input->arena});
    journal_close(journal, false);
    check_recalled(reduction, &others, &sizes);

    bool has_recalled = reduction->original.crashes;
    reduction->run_limit = reduction->runs + MORE_RUNS;
    if (project->tree.count && reduction_calibrate(reduction, 1)) {
        plan_carry_out(&(struct plan){.max_runs = reduction->run_limit}, reduction);
    }
    reduction_end(reduction);
    return has_recalled && project->candidates;
}

static void use_error(const struct error *err)
{
    SCRATCH_ARENA(scratch);
    const char *text = message_text(&scratch, err->cause);
    require(text && *text && !strchr(text, '\n'), "SUMMARY: an error is not one line");
}

static void follow(struct arena *arena, const struct slurm_job *job, bool has_started)
{
    static const struct script_context context = {"/inquest", "/folder", "/spool"};
    require(job->id > 0 && job->exit_status >= 0 && job->exit_status <= UINT8_MAX,
            "SUMMARY: a job has no id, or an impossible status");
    use_text(job->node);
    use_text(fate_explain_waiting(arena, job->reason));
    struct loss loss = {0};
    struct error err = {0};
    enum fate fate = fate_of(job, has_started, &loss);
    require(fate != FATE_QUEUED || !fate_is_final(job), "SUMMARY: a job both waits and has ended");
    require(fate != FATE_LOST || loss.submissions, "SUMMARY: a job is lost for no reason");
    if (fate_blames_setup(job, &context, NULL, spool_last_words(arena, "try"), &err))
        use_error(&err);
}

// Each command prints the same, so each reader also meets the others' answers.
static bool ask_slurm(const struct input *input)
{
    struct slurm_client client = {"inquest-1"};
    struct error err = {0};
    uint64_t id = 0;
    bool does_fail = input_choice(input, 0, 2);
    helpers_begin(input, does_fail);
    enum slurm_reply reply = slurm_submit(&client, "", &id, &err);
    if (reply == SLURM_ACCEPTED)
        require(id > 0 && !does_fail, "SUMMARY: a job counts as accepted, and was not");
    else
        use_error(&err);
    slurm_jobs jobs = {0};
    if (!slurm_list(&client, input->arena, &jobs, &err))
        use_error(&err);
    vector_for_each (job, &jobs)
        follow(input->arena, job, input_choice(input, 1, 2));
    if (!slurm_cancel(&client, &(slurm_ids){&id, 1}, &err))
        use_error(&err);
    helpers_end();
    return jobs.count || reply != SLURM_NO_ANSWER;
}

static void use_note(struct arena *arena, const char *note)
{
    struct run run, again;
    if (run_from_note(note, &run))
        require(run_from_note(run_note(arena, &run), &again) && again.purpose == run.purpose &&
                    again.hash == run.hash && again.size == run.size,
                "SUMMARY: a run's note does not read back");
}

static bool read_spool(const struct input *input)
{
    struct arena *arena = input->arena;
    files_add("try.ticket", input_bytes(input, "ticket.json"));
    files_add("try.result", input_bytes(input, "result.json"));
    files_add("try.pulse", input_bytes(input, "text:pulse"));
    struct ticket ticket;
    bool has_ticket = ticket_load(arena, "try", &ticket);
    use_note(arena, ticket.note);
    double seconds = 1;
    pulse_read("try", &seconds);
    require(seconds > 0 && seconds < 1e9, "SUMMARY: a pulse is no length of time");

    struct try_outcome outcome;
    json_t *result = spool_read_json("try", ".result");
    bool has_outcome = outcome_load(arena, result, &outcome);
    json_decref(result);
    if (!has_outcome)
        return false;
    struct writer text = writer_to_arena(arena);
    struct json json = {.out = &text};
    json_begin_object(&json, NULL);
    fields_put_members(&json, &try_outcome_shape, &outcome);
    json_end_object(&json);
    result = json_loadb(text.data, text.length, 0, NULL);
    struct try_outcome again;
    require(outcome_load(arena, result, &again) && again.result == outcome.result &&
                again.tag == outcome.tag && again.output_hash == outcome.output_hash,
            "SUMMARY: an outcome does not read back from a journal");
    json_decref(result);
    return has_ticket;
}

bool fuzz_jobs(const struct input *input, const char *subject)
{
    if (text_equal(subject, "journal.json"))
        return resume(input, files_real_path(subject));
    files_add("try.log", input_bytes(input, "text:log"));
    return input_bytes(input, "result.json").data ? read_spool(input) : ask_slurm(input);
}
