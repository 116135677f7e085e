#include "tool/trial/slurm/fate.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/shell_status.h"

// What the try may bring on itself gets few chances, and what only befalls it gets many.
enum { FEW = 3, MANY = 10 };

const struct loss loss_without_result = {"ended and left no result", FEW};
const struct loss loss_damaged_result = {"left a damaged result", FEW};
const struct loss loss_unconfirmed = {"was killed, and Slurm no longer knows why", FEW};
static const struct loss requeued = {"was requeued", MANY};
static const struct loss stopped = {"was stopped by a signal", MANY};

static const struct {
    const char *state;
    struct loss loss;
} endings[] = {
    {"CANCELLED", {"was cancelled", MANY}},
    {"PREEMPTED", {"was pre-empted", MANY, "choose a partition or QOS that is not pre-empted"}},
    {"NODE_FAIL", {"was lost with its node", MANY}},
    {"BOOT_FAIL", {"was lost with its node", MANY}},
    {"REVOKED", {"was revoked", MANY}},
    {"TIMEOUT",
     {"reached Slurm's time limit", FEW,
      "raise it with --slurm=--time=MINUTES, or end slow tries sooner with --timeout"}},
    {"DEADLINE", {"missed its deadline", FEW}},
    {"OUT_OF_MEMORY", {"ran out of memory", FEW, "ask for more with --slurm=--mem=SIZE"}},
    {"FAILED", {"failed", FEW}},
};

static const struct loss *ending_of(const struct slurm_job *job)
{
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_equal(job->state, endings[i].state))
            return &endings[i].loss;
    return NULL;
}

bool fate_is_final(const struct slurm_job *job)
{
    return ending_of(job) || text_starts_with(job->state, "COMPLET");
}

enum fate fate_of(const struct slurm_job *job, bool has_started, struct loss *loss)
{
    bool is_pending = text_equal(job->state, "PENDING"), failed = text_equal(job->state, "FAILED");
    const struct loss *ending = ending_of(job);
    if (text_starts_with(job->state, "REQUEUE") || text_equal(job->state, "SPECIAL_EXIT") ||
        (is_pending && (has_started || text_contains(job->reason, "requeued"))) ||
        (failed && job->exit_status == SCRIPT_RAN_BEFORE))
        ending = &requeued;
    else if (failed && job->exit_status == SCRIPT_STOPPED)
        ending = &stopped;
    if (ending) {
        *loss = *ending;
        return FATE_LOST;
    }
    if (text_equal(job->state, "COMPLETED"))
        return FATE_COMPLETED;
    return is_pending ? FATE_QUEUED : FATE_RUNNING;
}

bool fate_blames_setup(const struct slurm_job *job, const struct script_context *context,
                       const char *try_folder, const char *last_words, struct error *out)
{
    static const char moving[] = "it lies beside the journal, which --journal FILE moves";
    const char *node = *job->node ? job->node : "a node";
    switch (text_equal(job->state, "FAILED") ? job->exit_status : 0) {
    case SCRIPT_NO_TRY_FOLDER:
        return !error_set(out, "%s cannot see %s; %s a folder that all nodes share", node,
                          try_folder ? try_folder : context->folder,
                          try_folder ? "give -o" : "run inquest in");
    case SCRIPT_NO_SPOOL:
        return !error_set(out, "%s cannot see %s, which all nodes must share; %s", node,
                          context->spool, moving);
    case SCRIPT_NO_PROGRAM:
        return !error_set(out, "%s cannot see %s; run an inquest that all nodes share", node,
                          context->program);
    case SCRIPT_CANNOT_WRITE:
        return last_words
                   ? !error_set(out, "on %s: %s", node, last_words)
                   : !error_set(out, "%s cannot write to %s; %s", node, context->spool, moving);
    case EXIT_CANNOT_RUN:
    case EXIT_NOT_FOUND:
        return !error_set(out, "%s cannot run inquest (%s); inquest-static needs no libraries",
                          node, last_words ? last_words : "it gave no reason");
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
