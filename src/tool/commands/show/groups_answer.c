// Many reports: which are the same bug, and which bug to mend first.
#include "tool/commands/show/groups_answer.h"

#include "engine/base/text.h"
#include "engine/report/text_writer.h"
#include "tool/format/redact/redactor.h"

// clang-format off
#define R struct signature_group
static const struct shape group_shape = SHAPE("group", R,
    {"signature", AT(R, signature), .keep = keep_signature},
    {"count", AT(R, count), .presence = REQUIRED},
    {"kind", AT(R, kind), .choices = crash_kind_ids, .presence = REQUIRED},
    {"summary", AT(R, summary)},
    {"program", AT(R, program), .keep = keep_group_program},
    {"function", AT(R, function), .keep = keep_group_function,
     .about = "The innermost that is the program's own"},
    {"label", AT(R, label), .keep = keep_group_label, .about = "As in that function's frame"},
    {"places", AT(R, places), .presence = ALWAYS,
     .about = "At how many different lines they stopped"},
    {"first_seen", AT(R, first_seen), TIME_IN_UTC},
    {"last_seen", AT(R, last_seen), TIME_IN_UTC},
    {"sources", LIST(R, sources), .about = "The file of each crash that was not merely counted"},
    {"report", POINTER(R, report, report_shape), .keep = keep_example,
     .about = "The one that tells the most"});
#undef R

#define R struct groups_answer
static const struct shape groups_shape = {
    .name = "groups", .format = "inquest-groups", .version = 1, .size = sizeof(R), .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {"reports", AT(R, reports), .presence = REQUIRED},
    {"crashes", AT(R, crashes), .presence = REQUIRED},
    {"without_crash", AT(R, without_crash), .presence = ALWAYS},
    {"groups", OBJECTS(R, groups, group_shape), .presence = REQUIRED, .keep = keep_group,
     .about = "The most frequent first"},
    {"other_files", AT(R, other_files), .presence = ALWAYS,
     .about = "In folders, and neither reports nor cores"},
    {"incomplete", LIST(R, incomplete), .presence = ALWAYS},
    NEXT_STEP(R))};
#undef R
// clang-format on

// Unless the document is roomy.
enum { SHOWN_GROUPS = 30, SHOWN_REPORTS = 5, SHOWN_SOURCES = 3 };

// "2026-03-02T09:14:08Z" is "2026-03-02 09:14".
static const char *minute_of(struct document *d, const char *time)
{
    bool is_usual = time && strlen(time) == strlen("2026-03-02T09:14:08Z") && time[10] == 'T';
    return is_usual ? document_printf(d, "%.10s %.5s", time, time + 11) : time;
}

static const char *crash_of(struct document *d, const struct signature_group *group)
{
    struct text_writer page = {.style = &d->style, .scratch = d->arena};
    const char *function =
        group->function ? text_frame_name(&page, &(struct report_frame){.function = group->function,
                                                                        .label = group->label})
                        : NULL;
    return document_printf(d, "%s%s%s%s%s", text_or(group->program, ""), group->program ? ": " : "",
                           crash_kind_title(group->kind), function ? " in " : "",
                           text_or(function, ""));
}

static void view_ranking(struct document *d, const struct groups_answer *answer)
{
    static const struct column columns[] = {
        {"Count", CELL_NUMBER},   {"First seen", CELL_NUMBER}, {"Last seen (UTC)", CELL_NUMBER},
        {"Signature", CELL_CODE}, {"Crash", CELL_PROSE},
    };
    struct table table = {.columns = columns, .column_count = COUNT(columns)};
    size_t count = answer->groups.count;
    size_t shown = document_is_roomy(d) ? count : min_u64(count, SHOWN_GROUPS);
    for (size_t i = 0; i < shown; i++) {
        const struct signature_group *group = &answer->groups.items[i];
        table_add(d, &table, document_printf(d, "%'zu", group->count));
        table_add(d, &table, minute_of(d, group->first_seen));
        table_add(d, &table, minute_of(d, group->last_seen));
        table_add(d, &table, group->signature);
        table_add(d, &table, crash_of(d, group));
    }
    document_table(d, &table);
    if (shown < count)
        document_paragraph(d,
                           document_printf(d, "and %'zu more (--full shows them)", count - shown));
}

static const char *sources_of(struct document *d, const text_list *sources)
{
    struct writer all = writer_to_arena(d->arena);
    size_t shown = d->style.full ? sources->count : min_u64(sources->count, SHOWN_SOURCES);
    for (size_t i = 0; i < shown; i++)
        writer_printf(&all, "%s%s", i ? ", " : "in ", sources->items[i]);
    if (shown < sources->count)
        writer_printf(&all, " and %'zu more", sources->count - shown);
    return shown ? writer_text(&all) : NULL;
}

static void view_group(struct document *d, const struct signature_group *group, bool is_first)
{
    bool is_brief = d->form == &text_form && !d->style.full;
    const char *count = view_count(d, group->count, "crash", "crashes");
    document_fold(
        d, document_printf(d, "%s%s %s", count, group->program ? " of" : ":", crash_of(d, group)),
        is_first || is_brief);
    if (is_brief || !group->report)
        document_paragraph(d, view_words(d, group->summary));
    document_paragraph(d, sources_of(d, &group->sources));
    if (group->places > 1)
        document_paragraph(
            d, document_printf(d, "they stopped at %'zu different lines, so may be several bugs",
                               group->places));
    if (!is_brief)
        view_inner_report(d, group->report);
    document_end_fold(d);
}

static void view_groups(struct document *d, const void *object)
{
    const struct groups_answer *answer = object;
    size_t count = answer->groups.count;
    const char *reports = view_count(d, answer->reports, "report", "reports");
    const char *crashes = view_count(d, answer->crashes, "crash", "crashes");
    document_headline(d, count ? TONE_BAD : TONE_GOOD,
                      count ? document_printf(d, "%s in %s, with %s", crashes, reports,
                                              view_count(d, count, "signature", "signatures"))
                            : document_printf(d, "no crash in %s", reports));
    view_ranking(d, answer);
    for (size_t i = 0; i < count; i++)
        if (d->style.full || i < SHOWN_REPORTS ||
            (document_is_roomy(d) && answer->groups.items[i].report))
            view_group(d, &answer->groups.items[i], i == 0);
    if (answer->without_crash && count)
        document_note(
            d, "Note",
            view_count(d, answer->without_crash, "report has no crash", "reports have no crash"));
    if (answer->other_files)
        document_note(d, "Note",
                      view_count(d, answer->other_files,
                                 "other file is neither a report nor a core",
                                 "other files are neither reports nor cores"));
    if (count && d->form == &text_form && !d->style.full)
        document_note(d, "Note", "--full adds a whole report for each signature");
    view_notes(d, "Incomplete", &answer->incomplete);
    view_next_step(d, answer->next_step);
}

const struct answer_kind groups_answer = {
    .shape = &groups_shape,
    .title = "The answer of show on many reports",
    .indented_levels = 3,
    .view = view_groups,
};
