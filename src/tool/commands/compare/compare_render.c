#include "engine/base/text.h"
#include "tool/commands/compare/compare.h"
#include "tool/commands/compare/differences.h"
#include "tool/trial/tally_render.h"

enum { COMPARE_VERSION = 1, GROUPS_SHOWN = 3, DIFFERENCES_SHOWN = 12, LINES_SHOWN = 5 };
enum { VERSIONS_SHOWN = 2, TEXT_WIDTH = 160, BUILD_ID_DIGITS = 12 };

static const char *const kind_ids[] = {"program", "library", "environment", "output"};

static struct interval interval_of(const struct side *side)
{
    return tally_interval(&side->tally, false);
}

// Ends the line of a verdict, which is on crashes alone and must not be read for more.
static void write_failures(struct writer *out, const struct compare *compare, size_t index)
{
    SCRATCH_ARENA(scratch);
    const struct tally *first = &compare->sides[0].tally, *own = &compare->sides[index].tally;
    if (tally_indecisive(own) > 0)
        writer_printf(out, "; in %c, %s", side_letter(index),
                      indecisive_text(&scratch, own->failures, own->timeouts, own->runs));
    writer_puts(out, "\n");
    if (first->crashes > 0 && compare_fails_more(compare, index))
        writer_printf(out,
                      "  %c failed or timed out in %'zu of %'zu tries and A in %'zu of %'zu: "
                      "the crash may only have changed its form\n",
                      side_letter(index), tally_indecisive(own), own->runs, tally_indecisive(first),
                      first->runs);
}

static void write_verdict(struct writer *out, const struct compare *compare, size_t index)
{
    SCRATCH_ARENA(scratch);
    const struct side *side = &compare->sides[index];
    char letter = side_letter(index);
    switch (side->duel.verdict) {
    case VERDICT_BETTER:
        writer_printf(out, "%c is better than A, but %s crash in up to %s of tries", letter,
                      side->tally.crashes ? "does still" : "may still",
                      upper_bound_text(&scratch, interval_of(side).high));
        break;
    case VERDICT_WORSE:
        writer_printf(out, "%c is worse than A", letter);
        break;
    case VERDICT_NO_LARGE_DIFFERENCE:
        writer_printf(out, "no large difference between %c and A", letter);
        break;
    case VERDICT_UNDECIDED:
        writer_printf(out, "undecided between %c and A: %s", letter,
                      duel_why_undecided(&side->duel, series_was_cut_short(&compare->series)));
        break;
    }
    write_failures(out, compare, index);
    size_t discarded = side->duel.discarded;
    if (discarded > 0)
        writer_printf(out, "  %'zu %s left out, as a try failed or timed out\n", discarded,
                      discarded == 1 ? "pair is" : "pairs are");
}

static void write_group(struct writer *out, const struct outcome_group *group)
{
    const char *line = most_frequent(&group->last_lines).text;
    group_write_brief(out, group, "   ");
    if (line)
        writer_printf(out, "     last line: %s\n", line);
    group_write_nodes(out, group, "     ");
}

static void write_side(struct writer *out, const struct side *side, size_t index, bool full)
{
    const struct tally *tally = &side->tally;
    writer_printf(out, "%c: %s\n   ", side_letter(index), side->command);
    tally_write_rate(out, tally, interval_of(side));
    if (tally->crash_groups > 1)
        writer_printf(out, ", in %'zu ways", tally->crash_groups);
    writer_puts(out, "\n");
    tally_write_caveats(out, tally, "   ");
    for (size_t i = 0; i < tally->groups.count; i++)
        if (full || (i < tally->crash_groups ? i : i - tally->crash_groups) < GROUPS_SHOWN)
            write_group(out, tally->groups.items[i]);
}

