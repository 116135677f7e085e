// What Inquest saves as JSON and reads back: reports, and the journals of repeat and compare.
#include "engine/base/text.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/share/load.h"
#include "tool/trial/journal.h"
#include "tool/trial/outcome.h"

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
        outcome_put_fields(&json, &outcome);
        has_outcome = true;
    }
    journal_close(journal, false);
    return has_outcome;
}

bool fuzz_saved(const struct input *input, const char *subject)
{
    if (text_equal(subject, "journal.json"))
        return use_journal(input, files_real_path(subject));
    struct error err;
    struct bytes text = files_bytes(subject);
    json_t *object = json_loadb((const char *)text.data, text.size, 0, NULL);
    const struct report *report = object ? report_load(input->arena, object, &err) : NULL;
    json_decref(object);
    if (report)
        use_report(input->arena, report, input_choice(input, 0, 2));
    return report && report->processes.count;
}
