// An answer's way to each form. One that is redacted, or read as Markdown or HTML, goes through its
// JSON, as a saved one does.
#include "tool/commands/cli/output.h"
#include "tool/format/load.h"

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

void output_saved(struct output *output, const struct answer_kind *kind, const json_t *saved)
{
    json_t *redacted =
        output->redaction ? redact_document(kind->shape, saved, output->redaction) : NULL;
    if (output->format == FORMAT_JSON)
        dom_write(&output->writer, redacted ? redacted : saved, kind->indented_levels);
    else
        write_view(output, kind, NULL, redacted ? redacted : saved);
    json_decref(redacted);
}

void output_answer(struct output *output, const struct answer_kind *kind, const void *answer)
{
    if (!output->redaction && output->format == FORMAT_TEXT) {
        write_view(output, kind, answer, NULL);
    } else if (!output->redaction && output->format == FORMAT_JSON) {
        struct json json = {.out = &output->writer, .indented_levels = kind->indented_levels};
        fields_put(&json, NULL, kind->shape, answer);
    } else {
        json_t *saved = dom_from(kind->shape, answer);
        output_saved(output, kind, saved);
        json_decref(saved);
    }
}
