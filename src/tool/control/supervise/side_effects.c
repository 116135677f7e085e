#include "tool/control/supervise/side_effects.h"

#include "tool/control/supervise/findings.h"

#include <sys/wait.h>

static void advise_running_alone(struct tracing *session, const struct message *problem)
{
    findings_advise_on_failure(
        session, problem,
        PHRASE("run-without-inquest",
               "if that could explain the failure, run the command without inquest"));
}

static void advise_on_wait(struct tracing *session, const struct task *task,
                           const struct message *effect)
{
    advise_running_alone(
        session, MESSAGE(session->arena, "wait-disturbed",
                         "tracing woke {process:message} from a wait, which {effect:message}",
                         findings_name(session, task->process->pid), effect));
}

// One of a kind is enough, and leaves room for others.
static bool is_first(struct tracing *session, enum side_effect effect)
{
    bool is_new = !(session->side_effects & effect);
    session->side_effects |= effect;
    return is_new;
}

void side_effects_after_wait(struct tracing *session, struct task *task)
{
    if (task->wait.ended_late && is_first(session, EFFECT_LATE_WAIT))
        advise_on_wait(session, task,
                       PHRASE("wait-ended-late", "then took up to twice its time-out"));
    if (task->wait.has_failed && is_first(session, EFFECT_BROKEN_WAIT))
        advise_on_wait(session, task, PHRASE("wait-interrupted", "failed with EINTR"));
    task->wait.ended_late = task->wait.has_failed = false;
}

void side_effects_at_end(struct tracing *session, const struct task *task, int status)
{
    const struct process *process = task->process;
    bool got_a_process = process->child_signal == ANY_SIGNAL;
    if (process->traits & TRAIT_TRACER && !task->calls_to_follow && !got_a_process &&
        WIFEXITED(status) && status != 0 && is_first(session, EFFECT_LATE_TRACER))
        advise_running_alone(session,
                             MESSAGE(session->arena, "tracer-not-watched",
                                     "{process:message} can call ptrace, which may have failed "
                                     "with EPERM because inquest traces the command",
                                     findings_name(session, process->pid)));
}

void side_effects_at_let_go(struct tracing *session, const struct message *how,
                            const struct message *remedy)
{
    findings_advise_on_failure(
        session,
        MESSAGE(session->arena, "not-watched",
                "{how:message}, so a crash in it or under it would go unseen", how),
        remedy);
}

void side_effects_at_hand_over(struct tracing *session, const struct process *process)
{
    if (is_first(session, EFFECT_LET_GO))
        side_effects_at_let_go(
            session,
            MESSAGE(session->arena, "let-go-to-tracer",
                    "{process:message} was let go to another tracer",
                    findings_name(session, process->pid)),
            PHRASE("run-without-tracer", "run it without that tracer to watch it too"));
}
