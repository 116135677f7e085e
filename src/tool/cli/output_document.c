// The way of an answer that is redacted, or read as Markdown or HTML: through its JSON.
#include "engine/base/text.h"
#include "tool/cli/output.h"
#include "tool/reduce/job/summary_view.h"
#include "tool/trial/view.h"

static const struct kind {
    const char *format;
    uint64_t version;
    unsigned indented_levels;
    view *view;
} kinds[] = {
    {"inquest-report", 1, 6, view_report},   {"inquest-groups", 1, 3, view_groups},
    {"inquest-check", 1, 4, view_check},     {"inquest-repeat", 1, 3, view_repeat},
    {"inquest-compare", 1, 4, view_compare}, {"inquest-reduce", 1, 1, view_reduce},
};

static const struct kind *kind_of(const json_t *document)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_equal(field_string(document, "format"), kinds[i].format))
            return &kinds[i];
    return NULL;
}

bool output_can_show(const json_t *document, struct error *err)
{
    const struct kind *kind = kind_of(document);
    const char *format = field_string(document, "format");
    uint64_t version = field_count(document, "version");
    if (text_equal(format, "inquest-journal"))
        return error_set(err, "it is a journal; its command with --resume gives the answer");
    if (!kind)
        return error_set(err, "its format, %.40s, is not one that this inquest knows", format);
    if (version == 0)
        return error_set(err, "its version is missing, or is not a whole number");
    return version <= kind->version ||
           error_set(err, "it is an %s of version %lu, and this inquest reads up to %lu", format,
                     version, kind->version);
}

void output_document(struct output *output, const json_t *document)
{
    static const struct document_form *const forms[] = {
        [FORMAT_TEXT] = &text_form, [FORMAT_MARKDOWN] = &markdown_form, [FORMAT_HTML] = &html_form};
    const struct kind *kind = kind_of(document);
    json_t *redacted = output->redaction ? redact_document(document, output->redaction) : NULL;
    if (output->format == FORMAT_JSON) {
        tree_write(&output->writer, redacted ? redacted : document, kind->indented_levels);
    } else {
        SCRATCH_ARENA(scratch);
        struct document d = {forms[output->format], &output->writer, &scratch, output->style};
        kind->view(&d, redacted ? redacted : document);
        document_end(&d);
    }
    json_decref(redacted);
}

bool output_is_own_text(const struct output *output)
{
    return output->format == FORMAT_TEXT && !output->redaction;
}

static bool is_own_json(const struct output *output)
{
    return output->format == FORMAT_JSON && !output->redaction;
}

struct writer *output_begin_json(struct output *output)
{
    output->draft = writer_to_arena(output->arena);
    return is_own_json(output) ? &output->writer : &output->draft;
}

void output_end_json(struct output *output)
{
    if (is_own_json(output))
        return;
    json_t *document = tree_from_writer(&output->draft);
    output_document(output, document);
    json_decref(document);
}
