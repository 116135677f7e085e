#include "tool/control/supervise/findings.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"

enum { REPORT_LIMIT = 100, DOUBT_LIMIT = 3, RED_ZONE = 128 };
static const double stop_patience = 1; // seconds

void findings_stop_threads(struct process *process, const struct task *current)
{
    process_for_each_task (task, process)
        if (task != current)
            task_interrupt(task);
    double deadline = monotonic_seconds() + stop_patience;
    process_for_each_task (task, process)
        if (task != current)
            live_await_stop(task->tid, deadline);
}

// A handler may have written over the stack. Stacks that adjoin, as fibers' do, are left as they
// are.
static void put_stack_back(struct arena *arena, struct live_process *live,
                           const struct fault_record *record)
{
    uint64_t end = record->stack_address + record->stack_size;
    const struct mapping *mapping = snapshot_mapping_at(&live->snapshot, record->stack_address);
    if (mapping)
        end = min_u64(end, mapping->end);
    vector_for_each (thread, &live->snapshot.threads) {
        uint64_t sp = thread->registers.value[live->snapshot.arch->sp];
        if (sp > record->stack_address + RED_ZONE && thread->id != record->thread.id)
            end = min_u64(end, sp - RED_ZONE);
    }
    live_keep(arena, live, record->stack_address,
              (struct bytes){record->stack, end - record->stack_address});
}

// Puts back what was saved at the fault. Whatever else is read is marked as it may have changed.
static void restore(struct arena *arena, struct live_process *live,
                    const struct fault_record *record, bool with_data)
{
    if (record->image) {
        live_image_restore(arena, record->image, with_data, live);
    } else {
        live_read_mappings(arena, live);
        must_push(arena, &live->snapshot.threads, record->thread);
        live_add_threads(arena, live, record->thread.id);
    }
    put_stack_back(arena, live, record);
    live_seal(live);
    if (record->has_run_on)
        live_mark_stale(live);
    if (record->has_run_on && !record->image)
        must_push(arena, &live->snapshot.incomplete,
                  OLD_SENTENCE(
                      "the process ran on after this moment: all but this thread's stack was read "
                      "later, the other threads too"));
    else if (!with_data)
        must_push(arena, &live->snapshot.incomplete,
                  OLD_SENTENCE("the process ran on after this moment: its heap was read later"));
}

static enum crash_kind kind_without_stack(struct fault fault)
{
    switch (fault.signal) {
    case 0:
        return CRASH_HANG;
    case SIGKILL:
        return CRASH_KILLED;
    case SIGSEGV:
        return fault.has_address ? CRASH_BAD_ACCESS : CRASH_OTHER;
    case SIGABRT:
        return CRASH_ABORT;
    case SIGBUS:
        return CRASH_BUS_ERROR;
    case SIGFPE:
        return CRASH_ARITHMETIC;
    case SIGILL:
        return CRASH_ILLEGAL_INSTRUCTION;
    default:
        return CRASH_OTHER;
    }
}

static void give_plain_crash(struct session *session, struct report_process *process,
                             struct fault fault)
{
    struct arena *arena = session->arena;
    struct report_crash *crash = must(report_crash_new(arena, kind_without_stack(fault)));
    crash->signal = fault.signal ? signal_name(arena, fault.signal) : NULL;
    crash->has_address = fault.has_address;
    crash->address = fault.address;
    if (!fault.signal)
        crash->summary =
            message_printf(arena, "it had not ended after %g s", session->options->timeout);
    else if (fault.has_address)
        crash->summary = message_printf(arena, "%s at %#lx", crash->signal, fault.address);
    else
        crash->summary = OLD_SENTENCE(crash->signal);
    if (process->threads.count && process->threads.items[0].frames.count)
        crash->frame = 0;
    process->crash = crash;
    report_sign(arena, process);
}

struct report_process *findings_unseen(struct session *session, int pid, struct fault fault,
                                       const char *why)
{
    struct arena *arena = session->arena;
    struct report_process *process = must(arena_new(arena, struct report_process));
    process->pid = pid;
    process->name = proc_name(arena, pid);
    word_list command = proc_words(arena, pid, "cmdline");
    char *const *words =
        command.count || pid != session->command.pid ? command.items : session->options->argv;
    for (; *words; words++)
        must_push(arena, &process->command, arena_printf(arena, "%s", *words));
    if (!process->name && process->command.count)
        process->name = path_base_name(process->command.items[0]);
    must_push(arena, &process->incomplete, message_printf(arena, "%s", why));
    give_plain_crash(session, process, fault);
    return process;
}

// What to examine: a recorded moment, or else the present.
struct occasion {
    const struct fault_record *record;
    bool without_data; // of the record's image
    struct fault fault;
    bool is_panic;
    const char *panic_message;
};

static struct report_process *examine_task(struct session *session, const struct task *task,
                                           struct occasion occasion)
{
    SCRATCH_ARENA(scratch);
    struct live_process live;
    int pid = task->process->pid;
    if (!live_open(&scratch, &live, pid, task->tid)) {
        struct report_process *process = findings_unseen(
            session, pid, occasion.fault, "its memory cannot be read, so there is no stack");
        if (!proc_has_exited(task->tid))
            must_push(
                session->arena, &process->advice,
                (struct report_advice){
                    "undumpable",
                    OLD_SENTENCE("it has made itself undumpable, or its file is not readable"),
                    OLD_SENTENCE("run inquest as root to see inside it"), NO_MODULE});
        return process;
    }
    if (occasion.record) {
        restore(&scratch, &live, occasion.record, !occasion.without_data);
    } else {
        live_read_mappings(&scratch, &live);
        live_add_threads(&scratch, &live, task->tid);
    }
    live.snapshot.fault = occasion.fault;
    live.snapshot.is_first_fault = occasion.record != NULL;
    live.snapshot.is_panicking = occasion.is_panic;
    live.snapshot.panic_message = occasion.panic_message;

