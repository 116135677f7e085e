#include "tool/commands/reduce/job/summary.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/progress.h"
#include "tool/trial/tally_render.h"

enum { LINE_WIDTH = 96 };

static const struct {
    const char *id, *note;
} ends[] = {
    [REDUCE_FINISHED] = {"finished", NULL},
    [REDUCE_MAX_RUNS] = {"max-runs", "stopped at --max-runs; raise it and add --resume to go on"},
    [REDUCE_MAX_TIME] = {"max-time", "stopped at --max-time; add --resume to go on"},
    [REDUCE_INTERRUPTED] = {"interrupted", "interrupted; add --resume to go on"},
    [REDUCE_LOST] = {"crash-lost", "the crash no longer comes, even from the untouched input; the "
                                   "result is the last that crashed"},
    [REDUCE_BROKEN] = {"error", "stopped by an error; add --resume to go on"},
};

const char *reduce_end_note(const char *id)
{
    for (size_t i = 0; i < COUNT(ends); i++)
        if (text_equal(id, ends[i].id))
            return ends[i].note;
    return NULL;
}

static void write_words(struct writer *out, const char *title, const text_list *words)
{
    writer_printf(out, "%s:%s", title, words->count ? "" : " none");
    size_t column = strlen(title);
    vector_for_each (word, words) {
        column += strlen(*word) + 1;
        if (column > LINE_WIDTH) {
            writer_puts(out, "\n ");
            column = strlen(*word) + 2;
        }
        writer_printf(out, " %s", *word);
    }
    writer_puts(out, "\n");
}

static void write_rate(struct writer *out, struct arena *arena, const struct summary *summary)
{
    const struct sample *final = &summary->final;
    if (final->runs == 0) {
        writer_puts(out, "  rate:    it crashed when it was found, and was not run again\n");
        return;
    }
    const char *range =
        arena_printf(arena, "%s to %s", lower_bound_text(arena, summary->interval.low),
                     upper_bound_text(arena, summary->interval.high));
    writer_printf(out, "  rate:    %zu of %zu run%s crashed: ", final->crashes, final->runs,
                  plural(final->runs));
    if (summary->has_rate)
        writer_printf(out, "%.0f%% (%s)\n", 100.0 * final->crashes / final->runs, range);
    else
        writer_printf(out, "%s, as slower runs were cut off\n", range);
}

static void write_result(struct writer *out, struct arena *arena, const struct summary *summary)
{
    writer_printf(out, "reduced %'zu bytes in %'zu file%s to %'zu bytes in %'zu file%s",
                  summary->bytes_before, summary->files_before, plural(summary->files_before),
                  summary->bytes_after, summary->files_after, plural(summary->files_after));
    writer_printf(out, ", in %'zu run%s and %s\n", summary->runs, plural(summary->runs),
                  duration_text(arena, summary->seconds));
    size_t words = texts_count(summary->command);
    writer_printf(out, "  command: cd %s && %s\n", shell_quote(arena, summary->out),
                  shell_join(arena, summary->command, words));
    write_rate(out, arena, summary);
    if (summary->node)
        writer_printf(out, "  node:    the last crash was on %s\n", summary->node);
    nodes_write_suspect(out, &summary->nodes, "  ");
    if (summary->steps_back > 0)
        writer_printf(out, "  the crash was lost %zu time%s, and found again in a larger version\n",
                      summary->steps_back, plural(summary->steps_back));
    if (ends[summary->end].note)
        writer_printf(out, "  partial: %s\n", ends[summary->end].note);
}

