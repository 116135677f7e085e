#include "tool/commands/compare/answer.h"

#include "engine/base/text.h"
#include "tool/format/redact/redactor.h"
#include "tool/trial/tally_view.h"

// Unless the document is roomy.
enum { GROUPS_SHOWN = 3, DIFFERENCES_SHOWN = 12, LINES_SHOWN = 5 };
enum { VERSIONS_SHOWN = 2, TEXT_WIDTH = 160, BUILD_ID_DIGITS = 12 };

static const char *const kind_ids[] = {"program", "library", "environment", "output", NULL};

static bool is_of_files(const void *difference)
{
    return ((const struct difference *)difference)->kind <= DIFFERENT_LIBRARY;
}

static void validate_part(void *object)
{
    struct difference_part *part = object;
    part->side = min_u64(part->side, MOST_SIDES - 1);
}

static void validate_answer(void *object)
{
    struct compare_answer *answer = object;
    answer->sides.count = min_u64(answer->sides.count, MOST_SIDES);
}

// clang-format off
#define R struct side
static const struct shape side_shape = SHAPE("side", R,
    {"command", AT(R, command), .presence = REQUIRED, .keep = keep_shell_command},
    {"verdict", AT(R, test.verdict), HAS(R, has_verdict), .about = "On each but the first",
     CHOICES("undecided", "better", "worse", "no-large-difference")},
    {"pairs", GROUP({"only_first_crashed", AT(R, test.only_a), .presence = ALWAYS},
                    {"only_this_crashed", AT(R, test.only_b), .presence = ALWAYS},
                    {"both_crashed", AT(R, test.both), .presence = ALWAYS},
                    {"neither_crashed", AT(R, test.neither), .presence = ALWAYS},
                    {"discarded", AT(R, test.discarded), .presence = ALWAYS},
                    {"doubtful", AT(R, test.uncertain)}), HAS(R, has_verdict)},
    {NULL, OBJECT(R, tally, tally_shape)});
#undef R

#define R struct difference_part
static const struct shape part_shape = {.size = sizeof(R), .validate = validate_part, .fields = FIELDS(
    {"side", AT(R, side), .presence = REQUIRED, .about = "An index into the document's sides"},
    {"path", AT(R, path), .privacy = KEEP_FILE_NAME},
    {"build_id", AT(R, build_id), .privacy = KEEP_HEX},
    {"on_crashing_stack", AT(R, on_crashing_stack)},
    {"state", AT(R, state), CHOICES("inherited", "set", "unset")},
    {"versions", LIST(R, versions)},
    {"values", LIST(R, values)},
    {"lines", LIST(R, lines)})};
#undef R

#define R struct difference
static const struct shape difference_shape = SHAPE("difference", R,
    {"kind", AT(R, kind), .choices = kind_ids, .presence = REQUIRED},
    {"name", AT(R, name), .presence = REQUIRED, .keep = keep_difference_name},
    {"on_crashing_stack", AT(R, on_crashing_stack), .when = is_of_files},
    {"sides", OBJECTS(R, parts, part_shape), .presence = REQUIRED});
#undef R

#define R struct compare_answer
static const struct shape compare_shape = {
    .name = "compare", .format = "inquest-compare", .version = 1, .size = sizeof(R),
    .validate = validate_answer, .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {NULL, OBJECT(R, series, series_shape)},
    {"runs", AT(R, runs), .presence = ALWAYS},
    {"sides", OBJECTS(R, sides, side_shape), .presence = REQUIRED},
    {"differences", OBJECTS(R, differences.list, difference_shape), .presence = REQUIRED},
    {"env_values", AT(R, shows_values), .about = "The values of variables were asked for"},
    {"hints", LIST(R, hints), .about = "What would tell more"},
    NEXT_STEP(R),
    {"incomplete", LIST(R, differences.incomplete), .presence = ALWAYS})};
#undef R
// clang-format on

static const char *verdict_text(struct document *d, const struct compare_answer *answer,
                                size_t index)
{
    const struct side *side = &answer->sides.items[index];
    const struct tally *first = &answer->sides.items[0].tally;
    const char *letter = side_name(index);
    switch (side->test.verdict) {
    case VERDICT_BETTER:
        return document_printf(d, "%s is better than A, but %s %s in up to %s of tries", letter,
                               side->tally.crashes ? "does still" : "may still",
                               first->hangs || side->tally.hangs ? "hang or crash" : "crash",
                               upper_bound_text(d->arena, side->tally.interval[1]));
    case VERDICT_WORSE:
        return document_printf(d, "%s is worse than A", letter);
    case VERDICT_NO_LARGE_DIFFERENCE:
        return document_printf(d, "no large difference between %s and A", letter);
    default:
        return document_printf(
            d, "undecided between %s and A: %s", letter,
            side->tally.unprovoked || first->unprovoked
                ? "in some tries the recipe did not take effect"
            : side->tally.unwatched || first->unwatched
                ? "tries that could not be fully watched may have crashed"
                : pair_test_why_undecided(&side->test, answer->series.is_partial,
                                          answer->series.end == SERIES_OUT_OF_TIME));
    }
}