static void write_lines(struct writer *out, const struct difference_part *part, bool full)
{
    size_t shown = full ? part->texts.count : min_u64(part->texts.count, LINES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const char *text = part->texts.items[i];
        bool cut = !full && strlen(text) > TEXT_WIDTH;
        writer_printf(out, "    %c: %.*s%s\n", side_letter(part->side),
                      cut ? TEXT_WIDTH : (int)strlen(text), text, cut ? "..." : "");
    }
    if (shown < part->texts.count)
        writer_puts(out, "       (--full shows more)\n");
}

static void write_file_part(struct writer *out, const struct difference_part *part,
                            const struct text_style *style)
{
    writer_printf(out, "    %c: ", side_letter(part->side));
    if (!part->file) {
        writer_puts(out, "not seen\n");
        return;
    }
    writer_printf(out, "%s", part->file->path);
    if (part->file->build_id)
        writer_printf(out, ", build ID %.*s", style->full ? TEXT_WIDTH : BUILD_ID_DIGITS,
                      part->file->build_id);
    writer_puts(out, "\n");
    for (size_t i = 0; i < part->texts.count && (style->full || i < VERSIONS_SHOWN); i++)
        writer_printf(out, "       \"%s\"\n", part->texts.items[i]);
}

static void write_file(struct writer *out, const struct difference *difference,
                       const struct text_style *style)
{
    writer_printf(out, "  %s %s", kind_ids[difference->kind], difference->name);
    const char *joint = ", which is on the crashing stack of";
    vector_for_each (part, &difference->parts) {
        if (part->on_crashing_stack) {
            writer_printf(out, "%s %c", joint, side_letter(part->side));
            joint = " and";
        }
    }
    writer_puts(out, "\n");
    vector_for_each (part, &difference->parts)
        write_file_part(out, part, style);
}

static void write_variable(struct writer *out, const struct difference *difference)
{
    bool says_more = false;
    vector_for_each (part, &difference->parts)
        says_more |= part->texts.count > 0 || !text_equal(part->state, "set");
    writer_printf(out, "  environment variable %s%s\n", difference->name,
                  says_more ? "" : " is set to different values");
    if (!says_more)
        return;
    vector_for_each (part, &difference->parts) {
        writer_printf(out, "    %c: %s", side_letter(part->side), part->state);
        vector_for_each (value, &part->texts)
            writer_printf(out, " %s '%s'", value == part->texts.items ? "to" : "and", *value);
        writer_puts(out, "\n");
    }
}

static void write_output(struct writer *out, const struct difference *difference, bool full)
{
    const struct difference_part *parts = difference->parts.items;
    writer_printf(out, "  output of tries that passed: %c prints other output than %c\n",
                  side_letter(parts[1].side), side_letter(parts[0].side));
    vector_for_each (part, &difference->parts)
        write_lines(out, part, full);
    if (parts[0].texts.count + parts[1].texts.count == 0)
        writer_puts(out,
                    "    in the order or spacing of its lines, or in a part too long to keep\n");
}

static void write_differences(struct writer *out, const struct compare *compare,
                              const struct text_style *style)
{
    SCRATCH_ARENA(scratch);
    struct differences found = differences_find(&scratch, compare->sides, compare->side_count);
    size_t shown = style->full ? found.list.count : min_u64(found.list.count, DIFFERENCES_SHOWN);
    writer_puts(out, shown ? "\nwhat differs:\n" : "\nno difference was seen in what they ran\n");
    bool hides_values = false;
    for (const struct difference *each = found.list.items; shown && each < found.list.items + shown;
         each++) {
        if (each->kind == DIFFERENT_OUTPUT)
            write_output(out, each, style->full);
        else if (each->kind == DIFFERENT_ENVIRONMENT)
            write_variable(out, each);
        else
            write_file(out, each, style);
        hides_values |= each->kind == DIFFERENT_ENVIRONMENT && !compare->show_values;
    }
    if (shown < found.list.count)
        writer_printf(out, "  and %'zu more (--full shows them)\n", found.list.count - shown);
    if (hides_values)
        writer_puts(out, "  (--env-values shows the values)\n");
    vector_for_each (gap, &found.unknown)
        writer_printf(out, "  %s\n", *gap);
}

