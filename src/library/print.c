// inquest_print_backtrace, for a debugger or for a runtime's own fatal error.
#include "library/crash_report.h"
#include "library/debugger.h"
#include "library/host.h"
#include "library/inspection.h"
#include "library/side_stack.h"
#include "library/timer.h"
#include "library/watchdog.h"

#include <string.h>
#include <unistd.h>

// Nothing in a program need call these, and a debugger must find them all the same.
#if __has_attribute(retain)
#define KEPT __attribute__((noinline, used, retain))
#else
#define KEPT __attribute__((noinline, used))
#endif

struct printing {
    struct self_inspection inspection;
    uint64_t pc, sp, fp; // if the caller gave them
    bool is_inferred;
};

static void prepare(struct self_inspection *inspection)
{
    struct printing *printing = CONTAINER_OF(inspection, struct printing, inspection);
    struct self *self = &inspection->self;
    const struct arch *arch = self->space->arch;
    struct registers *registers = &self->snapshot.threads.items[0].registers, found;
    struct debugger_call call;
    self_add_names(self);
    inspection->is_in_debugger = debugger_find_call(self, &call);
    if (printing->sp) {
        *registers = inspection->is_in_debugger ? call.intact : (struct registers){0};
        registers_set(registers, arch->pc, printing->pc);
        registers_set(registers, arch->sp, printing->sp);
        registers_set(registers, arch->fp, printing->fp);
    } else if (inspection->is_in_debugger && debugger_find_stopped_frame(self, &call, &found)) {
        *registers = found;
        printing->is_inferred = true;
    }
}

// The innermost function is known only by its entry, not by where it stands.
static void mark_inferred(struct analysis *analysis)
{
    struct report_thread *thread = analysis->process->threads.items;
    size_t count = analysis_report_index(analysis->stacks, 1);
    size_t first = analysis->stacks->frames.items[0]->interpreted.count;
    while (first + 1 < count) { // what is inlined at its entry may be long over
        struct report_frame *inlined = &thread->frames.items[first++];
        inlined->args.count = 0;
        inlined->line = 0;
    }
    struct report_frame *frame = &thread->frames.items[first];
    frame->trust = TRUST_SCAN;
    frame->line = frame->column = 0;
    vector_for_each (value, &frame->args)
        value->uncertain = value->value != NULL;
    ADD_GAP(analysis, "debugger-hides-frames",
            "the debugger hides where it stopped, so the innermost frames were inferred; "
            "inquest_print_backtrace_at($pc, $sp, ${frame_pointer:word}) is exact",
            arch_of_host()->registers[arch_of_host()->fp].name);
}

static void drop_own_frames(struct analysis *analysis)
{
    struct report_thread *thread = analysis->process->threads.items;
    size_t own = analysis_report_index(analysis->stacks, 1);
    if (own >= thread->frames.count)
        return;
    thread->frames.count -= own;
    memmove(thread->frames.items, thread->frames.items + own,
            thread->frames.count * sizeof *thread->frames.items);
    vector_for_each (cycle, &thread->cycles)
        cycle->start -= own;
    if (thread->omitted_count)
        thread->omitted_at -= own;
}

static bool gather(struct self_inspection *inspection)
{
    struct self *self = &inspection->self;
    if (!analysis_gather(&inspection->analysis, &self->arena, self->space, false))
        return false;
    const struct printing *printing = CONTAINER_OF(inspection, struct printing, inspection);
    if (printing->is_inferred)
        mark_inferred(&inspection->analysis);
    else if (!printing->sp && !inspection->is_in_debugger)
        drop_own_frames(&inspection->analysis);
    return true;
}

static void write_report(void *data)
{
    struct self_inspection *inspection = data;
    crash_report_write(STDERR_FILENO, &inspection->self.arena, inspection->analysis.process, 0);
}

static void print(struct printing *printing)
{
    KEEP_ERRNO;
    struct self_inspection *inspection = &printing->inspection;
    inspection->thread.id = thread_id();
    inspection->prepare = prepare;
    inspection->gather = gather;
    bool has_watchdog = runtime_is_described() && watchdog_start();
    if (inspection_run(inspection)) {
        inspection_print_values(inspection);
        side_stack_run(write_report, inspection);
    }
    inspection_end(inspection);
    if (has_watchdog) {
        watchdog_stop();
        timer_return_signal();
    }
}

KEPT void inquest_print_backtrace(void)
{
    struct printing printing = {0};
    registers_here(&printing.inspection.thread.registers);
    print(&printing);
}

KEPT void inquest_print_backtrace_at(const void *pc, const void *sp, const void *fp)
{
    struct printing printing = {.pc = (uintptr_t)pc, .sp = (uintptr_t)sp, .fp = (uintptr_t)fp};
    registers_here(&printing.inspection.thread.registers);
    print(&printing);
}
