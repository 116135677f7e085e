// Observers' breakpoints and watchpoints: setting them, answering them and stepping over them.
#include "engine/base/text.h"
#include "tool/control/probe/leftovers.h"
#include "tool/control/supervise/observers.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static const double stop_timeout = 0.1; // seconds

static bool needs_trap_remover(const struct tracing *session)
{
    return session->options->mode == SUPERVISE_FOREGROUND && !session->options->stands_for_init;
}

static bool insure(struct tracing *session, const struct breakpoints *table,
                   const struct breakpoint *breakpoint)
{
    return !needs_trap_remover(session) ||
           trap_remover_add(&session->trap_remover, table, &breakpoint->patch);
}

void observers_inherit_traps(struct tracing *session, const struct process *process)
{
    const struct breakpoints *table = process->breakpoints;
    if (table && table->users == 1 && needs_trap_remover(session))
        trap_remover_add_all(&session->trap_remover, table);
}

static struct breakpoint_owner *owner_in(struct breakpoint *breakpoint, const void *owner)
{
    for (size_t i = 0; breakpoint && i < BREAKPOINT_OWNERS; i++)
        if (breakpoint->owners[i].owner == owner)
            return &breakpoint->owners[i];
    return NULL;
}

static bool host_is_x86(void)
{
    return arch_of_host() == &arch_x86_64 || arch_of_host() == &arch_i386;
}

bool observer_break_at(struct observer *self, struct process *process, uint64_t address, void *data)
{
    if (self->is_unasked && observers_have_withdrawn(process))
        return false;
    if (!process->breakpoints && host_is_x86())
        process->breakpoints = breakpoints_open(LIST_FIRST(&process->tasks)->tid);
    struct breakpoints *table = process->breakpoints;
    bool is_new = !breakpoints_find(table, address);
    struct breakpoint *breakpoint = breakpoints_note(table, address);
    struct breakpoint_owner *slot = owner_in(breakpoint, self);
    if (!slot && !(slot = owner_in(breakpoint, NULL)))
        return false;
    if (is_new && !insure(self->session, table, breakpoint)) {
        breakpoint->is_unmapped = true;
        return false;
    }
    *slot = (struct breakpoint_owner){.owner = self, .data = data};
    breakpoint_plant(table, breakpoint, true);
    return breakpoint->is_planted;
}

void observer_unbreak(struct observer *self, struct process *process, uint64_t address)
{
    struct breakpoint *breakpoint = breakpoints_find(process->breakpoints, address);
    struct breakpoint_owner *slot = owner_in(breakpoint, self);
    if (!slot)
        return;
    slot->owner = NULL;
    bool is_wanted = false;
    for (size_t i = 0; i < BREAKPOINT_OWNERS; i++)
        is_wanted |= breakpoint->owners[i].owner != NULL;
    if (!is_wanted)
        breakpoint_plant(process->breakpoints, breakpoint, false);
}

int observer_watch(struct observer *self, struct process *process, struct watchpoint watchpoint)
{
    for (int i = 0; i < WATCHPOINTS && host_is_x86(); i++) {
        if (process->watchpoints[i].size)
            continue;
        process->watchpoints[i] = watchpoint;
        process->watchers[i] = self;
        process->watch_version++;
        return i;
    }
    return -1;
}

void observer_unwatch(struct process *process, unsigned index)
{
    process->watchpoints[index].size = 0;
    process->watch_version++;
}

static int trap_code(int tid)
{
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, tid, NULL, &info);
    return info.si_code;
}

// Puts the pc back on the breakpoint that the task has met, if it has met one.
static struct breakpoint *take_trap(struct task *task, struct live_registers *registers)
{
    struct breakpoint *breakpoint =
        breakpoints_find(task->process->breakpoints, live_pc(registers) - 1);
    if (!breakpoint)
        return NULL;
    // A thread has at most one SIGTRAP pending, so ours may bear the marks of one that it blocked.
    bool was_blocked = observers_restore_mask(task), is_plain = trap_code(task->tid) == SI_KERNEL;
    if (!is_plain && !was_blocked)
        return NULL;
    task->owes_sigtrap |= !is_plain;
    live_set_pc(registers, breakpoint->patch.address);
    live_registers_write(registers);
    return breakpoint;
}

// A hit on one that has since been removed or replaced is dropped.
static bool answer_watchpoints(struct task *task, struct live_registers *registers)
{
    struct process *process = task->process;
    unsigned hits = task->watch_version ? watchpoints_take_hits(task->tid) : 0;
    for (unsigned i = 0; i < WATCHPOINTS; i++) {
        struct observer *watcher = process->watchers[i];
        if (hits >> i & 1 && process->watchpoints[i].size &&
            process->watchpoints[i].address == task->watched[i] && watcher->at_watchpoint)
            watcher->at_watchpoint(watcher, task, registers, i);
    }
    return hits != 0;
}

