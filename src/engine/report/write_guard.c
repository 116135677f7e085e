// The text report's parts on the guard heap: a block's history, and what was guarded.
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/report/text_writer.h"

enum { LISTED_PROGRAMS = 12 };

static void write_call(struct text_writer *page, const char *verb,
                       const struct report_heap_call *call)
{
    if (!call || call->thread.frames.count == 0)
        return;
    const struct report_thread *thread = &call->thread;
    const struct report_frame *own = NULL;
    vector_for_each (frame, &thread->frames)
        if (!own && !report_frame_is_library(page->process, frame))
            own = frame;
    const char *by = own ? report_frame_label(page->scratch, own, LABEL_SHORT) : NULL;
    text_print(page, TEXT_PLAIN, "\n  ");
    text_print(page, TEXT_STRONG, "%s%s%s", verb, by ? " by " : "", by ? by : "");
    if (call->function)
        text_print(page, TEXT_PLAIN, " with %s", call->function);
    if (thread->id && thread->id != page->process->threads.items[0].id)
        text_print(page, TEXT_PLAIN, ", in thread %d", thread->id);
    text_print(page, TEXT_PLAIN, "\n");
    text_write_stack(page, thread, 0);
}

void text_write_earlier_calls(struct text_writer *page, const struct report_crash *crash)
{
    const struct report_block *block = crash->block;
    write_call(page, "thrown", crash->thrown);
    if (!block)
        return;
    write_call(page, "freed", block->freed);
    write_call(page, "allocated", block->allocated);
}

// The processes of one program that fared alike.
struct guarded_program {
    struct report_coverage sum;
    size_t processes;
};
typedef VECTOR(struct guarded_program *) programs;

static programs group_by_program(struct arena *arena, const report_coverages *heaps)
{
    programs all = {0};
    struct map by_key = {0};
    vector_for_each (heap, heaps) {
        uint64_t key = hash_text(HASH_START, heap->name ? heap->name : "");
        key = message_hash(hash_text(key, heap->allocator), heap->reason);
        struct guarded_program *program = map_get(&by_key, key);
        if (program) {
            program->sum.blocks += heap->blocks;
            program->sum.guarded_blocks += heap->guarded_blocks;
        } else if ((program = arena_new(arena, struct guarded_program)) &&
                   map_put(arena, &by_key, key, program) && vector_push(arena, &all, program)) {
            program->sum = *heap;
        } else {
            break;
        }
        program->processes++;
    }
    return all;
}

static const char *share_of(struct arena *arena, const struct report_coverage *heap)
{
    uint64_t all = heap->blocks, guarded = heap->guarded_blocks;
    double percent = all ? 100 * (double)guarded / (double)all : 0;
    if (!heap->method)
        return arena_printf(arena, "the %s heap is not guarded", heap->allocator);
    if (all == 0)
        return arena_printf(arena, "it took no block from %s", heap->allocator);
    if (guarded >= all)
        return arena_printf(arena, "%'lu of %'lu %s blocks guarded (100%%)", all, all,
                            heap->allocator);
    return arena_printf(arena, "%'lu of %'lu %s blocks guarded (%.*f%%)", guarded, all,
                        heap->allocator, percent < 1 ? 2 : 1, percent < 99.9 ? percent : 99.9);
}

static struct coverage_line line_of(struct arena *arena, const struct guarded_program *program)
{
    const struct report_coverage *heap = &program->sum;
    const char *who = program->processes == 1
                          ? arena_printf(arena, "pid %d", heap->pid)
                          : arena_printf(arena, "%'zu processes", program->processes);
    const char *text = arena_printf(arena, "%s (%s): %s%s%s", heap->name ?: "a process", who,
                                    share_of(arena, heap), heap->reason ? ": " : "",
                                    message_text(arena, heap->reason) ?: "");
    return (struct coverage_line){.text = text, .is_unguarded = !heap->method};
}

coverage_lines text_coverage_lines(struct arena *arena, const report_coverages *heaps, bool full)
{
    programs all = group_by_program(arena, heaps);
    coverage_lines lines = {0};
    size_t listed = 0;
    vector_for_each (program, &all)
        if (full || (*program)->sum.reason || listed++ < LISTED_PROGRAMS)
            vector_push(arena, &lines, line_of(arena, *program));
    size_t left_out = all.count - lines.count;
    if (left_out)
        vector_push(arena, &lines,
                    (struct coverage_line){arena_printf(
                        arena, "every block of %'zu more program%s (--full lists them)", left_out,
                        plural(left_out))});
    return lines;
}

void text_write_coverage(struct text_writer *page, const report_coverages *heaps)
{
    coverage_lines lines = text_coverage_lines(page->scratch, heaps, page->style->full);
    vector_for_each (line, &lines) {
        text_print(page, TEXT_STRONG, "guard:");
        text_print(page, line->is_unguarded ? TEXT_ALARM : TEXT_PLAIN, " %s", line->text);
        text_print(page, TEXT_PLAIN, "\n");
    }
}
