// An answer's way to each form. One that is redacted, or read as Markdown or HTML, goes through its
// JSON, as a saved one does.
#include "tool/commands/cli/output.h"
#include "tool/format/load.h"
#include "tool/support/workflow.h"

static void write_view(struct output *output, const struct answer_kind *kind, const void *answer,
                       const json_t *saved)
{
    static const struct document_form *const forms[] = {
        [FORMAT_TEXT] = &text_form, [FORMAT_MARKDOWN] = &markdown_form, [FORMAT_HTML] = &html_form};
    SCRATCH_ARENA(scratch);
    struct document d = {.form = forms[output->format],
                         .out = &output->writer,
                         .arena = &scratch,
                         .style = output->style};
    kind->view(&d, saved ? fields_load(&scratch, kind->shape, saved) : answer);
    if (saved)
        view_ending(&d, kind->shape, saved);
    document_end(&d);
}

static void write_saved(struct output *output, const struct answer_kind *kind, const json_t *saved)
{
    json_t *redacted =
        output->redaction ? redact_document(kind->shape, saved, output->redaction) : NULL;
    if (output->format == FORMAT_JSON)
        dom_write(&output->writer, redacted ? redacted : saved, kind->indented_levels);
    else
        write_view(output, kind, NULL, redacted ? redacted : saved);
    json_decref(redacted);
}

static void write_answer(struct output *output, const struct answer_kind *kind, const void *answer)
{
    if (!output->redaction && output->format == FORMAT_TEXT) {
        write_view(output, kind, answer, NULL);
    } else if (!output->redaction && output->format == FORMAT_JSON) {
        struct json json = {.out = &output->writer, .indented_levels = kind->indented_levels};
        fields_put(&json, NULL, kind->shape, answer);
    } else {
        json_t *saved = dom_from(kind->shape, answer);
        write_saved(output, kind, saved);
        json_decref(saved);
    }
}

// Under GitHub Actions it is made aside, and copied so that no line is a command. So is a file,
// which a later step may print; but not a page, whose style sheet has such lines.
static void write_inert(struct output *output, const struct answer_kind *kind, const void *answer,
                        const json_t *saved)
{
    SCRATCH_ARENA(scratch);
    bool is_html = output->format == FORMAT_HTML;
    bool is_copied = workflow_is_running() && !(is_html && output->path);
    struct output aside = *output, *to = is_copied ? &aside : output;
    aside.writer = writer_to_arena(&scratch);
    aside.writer.escapes = output->writer.escapes;
    if (saved)
        write_saved(to, kind, saved);
    else
        write_answer(to, kind, answer);
    const char *before = is_html ? "&#x" : output->format == FORMAT_JSON ? "\\u00" : "\\x";
    workflow_put_inert(&output->writer, aside.writer.data, aside.writer.length, before,
                       is_html ? ";" : "");
    output->writer.error = output->writer.error ?: aside.writer.error;
}

void output_saved(struct output *output, const struct answer_kind *kind, const json_t *saved)
{
    write_inert(output, kind, NULL, saved);
}

void output_answer(struct output *output, const struct answer_kind *kind, const void *answer)
{
    write_inert(output, kind, answer, NULL);
}

void output_line(struct output *output, const char *line)
{
    if (workflow_is_running())
        workflow_put_inert(&output->writer, line, strlen(line), "\\x", "");
    else
        writer_puts(&output->writer, line);
    writer_puts(&output->writer, "\n");
}
