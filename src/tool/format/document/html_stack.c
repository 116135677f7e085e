// Stacks and source lines in a page. What the text leaves out is here too, folded.
#include "engine/base/text.h"
#include "tool/format/document/html.h"

static void write_call(struct text_writer *page, const struct report_frame *frame)
{
    const char *name = text_frame_name(page, frame);
    html_printf(page->out, "<span class=\"%s\"", frame->function ? "function" : "faint");
    if (frame->function && !text_equal(name, frame->function))
        html_printf(page->out, " title=\"%s\"", frame->function);
    html_printf(page->out, ">%s</span>%s", name,
                frame->args.count && strstr(name, " in ") ? " " : "");
    vector_for_each (value, &frame->args) {
        writer_puts(page->out, value == frame->args.items ? "(" : ", ");
        if (value->children.count)
            html_printf(page->out, "<var>%s</var>", value->name); // its tree follows
        else
            html_value(page->out, value, "=", page->style->full);
    }
    writer_puts(page->out, frame->args.count ? ")" : "");
}

static void write_lines(struct writer *out, const report_source_lines *lines, unsigned marked,
                        const char *mark)
{
    writer_puts(out, "<table>\n");
    vector_for_each (line, lines) {
        html_printf(out, "<tr class=\"%s\">", line->number == marked ? mark : "context");
        writer_printf(out, "<td>%u</td>", line->number);
        html_printf(out, "<td>%s</td></tr>\n", line->text);
    }
    writer_puts(out, "</table>");
}

// The frame's own line, which unfolds to those around it.
static void write_excerpt(struct writer *out, const struct report_excerpt *excerpt)
{
    const char *text = "";
    vector_for_each (line, &excerpt->lines)
        text = line->number == excerpt->line ? line->text + strspn(line->text, " ") : text;
    html_printf(out, "<details class=\"excerpt\"><summary>%s</summary><div class=\"source\">",
                text);
    write_lines(out, &excerpt->lines, excerpt->line, "here");
    writer_puts(out, "</div></details>\n");
}

static void write_details(struct text_writer *page, const struct report_frame *frame)
{
    const struct report_excerpt *excerpt = report_frame_excerpt(page->process, frame);
    bool has_any = excerpt || frame->locals.count;
    vector_for_each (value, &frame->args)
        has_any |= value->children.count > 0;
    if (!has_any)
        return;
    writer_puts(page->out, "<tr class=\"under\"><td></td><td colspan=\"2\">");
    if (excerpt)
        write_excerpt(page->out, excerpt);
    vector_for_each (value, &frame->args)
        if (value->children.count)
            html_value_tree(page->out, value, page->style->full);
    vector_for_each (local, &frame->locals)
        html_value_tree(page->out, local, page->style->full);
    writer_puts(page->out, "</td></tr>\n");
}

static void write_frame(struct text_writer *page, const struct report_thread *thread, size_t index,
                        bool is_marked)
{
    const struct report_frame *frame = &thread->frames.items[index];
    bool is_own = report_frame_owner(page->process, frame) <= OWNER_LIBRARY;
    html_printf(page->out, "<tr class=\"%s%s\"><td>#%zu</td><td>", is_own ? "own" : "system",
                is_marked ? " fault" : "", report_frame_number(thread, index));
    write_call(page, frame);
    writer_puts(page->out, "</td><td class=\"place\"");
    if (frame->file)
        html_printf(page->out, " title=\"%s\"", text_path(page, frame->file));
    // A line number that is broken across two rows reads as another.
    const char *whole = text_place(page, frame), *file = path_base_name(whole);
    html_printf(page->out, ">%s<span class=\"file\">%s</span></td></tr>\n",
                arena_printf(page->scratch, "%.*s", (int)(file - whole), whole), file);
    write_details(page, frame);
}

static void write_fold(struct text_writer *page, const struct stack_outline *outline,
                       struct fold fold)
{
    html_printf(
        page->out,
        "<tr class=\"folded\"><td></td><td colspan=\"2\"><details><summary>%s</summary><table>\n",
        outline_fold_text(outline, fold));
    for (size_t i = fold.start; i < fold.end; i++)
        write_frame(page, outline->thread, i, false);
    writer_puts(page->out, "</table></details></td></tr>\n");
}

static void write_remark(struct text_writer *page, const char *text)
{
    html_printf(page->out, "<tr class=\"remark\"><td></td><td colspan=\"2\">%s</td></tr>\n", text);
}

// The one whose source is shown. Without source, after an abort it lies under the C library's.
static int frame_to_look_at(const struct report_process *process,
                            const struct report_thread *thread, int fault)
{
    if (fault == NO_FRAME)
        return fault;
    if (process->crash->source.count)
        return process->crash->source_frame;
    const struct report_frame *own = report_own_frame(process);
    return own ? (int)(own - thread->frames.items) : fault;
}

void html_stack(struct text_writer *page, const struct report_thread *thread, int fault)
{
    size_t count = text_stack_end(page, thread, 0);
    struct stack_outline outline = text_outline(page, thread, 0);
    int marked = thread == page->process->threads.items
                     ? frame_to_look_at(page->process, thread, fault)
                     : fault;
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
        const struct fold *fold = outline_fold_at(&outline, i);
        if (fold && i == fold->start)
            write_fold(page, &outline, *fold);
        else if (!fold && i < count)
            write_frame(page, thread, i, (int)i == marked);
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
    html_printf(page->out, "<figure class=\"source\"><figcaption>%s</figcaption>",
                text_path(page, crash->source_path ?: frame->file ?: ""));
    write_lines(page->out, &crash->source, frame->line, "fault");
    writer_puts(page->out, "</figure>\n");
}
