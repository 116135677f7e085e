// What Inquest saves as JSON and reads back: documents through `show`'s redactor and forms, the
// counts in a report folder, the journals of repeat and compare, and what a container answers.
#include "tool/commands/show/saved.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/commands/cli/commands.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/commands/show/group.h"
#include "tool/control/container/exchange.h"
#include "tool/format/load.h"
#include "tool/format/resymbolize.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/trial/journal.h"
#include "tool/trial/outcome.h"

#include <unistd.h>

static bool use_journal(const struct input *input, const char *path)
{
    struct error err;
    struct journal_job job = {"repeat", "job", path, .resume = true};
    struct journal *journal = journal_open(input->arena, &job, &err);
    if (!journal)
        return false;
    bool has_outcome = false;
    const char *type;
    for (const json_t *record; (record = journal_next(journal, &type));) {
        struct try_outcome outcome;
        if (!text_equal(type, "try") || !outcome_load(input->arena, record, &outcome))
            continue;
        struct writer text = writer_to_arena(input->arena);
        struct json json = {.out = &text};
        json_begin_object(&json, NULL);
        fields_put_members(&json, &try_outcome_shape, &outcome);
        has_outcome = true;
    }
    journal_close(journal, false);
    return has_outcome;
}

static void show(const struct input *input, const json_t *document)
{
    struct output output = {
        .format = input_choice(input, 1, FORMAT_HTML + 1),
        .redaction = input_choice(input, 2, REDACT_NAMES + 1),
        .style.full = input_choice(input, 0, 2),
        .writer = writer_to_arena(input->arena),
        .arena = input->arena,
    };
    output.writer.escapes = true;
    output_saved(&output, answer_kind_for(field_string(document, "format")), document);
    require_harmless(output.writer.data, output.writer.length);
    require(output.format != FORMAT_HTML || !strstr(writer_text(&output.writer), "<fuzz"),
            "SUMMARY: a document's text becomes HTML");
}

#define STEM "20270102T030405Z-shop-7-0badcafe"

static void add_to_groups(const struct input *input, struct grouping *grouping, json_t *report)
{
    if (!files_bytes(STEM ".count").size && input_bytes(input, "count.json").size)
        files_add(STEM ".count", input_bytes(input, "count.json"));
    struct crash_repeats repeats = report_folder_repeats(STEM ".json");
    grouping_add(grouping, report, "saved");
    grouping_add_repeats(grouping, repeats.count, repeats.last_time);
}

// As `show` does: the first document by itself, and any later reports in groups.
static bool use_documents(const struct input *input, struct saved_file *file)
{
    struct resymbolizer resymbolizer = {input->arena};
    struct grouping grouping = {input->arena};
    struct error err;
    json_t *document;
    bool is_shown = false;
    for (enum saved_result result; (result = saved_next(file, &document, &err)) != SAVED_END;) {
        if (result != SAVED_DOCUMENT)
            continue;
        const struct answer_kind *kind = answer_kind_for(field_string(document, "format"));
        if (kind && document_check(kind->shape, document, &err)) {
            resymbolize_document(&resymbolizer, document);
            if (!is_shown)
                show(input, document);
            else if (text_equal(field_string(document, "format"), "inquest-report"))
                add_to_groups(input, &grouping, document);
            is_shown = true;
        }
        json_decref(document);
    }
    if (grouping.reports) {
        struct groups_answer groups = grouping_end(&grouping, false);
        document = dom_from(groups_answer.shape, &groups);
        show(input, document);
        json_decref(document);
        is_shown &= !input_bytes(input, "count.json").size || groups.crashes > groups.reports;
    }
    reused_arena_release(&resymbolizer.scratch);
    return is_shown;
}

bool fuzz_saved(const struct input *input, const char *subject)
{
    struct error err;
    if (text_equal(subject, "journal.json"))
        return use_journal(input, files_real_path(subject));
    if (text_equal(subject, "answer.json")) {
        struct container_answer answer = answer_read(input->arena, subject, NULL);
        vector_for_each (each, &answer.processes)
            must_push(input->arena, &answer.report.processes, each->process);
        json_decref(answer.ending);
        if (answer.processes.count)
            use_report(input->arena, &answer.report, false);
        return answer.processes.count;
    }
    struct saved_file file;
    int fd = file_open(NULL, subject, &err);
    if (fd < 0)
        return false;
    bool is_shown = saved_open(&file, fd, subject, &err) && use_documents(input, &file);
    saved_close(&file);
    close(fd);
    return is_shown;
}
