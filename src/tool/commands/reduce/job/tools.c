#include "tool/commands/reduce/job/tools.h"

#include "tool/support/must.h"
#include "tool/support/path.h"

static bool refuse(const char *changed, struct error *err)
{
    return FAIL(err, "tool-changed",
                "{path:text} has changed, so the earlier runs no longer hold. To go on, reduce the "
                "result into another folder",
                changed);
}

bool tools_check(const struct tools *tools, struct error *err)
{
    const char *changed = builds_find_change(&tools->builds);
    return !changed || refuse(changed, err);
}

// One that a run built in its throw-away space is not the file that this machine has there.
static seen_files only_tools(struct arena *arena, const struct tools *tools, const seen_files *all)
{
    seen_files kept = {0};
    vector_for_each (file, all)
        if (!path_within(tools->input, file->path) && !path_within(tools->state, file->path) &&
            file->changed < tools->writable_since &&
            (file->image || file_identity(file->path) == seen_file_identity(file)))
            must_push(arena, &kept, *file);
    return kept;
}

bool tools_add(struct tools *tools, const struct try_outcome *outcome, struct journal *journal,
               struct error *err)
{
    if (!outcome->observation)
        return tools_check(tools, err);
    SCRATCH_ARENA(scratch);
    struct observation seen = {
        .files = only_tools(&scratch, tools, &outcome->observation->files),
        .named = only_tools(&scratch, tools, &outcome->observation->named),
    };
    struct try_builds ran = {.observation = &seen, .began = UINT64_MAX};
    const char *changed = builds_add(&tools->builds, &ran).changed;
    if (changed)
        return refuse(changed, err);
    if (!tools->builds.has_news)
        return true;
    builds_draft(&tools->builds, journal);
    builds_note_saved(&tools->builds);
    return journal_commit(journal, err);
}
