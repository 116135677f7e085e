#include "tool/commands/reduce/job/other_crashes.h"

#include "engine/report/render.h"
#include "tool/commands/reduce/job/moved_report.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <ctype.h>

enum { MAX_OTHER_CRASHES = 20 };

const char *other_crash_folder(struct arena *arena, const char *signature)
{
    char *name = must(arena_strndup(arena, signature, 64));
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '-';
    return arena_printf(arena, "other-crashes/%s", name);
}

// Many of them differ only in where they happen.
static const struct message *describe_other(struct arena *arena, const struct try_outcome *outcome)
{
    const struct report *report = outcome->report;
    const struct report_process *process =
        report && report->processes.count ? report->processes.items[0] : NULL;
    const char *function = NULL;
    if (process && process->threads.count)
        vector_for_each (frame, &process->threads.items[0].frames)
            if (!function && !report_frame_is_system(process, frame))
                function = frame->function;
    return MESSAGE(arena, "other-crash",
                   "{summary:message}{?, in {function:name}}{?, on {node:text}}", outcome->summary,
                   function, outcome->node);
}

bool other_crash_save(struct runner *runner, const struct tree_attempt *attempt,
                      const struct held_outcome *held, struct error *err)
{
    const struct try_outcome *outcome = &held->outcome;
    struct other_crash *known = other_crash_find(&runner->others, outcome->signature);
    if (known ? attempt->run.size >= known->size : runner->others.count == MAX_OTHER_CRASHES)
        return true;
    SCRATCH_ARENA(scratch);
    struct file_tree files, saved = {0};
    if (!bitcode_assemble(&runner->bitcode, &scratch, &attempt->tree, &files, err))
        return false;
    vector_for_each (file, &files) {
        file->path = path_join(&scratch, "files", file->path);
        file_tree_add(&scratch, &saved, file);
    }
    struct writer text = writer_to_arena(&scratch);
    text.escapes = true;
    if (outcome->report)
        report_write_text(&text, report_moved(&scratch, outcome->report, held->folder, "files"),
                          &(struct text_style){0});
    struct bytes report = {(const uint8_t *)text.data, text.length};
    file_tree_add(&scratch, &saved,
                  &(struct tree_file){.path = "report.txt", .content = report, .mode = 0666});

    struct other_crash crash = {.signature = must(arena_strdup(runner->arena, outcome->signature)),
                                .summary = describe_other(runner->arena, outcome),
                                .size = attempt->run.size};
    other_crash_put(runner->arena, &runner->others, &crash);
    const char *folder =
        store_path(runner->store, &scratch, other_crash_folder(&scratch, crash.signature));
    return folder_make(folder, err) && file_tree_write(&saved, folder, err) &&
           record_other(runner->journal, &crash, err);
}
