#include "engine/base/text.h"
#include "engine/report/text_writer.h"

// Unless the report is full.
enum {
    INNER_SHOWN = 40,
    OUTER_SHOWN = 12,
    AROUND_OVERFLOW = 3,
    LINE_WIDTH = 120,
    PLACE_MARGIN = 2,
    CALL_COLUMN = 56, // wider calls push their place to the right
};

void text_print(struct text_writer *page, enum text_color color, const char *format, ...)
{
    static const char *const codes[] = {
        [TEXT_ALARM] = "\033[1;31m", [TEXT_STRONG] = "\033[1m", [TEXT_FUNCTION] = "\033[33m",
        [TEXT_PLACE] = "\033[32m",   [TEXT_FAINT] = "\033[2m",
    };
    bool colored = page->style->color && color != TEXT_PLAIN;
    va_list values;
    va_start(values, format);
    writer_puts(page->out, colored ? codes[color] : "");
    writer_vprintf(page->out, format, values);
    writer_puts(page->out, colored ? "\033[0m" : "");
    va_end(values);
}

static const char *margin_of(const struct report_thread *thread, size_t index)
{
    return report_cycle_holding(thread, index) ? "│ " : "";
}

static const char *lead_of(struct text_writer *page, const struct report_thread *thread,
                           size_t index)
{
    return arena_printf(page->scratch, "  %s#%-2zu ", margin_of(thread, index),
                        report_frame_number(thread, index));
}

static struct frame_text text_at(struct text_writer *page, const struct report_thread *thread,
                                 size_t index)
{
    return text_of_frame(page, &thread->frames.items[index],
                         LINE_WIDTH - PLACE_MARGIN - text_width_of(lead_of(page, thread, index)));
}

static void write_frame(struct text_writer *page, const struct report_thread *thread, size_t index,
                        size_t column, bool is_marked)
{
    const struct report_frame *frame = &thread->frames.items[index];
    struct frame_text text = text_at(page, thread, index);
    const char *lead = lead_of(page, thread, index), *margin = margin_of(thread, index);
    size_t width = text_width_of(lead) + text.width;
    if (is_marked)
        text_print(page, TEXT_ALARM, ">");
    text_print(page, TEXT_FAINT, "%s", lead + is_marked);
    text_print(page, frame->function && !frame->signal_handler ? TEXT_FUNCTION : TEXT_FAINT, "%s",
               text.name);
    text_print(page, TEXT_PLAIN, "%s", text.arguments);
    if (!frame->signal_handler) {
        size_t last_column = LINE_WIDTH - min_u64(text.place_width + PLACE_MARGIN, LINE_WIDTH);
        column = page->style->full ? column : min_u64(column, last_column);
        writer_repeat(page->out, ' ', (column > width ? column - width : 0) + PLACE_MARGIN);
        text_write_place(page, frame);
    }
    text_print(page, TEXT_PLAIN, "\n");
    vector_for_each (local, &frame->locals)
        text_print(page, TEXT_PLAIN, "  %s      %s = %s%s\n", margin, local->name,
                   local->uncertain && local->value ? "~" : "", local->value ? local->value : "?");
}

const char *text_stop_text(const char *reason)
{
    static const char *const reasons[][2] = {
        {"unreadable-memory", "the rest of the stack could not be read"},
        {"no-unwind-info", "no unwind rules or frame pointer lead further"},
        {"corrupt-stack", "the stack is damaged from here on"},
        {"frame-limit", "the limit on frames was reached"},
    };
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (text_equal(reason, reasons[i][0]))
            return reasons[i][1];
    return NULL;
}

size_t text_stack_end(struct text_writer *page, const struct report_thread *thread, size_t first)
{
    const struct report_frame *main = page->style->full ? NULL : report_main_frame(thread);
    size_t end = main ? (size_t)(main - thread->frames.items) + 1 : 0;
    return end > first ? end : thread->frames.count;
}

struct stack_outline text_outline(struct text_writer *page, const struct report_thread *thread,
                                  size_t first)
{
    if (page->style->full)
        return (struct stack_outline){0};
    // Who asks for a backtrace, as from a debugger, wants to know just where the thread is.
    const struct report_frame *own =
        page->style->no_headline ? report_first_own_frame(page->process, thread, first) : NULL;
    if (own)
        first = (size_t)(own - thread->frames.items);
    return outline_of(page->scratch, page->process, thread, first,
                      text_stack_end(page, thread, first));
}

// A stack is written in rows, each a frame or a fold. Of a long one, up to two gaps are left out.
struct layout {
    const struct report_thread *thread;
    struct stack_outline outline;
    size_t end;
    struct gap {
        size_t start, end;
    } gaps[2];
    bool keeps_managed;
};

static size_t rows_on(const struct layout *layout, size_t index, size_t rows)
{
    for (; rows > 0 && index < layout->end; rows--) {
        const struct fold *fold = outline_fold_at(&layout->outline, index);
        index = fold ? fold->end : index + 1;
    }
    return index;
}

static size_t rows_back(const struct layout *layout, size_t index, size_t rows)
{
    for (; rows > 0 && index > 0; rows--) {
        const struct fold *fold = outline_fold_at(&layout->outline, index - 1);
        index = fold ? fold->start : index - 1;
    }
    return index;
}