void compare_write_text(struct writer *out, const struct compare *compare,
                        const struct text_style *style)
{
    SCRATCH_ARENA(scratch);
    const struct series *series = &compare->series;
    for (size_t i = 1; i < compare->side_count; i++)
        write_verdict(out, compare, i);
    writer_printf(out, "  %'zu %s in %s; verdicts and intervals are at 95%% confidence\n",
                  series->runs, tries_word(series->runs), duration_text(&scratch, series->seconds));
    series_write_end(out, series);
    writer_puts(out, "\n");
    for (size_t i = 0; i < compare->side_count; i++)
        write_side(out, &compare->sides[i], i, style->full);
    write_differences(out, compare, style);
}

static void put_side(struct json *json, const struct side *side, size_t index)
{
    json_begin_object(json, NULL);
    json_put_string(json, "command", side->command);
    if (index > 0) {
        json_put_string(json, "verdict", verdict_id(side->duel.verdict));
        json_begin_object(json, "pairs");
        json_put_integer(json, "only_first_crashed", (int64_t)side->duel.only_a);
        json_put_integer(json, "only_this_crashed", (int64_t)side->duel.only_b);
        json_put_integer(json, "both_crashed", (int64_t)side->duel.both);
        json_put_integer(json, "neither_crashed", (int64_t)side->duel.neither);
        json_put_integer(json, "discarded", (int64_t)side->duel.discarded);
        if (side->duel.doubtful > 0)
            json_put_integer(json, "doubtful", (int64_t)side->duel.doubtful);
        json_end_object(json);
    }
    tally_put_fields(json, &side->tally, interval_of(side), false);
    json_end_object(json);
}

static void put_difference(struct json *json, const struct difference *difference)
{
    static const char *const text_keys[] = {"versions", "versions", "values", "lines"};
    json_begin_object(json, NULL);
    json_put_string(json, "kind", kind_ids[difference->kind]);
    json_put_string(json, "name", difference->name);
    if (difference->kind == DIFFERENT_PROGRAM || difference->kind == DIFFERENT_LIBRARY)
        json_put_bool(json, "on_crashing_stack", difference_is_on_crashing_stack(difference));
    json_begin_array(json, "sides");
    vector_for_each (part, &difference->parts) {
        json_begin_object(json, NULL);
        json_put_integer(json, "side", (int64_t)part->side);
        json_put_string(json, "path", part->file ? part->file->path : NULL);
        json_put_string(json, "build_id", part->file ? part->file->build_id : NULL);
        json_put_string(json, "state", part->state);
        if (part->texts.count > 0) {
            json_put_strings(json, text_keys[difference->kind], part->texts.items,
                             part->texts.count);
        }
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void compare_write_json(struct writer *out, const struct compare *compare)
{
    SCRATCH_ARENA(scratch);
    struct differences found = differences_find(&scratch, compare->sides, compare->side_count);
    struct json json = {.out = out, .indented_levels = 4};
    json_begin_object(&json, NULL);
    json_put_string(&json, "format", "inquest-compare");
    json_put_integer(&json, "version", COMPARE_VERSION);
    series_put_fields(&json, &compare->series);
    json_put_integer(&json, "runs", (int64_t)compare->series.runs);
    json_begin_array(&json, "sides");
    for (size_t i = 0; i < compare->side_count; i++)
        put_side(&json, &compare->sides[i], i);
    json_end_array(&json);
    json_begin_array(&json, "differences");
    vector_for_each (difference, &found.list)
        put_difference(&json, difference);
    json_end_array(&json);
    json_put_strings(&json, "incomplete", found.unknown.items, found.unknown.count);
    json_end_object(&json);
}
