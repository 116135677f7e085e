// Keeps the breakpoints that nobody asked for harmless and cheap.
//
// A trap in a thread that blocks SIGTRAP unblocks it, and a trap where the signal is blocked or
// ignored resets its action. The kernel keeps no trace of either. So these breakpoints are in only
// while the action is the default and the mask can be put back, which signal_filter.h sees to.
#include "engine/base/text.h"
#include "tool/control/probe/signal_filter.h"
#include "tool/control/supervise/observers.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"

#include <math.h>
#include <signal.h>

enum {
    MOST_CREDIT = 64,      // in stops
    CREDIT_A_SECOND = 600, // about a thirtieth of the time
    FILTER_COST = 12,
    OVERDRAFT = 192, // for programs that are new in this run, and for alarms
};

// Our own work earns nothing, or a stop that is slow enough would pay for the next.
static double earning_seconds(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return monotonic_seconds() - (double)used.tv_sec - (double)used.tv_nsec / 1e9;
}

static bool spend(struct tracing *session, double stops, double overhead, double overdraft)
{
    struct unasked_watch *unasked = &session->unasked;
    double now = earning_seconds(), earning = fmax(now - unasked->credited_at - overhead, 0);
    unasked->spent = fmax(unasked->spent - earning * CREDIT_A_SECOND, 0);
    unasked->credited_at = now;
    bool has_enough = unasked->spent + stops <= MOST_CREDIT + overdraft;
    unasked->spent += has_enough ? stops : 0;
    return has_enough;
}

bool observer_may_stop(struct observer *self, double overhead)
{
    return spend(self->session, 1, overhead, 0);
}

static bool has_witness(const struct process *process)
{
    return process->breakpoints && process->breakpoints->has_witness;
}

bool observers_restore_mask(const struct task *task)
{
    return has_witness(task->process) && signal_witnesses_restore(task->tid);
}

// Takes out the loader's breakpoint if nobody follows modules, and with `all`, those unasked for.
static void take_out(struct tracing *session, struct process *process, bool all)
{
    breakpoints_for_each (breakpoint, process->breakpoints) {
        for (size_t i = 0; i < BREAKPOINT_OWNERS; i++) {
            struct observer *owner = breakpoint->owners[i].owner;
            if (owner && ((all && owner->is_unasked) ||
                          (owner == &session->loader_observer && !process->module_followers)))
                observer_unbreak(owner, process, breakpoint->patch.address);
        }
    }
}

// Each library takes two stops, and the list of all mappings is read, with each thread's stack.
bool observer_may_follow(struct observer *self, struct process *process)
{
    double cost = 4 + (double)process->code_count / 4 + (double)process->task_count / 32;
    if (spend(self->session, cost, 0, OVERDRAFT))
        return true;
    process->module_followers &= ~(1U << self->slot);
    take_out(self->session, process, false);
    return false;
}

static void withdraw(struct tracing *session, struct process *process)
{
    process->breakpoints->is_withdrawn = session->unasked.has_withdrawn = true;
    for (size_t i = 0; i < session->observer_count; i++)
        process->module_followers &= ~((unsigned)session->observers[i]->is_unasked << i);
    take_out(session, process, true);
}

bool observers_have_withdrawn(const struct process *process)
{
    return process->breakpoints && process->breakpoints->is_withdrawn;
}

static const struct signal_sites *sites_in(struct tracing *session, const char *file,
                                           bool is_c_library)
{
    struct stat status;
    if (stat(file, &status) != 0)
        return NULL;
    struct signal_sites *sites = map_get(&session->unasked.sites, traits_file_key(&status));
    if (sites)
        return sites;
    SCRATCH_ARENA(scratch);
    const struct elf *elf = elf_open(&scratch, NULL, file, NULL);
    if (!elf)
        return NULL;
    sites = must(arena_new(&session->scratch, struct signal_sites));
    signal_sites_find(elf, is_c_library, sites);
    must(map_put(&session->scratch, &session->unasked.sites, traits_file_key(&status), sites));
    return sites;
}