bool observers_at_trap(struct tracing *session, struct task *task, struct live_registers *registers)
{
    struct breakpoint *breakpoint = take_trap(task, registers);
    if (!breakpoint)
        return answer_watchpoints(task, registers);
    uint64_t address = breakpoint->patch.address, sp = live_sp(registers);
    bool was_told = task->unpassed_pc == address && task->unpassed_sp == sp;
    for (size_t i = 0; i < BREAKPOINT_OWNERS && !was_told && live_pc(registers) == address; i++) {
        struct observer *owner = breakpoint->owners[i].owner;
        if (owner)
            owner->at_breakpoint(owner, task, registers, breakpoint->owners[i].data);
    }
    task->is_at_breakpoint = live_pc(registers) == address;
    task->unpassed_pc = task->is_at_breakpoint ? address : 0;
    task->unpassed_sp = sp;
    return true;
}

// To wake a sleeper could spoil its wait, so one that wakes just now may pass the place unseen.
static void stop_running_threads(const struct task *task)
{
    SCRATCH_ARENA(scratch);
    id_list stopping = {0};
    process_for_each_task (other, task->process) {
        if (other == task || other->is_held ||
            !text_starts_with((const char *)proc_read(&scratch, other->tid, "syscall").data,
                              "running"))
            continue;
        task_interrupt(other);
        must_push(&scratch, &stopping, other->tid);
    }
    double deadline = monotonic_seconds() + stop_timeout;
    vector_for_each (tid, &stopping)
        live_await_stop(*tid, deadline);
}

// Code built with -fcf-protection begins each function with a mark that does nothing.
static bool skip_landing_mark(const struct breakpoint *breakpoint, struct live_registers *registers)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    if (memcmp(breakpoint->patch.code, endbr64, sizeof endbr64) != 0)
        return false;
    live_set_pc(registers, breakpoint->patch.address + sizeof endbr64);
    return live_registers_write(registers);
}

static bool push_and_go(struct live_registers *registers, uint64_t value, uint64_t pc)
{
    const struct arch *arch = registers->arch;
    uint64_t sp = live_sp(registers) - sizeof value;
    if (sp % PAGE > PAGE - 2 * sizeof value ||
        !live_write(registers->tid, sp, &value, sizeof value))
        return false; // the next page may be a guard, where it must fault
    live_set_slot(registers, arch->registers[arch->sp].prstatus_slot, sp);
    live_set_pc(registers, pc);
    return live_registers_write(registers);
}

// Most other functions begin by pushing a register.
static bool do_push(const struct task *task, const struct breakpoint *breakpoint,
                    struct live_registers *registers)
{
    const struct arch *arch = registers->arch;
    const uint8_t *code = breakpoint->patch.code;
    unsigned has_prefix = code[0] == 0x41; // for r8 to r15
    if (arch != &arch_x86_64 || (code[has_prefix] & 0xf8) != 0x50 || task->watch_version)
        return false;
    unsigned number = arch_x86_dwarf_number(arch, has_prefix * 8 + (code[has_prefix] & 7));
    uint64_t value = live_slot(registers, arch->registers[number].prstatus_slot);
    return push_and_go(registers, value, breakpoint->patch.address + has_prefix + 1);
}

static bool has_shadow_stack(int tid)
{
    enum { SHADOW_STACK_SET = 0x204 };
    uint64_t pointer;
    return ptrace(PTRACE_GETREGSET, tid, (long)SHADOW_STACK_SET,
                  &(struct iovec){&pointer, sizeof pointer}) == 0;
}

// The loader's hook is a bare `ret`, and a place that throws is a call.
static bool do_call_or_return(const struct task *task, const struct breakpoint *breakpoint,
                              struct live_registers *registers)
{
    const struct arch *arch = registers->arch;
    struct bytes code = {breakpoint->patch.code, PATCH_CONTEXT};
    bool returns = code.data[0] == 0xc3, is_direct = code.data[0] == 0xe8;
    bool is_by_slot = code.data[0] == 0xff && code.data[1] == 0x15;
    if (arch != &arch_x86_64 || !(returns || is_direct || is_by_slot) || task->watch_version ||
        has_shadow_stack(task->tid))
        return false;
    uint64_t next = breakpoint->patch.address + 5 + is_by_slot, sp = live_sp(registers);
    uint64_t target = next + (uint64_t)sign_extend(bytes_u32(code, 1 + is_by_slot), 4);
    if (!is_direct &&
        live_read(task->tid, returns ? sp : target, &target, sizeof target) != sizeof target)
        return false;
    if (target >> 47) // which must fault here, and not there
        return false;
    if (!returns)
        return push_and_go(registers, next, target);
    live_set_slot(registers, arch->registers[arch->sp].prstatus_slot, sp + sizeof target);
    live_set_pc(registers, target);
    return live_registers_write(registers);
}

