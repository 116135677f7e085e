#include "tool/control/supervise/imaging.h"

#include "engine/base/text.h"
#include "tool/control/supervise/tree.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <signal.h>
#include <stdlib.h>

enum { REGION_BITS = 24, TIME_SHARE = 200 };
static const double stop_timeout = 0.1; // seconds

bool imaging_is_due(struct image_budget *budget, const struct fault *fault, uint64_t pc)
{
    uint64_t facts[] = {(uint64_t)fault->signal, (uint64_t)fault->code,
                        fault->has_address && fault->address < NULL_PAGES, pc >> REGION_BITS};
    uint64_t class = hash_bytes(HASH_START, facts, sizeof facts);
    size_t i = 0;
    while (i < budget->class_count && budget->classes[i] != class)
        i++;
    if (i < budget->class_count || i == IMAGED_CLASSES)
        return monotonic_seconds() >= budget->next_time;
    budget->classes[budget->class_count++] = class;
    return true;
}

// To stop a thread in a system call can cut short a write or stretch a time-out, so sleepers are
// read as they are; a wait on a futex alone goes on unharmed. A running thread might just be in
// such a call, so it is stopped only for a fault that a program is unlikely to mend.
static bool may_stop(struct arena *scratch, int tid, const struct fault *fault)
{
    const char *state = (const char *)proc_read(scratch, tid, "syscall").data;
    if (text_starts_with(state, "running"))
        return fault->signal && !(fault->signal == SIGSEGV && fault->code == SEGV_ACCERR);
    return text_starts_with(state, "-1") ||
           arch_call_kind(arch_of_host(), strtoull(state, NULL, 10)) == CALL_FUTEX;
}

struct live_image *imaging_take(struct task *task, const struct fault *fault)
{
    SCRATCH_ARENA(scratch);
    double start = monotonic_seconds();
    id_list stopping = {0};
    process_for_each_task (other, task->process) {
        if (other != task && !other->is_held && may_stop(&scratch, other->tid, fault)) {
            task_interrupt(other);
            must_push(&scratch, &stopping, other->tid);
        }
    }
    vector_for_each (tid, &stopping)
        live_await_stop(*tid, start + stop_timeout);
    struct live_image *image = live_image_take(task->process->pid, task->tid);
    task->process->images.next_time = start + (monotonic_seconds() - start) * TIME_SHARE;
    return image;
}
