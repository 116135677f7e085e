// Many reports: which are the same bug, and which bug to mend first.
#include "engine/base/text.h"
#include "engine/report/page.h"
#include "tool/share/load.h"
#include "tool/share/view/view.h"

// Unless the document is roomy.
enum { SHOWN_GROUPS = 30, SHOWN_REPORTS = 5, SHOWN_SOURCES = 3 };

// "2026-03-02T09:14:08Z" is "2026-03-02 09:14".
static const char *minute_of(struct document *d, const char *time)
{
    bool is_usual = time && strlen(time) == strlen("2026-03-02T09:14:08Z") && time[10] == 'T';
    return is_usual ? document_printf(d, "%.10s %.5s", time, time + 11) : time;
}

static const char *crash_of(struct document *d, const json_t *group)
{
    const char *function = field_string(group, "function"),
               *program = field_string(group, "program");
    struct page page = {.style = &d->style, .scratch = d->arena};
    if (function)
        function = page_frame_name(&page, &(struct report_frame){.function = function});
    return document_printf(d, "%s%s%s%s%s", text_or(program, ""), program ? ": " : "",
                           crash_kind_title(crash_kind_named(field_string(group, "kind"))),
                           function ? " in " : "", text_or(function, ""));
}

static void view_ranking(struct document *d, const json_t *groups, size_t shown)
{
    static const struct column columns[] = {
        {"Count", CELL_NUMBER},   {"First seen", CELL_NUMBER}, {"Last seen (UTC)", CELL_NUMBER},
        {"Signature", CELL_CODE}, {"Crash", CELL_PROSE},
    };
    struct table table = {columns, COUNT(columns)};
    for (struct elements each = {groups}; elements_next(&each) && each.taken <= shown;) {
        table_add(d, &table, document_printf(d, "%'lu", field_count(each.value, "count")));
        table_add(d, &table, minute_of(d, field_string(each.value, "first_seen")));
        table_add(d, &table, minute_of(d, field_string(each.value, "last_seen")));
        table_add(d, &table, field_string(each.value, "signature"));
        table_add(d, &table, crash_of(d, each.value));
    }
    document_table(d, &table);
    if (shown < json_array_size(groups))
        document_paragraph(d, document_printf(d, "and %'zu more (--full shows them)",
                                              json_array_size(groups) - shown));
}

static const char *sources_of(struct document *d, const json_t *group)
{
    struct writer all = writer_to_arena(d->arena);
    struct elements each = field_elements(group, "sources");
    size_t count = json_array_size(each.array), shown = d->style.full ? count : SHOWN_SOURCES;
    while (elements_next(&each) && each.taken <= shown)
        writer_printf(&all, "%s%s", all.length ? ", " : "in ",
                      text_or(json_string_value(each.value), ""));
    if (shown < count)
        writer_printf(&all, " and %'zu more", count - shown);
    return count ? writer_text(&all) : NULL;
}

static void view_group(struct document *d, const json_t *group, bool is_first)
{
    const json_t *report = json_object_get(group, "report");
    bool is_brief = d->form == &text_form && !d->style.full;
    const char *count = view_count(d, field_count(group, "count"), "crash", "crashes");
    document_fold(d, document_printf(d, "%s of %s", count, crash_of(d, group)),
                  is_first || is_brief);
    if (is_brief || !report)
        document_paragraph(d, field_string(group, "summary"));
    document_paragraph(d, sources_of(d, group));
    if (field_count(group, "places") > 1)
        document_paragraph(
            d, document_printf(d, "they stopped at %'lu different lines, so may be several bugs",
                               field_count(group, "places")));
    view_other_fields(
        d, group,
        "signature count places kind summary program function first_seen last_seen sources report",
        NULL);
    if (!is_brief)
        view_inner_report(d, report);
    document_end_fold(d);
}

void view_groups(struct document *d, const json_t *document)
{
    const json_t *groups = json_object_get(document, "groups");
    size_t count = json_array_size(groups);
    const char *reports = view_count(d, field_count(document, "reports"), "report", "reports");
    const char *crashes = view_count(d, field_count(document, "crashes"), "crash", "crashes");
    document_headline(d, count ? TONE_BAD : TONE_GOOD,
                      count ? document_printf(d, "%s in %s, with %s", crashes, reports,
                                              view_count(d, count, "signature", "signatures"))
                            : document_printf(d, "no crash in %s", reports));
    view_ranking(d, groups, document_is_roomy(d) ? count : SHOWN_GROUPS);
    for (struct elements each = {groups}; elements_next(&each);)
        if (d->style.full || each.taken <= SHOWN_REPORTS ||
            (document_is_roomy(d) && json_object_get(each.value, "report")))
            view_group(d, each.value, each.taken == 1);
    uint64_t calm = field_count(document, "without_crash");
    uint64_t others = field_count(document, "other_files");
    if (calm && count)
        document_note(d, "Note",
                      view_count(d, calm, "report has no crash", "reports have no crash"));
    if (others)
        document_note(d, "Note",
                      view_count(d, others, "other file is neither a report nor a core",
                                 "other files are neither reports nor cores"));
    if (count && d->form == &text_form && !d->style.full)
        document_note(d, "Next", "--full adds a whole report for each signature");
    view_ending(d, document, "reports crashes without_crash other_files groups");
}
