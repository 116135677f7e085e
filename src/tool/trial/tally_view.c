#include "tool/trial/tally_view.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"

#include <math.h>
#include <stdlib.h>

// Unless the document is roomy.
enum { GROUPS_IN_FULL = 5, TERMINAL_LINES = 6, OUTPUT_LINES = 12, OUTPUT_WIDTH = 160 };

// Whole percents, but two digits of whatever separates the value from 0% or 100%.
static const char *percent_text(struct arena *arena, double fraction, double (*rounding)(double))
{
    // With the digits that the JSON keeps, so that a saved answer is rounded alike.
    double percent = strtod(arena_printf(arena, "%.9g", fmin(fmax(fraction, 0), 1)), NULL) * 100;
    double margin = fmin(percent, 100 - percent), scale = 1;
    int decimals = 0;
    for (; margin > 0 && margin * scale < 9.5 && decimals < 6; decimals++)
        scale *= 10;
    double digits = rounding(percent * scale);
    for (; decimals > 0 && fmod(digits, 10) == 0; decimals--) {
        digits /= 10;
        scale /= 10;
    }
    return arena_printf(arena, "%.*f%%", decimals, digits / scale);
}

const char *rate_text(struct arena *arena, const struct tally *tally)
{
    return percent_text(arena, tally->rate, round);
}

const char *lower_bound_text(struct arena *arena, double bound)
{
    return percent_text(arena, bound, floor);
}

const char *upper_bound_text(struct arena *arena, double bound)
{
    return percent_text(arena, bound, ceil);
}

const char *indecisive_text(struct document *d, const struct tally *tally)
{
    return document_printf(d, "%'zu of %s %s", tally_indecisive(tally),
                           view_count(d, tally->runs, "try", "tries"),
                           !tally->timeouts   ? "failed"
                           : !tally->failures ? "timed out"
                                              : "failed or timed out");
}

const char *other_counts_text(struct arena *arena, const struct tally *tally)
{
    return arena_printf(
        arena, "%s%s", tally->failures ? arena_printf(arena, ", %'zu failed", tally->failures) : "",
        tally->timeouts ? arena_printf(arena, ", %'zu timed out", tally->timeouts) : "");
}

static const char *crashed_word(const struct tally *tally)
{
    return !tally->hangs ? "crashed" : tally->hangs == tally->crashes ? "hung" : "crashed or hung";
}

const char *counts_text(struct document *d, const struct tally *tally)
{
    return document_printf(d, "%'zu passed, %'zu %s%s", tally->passes, tally->crashes,
                           crashed_word(tally), other_counts_text(d->arena, tally));
}

struct rate_bar rate_bar_of(struct document *d, const struct tally *tally)
{
    const char *low = lower_bound_text(d->arena, tally->interval[0]);
    const char *high = upper_bound_text(d->arena, tally->interval[1]);
    return (struct rate_bar){
        .label = "",
        .text = tally_decisive(tally) == 0 ? "no result"
                : tally->crashes == 0      ? document_printf(d, "below %s", high)
                : tally->has_rate
                    ? document_printf(d, "%s (%s to %s)", rate_text(d->arena, tally), low, high)
                    : document_printf(d, "%s to %s", low, high),
        .rate = tally->has_rate ? tally->rate : NAN,
        .low = tally->interval[0],
        .high = tally->interval[1],
    };
}

const char *rate_sentence(struct document *d, const struct tally *tally, const char *confidence)
{
    const char *rate = rate_bar_of(d, tally).text;
    size_t ways = tally->groups.count;
    if (tally_decisive(tally) == 0)
        return tally->runs ? "no try passed or crashed" : "no try finished";
    if (tally->crashes == 0 && tally->unprovoked > 0)
        return document_printf(
            d, "no crash was seen, but the recipe did not take effect in %'zu of %s",
            tally->unprovoked, view_count(d, tally->runs, "try", "tries"));
    if (tally->crashes == 0 && tally->unwatched > 0)
        return document_printf(d, "no crash was seen, but %'zu of %s could not be fully watched",
                               tally->unwatched, view_count(d, tally->runs, "try", "tries"));
    if (tally->crashes == 0 && tally_indecisive(tally) > 0)
        return document_printf(d, "%s; none crashed, and the rate of crashes is %s%s",
                               indecisive_text(d, tally), rate, confidence);
    return document_printf(d, "%'zu of %s %s: %s%s%s%s", tally->crashes,
                           view_count(d, tally_decisive(tally), "try", "tries"),
                           crashed_word(tally),
                           tally->crashes && !tally->has_rate ? "the rate is " : "", rate,
                           confidence, ways > 1 ? document_printf(d, ", in %'zu ways", ways) : "");
}

void view_caveats(struct document *d, unsigned indent, const struct tally *tally)
{
    if (tally->overtaken > 0)
        document_linef(d, indent, "the interval allows for %s that did not finish",
                       view_count(d, tally->overtaken, "slower try", "slower tries"));
    if (tally->censored > 0)
        document_linef(
            d, indent,
            "the interval doubts %s whose second run ended sooner than the first was cut off",
            view_count(d, tally->censored, "try", "tries"));
    if (tally->unwatched > 0 && tally->crashes > 0)
        document_linef(d, indent, "the interval allows for %s %s",
                       view_count(d, tally->unwatched, "pass", "passes"),
                       tally->unprovoked ? "in which the recipe did not take effect"
                                         : "that could not be fully watched");
    view_nodes(d, indent, &tally->nodes);
}

