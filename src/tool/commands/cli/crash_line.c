#include "tool/commands/cli/crash_line.h"

#include "engine/base/text.h"
#include "engine/report/text_writer.h"
#include "tool/format/load.h"

const struct report_process *crash_as_shown(struct arena *arena, struct report_process *process,
                                            enum redaction redaction)
{
    if (!redaction)
        return process;
    json_t *whole = dom_from(&report_shape, &(struct report){.processes = {&process, 1, 1}});
    json_t *redacted = redact_document(&report_shape, whole, redaction);
    const struct report *report = fields_load(arena, &report_shape, redacted);
    json_decref(whole);
    json_decref(redacted);
    return report->processes.items[0];
}

const char *crash_line(struct arena *arena, const struct report_process *process)
{
    struct writer line = writer_to_arena(arena);
    line.escapes = true;
    struct text_writer page = {
        .out = &line, .style = &(struct text_style){0}, .process = process, .scratch = arena};
    text_write_headline(&page);
    const struct report_frame *frame = report_own_frame(process);
    if (frame && frame->function)
        writer_printf(&line, " in %s", text_frame_name(&page, frame));
    if (frame && frame->file && frame->line)
        writer_printf(&line, " at %s:%u", path_base_name(frame->file), frame->line);
    return writer_text(&line);
}