static void view_verdict(struct document *d, const struct compare_answer *answer, size_t index)
{
    const struct side *side = &answer->sides.items[index];
    const struct tally *first = &answer->sides.items[0].tally, *own = &side->tally;
    const char *text = document_sentence(d, verdict_text(d, answer, index));
    if (tally_indecisive(own) > 0) // a verdict is on crashes alone, and must not be read for more
        text = document_printf(d, "%s; in %s, %s", text, side_name(index), indecisive_text(d, own));
    bool is_good =
        side->test.verdict == VERDICT_BETTER && !tally_indecisive(own) && !own->unwatched;
    if (answer->sides.count == 2)
        document_headline(d,
                          is_good                               ? TONE_GOOD
                          : side->test.verdict == VERDICT_WORSE ? TONE_BAD
                                                                : TONE_UNSURE,
                          text);
    else if (document_is_terminal(d))
        document_line(d, 0, NULL, text);
    else
        document_lead(d, text);
    if (first->crashes > 0 && tally_fails_more(own, first))
        document_linef(d, 2,
                       "%s failed or timed out in %'zu of %'zu tries and A in %'zu of %'zu: "
                       "the crash may only have changed its form",
                       side_name(index), tally_indecisive(own), own->runs, tally_indecisive(first),
                       first->runs);
    if (side->test.discarded > 0)
        document_linef(d, 2, "%s left out, as a try failed or timed out",
                       view_count(d, side->test.discarded, "pair is", "pairs are"));
}

static void view_brief_groups(struct document *d, const outcome_groups *groups)
{
    for (size_t i = 0; i < groups->count && (i < GROUPS_SHOWN || document_is_roomy(d)); i++) {
        const struct outcome_group *group = groups->items[i];
        document_linef(d, 3, "%'zu %s", group->count, group_ending_text(d, group));
        document_line(d, 5, "last line", group->last_line);
        view_group_nodes(d, 5, group);
    }
}

// A terminal has a few lines for each side, and other forms a plot and a table.
static void view_rates(struct document *d, const struct compare_answer *answer)
{
    static const struct column columns[] = {{"Side", CELL_PROSE},
                                            {"Command", CELL_CODE},
                                            {"Tries", CELL_PROSE},
                                            {"Crash rate", CELL_NUMBER}};
    struct table table = {.columns = columns, .column_count = COUNT(columns)};
    struct rate_bar bars[MOST_SIDES];
    document_gap(d);
    for (size_t i = 0; i < answer->sides.count; i++) {
        const struct side *side = &answer->sides.items[i];
        bars[i] = rate_bar_of(d, &side->tally);
        bars[i].label = side_name(i);
        if (document_is_terminal(d)) {
            document_line(d, 0, bars[i].label, side->command);
            document_line(d, 3, NULL, rate_sentence(d, &side->tally, ""));
            view_caveats(d, 3, &side->tally);
            view_brief_groups(d, &side->tally.groups);
            view_brief_groups(d, &side->tally.other_groups);
            continue;
        }
        table_add(d, &table, bars[i].label);
        table_add(d, &table, side->command);
        table_add(d, &table, counts_text(d, &side->tally));
        table_add(d, &table, bars[i].text);
    }
    document_plot_rates(d, bars, answer->sides.count);
    document_table(d, &table);
}

// Differences are a table, or indented lines on a terminal. This begins one.
static void add_what(struct document *d, struct table *table, const char *what)
{
    if (document_is_terminal(d))
        document_line(d, 2, NULL, what);
    else
        table_begin_row(d, table, what);
}

// What a side has of it. Without a part, it is more on the same side.
static void add_has(struct document *d, struct table *table, const struct difference_part *part,
                    const char *text)
{
    const char *letter = part ? side_name(part->side) : NULL;
    if (document_is_terminal(d))
        return document_line(d, part ? 4 : 7, letter, text);
    if (table->cells.count % table->column_count == 0)
        table_add(d, table, NULL);
    table_add(d, table, letter);
    table_add(d, table, text);
}

static void add_file(struct document *d, struct table *table, const struct difference *difference)
{
    struct writer sides = writer_to_arena(d->arena);
    vector_for_each (part, &difference->parts)
        if (part->on_crashing_stack)
            writer_printf(&sides, "%s %s", sides.length ? " and" : " of", side_name(part->side));
    add_what(
        d, table,
        document_printf(d, "%s %s%s%s", kind_ids[difference->kind], difference->name,
                        difference->on_crashing_stack ? ", which is on the crashing stack" : "",
                        writer_text(&sides)));
    int digits = document_is_terminal(d) && !d->style.full ? BUILD_ID_DIGITS : TEXT_WIDTH;
    vector_for_each (part, &difference->parts) {
        add_has(d, table, part,
                part->path && part->build_id
                    ? document_printf(d, "%s, build ID %.*s", part->path, digits, part->build_id)
                    : text_or(part->path, "not seen"));
        for (size_t i = 0; i < part->versions.count && (i < VERSIONS_SHOWN || d->style.full); i++)
            add_has(d, table, NULL, document_printf(d, "\"%s\"", part->versions.items[i]));
    }
}

