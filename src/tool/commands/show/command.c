#include "engine/base/text.h"
#include "tool/commands/cli/commands.h"
#include "tool/commands/cli/core_request.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/commands/show/group.h"
#include "tool/commands/show/inputs.h"
#include "tool/commands/show/sources.h"
#include "tool/format/load.h"
#include "tool/format/resymbolize.h"
#include "tool/support/activity.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/target/dump/core_input.h"
#include "tool/target/symbols/search.h"

#include <unistd.h>

extern const struct command command_show;

struct show_request {
    struct output output;
    struct examine_options examine;
};

struct show {
    struct inputs inputs;
    struct resymbolizer resymbolizer;
    struct grouping grouping;
    bool may_be_one; // a single file was named, which may hold a single document
    json_t *first;   // held back until it is clear whether it is the only one
    const char *first_source;
    const struct output *output;
    bool reads_output; // a folder holds the file that -o names
    struct error refusal;
};

static bool is_report(const json_t *document)
{
    return text_equal(field_string(document, "format"), "inquest-report");
}

static bool can_show(const json_t *document, struct error *err)
{
    const char *format = field_string(document, "format");
    const struct answer_kind *kind = answer_kind_for(format);
    if (text_equal(format, "inquest-journal"))
        return FAIL(err, "is-a-journal",
                    "it is a journal; its command with --resume gives the answer");
    if (!kind)
        return FAIL(err, "unknown-format",
                    "its format, {format:text}, is not one that this inquest knows", format);
    return document_check(kind->shape, document, err);
}

static void group_the_first(struct show *show)
{
    if (!is_report(show->first))
        return;
    grouping_add(&show->grouping, show->first, show->first_source);
    json_decref(show->first);
    show->first = NULL;
}

static bool take(struct inputs *inputs, json_t *document, const char *source, struct error *err)
{
    struct show *show = CONTAINER_OF(inputs, struct show, inputs);
    bool may_be_alone = show->may_be_one && !inputs->saw_folder && inputs->documents == 0;
    if (!can_show(document, err))
        return false;
    group_the_first(show);
    if (!may_be_alone && (show->first || !is_report(document)))
        return FAIL(err, "only-shown-alone", "an {format:word} document can only be shown alone",
                    field_string(show->first ? show->first : document, "format"));
    show->reads_output |= !output_check_is_not(show->output, source, &show->refusal);
    resymbolize_document(&show->resymbolizer, document);
    if (may_be_alone) {
        show->first = json_incref(document);
        show->first_source = must(arena_strdup(inputs->arena, source));
    } else {
        struct crash_repeats repeats = report_folder_repeats(source);
        grouping_add(&show->grouping, document, source);
        grouping_add_repeats(&show->grouping, repeats.count, repeats.last_time);
    }
    return true;
}

// As in `show DIR/*`, where a crash has its core and its count beside its report.
static bool is_beside_named_report(struct arena *arena, const char *path, char **all)
{
    const char *report = report_folder_report_of(arena, path);
    return report && text_is_one_of(report, (const char *const *)all);
}

// A source that is all that was named would only give these groups again.
static struct next_step *show_most_frequent(const struct inputs *inputs,
                                            const struct groups_answer *answer, char **named)
{
    const text_list *sources = answer->groups.count ? &answer->groups.items[0].sources : NULL;
    const char *path = sources && sources->count ? sources->items[0] : NULL;
    if (!path || access(path, R_OK) != 0 || (!named[1] && text_equal(path, named[0])))
        return NULL;
    return next_step_show(inputs->arena, PHRASE("next-show", "to see the most frequent"), path,
                          inputs->examine);
}

static int answer(struct show *show, struct output *output, char **paths)
{
    bool read_all = true;
    char **all = paths;
    for (; *paths; paths++) {
        if (is_beside_named_report(show->inputs.arena, *paths, all))
            continue;
        bool is_pasted = text_equal(*paths, "-") && isatty(STDIN_FILENO);
        if (!is_pasted)
            activity_begin("reading %s", *paths);
        bool is_read = inputs_read(&show->inputs, *paths);
        if (!is_pasted)
            activity_end();
        if (!is_read && read_all && operand_kind(*paths) != OPERAND_CORE &&
            hint_at_command(show->inputs.arena, "show", *paths))
            say_message(hint_at_command(show->inputs.arena, "show", *paths));
        read_all &= is_read;
    }
    if (show->reads_output)
        say_message(show->refusal.cause);
    if (show->inputs.documents == 0 || show->reads_output) {
        json_decref(show->first);
        grouping_end(&show->grouping, false);
        output_abandon(output);
        return EXIT_BAD_INPUT;
    }
    if (show->inputs.incomplete.count) // which only the groups have a place for
        group_the_first(show);
    struct groups_answer groups = grouping_end(&show->grouping, output->style.full);
    groups.other_files = show->inputs.other_files;
    groups.incomplete = show->inputs.incomplete;
    if (!output->style.full)
        groups.next_step = show_most_frequent(&show->inputs, &groups, all);
    if (show->first && show->inputs.examine->source_dirs.count)
        sources_add(show->first, show->inputs.examine->source_dirs);
    if (show->first)
        output_saved(output, answer_kind_for(field_string(show->first, "format")), show->first);
    else
        output_answer(output, &groups_answer, &groups);
    json_decref(show->first);
    struct error err;
    if (output_close(output, &err))
        return read_all ? 0 : EXIT_BAD_INPUT;
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

static int show_main(struct arena *arena, int argc, char **argv)
{
    struct show_request request = {0};
    struct output *output = &request.output;
    const struct examine_options *examine = &request.examine;
    int first = command_parse_options(&command_show, arena, &request, argc, argv);
    if (first == argc && !core_input_is_on_stdin())
        command_usage_error(&command_show, "name a report, a core or a folder");
    char **paths = first < argc ? argv + first : (char *[]){(char[]){"-"}, NULL};
    output->style.full = examine->full;

    struct error err;
    bool is_ready = true;
    for (char **path = paths; *path && is_ready; path++)
        is_ready = output_check_is_not(output, *path, &err);
    if (!is_ready || !output_open(output, arena, STDOUT_FILENO, &err)) {
        say_message(err.cause);
        return EXIT_BAD_INPUT;
    }
    struct show show = {
        .inputs = {.arena = arena, .examine = examine, .take = take},
        .resymbolizer = {.arena = arena,
                         .search = report_search(examine->sysroot, examine->debug_dirs.items,
                                                 examine->debug_dirs.count, examine->no_cache)},
        .grouping = {.arena = arena},
        .may_be_one = !paths[1],
        .output = output,
    };
    return answer(&show, output, paths);
}

const struct command command_show = {
    .name = "show",
    .summary = "show saved reports, and say which are the same bug",
    .operands = "REPORT|CORE|FOLDER...",
    .description =
        "Shows a report, or any other answer, that was saved with --json. Frames that had no\n"
        "names get them from --debug-dir or debuginfod, by build ID. Many reports or cores, or\n"
        "a folder of them, are grouped by signature, the most frequent first.\n\n"
        "examples: inquest show crash.json --redact --format markdown\n"
        "          inquest show --debug-dir symbols/ inbox/\n",
    .failure_status = EXIT_BAD_INPUT,
    .options = OPTIONS(GROUP_OF(core_options, struct show_request, examine),
                       GROUP_OF(report_output_options, struct show_request, output),
                       GROUP_OF(examine_options, struct show_request, examine)),
    .answer = &groups_answer,
    .main = show_main,
};
