#include "tool/commands/reduce/job/spin.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

// The same in each build of the user's program. 0 for the C library, in which any hang may be, and
// for the innermost frame of a function without a name, which is elsewhere each time.
static uint64_t function_key(const struct report_process *process, const struct report_frame *frame)
{
    const struct report_module *module = report_frame_module(process, frame);
    if (report_frame_is_system(process, frame))
        return 0;
    if (frame->function)
        return hash_text(HASH_START, frame->function);
    return module && module->build_id && frame->return_address
               ? hash_text(frame->offset, module->build_id)
               : 0;
}

static bool is_on_a_stack(const struct report *report, uint64_t key)
{
    vector_for_each (process, &report->processes)
        vector_for_each (thread, &(*process)->threads)
            vector_for_each (frame, &thread->frames)
                if (function_key(*process, frame) == key)
                    return true;
    return false;
}

// The others may only be waiting for it.
static const struct report_thread *stuck_thread(const struct report_process *process)
{
    vector_for_each (thread, &process->threads)
        if (thread->frames.count > 0 && !report_frame_is_system(process, thread->frames.items))
            return thread;
    return process->threads.items;
}

void spin_learn(struct arena *arena, struct spin *spin, const struct report *report)
{
    if (spin->is_known) {
        size_t kept = 0;
        vector_for_each (key, &spin->functions)
            if (is_on_a_stack(report, *key))
                spin->functions.items[kept++] = *key;
        spin->functions.count = kept;
        return;
    }
    spin->is_known = true;
    vector_for_each (process, &report->processes) {
        const struct report_thread *thread = stuck_thread(*process);
        for (size_t i = 0; thread && i < thread->frames.count; i++) {
            uint64_t key = function_key(*process, &thread->frames.items[i]);
            if (key)
                must_push(arena, &spin->functions, key);
        }
    }
}

bool spin_matches(const struct spin *spin, const struct report *report)
{
    return spin->functions.count == 0 || is_on_a_stack(report, spin->functions.items[0]);
}
