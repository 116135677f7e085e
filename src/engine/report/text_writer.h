/* text_writer.h: what the parts of the text report share while they write it.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/outline.h"
#include "engine/report/render.h"

struct text_writer {
    struct writer *out;
    const struct text_style *style;
    const struct report_process *process;
    struct arena *scratch;
    bool is_at_goroutines;      // so that they are listed in the stead of the threads
    const char *project_folder; // text_short_path() keeps it here
};

enum text_color { TEXT_PLAIN, TEXT_ALARM, TEXT_STRONG, TEXT_FUNCTION, TEXT_PLACE, TEXT_FAINT };

void text_print(struct text_writer *page, enum text_color color, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline const char *text_words(struct text_writer *page, const struct message *message)
{
    return message_text(page->scratch, message);
}

// A source file's path, by which it can be opened.
const char *text_path(struct text_writer *page, const char *path);
// The same without the folder that the user's files share, or that holds a toolchain's.
const char *text_short_path(struct text_writer *page, const char *path);

struct frame_text {
    const char *name, *arguments;
    size_t width; // of those two
    size_t place_width;
};

// Unless the report is full, the arguments are shortened until they fit `room` with name and place.
struct frame_text text_of_frame(struct text_writer *page, const struct report_frame *frame,
                                size_t room);

// What calls main is the same in every program, so only a full report goes on past it.
size_t text_stack_end(struct text_writer *page, const struct report_thread *thread, size_t first);

// Of the frames from index `first` to that end. A full report folds nothing.
struct stack_outline text_outline(struct text_writer *page, const struct report_thread *thread,
                                  size_t first);

// Writes a thread's frames from index `first` on.
void text_write_stack(struct text_writer *page, const struct report_thread *thread, size_t first);

// The stacks that threw the exception, and that allocated and freed a guarded block.
void text_write_earlier_calls(struct text_writer *page, const struct report_crash *crash);

// It may be NULL.
void text_write_origin(struct text_writer *page, const struct report_origin *origin);

void text_write_coverage(struct text_writer *page, const report_coverages *heaps);

// The parts that other forms of a report have in common with the text.

const char *text_origin_headline(struct text_writer *page, const struct report_origin *origin);

struct link_text {
    const char *what, *function, *place;
};
struct link_text text_of_link(struct text_writer *page, const struct report_link *link);

// Numbered, with a mark at one of them.
void text_write_lines(struct text_writer *page, const report_source_lines *lines, unsigned marked);

struct coverage_line {
    const char *text;
    bool is_unguarded;
};
typedef VECTOR(struct coverage_line) coverage_lines;

// What was guarded, with a line for each program's heap.
coverage_lines text_coverage_lines(struct arena *arena, const report_coverages *heaps, bool full);

// Names the process and what became of it, and leaves the line open.
void text_write_headline(struct text_writer *page);
void text_write_source(struct text_writer *page, const struct report_crash *crash,
                       const struct report_thread *thread);
void text_write_variables(struct text_writer *page, const report_values *variables);
void text_write_printed(struct text_writer *page);
// Its size and its frame, where those are not plain to see; or NULL.
const char *text_printed_note(struct text_writer *page, const struct report_printed *printed);
void text_write_place(struct text_writer *page, const struct report_frame *frame);
const char *text_place(struct text_writer *page, const struct report_frame *frame);
const char *text_frame_name(struct text_writer *page, const struct report_frame *frame);

// Why a stack ends early, in words. NULL if it is whole.
const char *text_stop_text(const char *stop_reason);

// Where a thread is, in words: what the user's code called, and from where.
const char *text_whereabouts(struct text_writer *page, const struct report_thread *thread);

// Whether its first thread crashed, rather than waits as the others do.
bool text_has_crashed_thread(const struct report_process *process);

typedef VECTOR(const struct report_thread *) thread_group;
typedef VECTOR(thread_group *) thread_groups;

// The threads from `first` on, by their stacks and what they wait for, or only by their
// whereabouts. In a full report each is alone.
thread_groups text_group_threads(struct text_writer *page, size_t first, bool by_whereabouts);

// "thread" or "goroutine".
const char *text_thread_noun(const struct text_writer *page);

// What a group is doing, after a comma; or "".
const char *text_activity(struct text_writer *page, const thread_group *group);

// In characters.
size_t text_width_of(const char *text);

// The bytes of as many characters as fit, up to a `joint` if there is one near the end.
size_t text_fitting_size(const char *text, size_t room, const char *joint);