void summary_write_text(struct writer *out, const struct summary *summary,
                        const struct text_style *style)
{
    SCRATCH_ARENA(arena);
    write_result(out, &arena, summary);
    if (summary->report) {
        writer_puts(out, "\n");
        report_write_text(out, summary->report, style);
    }
    if (summary->anonymized) {
        writer_puts(out, "\n");
        write_words(out, "original words that survive", &summary->surviving_words);
        if (summary->surviving_keywords.count > 0)
            write_words(out, "and the keywords", &summary->surviving_keywords);
        if (summary->surviving_numbers.count > 0)
            write_words(out, "and the numbers", &summary->surviving_numbers);
    }
    for (size_t i = 0; i < summary->others.count; i++)
        writer_printf(out, "\nanother crash, not followed: %s\n  saved%s in %s\n",
                      summary->others.items[i].summary,
                      summary->anonymized ? ", but not anonymized," : "",
                      summary->other_folders.items[i]);
    vector_for_each (advice, &summary->advice)
        writer_printf(out, "\nnext: %s: %s\n", OLD_WORDS(advice->problem),
                      OLD_WORDS(advice->remedy));
}

static void put_rate(struct json *json, const struct summary *summary)
{
    json_put_integer(json, "final_runs", summary->final.runs);
    json_put_integer(json, "final_crashes", summary->final.crashes);
    json_begin_array(json, "interval");
    json_put_number(json, NULL, summary->interval.low);
    json_put_number(json, NULL, summary->interval.high);
    json_end_array(json);
    json_put_string(json, "interval_method", summary->interval_is_exact ? "exact" : "anytime");
}

static void put_progress(struct json *json, const size_history *sizes)
{
    json_begin_array(json, "progress");
    vector_for_each (record, sizes) {
        json_begin_object(json, NULL);
        json_put_integer(json, "runs", record->runs);
        json_put_integer(json, "bytes", record->bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_findings(struct json *json, const struct summary *summary)
{
    if (summary->anonymized) {
        json_put_strings(json, "surviving_words", summary->surviving_words.items,
                         summary->surviving_words.count);
        json_put_strings(json, "surviving_keywords", summary->surviving_keywords.items,
                         summary->surviving_keywords.count);
        json_put_strings(json, "surviving_numbers", summary->surviving_numbers.items,
                         summary->surviving_numbers.count);
    }
    json_begin_array(json, "other_crashes");
    for (size_t i = 0; i < summary->others.count; i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "signature", summary->others.items[i].signature);
        json_put_string(json, "summary", summary->others.items[i].summary);
        json_put_string(json, "path", summary->other_folders.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "advice");
    vector_for_each (advice, &summary->advice) {
        json_begin_object(json, NULL);
        json_put_string(json, "id", advice->id);
        json_put_string(json, "problem", OLD_WORDS(advice->problem));
        json_put_string(json, "remedy", OLD_WORDS(advice->remedy));
        json_end_object(json);
    }
    json_end_array(json);
}

void summary_write_json(struct writer *out, const struct summary *summary)
{
    struct json json = {.out = out, .indented_levels = 1};
    json_begin_object(&json, NULL);
    json_put_string(&json, "format", "inquest-reduce");
    json_put_integer(&json, "version", SUMMARY_VERSION);
    json_put_string(&json, "end", ends[summary->end].id);
    json_put_string(&json, "error", summary->trouble);
    json_put_string(&json, "output", summary->out);
    json_put_strings(&json, "command", summary->command, texts_count(summary->command));
    json_put_integer(&json, "runs", summary->runs);
    json_put_number(&json, "seconds", summary->seconds);
    json_put_integer(&json, "bytes_before", summary->bytes_before);
    json_put_integer(&json, "bytes_after", summary->bytes_after);
    json_put_integer(&json, "files_before", summary->files_before);
    json_put_integer(&json, "files_after", summary->files_after);
    json_put_integer(&json, "steps_back", summary->steps_back);
    json_put_string(&json, "signature", summary->signature);
    json_put_strings(&json, "signatures", summary->signatures.items, summary->signatures.count);
    put_rate(&json, summary);
    json_put_string(&json, "node", summary->node);
    nodes_put_fields(&json, &summary->nodes);

    put_progress(&json, &summary->sizes);
    put_findings(&json, summary);
    if (summary->report)
        fields_put(&json, "report", &report_shape, summary->report);
    json_end_object(&json);
    writer_puts(out, "\n");
}