    struct error err;
    struct report_process *process =
        examine(session->arena, &live.snapshot, &session->options->examine, &err);
    live_close(&live);
    if (!process)
        return findings_unseen(session, pid, occasion.fault, err.message);
    if (!process->crash)
        give_plain_crash(session, process, occasion.fault);
    return process;
}

struct report_process *findings_at_fault(struct session *session, const struct task *task,
                                         const struct fault_record *record)
{
    struct occasion occasion = {.record = record, .fault = record->fault};
    struct report_process *process = examine_task(session, task, occasion);
    if (!process->crash->heap_damage.count || !record->image || live_image_is_whole(record->image))
        return process;
    // A heap that is part old and part new may look damaged where it is not.
    occasion.without_data = true;
    return examine_task(session, task, occasion);
}

struct report_process *findings_as_is(struct session *session, const struct task *task, int signal)
{
    return examine_task(session, task, (struct occasion){.fault.signal = signal});
}

struct report_process *findings_at_panic(struct session *session, const struct task *task,
                                         const struct panic *panic)
{
    return examine_task(session, task,
                        (struct occasion){.record = panic ? panic->record : NULL,
                                          .is_panic = true,
                                          .panic_message = panic ? panic->message : NULL});
}

const char *findings_place(struct session *session, const struct report_frame *frame)
{
    if (!frame || !frame->function)
        return "";
    return frame->file ? arena_printf(session->arena, " in %s (%s:%u)", frame->function,
                                      frame->file, frame->line)
                       : arena_printf(session->arena, " in %s", frame->function);
}

bool findings_have_room(struct session *session)
{
    return ++session->crash_count <= REPORT_LIMIT;
}

void findings_add(struct session *session, struct report_process *process, enum relevance relevance)
{
    const struct supervise_hooks *hooks = &session->options->hooks;
    const struct process *parent = tree_parent(&session->tree, process->pid);
    if (parent)
        process->started_by = proc_name(session->arena, parent->pid);
    must_push(&session->scratch, &session->findings,
              (struct held_report){.process = process, .relevance = relevance});
    session->command_judged |= process->pid == session->command.pid;
    if (hooks->after_crash)
        hooks->after_crash(hooks->context, process->pid, process);
    struct supervise_delegate *delegate = session->options->delegate;
    if (delegate && delegate->after_finding)
        delegate->after_finding(delegate, process);
}

void findings_add_detail(struct session *session, struct report_process *process,
                         const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const char *detail = arena_vprintf(session->arena, format, values);
    va_end(values);
    must_push(session->arena, &process->crash->details, OLD_SENTENCE(detail));
}

void findings_advise(struct session *session, const char *id, const char *problem,
                     const char *remedy)
{
    vector_for_each (said, &session->result->advice)
        if (text_equal(OLD_WORDS(said->problem), problem))
            return;
    must_push(session->arena, &session->result->advice,
              (struct report_advice){id, OLD_SENTENCE(problem), OLD_SENTENCE(remedy), NO_MODULE});
}

bool findings_want_doubt(const struct session *session)
{
    return session->doubts.count < DOUBT_LIMIT && !session->crash_count;
}

void findings_doubt(struct session *session, const char *id, const char *problem,
                    const char *remedy)
{
    if (findings_want_doubt(session))
        must_push(
            &session->scratch, &session->doubts,
            (struct report_advice){id, OLD_SENTENCE(problem), OLD_SENTENCE(remedy), NO_MODULE});
}

const char *findings_name(struct session *session, int pid)
{
    SCRATCH_ARENA(scratch);
    const char *name = proc_name(&scratch, pid);
    return arena_printf(session->arena, "%s (pid %d)", name ? name : "a process", pid);
}

void findings_conclude(struct session *session)
{
    struct supervise_result *result = session->result;
    bool failed = result->wait_status != 0 && !result->interrupted_by, unexplained = failed;
    vector_for_each (finding, &session->findings)
        unexplained &= finding->relevance != ALWAYS_SHOWN;
    vector_for_each (finding, &session->findings)
        if (finding->relevance == ALWAYS_SHOWN || unexplained ||
            (failed && finding->relevance == SHOWN_ON_FAILURE))
            must_push(session->arena, &result->processes, finding->process);
    vector_for_each (doubt, &session->doubts)
        if (unexplained)
            findings_advise(session, doubt->id, OLD_WORDS(doubt->problem),
                            OLD_WORDS(doubt->remedy));
    if (failed && session->unreported_kills)
        findings_advise(session, "too-many-kills",
                        arena_printf(session->arena, "%'zu more killed process%s not shown",
                                     session->unreported_kills,
                                     session->unreported_kills == 1 ? " is" : "es are"),
                        "run a smaller part of the command");
    if (session->crash_count > REPORT_LIMIT)
        findings_advise(session, "too-many-crashes",
                        arena_printf(session->arena,
                                     "only the first %d of %'zu processes are shown", REPORT_LIMIT,
                                     session->crash_count),
                        "fix these, or run a smaller part of the command");
}