// There is none if it would hold too few rows to pay.
static struct gap gap_between(const struct layout *layout, size_t start, size_t rows_at_start,
                              size_t end, size_t rows_at_end)
{
    struct gap gap = {rows_on(layout, start, rows_at_start), rows_back(layout, end, rows_at_end)};
    return gap.end > rows_on(layout, gap.start, 1) ? gap : (struct gap){0};
}

static bool is_cut(const struct layout *layout, size_t index)
{
    const struct gap *gaps = layout->gaps;
    return ((index >= gaps[0].start && index < gaps[0].end) ||
            (index >= gaps[1].start && index < gaps[1].end)) &&
           !(layout->keeps_managed && layout->thread->frames.items[index].runtime &&
             !outline_fold_at(&layout->outline, index));
}

// A cycle is left out whole or not at all. Of a long one, the two ends stand for the whole.
static bool completes_cycle(const struct layout *layout, size_t index)
{
    const struct report_cycle *cycle = report_cycle_holding(layout->thread, index);
    if (!cycle || (cycle->length > OUTER_SHOWN && index != cycle->start &&
                   rows_on(layout, index, 1) != cycle->start + cycle->length))
        return false;
    for (size_t i = cycle->start; i < cycle->start + cycle->length; i++)
        if (!is_cut(layout, i))
            return true;
    return false;
}

static size_t next_shown(const struct layout *layout, size_t index)
{
    while (index < layout->end && is_cut(layout, index) && !completes_cycle(layout, index))
        index = rows_on(layout, index, 1);
    return index;
}

// An interpreter's own frames far outnumber those of the user's code, which matter more.
static bool has_few_managed_frames(const struct report_thread *thread)
{
    size_t count = 0;
    vector_for_each (frame, &thread->frames)
        count += frame->runtime != NULL;
    return count <= INNER_SHOWN;
}

static struct layout layout_of(struct text_writer *page, const struct report_thread *thread,
                               size_t first)
{
    struct layout layout = {.thread = thread,
                            .outline = text_outline(page, thread, first),
                            .end = text_stack_end(page, thread, first),
                            .keeps_managed = has_few_managed_frames(thread)};
    const struct report_crash *crash = page->process->crash;
    const struct report_cycle *recursion = report_longest_cycle(thread);
    if (page->style->full)
        return layout;
    layout.gaps[1] = gap_between(&layout, first, INNER_SHOWN, layout.end, OUTER_SHOWN);
    // Where a stack ran out is chance; the recursion under it is the answer.
    if (recursion && crash && crash->kind == CRASH_STACK_OVERFLOW &&
        thread == page->process->threads.items) {
        size_t past =
            min_u64(rows_on(&layout, recursion->start + recursion->length, AROUND_OVERFLOW),
                    rows_on(&layout, recursion->start, INNER_SHOWN));
        layout.gaps[0] =
            gap_between(&layout, first, AROUND_OVERFLOW, recursion->start, AROUND_OVERFLOW);
        layout.gaps[1] = gap_between(&layout, past, 0, layout.end, OUTER_SHOWN);
    }
    return layout;
}

// Where the places begin.
static size_t column_of(struct text_writer *page, const struct layout *layout, size_t first)
{
    size_t column = 0;
    for (size_t i = first; (i = next_shown(layout, i)) < layout->end; i = rows_on(layout, i, 1)) {
        if (outline_fold_at(&layout->outline, i))
            continue;
        size_t width = text_width_of(lead_of(page, layout->thread, i)) +
                       text_at(page, layout->thread, i).width;
        column = width <= CALL_COLUMN ? max_u64(column, width) : column;
    }
    return column;
}

// Source that is shown is taken for the top frame's, unless another is marked.
static bool is_marked(const struct text_writer *page, const struct report_thread *thread,
                      size_t index, size_t first)
{
    const struct report_crash *crash = page->process->crash;
    return crash && crash->source.count && thread == page->process->threads.items &&
           index == (size_t)crash->source_frame && index != first;
}

void text_write_stack(struct text_writer *page, const struct report_thread *thread, size_t first)
{
    struct layout layout = layout_of(page, thread, first);
    size_t column = column_of(page, &layout, first);
    const struct report_cycle *open = NULL;
    for (size_t i = first;; i = rows_on(&layout, i, 1)) {
        size_t left_out = i == thread->omitted_at ? thread->omitted_count : 0,
               shown = next_shown(&layout, i);
        left_out += report_frame_number(thread, shown) - report_frame_number(thread, i);
        i = shown;
        const struct report_cycle *cycle = i < layout.end ? report_cycle_holding(thread, i) : NULL;
        if (open && cycle != open)
            text_print(page, TEXT_FAINT, "  └\n");
        if (left_out)
            text_print(page, TEXT_FAINT, "  %s… %'zu more frames%s\n",
                       cycle && cycle == open ? "│ " : "", left_out,
                       page->style->full ? "" : " (--full shows more)");
        if (cycle && cycle != open)
            text_print(page, TEXT_STRONG, "  ┌ repeated %'zu times\n", cycle->count);
        open = cycle;
        if (i >= layout.end)
            break;
        const struct fold *fold = outline_fold_at(&layout.outline, i);
        if (fold)
            text_print(page, TEXT_FAINT, "  %s    %s\n", margin_of(thread, i),
                       outline_fold_text(&layout.outline, *fold));
        else
            write_frame(page, thread, i, column, is_marked(page, thread, i, first));
    }
    if (layout.end == thread->frames.count && text_stop_text(thread->stop_reason))
        text_print(page, TEXT_FAINT, "  (%s)\n", text_stop_text(thread->stop_reason));
}
