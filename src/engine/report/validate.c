// What a report that was loaded must hold to before anything reads it.
#include "engine/report/report_fields.h"

#include <limits.h>

static void keep_index_below(int *index, size_t count)
{
    *index = (size_t)*index < count ? *index : -1;
}

// Cycles lie within the frames, in order, and do not overlap.
void report_validate_thread(struct report_thread *thread, size_t module_count)
{
    size_t free_from = 0, kept = 0, count = thread->frames.count;
    vector_for_each (frame, &thread->frames)
        keep_index_below(&frame->module_index, module_count);
    vector_for_each (cycle, &thread->cycles) {
        if (cycle->start < free_from || cycle->start >= count || cycle->length == 0 ||
            cycle->length > count - cycle->start || cycle->count == 0)
            continue;
        cycle->count = min_u64(cycle->count, INT_MAX);
        free_from = cycle->start + cycle->length;
        thread->cycles.items[kept++] = *cycle;
    }
    thread->cycles.count = kept;
    thread->omitted_at = min_u64(thread->omitted_at, count);
}

void report_validate_process(void *loaded)
{
    struct report_process *process = loaded;
    struct report_crash *crash = process->crash;
    size_t modules = process->modules.count;
    vector_for_each (thread, &process->threads)
        report_validate_thread(thread, modules);
    vector_for_each (goroutine, &process->goroutines)
        report_validate_thread(goroutine, modules);
    vector_for_each (advice, &process->advice)
        keep_index_below(&advice->module_index, modules);
    if (!crash)
        return;
    size_t frames = process->threads.count ? process->threads.items[0].frames.count : 0;
    keep_index_below(&crash->frame, frames);
    keep_index_below(&crash->source_frame, frames);
    crash->source.count = crash->source_frame == NO_FRAME ? 0 : crash->source.count;
    if (crash->thrown)
        report_validate_thread(&crash->thrown->thread, modules);
    if (crash->origin) {
        report_validate_thread(&crash->origin->thread, modules);
        keep_index_below(&crash->origin->frame, crash->origin->thread.frames.count);
    }
    if (crash->block && crash->block->allocated)
        report_validate_thread(&crash->block->allocated->thread, modules);
    if (crash->block && crash->block->freed)
        report_validate_thread(&crash->block->freed->thread, modules);
    // A report without findings has glibc's words as the summary of these.
    if (!crash->abort_message && message_is_saved_text(crash->summary) &&
        (crash->kind == CRASH_ASSERTION || crash->kind == CRASH_HEAP_CORRUPTION))
        crash->abort_message = crash->summary->args[0].text;
}
