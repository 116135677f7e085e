#include "engine/base/text.h"
#include "tool/support/progress.h"
#include "tool/trial/side.h"
#include "tool/trial/tally_render.h"
#include "tool/trial/view.h"

enum { SHOWN_DIFFERENCES = 12, SHOWN_TEXTS = 3 }; // unless the document is roomy

static struct rate_bar rate_of(struct document *d, const json_t *side)
{
    return view_rate(d, side, field_count(side, "crashes"), view_decisive(side));
}

static const char *verdict_of(struct document *d, const json_t *side, char letter)
{
    const char *verdict = field_string(side, "verdict");
    if (text_equal(verdict, "better"))
        return document_printf(d, "%c is better than A, but %s crash in up to %s of tries", letter,
                               field_count(side, "crashes") ? "does still" : "may still",
                               upper_bound_text(d->arena, rate_of(d, side).high));
    if (text_equal(verdict, "worse"))
        return document_printf(d, "%c is worse than A", letter);
    return document_printf(
        d, "%s between %c and A",
        text_equal(verdict, "no-large-difference") ? "No large difference" : "Undecided", letter);
}

static double share_that_failed(const json_t *side)
{
    double failed = field_number(side, "failures") + field_number(side, "timeouts");
    return failed > 0 ? failed / (double)max_u64(field_count(side, "runs"), 1) : 0;
}

// What the verdict's own sentence leaves out.
static void view_caveats(struct document *d, const json_t *sides, size_t index, bool is_partial)
{
    const json_t *side = json_array_get(sides, index), *first = json_array_get(sides, 0);
    const char *verdict = field_string(side, "verdict");
    const json_t *pairs = json_object_get(side, "pairs");
    uint64_t discarded = field_count(pairs, "discarded");
    struct duel duel = {.only_a = field_count(pairs, "only_first_crashed"),
                        .only_b = field_count(pairs, "only_this_crashed"),
                        .both = field_count(pairs, "both_crashed"),
                        .neither = field_count(pairs, "neither_crashed"),
                        .doubtful = field_count(pairs, "doubtful"),
                        .discarded = discarded};
    if (text_equal(verdict, "undecided"))
        document_paragraph(d, duel_why_undecided(&duel, is_partial));
    if (discarded)
        document_paragraph(d, document_printf(d, "%s left out, as a try failed or timed out",
                                              view_count(d, discarded, "pair is", "pairs are")));
    if (field_count(first, "crashes") && share_that_failed(side) > share_that_failed(first))
        document_note(d, "Warning",
                      document_printf(d,
                                      "%c failed or timed out more often than A: the crash may "
                                      "only have changed its form",
                                      side_letter(index)));
}

static void view_verdicts(struct document *d, const json_t *sides, size_t count, bool is_partial)
{
    if (count != 2)
        document_headline(d, TONE_PLAIN, view_count(d, count, "command", "commands compared"));
    for (size_t i = 1; i < count; i++) {
        const json_t *side = json_array_get(sides, i);
        bool is_better = text_equal(field_string(side, "verdict"), "better");
        bool is_worse = text_equal(field_string(side, "verdict"), "worse");
        const char *verdict = verdict_of(d, side, side_letter(i));
        uint64_t failures = field_count(side, "failures"), timeouts = field_count(side, "timeouts");
        if (failures + timeouts > 0)
            verdict = document_printf(
                d, "%s; in %c, %s", verdict, side_letter(i),
                indecisive_text(d->arena, failures, timeouts, field_count(side, "runs")));
        if (count == 2)
            document_headline(d,
                              is_better && failures + timeouts == 0 ? TONE_GOOD
                              : is_worse                            ? TONE_BAD
                                                                    : TONE_UNSURE,
                              verdict);
        else
            document_lead(d, verdict);
        view_caveats(d, sides, i, is_partial);
    }
}

static void view_rates(struct document *d, const json_t *sides, size_t count)
{
    static const struct column columns[] = {{"Side", CELL_PROSE},
                                            {"Command", CELL_CODE},
                                            {"Tries", CELL_PROSE},
                                            {"Crash rate", CELL_NUMBER}};
    struct table table = {columns, COUNT(columns)};
    struct rate_bar bars[MOST_SIDES];
    for (size_t i = 0; i < count; i++) {
        const json_t *side = json_array_get(sides, i);
        bars[i] = rate_of(d, side);
        bars[i].label = document_printf(d, "%c", side_letter(i));
        table_add(d, &table, bars[i].label);
        table_add(d, &table, field_string(side, "command"));
        table_add(d, &table, view_counts(d, side));
        table_add(d, &table, bars[i].text);
    }
    document_plot_rates(d, bars, count);
    document_table(d, &table);
}