// The innermost function outside the system's libraries says more than the summary does.
static const char *place_of(struct arena *arena, const struct report *report)
{
    const struct report_process *process =
        report && report->processes.count ? report->processes.items[0] : NULL;
    const struct report_frame *frame = process ? report_own_frame(process) : NULL;
    const struct report_module *module = frame ? report_frame_module(process, frame) : NULL;
    return frame && frame->function ? report_frame_label(arena, frame, LABEL_SHORT)
           : module                 ? path_base_name(module->path)
                                    : NULL;
}

static bool group_hung(const struct outcome_group *group)
{
    const struct report *report = group->report;
    const struct report_crash *crash =
        report && report->processes.count ? report->processes.items[0]->crash : NULL;
    return crash && (crash->kind == CRASH_HANG || crash->kind == CRASH_DEADLOCK);
}

const char *group_ending_text(struct document *d, const struct outcome_group *group)
{
    const char *place = place_of(d->arena, group->report);
    place = place ? document_printf(d, " in %s", place) : "";
    return group->result == TRY_TIMED_OUT
               ? document_printf(d, "timed out%s", place)
               : document_printf(d, "%s%s: %s",
                                 group_hung(group) ? "hung" : try_result_id(group->result), place,
                                 view_words(d, group->summary));
}

void view_group_nodes(struct document *d, unsigned indent, const struct outcome_group *group)
{
    struct writer line = writer_to_arena(d->arena);
    vector_for_each (node, &group->nodes)
        writer_printf(&line, "%s %s (%'zu)", line.length ? "," : "on", node->text, node->count);
    document_line(d, indent, NULL, line.length ? writer_text(&line) : NULL);
}

void view_output(struct document *d, const char *text)
{
    bool is_whole = document_is_roomy(d), is_terminal = document_is_terminal(d);
    const char *end = text + strlen(text), *start;
    while (end > text && end[-1] == '\n')
        end--;
    size_t lines = 1, most = is_terminal ? TERMINAL_LINES : OUTPUT_LINES;
    for (start = end; start > text; start--)
        if (start[-1] == '\n' && ++lines > most && !is_whole)
            break;
    if (start == end)
        return;
    if (is_terminal)
        document_linef(d, 2, "output%s:", start > text ? " ends (--full shows more)" : "");
    else
        document_fold(d, start > text ? "The end of one try's output" : "One try's output",
                      lines <= most || !is_whole);
    struct writer shown = writer_to_arena(d->arena);
    char *rest = must(arena_strndup(d->arena, start, (size_t)(end - start)));
    for (char *line; (line = strsep(&rest, "\n"));) {
        size_t length = output_line_clean(line);
        size_t kept = is_whole ? length : min_u64(length, OUTPUT_WIDTH);
        writer_printf(&shown, "%.*s%s\n", (int)kept, line, kept < length ? "..." : "");
    }
    document_code(d, writer_text(&shown));
    if (!is_terminal)
        document_end_fold(d);
}

static void view_group(struct document *d, const struct outcome_group *group, size_t rank,
                       bool is_open)
{
    // A terminal has the report below; a fold that is shut needs its gist in the title.
    bool is_terminal = document_is_terminal(d), crashed = group->result == TRY_CRASHED;
    bool in_full = rank < GROUPS_IN_FULL || document_is_roomy(d);
    const char *ending =
        is_terminal && crashed && group_hung(group) ? "hung"
        : is_terminal && crashed
            ? document_printf(d, "crashed with signature %s", text_or(group->signature, HIDDEN))
        : is_terminal && group->result == TRY_TIMED_OUT ? "timed out"
                                                        : group_ending_text(d, group);
    document_fold(d,
                  document_printf(d, "%s %s", view_count(d, group->count, "try", "tries"), ending),
                  is_open || is_terminal);
    struct text_count line = most_frequent(&group->last_lines);
    if (line.text && group->result != TRY_FAILED)
        document_linef(d, 2, "last line reached, by %'zu of them: %s", line.count, line.text);
    view_group_nodes(d, 2, group);
    document_line(d, 2, "core", group->core);
    if (in_full && (group->output || group->report) && group->nodes.count > 1)
        document_linef(d, 2, "what follows is from %s", text_or(group->node, "here"));
    if (in_full && group->output)
        view_output(d, group->output);
    if (in_full && group->report)
        view_inner_report(d, group->report);
    else if (crashed && is_terminal)
        document_line(d, 2, NULL, view_words(d, group->summary));
    else
        document_line(d, 2, "signature", group->signature);
    document_end_fold(d);
}

void view_groups(struct document *d, const struct tally *tally, bool opens_first)
{
    for (size_t i = 0; i < tally->groups.count; i++)
        view_group(d, tally->groups.items[i], i, opens_first && i == 0);
    for (size_t i = 0; i < tally->other_groups.count; i++)
        view_group(d, tally->other_groups.items[i], i, opens_first && i + tally->groups.count == 0);
}

void view_series(struct document *d, const struct series_summary *series)
{
    const char *cause = series->end == SERIES_INTERRUPTED ? "interrupted" : "stopped by an error";
    const char *remedy = "; the same command with --resume goes on from here";
    if (series->is_partial)
        document_line(d, 2, "partial",
                      document_printf(d, "%s%s", cause, series->is_resumable ? remedy : ""));
    vector_for_each (warning, &series->warnings)
        document_line(d, 2, "warning", view_words(d, *warning));
}
