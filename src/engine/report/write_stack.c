#include "engine/base/text.h"
#include "engine/report/text_writer.h"

// Unless the report is full.
enum {
    INNER_SHOWN = 40,
    OUTER_SHOWN = 12,
    AROUND_OVERFLOW = 3,
    VALUE_WIDTH = 48,
    NAME_WIDTH = 60,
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

const char *text_path(struct text_writer *page, const char *path)
{
    struct writer w = writer_to_arena(page->scratch);
    size_t floor = path[0] == '/'; // ".." cannot remove what comes before this
    writer_put(&w, path, floor);
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        bool is_up = size == 2 && path[0] == '.' && path[1] == '.';
        if (is_up && w.length > floor) {
            while (--w.length > floor && w.data[w.length - 1] != '/') {
            }
        } else if (size != 1 || path[0] != '.') {
            writer_put(&w, path, size + (path[size] == '/'));
            floor = is_up ? w.length : floor;
        }
    }
    const char *clean = writer_text(&w), *folder = page->style->folder;
    bool is_inside =
        folder && folder[1] && text_starts_with(clean, folder) && clean[strlen(folder)] == '/';
    return is_inside ? clean + strlen(folder) + 1 : clean;
}

// A long C++ or Rust name without its template arguments.
static const char *short_name(struct text_writer *page, const char *name)
{
    if (page->style->full || strlen(name) <= NAME_WIDTH)
        return name;
    struct writer w = writer_to_arena(page->scratch);
    int depth = 0;
    for (const char *c = name; *c; c++) {
        bool is_operator = depth == 0 && (text_ends_with(writer_text(&w), "operator") ||
                                          text_ends_with(writer_text(&w), "operator<"));
        if (*c == '<' && !is_operator && (depth || (c > name && c[-1] != ':')) && depth++ == 0)
            writer_puts(&w, "<…");
        else if (*c == '>' && depth && c[-1] != '-')
            depth--;
        if (depth == 0)
            writer_put(&w, c, 1);
    }
    return depth ? name : writer_text(&w);
}

static void write_value(struct text_writer *page, struct writer *w,
                        const struct report_value *value)
{
    const char *text = value->value ? value->value : "?";
    const char *string = strchr(text, '"');
    size_t size = strlen(text);
    if (!page->style->full && string && text_starts_with(text, "0x")) { // the text says more
        size -= (size_t)(string - text);
        text = string;
    }
    bool is_cut = !page->style->full && size > VALUE_WIDTH;
    for (size = is_cut ? VALUE_WIDTH : size; is_cut && size && (text[size] & 0xc0) == 0x80;)
        size--;
    writer_printf(w, "%s=%s%.*s%s", value->name, value->uncertain && value->value ? "~" : "",
                  (int)size, text, is_cut ? "…" : "");
}

struct frame_text {
    const char *name, *arguments;
    size_t width;
};

size_t text_width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

const char *text_frame_name(struct text_writer *page, const struct report_frame *frame)
{
    if (frame->signal_handler)
        return "<signal handler called>";
    if (frame->function)
        return short_name(page, frame->function);
    return !frame->has_address ? "?" : arena_printf(page->scratch, "%#lx", frame->address);
}

static struct frame_text text_of(struct text_writer *page, const struct report_frame *frame)
{
    struct writer w = writer_to_arena(page->scratch);
    vector_for_each (value, &frame->args) {
        writer_puts(&w, w.length ? ", " : "(");
        write_value(page, &w, value);
    }
    bool is_bare = !frame->function || !frame->file || frame->signal_handler;
    writer_puts(&w, w.length ? ")" : is_bare ? "" : "()");
    struct frame_text text = {text_frame_name(page, frame), writer_text(&w)};
    text.width = text_width_of(text.name) + text_width_of(text.arguments);
    return text;
}

