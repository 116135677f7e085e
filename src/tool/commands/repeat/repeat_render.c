#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/repeat/repeat.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"
#include "tool/trial/tally_render.h"

#include <unistd.h>

enum { REPEAT_VERSION = 1, GROUPS_IN_FULL = 5, OUTPUT_LINES = 6, OUTPUT_WIDTH = 160 };

static void write_output(struct writer *out, const char *text, bool full)
{
    const char *end = text + strlen(text), *start;
    while (end > text && end[-1] == '\n')
        end--;
    size_t lines = 1;
    for (start = end; start > text; start--)
        if (start[-1] == '\n' && ++lines > OUTPUT_LINES && !full)
            break;
    if (start < end)
        writer_printf(out, "  output%s:\n", start > text ? " ends (--full shows more)" : "");
    SCRATCH_ARENA(scratch);
    char *rest = start < end ? must(arena_strndup(&scratch, start, (size_t)(end - start))) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        size_t length = output_line_clean(line),
               shown = full ? length : min_u64(length, OUTPUT_WIDTH);
        writer_printf(out, "  | %.*s%s\n", (int)shown, line, shown < length ? "..." : "");
    }
}

static void write_group_heading(struct writer *out, const struct outcome_group *group)
{
    writer_printf(out, "\n%'zu %s ", group->count, tries_word(group->count));
    if (group->result == TRY_CRASHED)
        writer_printf(out, "crashed with signature %s\n", group->signature);
    else if (group->result == TRY_FAILED)
        writer_printf(out, "failed: %s\n", group->summary);
    else
        writer_puts(out, "timed out\n");

    struct text_count line = most_frequent(&group->last_lines);
    if (line.text && group->result != TRY_FAILED)
        writer_printf(out, "  last line reached, by %'zu of them: %s\n", line.count, line.text);
    group_write_nodes(out, group, "  ");
    if (group->core)
        writer_printf(out, "  core: %s\n", group->core);
}

static void write_groups(struct writer *out, const struct tally *tally,
                         const struct text_style *style)
{
    for (size_t i = 0; i < tally->groups.count; i++) {
        const struct outcome_group *group = tally->groups.items[i];
        size_t rank = i < tally->crash_groups ? i : i - tally->crash_groups;
        const struct try_outcome *example =
            rank < GROUPS_IN_FULL || style->full ? group->example : NULL;
        write_group_heading(out, group);
        if (example && group->nodes.count > 1)
            writer_printf(out, "  what follows is from %s\n",
                          example->node ? example->node : "here");
        if (example)
            write_output(out, example->output, style->full);
        if (example && example->report) {
            writer_puts(out, "\n");
            report_write_text(out, example->report, style);
        } else if (group->result == TRY_CRASHED) {
            writer_printf(out, "  %s\n", group->summary);
        }
    }
}

// reduce runs the command in a copy of this folder, where ".." is another place.
static const char *command_for_a_copy(struct arena *arena, const struct repeat *repeat,
                                      const char *folder)
{
    struct writer line = writer_to_arena(arena);
    for (const char *const *word = repeat->command; *word; word++) {
        bool is_outside = text_starts_with(*word, "../");
        const char *spelling = is_outside ? arena_printf(arena, "%s/%s", folder, *word) : *word;
        writer_printf(&line, " %s", shell_quote(arena, spelling));
    }
    return writer_text(&line);
}

struct next_commands {
    const char *compare, *reduce;
};

static struct next_commands next_commands(struct arena *arena, const struct repeat *repeat)
{
    char buffer[PATH_LIMIT];
    const char *folder = getcwd(buffer, sizeof buffer) ? buffer : ".";
    const struct trial_options *trial = repeat->series.options;
    const char *options = arena_printf(arena, "%s%s", try_settings_spell(arena, &trial->settings),
                                       trial_place_spell(arena, trial));
    const char *side = shell_quote(arena, repeat->command_line);
    const char *result = arena_printf(arena, "../%s-reduced", path_base_name(folder));
    return (struct next_commands){
        arena_printf(arena, "inquest compare%s %s %s", options, side, side),
        arena_printf(arena, "inquest reduce . -o %s%s --%s", shell_quote(arena, result), options,
                     command_for_a_copy(arena, repeat, folder)),
    };
}

// stdio holds back what goes to a pipe, and a crash then loses it.
static bool output_may_be_lost(const struct repeat *repeat)
{
    const struct outcome_group *largest = repeat->tally.groups.items[0];
    return !repeat->series.options->settings.terminal && largest->last_lines.count == 0 &&
           repeat->passes_print;
}

static void write_next_steps(struct writer *out, const struct repeat *repeat)
{
    SCRATCH_ARENA(scratch);
    struct next_commands next = next_commands(&scratch, repeat);
    writer_puts(out, "\n");
    if (output_may_be_lost(repeat))
        writer_puts(out, "next: only passing tries printed; --terminal shows how far the others "
                         "got\n");
    writer_printf(out, "next: to test a change, make it in the second command:\n  %s\n",
                  next.compare);
    writer_printf(out, "next: to shrink this folder to what still crashes:\n  %s\n", next.reduce);
}

void repeat_write_text(struct writer *out, const struct repeat *repeat,
                       const struct text_style *style)
{
    SCRATCH_ARENA(scratch);
    const struct tally *tally = &repeat->tally;
    tally_write_rate(out, tally, repeat_interval(repeat));
    if (tally_decisive(tally) > 0)
        writer_puts(out, " at 95% confidence");
    if (tally->crash_groups > 1)
        writer_printf(out, ", in %'zu ways", tally->crash_groups);
    writer_printf(out, "\n  %'zu %s in %s: %'zu passed, %'zu crashed", tally->runs,
                  tries_word(tally->runs), duration_text(&scratch, repeat->series.seconds),
                  tally->passes, tally->crashes);
    tally_write_other_counts(out, tally);
    if (repeat->series.resumed_runs)
        writer_printf(out, " (%'zu are from the journal)", repeat->series.resumed_runs);
    writer_puts(out, "\n");
    tally_write_caveats(out, tally, "  ");
    series_write_end(out, &repeat->series);
    for (size_t i = 0; tally->crash_groups > 1 && i < min_u64(tally->crash_groups, GROUPS_IN_FULL);
         i++)
        group_write_brief(out, tally->groups.items[i], "    ");
    write_groups(out, tally, style);
    if (tally->crashes > 0)
        write_next_steps(out, repeat);
    else if (tally->failures > tally->unstarted && !repeat->series.options->settings.match)
        writer_puts(out,
                    "\nnext: if the failure is the bug, count it as a crash with --match REGEX, "
                    "for a line of its output\n");
}

void repeat_write_json(struct writer *out, const struct repeat *repeat)
{
    SCRATCH_ARENA(scratch);
    struct json json = {.out = out, .indented_levels = 3};
    json_begin_object(&json, NULL);
    json_put_string(&json, "format", "inquest-repeat");
    json_put_integer(&json, "version", REPEAT_VERSION);
    series_put_fields(&json, &repeat->series);
    json_put_strings(&json, "command", repeat->command, texts_count(repeat->command));
    tally_put_fields(&json, &repeat->tally, repeat_interval(repeat), repeat_is_exact(repeat));
    if (repeat->tally.crashes > 0) {
        struct next_commands next = next_commands(&scratch, repeat);
        json_begin_object(&json, "next");
        json_put_string(&json, "compare", next.compare);
        json_put_string(&json, "reduce", next.reduce);
        json_end_object(&json);
    }
    json_end_object(&json);
}
