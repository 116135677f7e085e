// Stacks and source lines in a page. Nothing is shortened, as a page scrolls and can be searched.
#include "engine/base/text.h"
#include "tool/format/document/html.h"

static void write_value(struct writer *out, const struct report_value *value, const char *equals)
{
    html_printf(out, "<var>%s</var>%s%s%s", value->name, equals,
                value->uncertain && value->value ? "~" : "", value->value ? value->value : "?");
}

static void write_call(struct text_writer *page, const struct report_frame *frame)
{
    html_printf(page->out, "<span class=\"%s\">%s</span>", frame->function ? "function" : "faint",
                text_frame_name(page, frame));
    vector_for_each (value, &frame->args) {
        writer_puts(page->out, value == frame->args.items ? "(" : ", ");
        write_value(page->out, value, "=");
    }
    writer_puts(page->out, frame->args.count ? ")" : "");
    vector_for_each (local, &frame->locals) {
        writer_puts(page->out, "<div class=\"local\">");
        write_value(page->out, local, " = ");
        writer_puts(page->out, "</div>");
    }
}

static void write_frame(struct text_writer *page, const struct report_thread *thread, size_t index,
                        bool is_fault)
{
    const struct report_frame *frame = &thread->frames.items[index];
    struct writer place = writer_to_arena(page->scratch);
    struct text_writer aside = *page;
    aside.out = &place;
    if (!frame->signal_handler)
        text_write_place(&aside, frame);
    html_printf(page->out, "<tr class=\"%s%s\"><td>#%zu</td><td>",
                report_frame_is_system(page->process, frame) ? "system" : "own",
                is_fault ? " fault" : "", report_frame_number(thread, index));
    write_call(page, frame);
    // A line number that is broken across two rows reads as another.
    const char *whole = writer_text(&place), *file = path_base_name(whole);
    html_printf(page->out, "</td><td class=\"place\">%s<span class=\"file\">%s</span></td></tr>\n",
                arena_printf(page->scratch, "%.*s", (int)(file - whole), whole), file);
}

static void write_remark(struct text_writer *page, const char *text)
{
    html_printf(page->out, "<tr class=\"remark\"><td></td><td colspan=\"2\">%s</td></tr>\n", text);
}

void html_stack(struct text_writer *page, const struct report_thread *thread, int fault)
{
    size_t count = text_stack_end(page, thread, 0);
    // After an abort, the frame to look at lies under the C library's.
    const struct report_frame *own = fault == NO_FRAME ? NULL : report_own_frame(page->process);
    if (own && report_frame_is_system(page->process, &thread->frames.items[fault]))
        fault = (int)(own - thread->frames.items);
    struct text_style whole = *page->style;
    whole.full = true;
    page->style = &whole;
    const struct report_cycle *cycle = thread->cycles.items;
    size_t cycles_left = thread->cycles.count;
    writer_puts(page->out, "<table class=\"stack\"><tbody>\n");
    for (size_t i = 0; i <= count; i++) {
        if (cycles_left && i == cycle->start + cycle->length) {
            writer_puts(page->out, "</tbody><tbody>\n");
            cycle++;
            cycles_left--;
        }
        if (i == thread->omitted_at && thread->omitted_count)
            write_remark(page,
                         arena_printf(page->scratch, "… %'zu more frames", thread->omitted_count));
        if (cycles_left && i == cycle->start) {
            writer_puts(page->out, "</tbody><tbody class=\"cycle\">\n");
            write_remark(page, arena_printf(page->scratch, "repeated %'zu times", cycle->count));
        }
        if (i < count)
            write_frame(page, thread, i, (int)i == fault);
    }
    if (count == thread->frames.count && text_stop_text(thread->stop_reason))
        write_remark(page, text_stop_text(thread->stop_reason));
    writer_puts(page->out, "</tbody></table>\n");
}

void html_source(struct text_writer *page)
{
    const struct report_crash *crash = page->process->crash;
    const struct report_frame *frame =
        &page->process->threads.items[0].frames.items[crash->source_frame];
    html_printf(page->out, "<figure class=\"source\"><figcaption>%s</figcaption><table>\n",
                frame->file ? text_path(page, frame->file) : "");
    vector_for_each (line, &crash->source)
        html_printf(page->out, "<tr class=\"%s\"><td>%s</td><td>%s</td></tr>\n",
                    line->number == frame->line ? "fault" : "context",
                    arena_printf(page->scratch, "%u", line->number), line->text);
    writer_puts(page->out, "</table></figure>\n");
}