void text_write_place(struct text_writer *page, const struct report_frame *frame)
{
    const struct report_module *module = report_frame_module(page->process, frame);
    if (frame->file && frame->line)
        text_print(page, TEXT_PLACE, "%s:%u", text_path(page, frame->file), frame->line);
    else if (frame->file)
        text_print(page, TEXT_PLACE, "%s", text_path(page, frame->file));
    else if (module && module->path)
        text_print(page, TEXT_PLACE, "%s+%#lx", path_base_name(module->path), frame->offset);
    else if (!frame->runtime)
        text_print(page, TEXT_FAINT, frame->function ? "in generated code" : "in no module");

    if (frame->runtime && frame->mode)
        text_print(page, TEXT_FAINT, " [%s, %s]", frame->runtime, frame->mode);
    else if (frame->runtime)
        text_print(page, TEXT_FAINT, " [%s]", frame->runtime);
    if (frame->inlined)
        text_print(page, TEXT_FAINT, " (inlined)");
    else if (frame->trust == TRUST_CALL_SITE)
        text_print(page, TEXT_FAINT, " (tail call)");
    if (frame->trust == TRUST_SCAN)
        text_print(page, TEXT_ALARM, " (a guess)");
    if (frame->unverified)
        text_print(page, TEXT_ALARM, " (unverified)");
    if (frame->line_uncertain && frame->line)
        text_print(page, TEXT_FAINT, " (line uncertain)");
    if (frame->merged_with)
        text_print(page, TEXT_FAINT, " (same code as %s)", frame->merged_with);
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

static void write_frame(struct text_writer *page, const struct report_thread *thread, size_t index,
                        size_t column)
{
    const struct report_frame *frame = &thread->frames.items[index];
    struct frame_text text = text_of(page, frame);
    const char *lead = lead_of(page, thread, index), *margin = margin_of(thread, index);
    size_t width = text_width_of(lead) + text.width;
    text_print(page, TEXT_FAINT, "%s", lead);
    text_print(page, frame->function && !frame->signal_handler ? TEXT_FUNCTION : TEXT_FAINT, "%s",
               text.name);
    text_print(page, TEXT_PLAIN, "%s", text.arguments);
    if (!frame->signal_handler) {
        writer_repeat(page->out, ' ', (column > width ? column - width : 0) + 2);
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

// The frames [start, end) are left out, unless there are too few for that to pay.
struct gap {
    size_t start, end;
};

static struct gap gap_between(const struct text_writer *page, size_t start, size_t end,
                              size_t kept_at_end)
{
    bool pays = !page->style->full && end > start + kept_at_end + 1;
    return pays ? (struct gap){start, end - kept_at_end} : (struct gap){0};
}

static bool is_in_gap(const struct gap gaps[2], size_t index)
{
    return (index >= gaps[0].start && index < gaps[0].end) ||
           (index >= gaps[1].start && index < gaps[1].end);
}

static bool is_cut(const struct report_thread *thread, const struct gap gaps[2], bool keeps_managed,
                   size_t index)
{
    return is_in_gap(gaps, index) && !(keeps_managed && thread->frames.items[index].runtime);
}

// A cycle is left out whole or not at all. Of a long one, the two ends stand for the whole.
static bool completes_cycle(const struct report_thread *thread, const struct gap gaps[2],
                            bool keeps_managed, size_t index)
{
    const struct report_cycle *cycle = report_cycle_holding(thread, index);
    if (!cycle || (cycle->length > OUTER_SHOWN && index != cycle->start &&
                   index != cycle->start + cycle->length - 1))
        return false;
    for (size_t i = cycle->start; i < cycle->start + cycle->length; i++)
        if (!is_cut(thread, gaps, keeps_managed, i))
            return true;
    return false;
}

static size_t next_shown(const struct report_thread *thread, const struct gap gaps[2],
                         bool keeps_managed, size_t index)
{
    while (is_cut(thread, gaps, keeps_managed, index) &&
           !completes_cycle(thread, gaps, keeps_managed, index))
        index++;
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

void text_write_stack(struct text_writer *page, const struct report_thread *thread, size_t first)
{
    size_t count = text_stack_end(page, thread, first), column = 0;
    const struct report_crash *crash = page->process->crash;
    const struct report_cycle *recursion = report_longest_cycle(thread);
    // Where a stack ran out is chance; the recursion under it is the answer.
    bool overflowed = recursion && crash && crash->kind == CRASH_STACK_OVERFLOW &&
                      thread == page->process->threads.items;
    struct gap gaps[2] = {{0}, gap_between(page, first + INNER_SHOWN, count, OUTER_SHOWN)};
    bool keeps_managed = has_few_managed_frames(thread);
    if (overflowed) {
        gaps[0] = gap_between(page, first + AROUND_OVERFLOW, recursion->start, AROUND_OVERFLOW);
        gaps[1] = gap_between(
            page, recursion->start + min_u64(recursion->length + AROUND_OVERFLOW, INNER_SHOWN),
            count, OUTER_SHOWN);
    }
    for (size_t i = first; (i = next_shown(thread, gaps, keeps_managed, i)) < count; i++) {
        size_t width =
            text_width_of(lead_of(page, thread, i)) + text_of(page, &thread->frames.items[i]).width;
        column = width <= CALL_COLUMN ? max_u64(column, width) : column;
    }

    const struct report_cycle *open = NULL;
    for (size_t i = first; i <= count; i++) {
        size_t left_out = i == thread->omitted_at ? thread->omitted_count : 0,
               shown = next_shown(thread, gaps, keeps_managed, i);
        left_out += report_frame_number(thread, shown) - report_frame_number(thread, i);
        i = shown;
        const struct report_cycle *cycle = report_cycle_holding(thread, i);
        if (open && cycle != open)
            text_print(page, TEXT_FAINT, "  └\n");
        if (left_out)
            text_print(page, TEXT_FAINT, "  %s… %'zu more frames%s\n",
                       cycle && cycle == open ? "│ " : "", left_out,
                       page->style->full ? "" : " (--full shows more)");
        if (cycle && cycle != open)
            text_print(page, TEXT_STRONG, "  ┌ repeated %'zu times\n", cycle->count);
        open = cycle;
        if (i < count)
            write_frame(page, thread, i, column);
    }
    if (count == thread->frames.count && text_stop_text(thread->stop_reason))
        text_print(page, TEXT_FAINT, "  (%s)\n", text_stop_text(thread->stop_reason));
}
