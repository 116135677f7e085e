#include "tool/trial/tally_render.h"

#include "engine/base/text.h"
#include "tool/trial/journal.h"

#include <math.h>

// Whole percents, but two digits of whatever separates the value from 0% or 100%.
static const char *percent_text(struct arena *arena, double fraction, double (*rounding)(double))
{
    double percent = fraction * 100, margin = fmin(percent, 100 - percent), scale = 1;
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
    return percent_text(arena, (double)tally->crashes / (double)tally_decisive(tally), round);
}

const char *lower_bound_text(struct arena *arena, double bound)
{
    return percent_text(arena, bound, floor);
}

const char *upper_bound_text(struct arena *arena, double bound)
{
    return percent_text(arena, bound, ceil);
}

const char *indecisive_text(struct arena *arena, size_t failures, size_t timeouts, size_t runs)
{
    return arena_printf(arena, "%'zu of %'zu %s %s", failures + timeouts, runs, tries_word(runs),
                        !timeouts   ? "failed"
                        : !failures ? "timed out"
                                    : "failed or timed out");
}

void tally_write_rate(struct writer *out, const struct tally *tally, struct interval interval)
{
    SCRATCH_ARENA(scratch);
    size_t decisive = tally_decisive(tally);
    if (decisive == 0) {
        writer_puts(out, tally->runs ? "no try passed or crashed" : "no try finished");
        return;
    }
    const char *low = lower_bound_text(&scratch, interval.low);
    const char *high = upper_bound_text(&scratch, interval.high);
    if (tally->crashes == 0 && tally_indecisive(tally) > 0)
        writer_printf(out, "%s; none crashed, and the rate of crashes is ",
                      indecisive_text(&scratch, tally->failures, tally->timeouts, tally->runs));
    else
        writer_printf(out, "%'zu of %'zu %s crashed: ", tally->crashes, decisive,
                      tries_word(decisive));
    if (tally->crashes == 0)
        writer_printf(out, "below %s", high);
    else if (!tally_has_rate(tally))
        writer_printf(out, "the rate is %s to %s", low, high);
    else
        writer_printf(out, "%s (%s to %s)", rate_text(&scratch, tally), low, high);
}

void tally_write_other_counts(struct writer *out, const struct tally *tally)
{
    if (tally->failures)
        writer_printf(out, ", %'zu failed", tally->failures);
    if (tally->timeouts)
        writer_printf(out, ", %'zu timed out", tally->timeouts);
}

void tally_write_caveats(struct writer *out, const struct tally *tally, const char *indent)
{
    size_t overtaken = tally_overtaken(tally), doubtful = tally_doubtful(tally);
    if (overtaken > 0)
        writer_printf(out, "%sthe interval allows for %'zu slower %s that did not finish\n", indent,
                      overtaken, tries_word(overtaken));
    if (doubtful > 0)
        writer_printf(out,
                      "%sthe interval doubts %'zu %s whose second run ended sooner than the first "
                      "was cut off\n",
                      indent, doubtful, tries_word(doubtful));
    nodes_write_suspect(out, &tally->nodes, indent);
}

// The innermost function outside the system's libraries says more than the summary does.
static const char *place_of(const struct outcome_group *group)
{
    const struct report *report = group->example ? group->example->report : NULL;
    const struct report_process *process =
        report && report->processes.count ? report->processes.items[0] : NULL;
    const struct report_frame *frame = process ? report_own_frame(process) : NULL;
    if (!frame)
        return NULL;
    return frame->function ? frame->function
                           : path_base_name(report_frame_module(process, frame)->path);
}

void group_write_brief(struct writer *out, const struct outcome_group *group, const char *indent)
{
    const char *place = place_of(group);
    writer_printf(out, "%s%'zu %s", indent, group->count,
                  group->result == TRY_TIMED_OUT ? "timed out" : try_result_id(group->result));
    if (place)
        writer_printf(out, " in %s", place);
    if (group->result != TRY_TIMED_OUT)
        writer_printf(out, ": %s", group->summary);
    writer_puts(out, "\n");
}

