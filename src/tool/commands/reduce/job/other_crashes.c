#include "tool/commands/reduce/job/other_crashes.h"

#include "engine/report/render.h"
#include "tool/commands/reduce/job/moved_outcome.h"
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
static const char *describe_other(struct arena *arena, const struct try_outcome *outcome)
{
    const char *node = outcome->node ? arena_printf(arena, ", on %s", outcome->node) : "";
    const struct report *report = outcome->report;
    const struct report_process *process =
        report && report->processes.count ? report->processes.items[0] : NULL;
    if (process && process->threads.count)
        vector_for_each (frame, &process->threads.items[0].frames)
            if (frame->function && !report_frame_is_system(process, frame))
                return arena_printf(arena, "%s, in %s%s", OLD_WORDS(outcome->summary),
                                    frame->function, node);
    return arena_printf(arena, "%s%s", OLD_WORDS(outcome->summary), node);
}

bool other_crash_save(struct runner *runner, const struct attempt *attempt,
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
    const struct try_outcome *moved = outcome_moved(&scratch, outcome, held->folder, "files");
    if (moved && moved->report)
        report_write_text(&text, moved->report, &(struct text_style){0});
    struct bytes report = {(const uint8_t *)text.data, text.length};
    file_tree_add(&scratch, &saved, &(struct tree_file){"report.txt", report, .mode = 0666});

    struct other_crash crash = {must(arena_strdup(runner->arena, outcome->signature)),
                                describe_other(runner->arena, outcome), attempt->run.size};
    if (known)
        *known = crash;
    else
        must_push(runner->arena, &runner->others, crash);
    const char *folder =
        store_path(runner->store, &scratch, other_crash_folder(&scratch, crash.signature));
    return folder_make(folder, err) && file_tree_write(&saved, folder, err) &&
           record_other(runner->journal, &crash, err);
}