static bool install_filters(struct observer *self, struct task *task,
                            const struct live_registers *registers)
{
    static const char *const c_libraries[] = {"libc.so", "libc-2.", "libpthread", "ld-musl-", NULL};
    SCRATCH_ARENA(scratch);
    struct live_process live = {.tid = task->tid};
    live_read_mappings(&scratch, &live);
    const char *program = proc_link(&scratch, task->tid, "exe");
    vector_for_each (mapping, &live.snapshot.mappings) {
        if (!(mapping->access & MAY_EXECUTE) || !mapping->path)
            continue;
        bool is_program = text_starts_with(program, mapping->path);
        if (!is_program && !text_starts_with_any(path_base_name(mapping->path), c_libraries))
            continue;
        const char *file = must(arena_printf(&scratch, "%s%s",
                                             proc_path(task->tid, is_program ? "exe" : "root").text,
                                             is_program ? "" : mapping->path));
        const struct signal_sites *sites = sites_in(self->session, file, !is_program);
        if (!sites)
            return false;
        if (!sites->count || sites->code_start - mapping->file_offset >= PAGE)
            continue;
        uint64_t alarm =
            signal_filter_install(sites, mapping, registers, task->process->breakpoints->memory_fd);
        if (!alarm || !observer_break_at(self, task->process, alarm, NULL))
            return false;
    }
    return true;
}

// The breakpoint at the start has its observer as data, and an alarm has none.
static void at_breakpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data)
{
    struct tracing *session = self->session;
    struct process *process = task->process;
    if (data) {
        observer_unbreak(self, process, live_pc(registers));
        if (process->task_count > 1 || !install_filters(self, task, registers))
            withdraw(session, process);
        else
            OBSERVERS_TELL(session, at_start, task);
        return;
    }
    if (!signal_call_is_harmless(registers, session->traits.may_trace_all) ||
        !spend(session, 1, 0, OVERDRAFT))
        withdraw(session, process);
    live_set_pc(registers, live_pc(registers) + 1);
    live_registers_write(registers);
}

// Where the libraries are mapped and none of their code has run. glibc's loader begins with the
// call that maps them; musl's leaves their constructors to the program.
static uint64_t start_of(const struct live_registers *registers)
{
    static const uint8_t first_call[] = {0x48, 0x89, 0xe7, 0xe8}; // mov %rsp, %rdi; call
    SCRATCH_ARENA(scratch);
    uint8_t code[12] = {0}; // a landing mark may come first
    live_read(registers->tid, live_pc(registers), code, sizeof code);
    for (size_t at = 0; at <= 4; at += 4)
        if (memcmp(code + at, first_call, sizeof first_call) == 0 && (at == 0 || code[0] == 0xf3))
            return live_pc(registers) + at + sizeof first_call + sizeof(uint32_t);
    struct snapshot start = {.arch = &arch_x86_64,
                             .auxv = proc_read(&scratch, registers->tid, "auxv")};
    return snapshot_auxv(&start, AT_ENTRY);
}

static bool minds_sigtrap(const struct task *task)
{
    return proc_signals_with_actions(task->tid) >> (SIGTRAP - 1) & 1;
}

bool observer_begin_unasked(struct observer *self, struct task *task, double cost)
{
    struct tracing *session = self->session;
    struct process *process = task->process;
    struct live_registers registers;
    if (cost > 0 && !spend(session, cost, 0, process->traits & TRAIT_NEW ? OVERDRAFT : 0))
        return false;
    if (has_witness(process))
        return true;
    if (!live_registers_read(task->tid, &registers) || registers.arch != &arch_x86_64 ||
        !signal_witnesses_hold(task->tid) || minds_sigtrap(task))
        return false;
    if (session->options->observers[0]) // it steers the run, with breakpoints of its own
        return true;
    // In a flood, one that is not rationed goes by the program's earlier runs, none of which cared.
    if (cost == 0 && !spend(session, FILTER_COST, 0, 0) && !(process->traits & TRAIT_NEW) &&
        !session->unasked.has_withdrawn)
        return true;
    struct observer *guard = &session->unasked.observer;
    *guard =
        (struct observer){.session = session, .is_unasked = true, .at_breakpoint = at_breakpoint};
    if (!observer_break_at(guard, process, start_of(&registers), guard))
        return false;
    process->breakpoints->has_witness = true;
    return true;
}

// For code that makes its system calls in a way that the filter has missed.
void observers_check_sigtrap(struct tracing *session, struct task *task)
{
    struct process *process = task->process;
    if (process->breakpoints && !process->breakpoints->is_withdrawn && minds_sigtrap(task))
        withdraw(session, process);
}

// A parent whose child is closed to us is undumpable itself, and its next children need no traps.
void observers_check_child(struct tracing *session, struct process *parent,
                           const struct process *child)
{
    if (parent->breakpoints && child->breakpoints && child->breakpoints->leftovers)
        withdraw(session, parent);
}
