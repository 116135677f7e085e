// One frame of the text report: its name, as many of its arguments as fit the line, and its place.
#include "engine/base/text.h"
#include "engine/report/text_writer.h"

enum { LEAST_ARGUMENTS_WIDTH = 24, SHORT_VALUE = 8 };

// How much of the arguments is left out, from the least to the most.
enum brevity {
    WHOLE,
    LONG_VALUES_CUT,
    VALUES_CUT,
    CUT_OBJECTS_DROPPED, // a value that is dropped leaves its name
    ADDRESSES_DROPPED,
    ALL_BUT_SHORT_DROPPED,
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
        return report_frame_label(page->scratch, frame,
                                  page->style->full ? LABEL_WHOLE : LABEL_SHORT);
    return !frame->has_address ? "?" : arena_printf(page->scratch, "%#lx", frame->address);
}

// Of a text that is longer than `limit`. An object ends after a whole part, with its brackets
// closed, so that the next argument does not read as one of its members.
static void write_start_of(struct writer *w, const char *text, size_t limit)
{
    enum { MAX_DEPTH = 8 };
    char open[MAX_DEPTH], closing[MAX_DEPTH + 1] = "";
    size_t depth = 0, end = 0;
    bool in_string = false;
    for (size_t i = 0; i < limit && depth < MAX_DEPTH; i++) {
        const char *bracket = in_string ? NULL : strchr("{}[]()", text[i]);
        bool opens = bracket && strchr("{[(", text[i]);
        if (opens)
            open[depth++] = bracket[1];
        depth -= bracket && !opens && depth;
        in_string ^= text[i] == '"';
        i += in_string && text[i] == '\\';
        if (opens ? end == 0 : depth && !in_string && text[i] == ' ' && text[i - 1] == ',') {
            end = i + 1;
            for (size_t k = 0; k < depth; k++)
                closing[k] = open[depth - 1 - k];
            closing[depth] = '\0';
        }
    }
    if (end == 0)
        for (end = limit; end && (text[end] & 0xc0) == 0x80;)
            end--;
    writer_printf(w, "%.*s…%s", (int)end, text, closing);
}

static void write_value(struct writer *w, const struct report_value *value, enum brevity brevity)
{
    const char *text = !value->value      ? "?"
                       : brevity == WHOLE ? value->value
                                          : value_without_address(value->value);
    size_t size = strlen(text);
    if (brevity != WHOLE && text_starts_with(text, "0x") &&
        text_starts_with(strchr(text, ' '), " <error: "))
        size = strcspn(text, " "); // an address that leads to no string says so by having none
    size_t limit = brevity == WHOLE ? size : brevity == LONG_VALUES_CUT ? 48 : 24;
    bool is_cut = size > limit;
    if ((brevity >= CUT_OBJECTS_DROPPED && is_cut && text[0] != '"') ||
        (brevity >= ADDRESSES_DROPPED && size > SHORT_VALUE && text_starts_with(text, "0x")) ||
        (brevity >= ALL_BUT_SHORT_DROPPED && size > SHORT_VALUE)) {
        writer_printf(w, "%s", value->name);
        return;
    }
    writer_printf(w, "%s=%s", value->name, value->uncertain && value->value ? "~" : "");
    if (is_cut)
        write_start_of(w, text, limit);
    else
        writer_printf(w, "%.*s", (int)size, text);
}

static bool is_lambda_itself(struct arena *arena, const struct report_frame *frame,
                             const struct report_value *argument)
{
    const char *label =
        text_equal(argument->name, "this") ? report_frame_label(arena, frame, LABEL_WHOLE) : NULL;
    return text_equal(argument->name, "__closure") || text_equal(label, "lambda") ||
           text_starts_with(label, "lambda in ");
}

// With a `width`, it stops before the argument that would pass that.
static const char *arguments_of(struct arena *arena, const struct report_frame *frame,
                                enum brevity brevity, size_t width)
{
    struct writer w = writer_to_arena(arena);
    vector_for_each (value, &frame->args) {
        size_t before = w.length;
        if (brevity != WHOLE && is_lambda_itself(arena, frame, value))
            continue;
        writer_puts(&w, before ? ", " : "(");
        write_value(&w, value, brevity);
        if (width && w.length + strlen(", .)") > width) {
            w.length = before;
            writer_puts(&w, before ? ", …" : "(…");
            break;
        }
    }
    bool is_bare = !frame->function || !frame->file || frame->signal_handler;
    writer_puts(&w, w.length ? ")" : is_bare ? "" : "()");
    return writer_text(&w);
}

void text_write_place(struct text_writer *page, const struct report_frame *frame)
{
    const struct report_module *module = report_frame_module(page->process, frame);
    if (frame->file && frame->line)
        text_print(page, TEXT_PLACE, "%s:%u", text_short_path(page, frame->file), frame->line);
    else if (frame->file)
        text_print(page, TEXT_PLACE, "%s", text_short_path(page, frame->file));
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

const char *text_place(struct text_writer *page, const struct report_frame *frame)
{
    struct writer place = writer_to_arena(page->scratch);
    struct text_style plain = *page->style;
    plain.color = false;
    struct text_writer aside = *page;
    aside.out = &place;
    aside.style = &plain;
    if (!frame->signal_handler)
        text_write_place(&aside, frame);
    page->project_folder = aside.project_folder;
    return writer_text(&place);
}

struct frame_text text_of_frame(struct text_writer *page, const struct report_frame *frame,
                                size_t room)
{
    struct frame_text text = {.name = text_frame_name(page, frame),
                              .place_width = text_width_of(text_place(page, frame))};
    size_t taken = text_width_of(text.name) + text.place_width;
    room = room > taken + LEAST_ARGUMENTS_WIDTH ? room - taken : LEAST_ARGUMENTS_WIDTH;
    enum brevity brevity = page->style->full ? WHOLE : LONG_VALUES_CUT;
    do
        text.arguments = arguments_of(page->scratch, frame, brevity, 0);
    while (brevity != WHOLE && text_width_of(text.arguments) > room &&
           brevity++ < ALL_BUT_SHORT_DROPPED);
    if (brevity > ALL_BUT_SHORT_DROPPED)
        text.arguments = arguments_of(page->scratch, frame, ALL_BUT_SHORT_DROPPED, room);
    // "lambda in main()" would read as if the arguments were main's.
    if (strstr(text.name, " in ") && !frame->runtime && text.arguments[0])
        text.arguments = text_equal(text.arguments, "()")
                             ? ""
                             : arena_printf(page->scratch, " %s", text.arguments);
    text.width = text_width_of(text.name) + text_width_of(text.arguments);
    return text;
}
