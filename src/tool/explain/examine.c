#include "tool/explain/examine.h"

#include "tool/explain/target.h"
#include "tool/support/must.h"
#include "tool/support/resource_error.h"

// After ENOMEM or EMFILE a file may only look missing: drop the advice about modules.
static void mark_partial(struct arena *arena, struct report_process *process,
                         const struct message *gap)
{
    must_push(arena, &process->incomplete, gap);
    size_t kept = 0;
    vector_for_each (advice, &process->advice)
        if (advice->module_index == NO_MODULE)
            process->advice.items[kept++] = *advice;
    process->advice.count = kept;
}

struct report_process *examine(struct arena *arena, const struct snapshot *snapshot,
                               const struct examine_options *options, struct error *err)
{
    resource_errors_defer();
    struct open_target target;
    struct report_process *process =
        target_open(&target, arena, snapshot, options, err) ? target_report(&target) : NULL;
    target_close(&target);
    resource_errors_stop_deferring();
    const struct message *gap = resource_error_take(arena);
    if (process && gap)
        mark_partial(arena, process, gap);
    return process;
}
