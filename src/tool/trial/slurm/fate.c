#include "tool/trial/slurm/fate.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/shell_status.h"

// What the try may bring on itself gets few chances, and what only befalls it gets many.
enum { FEW = 3, MANY = 10 };

struct loss loss_of(enum loss_kind kind)
{
    const struct message *const whats[] = {
        [LOSS_NO_RESULT] = PHRASE("job-left-no-result", "ended and left no result"),
        [LOSS_DAMAGED_RESULT] = PHRASE("job-result-damaged", "left a damaged result"),
        [LOSS_UNCONFIRMED] = PHRASE("job-killed", "was killed, and Slurm no longer knows why"),
    };
    return (struct loss){whats[kind], FEW};
}

// Its `what` is NULL for a state that is no loss.
static struct loss ending_of(const struct slurm_job *job)
{
    const struct message *node_lost = PHRASE("job-node-lost", "was lost with its node");
    const struct {
        const char *state;
        struct loss loss;
    } endings[] = {
        {"CANCELLED", {PHRASE("job-cancelled", "was cancelled"), MANY}},
        {"PREEMPTED",
         {PHRASE("job-preempted", "was pre-empted"), MANY,
          PHRASE("avoid-preemption", "choose a partition or QOS that is not pre-empted")}},
        {"NODE_FAIL", {node_lost, MANY}},
        {"BOOT_FAIL", {node_lost, MANY}},
        {"REVOKED", {PHRASE("job-revoked", "was revoked"), MANY}},
        {"TIMEOUT",
         {PHRASE("job-time-limit", "reached Slurm's time limit"), FEW,
          PHRASE("raise-job-time",
                 "raise it with --slurm=--time=MINUTES, or end slow tries sooner with --timeout")}},
        {"DEADLINE", {PHRASE("job-missed-deadline", "missed its deadline"), FEW}},
        {"OUT_OF_MEMORY",
         {PHRASE("job-out-of-memory", "ran out of memory"), FEW,
          PHRASE("raise-job-memory", "ask for more with --slurm=--mem=SIZE")}},
        {"FAILED", {PHRASE("job-failed", "failed"), FEW}},
    };
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_equal(job->state, endings[i].state))
            return endings[i].loss;
    return (struct loss){0};
}

bool fate_is_final(const struct slurm_job *job)
{
    return ending_of(job).what || text_starts_with(job->state, "COMPLET");
}

enum fate fate_of(const struct slurm_job *job, bool has_started, struct loss *loss)
{
    bool is_pending = text_equal(job->state, "PENDING"), failed = text_equal(job->state, "FAILED");
    *loss = ending_of(job);
    if (text_starts_with(job->state, "REQUEUE") || text_equal(job->state, "SPECIAL_EXIT") ||
        (is_pending && (has_started || text_contains(job->reason, "requeued"))) ||
        (failed && job->exit_status == SCRIPT_RAN_BEFORE))
        *loss = (struct loss){PHRASE("job-requeued", "was requeued"), MANY};
    else if (failed && job->exit_status == SCRIPT_STOPPED)
        *loss = (struct loss){PHRASE("job-stopped", "was stopped by a signal"), MANY};
    if (loss->what)
        return FATE_LOST;
    if (text_equal(job->state, "COMPLETED"))
        return FATE_COMPLETED;
    return is_pending ? FATE_QUEUED : FATE_RUNNING;
}

bool fate_blames_setup(const struct slurm_job *job, const struct script_context *context,
                       const char *try_folder, const char *last_words, struct error *out)
{
    const struct message *moving =
        PHRASE("move-spool", "it lies beside the journal, which --journal FILE moves");
    const char *node = *job->node ? job->node : "a node";
    switch (text_equal(job->state, "FAILED") ? job->exit_status : 0) {
    case SCRIPT_NO_TRY_FOLDER:
        return !FAIL(
            out, "node-lacks-folder",
            "{node:text} cannot see {folder:text}; {how:message} a folder that all nodes share",
            node, try_folder ?: context->folder,
            try_folder ? PHRASE("give-output-folder", "give -o")
                       : PHRASE("run-in-folder", "run inquest in"));
    case SCRIPT_NO_SPOOL:
        return !FAIL(
            out, "node-lacks-spool",
            "{node:text} cannot see {folder:text}, which all nodes must share; {remedy:message}",
            node, context->spool, moving);
    case SCRIPT_NO_PROGRAM:
        return !FAIL(out, "node-lacks-inquest",
                     "{node:text} cannot see {program:text}; run an inquest that all nodes share",
                     node, context->program);
    case SCRIPT_CANNOT_WRITE:
        if (last_words)
            return !FAIL(out, "node-said", "on {node:text}: {words:text}", node, last_words);
        return !FAIL(out, "node-cannot-write",
                     "{node:text} cannot write to {folder:text}; {remedy:message}", node,
                     context->spool, moving);
    case EXIT_CANNOT_RUN:
    case EXIT_NOT_FOUND:
        return !FAIL(out, "node-cannot-run-inquest",
                     "{node:text} cannot run inquest ({words:text=it gave no reason}); "
                     "inquest-static needs no libraries",
                     node, last_words);
    default:
        return false;
    }
}

const char *fate_explain_waiting(struct arena *arena, const char *reason)
{
    static const struct {
        const char *start, *meaning;
    } meanings[] = {
        {"Resources", "a free node"},
        {"Priority", "jobs that are ahead of them"},
        {"BeginTime", "the time that --begin gave"},
        {"DependencyNever", "a job that can no longer succeed, so they will never start"},
        {"Dependency", "another job"},
        {"JobHeld", "someone to release them"},
        {"PartitionDown", "their partition, which is down"},
        {"PartitionInactive", "their partition, which is down"},
        {"Partition", "a change of their partition's limits, which they exceed"},
        {"BadConstraints", "a node that meets their constraints, and there is none"},
        {"ReqNodeNotAvail", "a node that is down or reserved"},
        {"Nodes required", "a node that is down or reserved"},
        {"QOS", "room within a limit of their QOS"},
        {"Assoc", "room within a limit of your account"},
    };
    if (!*reason || text_equal(reason, "None"))
        return NULL;
    for (size_t i = 0; i < COUNT(meanings); i++)
        if (text_starts_with(reason, meanings[i].start))
            return arena_printf(arena, "for %s (%s)", meanings[i].meaning, reason);
    return arena_printf(arena, "in Slurm's queue (%s)", reason);
}
