// The text report's parts on the guard heap: a block's history, and what was guarded.
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/report/page.h"

enum { LISTED_PROGRAMS = 12 };

static void write_call(struct page *page, const char *verb, const struct report_heap_call *call)
{
    if (!call || call->thread.frames.count == 0)
        return;
    const struct report_thread *thread = &call->thread;
    const struct report_frame *own = NULL;
    vector_for_each (frame, &thread->frames)
        if (!own && !report_frame_is_library(page->process, frame))
            own = frame;
    const char *by = own ? own->function : NULL;
    page_print(page, INK_PLAIN, "\n  ");
    page_print(page, INK_STRONG, "%s%s%s", verb, by ? " by " : "", by ? by : "");
    if (call->function)
        page_print(page, INK_PLAIN, " with %s", call->function);
    if (thread->id && thread->id != page->process->threads.items[0].id)
        page_print(page, INK_PLAIN, ", in thread %d", thread->id);
    page_print(page, INK_PLAIN, "\n");
    page_write_stack(page, thread, 0);
}

void page_write_block(struct page *page, const struct report_block *block)
{
    if (!block)
        return;
    write_call(page, "freed", block->freed);
    write_call(page, "allocated", block->allocated);
}

// The processes of one program that fared alike.
struct program {
    struct report_coverage sum;
    size_t processes;
};
typedef VECTOR(struct program *) programs;

static programs group_by_program(struct arena *arena, const report_coverages *heaps)
{
    programs all = {0};
    struct map by_key = {0};
    vector_for_each (heap, heaps) {
        uint64_t key = hash_text(HASH_START, heap->name ? heap->name : "");
        key = message_hash(hash_text(key, heap->allocator), heap->reason);
        struct program *program = map_get(&by_key, key);
        if (program) {
            program->sum.blocks += heap->blocks;
            program->sum.guarded_blocks += heap->guarded_blocks;
        } else if ((program = arena_new(arena, struct program)) &&
                   map_put(arena, &by_key, key, program) && vector_push(arena, &all, program)) {
            program->sum = *heap;
        } else {
            break;
        }
        program->processes++;
    }
    return all;
}

static void write_share(struct page *page, const struct report_coverage *heap)
{
    uint64_t all = heap->blocks, guarded = heap->guarded_blocks;
    double percent = all ? 100 * (double)guarded / (double)all : 0;
    if (!heap->method)
        page_print(page, INK_ALARM, "the %s heap is not guarded", heap->allocator);
    else if (all == 0)
        page_print(page, INK_PLAIN, "it took no block from %s", heap->allocator);
    else if (guarded >= all)
        page_print(page, INK_PLAIN, "%'lu of %'lu %s blocks guarded (100%%)", all, all,
                   heap->allocator);
    else
        page_print(page, INK_PLAIN, "%'lu of %'lu %s blocks guarded (%.*f%%)", guarded, all,
                   heap->allocator, percent < 1 ? 2 : 1, percent < 99.9 ? percent : 99.9);
}

static void write_program(struct page *page, const struct program *program)
{
    const struct report_coverage *heap = &program->sum;
    page_print(page, INK_STRONG, "guard:");
    page_print(page, INK_PLAIN, " %s", heap->name ? heap->name : "a process");
    if (program->processes == 1)
        page_print(page, INK_PLAIN, " (pid %d): ", heap->pid);
    else
        page_print(page, INK_PLAIN, " (%'zu processes): ", program->processes);
    write_share(page, heap);
    page_print(page, INK_PLAIN, "%s%s\n", heap->reason ? ": " : "",
               heap->reason ? page_words(page, heap->reason) : "");
}

void page_write_coverage(struct page *page, const report_coverages *heaps)
{
    programs all = group_by_program(page->scratch, heaps);
    size_t listed = 0, left_out = 0;
    vector_for_each (program, &all) {
        if (page->style->full || (*program)->sum.reason || listed++ < LISTED_PROGRAMS)
            write_program(page, *program);
        else
            left_out++;
    }
    if (left_out) {
        page_print(page, INK_STRONG, "guard:");
        page_print(page, INK_PLAIN, " every block of %'zu more program%s (--full lists them)\n",
                   left_out, plural(left_out));
    }
}
