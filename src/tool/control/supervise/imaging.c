#include "tool/control/supervise/imaging.h"

#include "engine/base/text.h"
#include "tool/control/supervise/tree.h"
#include "tool/support/clock.h"

enum { REGION_BITS = 24, TIME_SHARE = 200 };
static const double stop_timeout = 0.1; // seconds; a thread in a disk wait or a vfork never stops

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

struct live_image *imaging_take(struct task *task)
{
    double start = monotonic_seconds();
    process_stop_threads(task->process, task, stop_timeout);
    struct live_image *image = live_image_take(task->process->pid, task->tid);
    task->process->images.next_time = start + (monotonic_seconds() - start) * TIME_SHARE;
    return image;
}
