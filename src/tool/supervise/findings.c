#include "tool/supervise/findings.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/dump/live.h"
#include "tool/dump/live_proc.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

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

static void add_thread(struct arena *arena, struct live_process *live, int tid)
{
    struct live_registers registers;
    if (live_registers_read(tid, &registers)) {
        struct thread_state thread;
        live_thread_state(&registers, must(arena_new(arena, struct vectors)), &thread);
        must_push(arena, &live->snapshot.threads, thread);
        live->snapshot.arch = registers.abi->arch;
    } else if (!proc_has_exited(tid)) {
        live_add_unstopped_thread(arena, live, tid);
    }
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
    live_seal(live);
    if (record->fate != FAULT_OPEN)
        live_mark_stale(live);
}

static void add_threads(struct arena *arena, struct live_process *live, const struct task *task,
                        const struct fault_record *record)
{
    int first = record ? record->thread.id : task->tid;
    if (record)
        must_push(arena, &live->snapshot.threads, record->thread);
    else
        add_thread(arena, live, first);
    id_list all = proc_threads(arena, task->process->pid);
    vector_for_each (tid, &all)
        if (*tid != first)
            add_thread(arena, live, *tid);
    live_name_threads(arena, live);
    if (record)
        put_stack_back(arena, live, record);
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
            arena_printf(arena, "it had not ended after %g s", session->options->timeout);
    else if (fault.has_address)
        crash->summary = arena_printf(arena, "%s at %#lx", crash->signal, fault.address);
    else
        crash->summary = crash->signal;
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
    must_push(arena, &process->incomplete, arena_printf(arena, "%s", why));
    give_plain_crash(session, process, fault);
    return process;
}

static struct report_process *examine_task(struct session *session, const struct task *task,
                                           const struct fault_record *record, struct fault fault)
{
    SCRATCH_ARENA(scratch);
    struct live_process live;
    int pid = task->process->pid;
    if (!live_open(&scratch, &live, pid, task->tid)) {
        struct report_process *process =
            findings_unseen(session, pid, fault, "its memory cannot be read, so there is no stack");
        if (!proc_has_exited(task->tid))
            must_push(
                session->arena, &process->advice,
                (struct report_advice){"undumpable",
                                       "it has made itself undumpable, or its file is not readable",
                                       "run inquest as root to see inside it", NO_MODULE});
        return process;
    }
    live_read_mappings(&scratch, &live);
    add_threads(&scratch, &live, task, record);
    live.snapshot.fault = fault;
    live.snapshot.is_first_fault = record != NULL;

    struct error err;
    struct report_process *process =
        examine(session->arena, &live.snapshot, &session->options->examine, &err);
    live_close(&live);
    if (!process)
        return findings_unseen(session, pid, fault, err.message);
    if (!process->crash)
        give_plain_crash(session, process, fault);
    return process;
}

struct report_process *findings_at_fault(struct session *session, const struct task *task,
                                         const struct fault_record *record)
{
    return examine_task(session, task, record, record->fault);
}

struct report_process *findings_as_is(struct session *session, const struct task *task, int signal)
{
    return examine_task(session, task, NULL, (struct fault){.signal = signal});
}

bool findings_have_room(struct session *session)
{
    return ++session->crash_count <= REPORT_LIMIT;
}

void findings_add(struct session *session, struct report_process *process, bool only_on_failure)
{
    const struct supervise_hooks *hooks = &session->options->hooks;
    const struct process *parent = tree_parent(&session->tree, process->pid);
    if (parent)
        process->started_by = proc_name(session->arena, parent->pid);
    must_push(&session->scratch, &session->findings,
              (struct held_report){process, only_on_failure});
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
    must_push(session->arena, &process->crash->details, detail);
}

void findings_advise(struct session *session, const char *id, const char *problem,
                     const char *remedy)
{
    vector_for_each (said, &session->result->advice)
        if (text_equal(said->problem, problem))
            return;
    must_push(session->arena, &session->result->advice,
              (struct report_advice){id, problem, remedy, NO_MODULE});
}

bool findings_want_doubt(const struct session *session)
{
    return session->doubts.count < DOUBT_LIMIT && !session->crash_count;
}

void findings_doubt(struct session *session, const char *id, const char *problem,
                    const char *remedy)
{
    if (findings_want_doubt(session))
        must_push(&session->scratch, &session->doubts,
                  (struct report_advice){id, problem, remedy, NO_MODULE});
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
    bool unexplained = result->wait_status != 0 && !result->interrupted_by;
    vector_for_each (finding, &session->findings)
        unexplained &= finding->only_on_failure;
    vector_for_each (finding, &session->findings)
        if (unexplained || !finding->only_on_failure)
            must_push(session->arena, &result->processes, finding->process);
    vector_for_each (doubt, &session->doubts)
        if (unexplained)
            findings_advise(session, doubt->id, doubt->problem, doubt->remedy);
    if (session->crash_count > REPORT_LIMIT)
        findings_advise(session, "too-many-crashes",
                        arena_printf(session->arena,
                                     "only the first %d of %'zu processes are shown", REPORT_LIMIT,
                                     session->crash_count),
                        "fix these, or run a smaller part of the command");
}