void group_write_nodes(struct writer *out, const struct outcome_group *group, const char *indent)
{
    if (group->nodes.count == 0)
        return;
    writer_printf(out, "%son", indent);
    vector_for_each (node, &group->nodes)
        writer_printf(out, "%s %s (%'zu)", node == group->nodes.items ? "" : ",", node->text,
                      node->count);
    writer_puts(out, "\n");
}

void series_write_end(struct writer *out, const struct series *series)
{
    if (series_was_cut_short(series))
        writer_printf(out, "  partial: %s%s\n",
                      series->end == SERIES_INTERRUPTED ? "interrupted" : "stopped by an error",
                      series->journal && !series->was_rebuilt
                          ? "; the same command with --resume goes on from here"
                          : "");
    vector_for_each (warning, &series->warnings)
        writer_printf(out, "  warning: %s\n", *warning);
}

static void put_text_counts(struct json *json, const char *key, const char *text_key,
                            const text_counts *counts)
{
    if (counts->count == 0)
        return;
    json_begin_array(json, key);
    vector_for_each (each, counts) {
        json_begin_object(json, NULL);
        json_put_string(json, text_key, each->text);
        json_put_integer(json, "count", (int64_t)each->count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_group(struct json *json, const struct outcome_group *group)
{
    json_begin_object(json, NULL);
    if (group->result != TRY_CRASHED)
        json_put_string(json, "result", try_result_id(group->result));
    json_put_string(json, "signature", group->signature);
    json_put_integer(json, "count", (int64_t)group->count);
    json_put_string(json, "summary", group->summary);
    json_put_string(json, "last_line", most_frequent(&group->last_lines).text);
    put_text_counts(json, "last_lines", "line", &group->last_lines);
    put_text_counts(json, "nodes", "node", &group->nodes);
    json_put_string(json, "core", group->core);
    if (group->example) {
        json_put_string(json, "node", group->example->node);
        json_put_string(json, "output", group->example->output);
        if (group->example->report)
            fields_put(json, "report", &report_shape, group->example->report);
    }
    json_end_object(json);
}

static void put_groups(struct json *json, const char *key, const struct tally *tally, size_t start,
                       size_t end)
{
    json_begin_array(json, key);
    for (size_t i = start; i < end; i++)
        put_group(json, tally->groups.items[i]);
    json_end_array(json);
}

void tally_put_fields(struct json *json, const struct tally *tally, struct interval interval,
                      bool exact)
{
    json_put_integer(json, "runs", (int64_t)tally->runs);
    json_put_integer(json, "crashes", (int64_t)tally->crashes);
    json_put_integer(json, "passes", (int64_t)tally->passes);
    json_put_integer(json, "failures", (int64_t)tally->failures);
    json_put_integer(json, "timeouts", (int64_t)tally->timeouts);
    if (tally_overtaken(tally) > 0)
        json_put_integer(json, "overtaken", (int64_t)tally_overtaken(tally));
    if (tally_doubtful(tally) > 0)
        json_put_integer(json, "doubtful", (int64_t)tally_doubtful(tally));
    if (tally_has_rate(tally))
        json_put_number(json, "rate", (double)tally->crashes / (double)tally_decisive(tally));
    json_begin_array(json, "interval");
    json_put_number(json, NULL, interval.low);
    json_put_number(json, NULL, interval.high);
    json_end_array(json);
    json_put_string(json, "interval_method", exact ? "exact" : "anytime");
    nodes_put_fields(json, &tally->nodes);
    put_groups(json, "groups", tally, 0, tally->crash_groups);
    put_groups(json, "other_groups", tally, tally->crash_groups, tally->groups.count);
}

void series_put_fields(struct json *json, const struct series *series)
{
    json_put_string(json, "tool_version", INQUEST_VERSION);
    json_put_string(json, "stopped_by", series_end_id(series->end));
    json_put_bool(json, "partial", series_was_cut_short(series));
    json_put_number(json, "seconds", series->seconds);
    json_put_integer(json, "resumed_runs", (int64_t)series->resumed_runs);
    json_put_string(json, "journal", series->journal ? journal_path(series->journal) : NULL);
    json_put_strings(json, "warnings", series->warnings.items, series->warnings.count);
}