// All that one side has of a difference: a file and its versions, a variable's state, or output.
static const char *part_text(struct document *d, const json_t *part)
{
    struct writer all = writer_to_arena(d->arena);
    for (struct members field = {part}; members_next(&field);) {
        if (!json_is_array(field.value) && !text_equal(field.key, "side"))
            writer_printf(&all, "%s%s%s", all.length ? ", " : "",
                          text_equal(field.key, "build_id") ? "build ID " : "",
                          text_or(view_text(d, field.value, ""), ""));
        for (struct elements each = {field.value}; elements_next(&each);) {
            bool is_past = each.taken > SHOWN_TEXTS && !d->style.full;
            writer_printf(&all, is_past ? "%s…%.0s" : "%s\"%s\"", all.length ? ", " : "",
                          text_or(view_text(d, each.value, ""), ""));
            if (is_past)
                break;
        }
    }
    return all.length ? writer_text(&all) : NULL;
}

static void add_difference(struct document *d, struct table *table, const json_t *difference)
{
    const char *kind = text_or(field_string(difference, "kind"), "");
    const char *name = text_equal(kind, "output") ? NULL : field_string(difference, "name");
    bool hides_values = text_equal(kind, "environment");
    for (struct elements each = field_elements(difference, "sides"); elements_next(&each);)
        hides_values &= text_equal(field_string(each.value, "state"), "set") &&
                        !json_object_get(each.value, "values");
    const char *what =
        document_printf(d, "%s%s%s%s", kind, name ? " " : "", text_or(name, ""),
                        field_flag(difference, "on_crashing_stack") ? ", on a crashing stack"
                        : hides_values                              ? ", set to different values"
                                                                    : "");
    for (struct elements each = field_elements(difference, "sides"); elements_next(&each);) {
        char letter = side_letter(min_u64(field_count(each.value, "side"), MOST_SIDES - 1));
        table_add(d, table, each.taken == 1 ? what : NULL);
        table_add(d, table, document_printf(d, "%c", letter));
        table_add(d, table,
                  text_or(part_text(d, each.value), text_equal(kind, "output") ? "" : "not seen"));
    }
}

static void view_differences(struct document *d, const json_t *document)
{
    static const struct column columns[] = {
        {"What", CELL_PROSE}, {"Side", CELL_NUMBER}, {"Has", CELL_CODE}};
    struct table table = {columns, COUNT(columns)};
    struct elements each = field_elements(document, "differences");
    size_t count = json_array_size(each.array);
    size_t shown = document_is_roomy(d) ? count : SHOWN_DIFFERENCES;
    while (elements_next(&each) && each.taken <= shown)
        add_difference(d, &table, each.value);
    document_heading(d, count ? "What differs" : "No difference was seen in what they ran");
    document_table(d, &table);
    if (shown < count)
        document_paragraph(d,
                           document_printf(d, "and %'zu more (--full shows them)", count - shown));
    view_other_fields_of_each(d, document, "differences", "kind name on_crashing_stack sides");
}

void view_compare(struct document *d, const json_t *document)
{
    const json_t *sides = json_object_get(document, "sides");
    size_t count = min_u64(json_array_size(sides), MOST_SIDES);
    view_verdicts(d, sides, count, field_flag(document, "partial"));
    document_paragraph(d,
                       document_printf(d, "%s in %s; verdicts and intervals are at 95%% confidence",
                                       view_count(d, field_count(document, "runs"), "try", "tries"),
                                       duration_text(d->arena, field_number(document, "seconds"))));
    view_series_notes(d, document);
    view_rates(d, sides, count);
    view_differences(d, document);
    for (size_t i = 0; i < count; i++) {
        const json_t *side = json_array_get(sides, i);
        if (field_count(side, "runs") > field_count(side, "passes"))
            document_heading(d, document_printf(d, "How %c went wrong", side_letter(i)));
        view_outcomes(d, side, false);
    }
    view_other_fields_of_each(d, document, "sides", "command verdict pairs " TALLY_FIELDS);
    view_series_ending(d, document, "runs sides differences");
}