// glibc's `write` and its like begin with `cmpb $0, distance(%rip)`.
static bool do_compare(const struct task *task, const struct breakpoint *breakpoint,
                       struct live_registers *registers)
{
    enum { SIZE = 7, FLAGS_SLOT = 18, ARITHMETIC = 0x8d5, PARITY = 4, ZERO = 0x40, SIGN = 0x80 };
    struct bytes code = {breakpoint->patch.code, SIZE};
    uint64_t next = breakpoint->patch.address + SIZE;
    uint8_t byte;
    if (registers->arch != &arch_x86_64 || code.data[0] != 0x80 || code.data[1] != 0x3d ||
        code.data[6] || task->watch_version ||
        !live_read(task->tid, next + (uint64_t)sign_extend(bytes_u32(code, 2), 4), &byte, 1))
        return false;
    uint64_t flags = (byte & SIGN) | (byte ? 0 : ZERO) | (__builtin_parity(byte) ? 0 : PARITY);
    live_set_slot(registers, FLAGS_SLOT, (live_slot(registers, FLAGS_SLOT) & ~ARITHMETIC) | flags);
    live_set_pc(registers, next);
    return live_registers_write(registers);
}

static bool step_over(struct task *task, struct breakpoint *breakpoint)
{
    struct live_registers registers;
    if (!live_registers_read(task->tid, &registers) ||
        live_pc(&registers) != breakpoint->patch.address ||
        skip_landing_mark(breakpoint, &registers) || do_push(task, breakpoint, &registers) ||
        do_compare(task, breakpoint, &registers) || do_call_or_return(task, breakpoint, &registers))
        return true;
    struct bytes call = registers.arch->syscalls.call_instruction;
    bool is_call = memcmp(breakpoint->patch.code, call.data, call.size) == 0; // which may block
    stop_running_threads(task);
    breakpoint_plant(task->process->breakpoints, breakpoint, false);
    siginfo_t stop = {0};
    bool has_stepped;
    do { // a string instruction takes a step for each element
        live_request(is_call ? PTRACE_SYSCALL : PTRACE_SINGLESTEP, task->tid, 0);
        waitid(P_PID, task->tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
        has_stepped = stop.si_code == CLD_TRAPPED && stop.si_status == SIGTRAP &&
                      trap_code(task->tid) == TRAP_TRACE && waitpid(task->tid, NULL, __WALL) > 0 &&
                      live_registers_read(task->tid, &registers);
        if (has_stepped)
            observers_restore_mask(task);
    } while (has_stepped && !answer_watchpoints(task, &registers) &&
             live_pc(&registers) == breakpoint->patch.address &&
             (breakpoint->patch.code[0] | 1) == 0xf3);
    for (size_t i = 0; i < BREAKPOINT_OWNERS; i++)
        if (breakpoint->owners[i].owner)
            breakpoint_plant(task->process->breakpoints, breakpoint, true);
    if (stop.si_status == STOP_AT_CALL)
        task->unpassed_pc = 0;
    return has_stepped;
}

static void repay_sigtrap(struct task *task)
{
    if (task->owes_sigtrap)
        syscall(SYS_tgkill, task->process->pid, task->tid, SIGTRAP);
    task->owes_sigtrap = false;
}

bool observers_pass_traps(struct tracing *session, struct task *task)
{
    struct process *process = task->process;
    leftovers_remove(process->breakpoints, task->tid);
    if (task->watch_version != process->watch_version) {
        task->watch_version = process->watch_version;
        watchpoints_write(task->tid, process->watchpoints);
        for (size_t i = 0; i < WATCHPOINTS; i++)
            task->watched[i] = process->watchpoints[i].address;
    }
    if (!task->is_at_breakpoint) {
        repay_sigtrap(task);
        return true;
    }
    task->is_at_breakpoint = false;
    struct breakpoint *breakpoint = breakpoints_find(process->breakpoints, task->unpassed_pc);
    bool has_passed = !breakpoint || !breakpoint->is_planted || step_over(task, breakpoint);
    repay_sigtrap(task);
    if (has_passed)
        task->unpassed_pc = 0;
    return has_passed;
}

static bool trap_is_pending(int tid)
{
    return proc_status_has_signal(tid, "SigPnd", SIGTRAP) &&
           !proc_status_has_signal(tid, "SigBlk", SIGTRAP);
}

int observers_before_detach(struct task *task, int stop, double deadline)
{
    struct live_registers registers;
    if (!task->process->breakpoints && !task->watch_version)
        return stop;
    breakpoints_lift_all(task->process->breakpoints);
    leftovers_remove(task->process->breakpoints, task->tid);
    // A stop that we asked for is reported ahead of the signal.
    while (stop >> 8 == PTRACE_EVENT_STOP && trap_is_pending(task->tid)) {
        live_request(PTRACE_CONT, task->tid, 0);
        stop = live_await_stop(task->tid, deadline);
    }
    bool is_ours = stop == SIGTRAP && live_registers_read(task->tid, &registers) &&
                   (take_trap(task, &registers) || watchpoints_take_hits(task->tid));
    if (task->watch_version)
        watchpoints_write(task->tid, (struct watchpoint[WATCHPOINTS]){0});
    repay_sigtrap(task);
    return is_ours ? 0 : stop;
}