// Returns whether it has any value.
static bool add_variable(struct document *d, struct table *table,
                         const struct difference *difference)
{
    bool has_values = false, is_always_set = true;
    vector_for_each (part, &difference->parts) {
        has_values |= part->values.count > 0;
        is_always_set &= text_equal(part->state, "set");
    }
    bool says_more = has_values || !is_always_set;
    add_what(d, table,
             document_printf(d, "environment variable %s%s", difference->name,
                             says_more ? "" : " is set to different values"));
    vector_for_each (part, &difference->parts) {
        struct writer line = writer_to_arena(d->arena);
        writer_puts(&line, text_or(part->state, ""));
        vector_for_each (value, &part->values)
            writer_printf(&line, " %s '%s'", value == part->values.items ? "to" : "and", *value);
        if (says_more)
            add_has(d, table, part, writer_text(&line));
    }
    return has_values;
}

static void add_output(struct document *d, struct table *table, const struct difference *difference,
                       bool is_redacted)
{
    const struct difference_part *parts = difference->parts.items;
    bool is_whole = document_is_roomy(d);
    if (difference->parts.count < 2)
        return;
    add_what(d, table,
             document_printf(d, "output of tries that passed: %s prints other output than %s",
                             side_name(parts[1].side), side_name(parts[0].side)));
    vector_for_each (part, &difference->parts) {
        size_t shown = is_whole ? part->lines.count : min_u64(part->lines.count, LINES_SHOWN);
        for (size_t i = 0; i < shown; i++) {
            const char *line = part->lines.items[i];
            bool is_cut = !is_whole && strlen(line) > TEXT_WIDTH;
            add_has(d, table, part,
                    is_cut ? document_printf(d, "%.*s...", TEXT_WIDTH, line) : line);
        }
        if (shown < part->lines.count)
            add_has(d, table, NULL, "(--full shows more)");
    }
    if (parts[0].lines.count + parts[1].lines.count == 0 && !is_redacted)
        add_what(d, table, "  in the order or spacing of its lines, or in a part too long to keep");
}

static void view_differences(struct document *d, const struct compare_answer *answer)
{
    static const struct column columns[] = {
        {"What", CELL_PROSE}, {"Side", CELL_NUMBER}, {"Has", CELL_CODE}};
    struct table table = {.columns = columns, .column_count = COUNT(columns)};
    size_t count = answer->differences.list.count;
    size_t shown = document_is_roomy(d) ? count : min_u64(count, DIFFERENCES_SHOWN);
    document_heading(d, document_sentence(d, count ? "what differs:"
                                                   : "no difference was seen in what they ran"));
    bool has_variable = false, has_values = answer->shows_values;
    for (size_t i = 0; i < shown; i++) {
        const struct difference *each = &answer->differences.list.items[i];
        has_variable |= each->kind == DIFFERENT_ENVIRONMENT;
        if (each->kind == DIFFERENT_OUTPUT)
            add_output(d, &table, each, answer->redacted != NULL);
        else if (each->kind == DIFFERENT_ENVIRONMENT)
            has_values |= add_variable(d, &table, each);
        else
            add_file(d, &table, each);
    }
    document_table(d, &table);
    if (shown < count)
        document_linef(d, 2, "and %'zu more (--full shows them)", count - shown);
    if (has_variable && !has_values)
        document_line(d, 2, NULL, "(--env-values shows the values)");
    vector_for_each (gap, &answer->differences.incomplete)
        document_line(d, 2, NULL, view_words(d, *gap));
}

static void view_compare(struct document *d, const void *object)
{
    const struct compare_answer *answer = object;
    size_t count = answer->sides.count;
    if (count != 2 && !document_is_terminal(d))
        document_headline(d, TONE_PLAIN, view_count(d, count, "command", "commands compared"));
    for (size_t i = 1; i < count; i++)
        view_verdict(d, answer, i);
    document_linef(d, 2, "%s in %s; verdicts and intervals are at 95%% confidence",
                   view_count(d, answer->runs, "try", "tries"),
                   duration_text(d->arena, answer->series.seconds));
    view_series(d, &answer->series);
    view_rates(d, answer);
    view_differences(d, answer);
    for (size_t i = 0; i < count && !document_is_terminal(d); i++) {
        const struct tally *tally = &answer->sides.items[i].tally;
        bool is_sure = !tally->overtaken && !tally->censored && !tally->nodes.all.count;
        if (!tally_all_passed(tally) || !is_sure)
            document_heading(d, document_printf(d, "The tries of %s", side_name(i)));
        view_caveats(d, 0, tally);
        view_groups(d, tally, false);
    }
    view_notes(d, "Next", &answer->hints);
    view_next_step(d, answer->next_step);
}

const struct answer_kind compare_answer = {
    .shape = &compare_shape,
    .title = "The answer of compare",
    .indented_levels = 4,
    .view = view_compare,
};
