// The text report's part on where the bad value came from.
#include "engine/base/text.h"
#include "engine/module/label.h"
#include "engine/report/text_writer.h"

enum { WIDEST_COLUMN = 48 };

static const char *place_of(struct text_writer *page, const char *file, unsigned line)
{
    return file ? text_place(
                      page,
                      &(struct report_frame){.file = file, .line = line, .module_index = NO_MODULE})
                : "";
}

static const char *function_of(struct text_writer *page, const char *function)
{
    return function ? label_of_name(page->scratch, function, LABEL_BARE) : "";
}

const char *text_origin_headline(struct text_writer *page, const struct report_origin *origin)
{
    if (!origin->has_kind)
        return "where the bad value came from is not known";
    const char *words = text_words(page, origin->summary);
    return arena_printf(
        page->scratch, "it %s from %s%s%s%s%s", origin->uncertain ? "may have come" : "came",
        origin->function || origin->file ? function_of(page, origin->function)
                                         : "code with no name",
        origin->function && origin->file ? " at " : "", place_of(page, origin->file, origin->line),
        words ? ": " : "", words ? words : "");
}

struct link_text text_of_link(struct text_writer *page, const struct report_link *link)
{
    const struct report_process *process = page->process;
    bool is_elsewhere =
        link->thread && process->threads.count && link->thread != process->threads.items[0].id;
    return (struct link_text){
        .what = text_words(page, link->what) ?: "",
        .function = function_of(page, link->function),
        .place = arena_printf(page->scratch, is_elsewhere ? "%s, in thread %d" : "%s",
                              place_of(page, link->file, link->line), link->thread),
    };
}

// printf counts bytes, not characters.
static int padded(const char *text, size_t width)
{
    return (int)(width + strlen(text) - text_width_of(text));
}

static void write_chain(struct text_writer *page, const struct report_origin *origin)
{
    size_t what_width = 0, function_width = 0;
    vector_for_each (link, &origin->chain) {
        struct link_text text = text_of_link(page, link);
        what_width = max_u64(what_width, min_u64(text_width_of(text.what), WIDEST_COLUMN));
        function_width =
            max_u64(function_width, min_u64(text_width_of(text.function), WIDEST_COLUMN));
    }
    if (origin->chain.count)
        text_print(page, TEXT_PLAIN, "\n  %s\n",
                   origin->has_kind ? "then it was" : "but at last it was");
    vector_for_each (link, &origin->chain) {
        struct link_text text = text_of_link(page, link);
        text_print(page, TEXT_PLAIN, "    %-*s  ", padded(text.what, what_width), text.what);
        text_print(page, TEXT_FUNCTION, "%-*s  ", padded(text.function, function_width),
                   text.function);
        text_print(page, TEXT_PLACE, "%s", text.place);
        text_print(page, TEXT_PLAIN, "\n");
    }
}

void text_write_origin(struct text_writer *page, const struct report_origin *origin)
{
    if (!origin)
        return;
    text_print(page, TEXT_PLAIN, "\n");
    text_print(page, TEXT_STRONG, "%s", text_origin_headline(page, origin));
    text_print(page, TEXT_PLAIN, "\n");
    if (origin->incomplete)
        text_print(page, TEXT_PLAIN, "  %s\n", text_words(page, origin->incomplete));
    if (origin->source.count)
        text_print(page, TEXT_PLAIN, "\n");
    text_write_lines(page, &origin->source, origin->line);
    if (origin->thread.frames.count) {
        text_print(page, TEXT_PLAIN, "\n");
        text_write_stack(page, &origin->thread, 0);
    }
    write_chain(page, origin);
}
