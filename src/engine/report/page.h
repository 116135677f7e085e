/* page.h: what the parts of the text report share while they write it.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/render.h"

struct page {
    struct writer *out;
    const struct text_style *style;
    const struct report_process *process;
    struct arena *scratch;
};

enum ink { INK_PLAIN, INK_ALARM, INK_STRONG, INK_FUNCTION, INK_PLACE, INK_FAINT };

void page_print(struct page *page, enum ink ink, const char *format, ...) PRINTF_LIKE(3, 4);

static inline const char *page_words(struct page *page, const struct message *message)
{
    return message_text(page->scratch, message);
}

// A source file's path, as short as stays clear.
const char *page_path(struct page *page, const char *path);

// What calls main is the same in every program, so only a full report goes on past it.
size_t page_stack_end(struct page *page, const struct report_thread *thread, size_t first);

// Writes a thread's frames from index `first` on.
void page_write_stack(struct page *page, const struct report_thread *thread, size_t first);

// The stacks that allocated and freed a guarded block, which may be NULL.
void page_write_block(struct page *page, const struct report_block *block);

void page_write_coverage(struct page *page, const report_coverages *heaps);

// The parts that other forms of a report have in common with the text.

struct coverage_line {
    const char *text;
    bool is_unguarded;
};
typedef VECTOR(struct coverage_line) coverage_lines;

// What was guarded, with a line for each program's heap.
coverage_lines page_coverage_lines(struct arena *arena, const report_coverages *heaps, bool full);

// Names the process and what became of it, and leaves the line open.
void page_write_headline(struct page *page);
void page_write_source(struct page *page, const struct report_crash *crash,
                       const struct report_thread *thread);
void page_write_place(struct page *page, const struct report_frame *frame);
const char *page_frame_name(struct page *page, const struct report_frame *frame);

// Why a stack ends early, in words. NULL if it is whole.
const char *page_stop_text(const char *stop_reason);

// Where a thread is, in words: the system function that it called, and from where.
const char *page_whereabouts(struct page *page, const struct report_thread *thread);

// Whether its first thread crashed, rather than waits as the others do.
bool page_has_crashed_thread(const struct report_process *process);

typedef VECTOR(const struct report_thread *) thread_group;
typedef VECTOR(thread_group *) thread_groups;

// The threads from `first` on, by their stacks and what they wait for, or only by their
// whereabouts. In a full report each is alone.
thread_groups page_group_threads(struct page *page, size_t first, bool by_whereabouts);

// In characters.
size_t page_width_of(const char *text);
