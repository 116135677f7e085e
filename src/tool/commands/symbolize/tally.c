#include "tool/commands/symbolize/tally.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

static const struct {
    const char *words;
    bool lists_files;
} reasons[OUTCOME_COUNT] = {
    [OUTCOME_NO_LINE] = {"of those without a line, for want of debug info", true},
    [OUTCOME_NAMED_IN_LOG] = {"named in the log already"},
    [OUTCOME_NO_SYMBOL] = {"in stripped code", true},
    [OUTCOME_FILE_MISSING] = {"in a file that is not here", true},
    [OUTCOME_OTHER_BUILD] = {"from another build", true},
    [OUTCOME_NEEDS_EXE] = {"that cannot be placed without --exe"},
    [OUTCOME_NO_FIT] = {"in another file or build, or too few in theirs to place it"},
    [OUTCOME_IN_NO_FILE] = {"in no file"},
};

void log_tally_add(struct log_tally *tally, struct arena *arena, enum frame_outcome outcome,
                   const char *file)
{
    struct outcome_tally *own = &tally->outcomes[outcome];
    own->count++;
    if (!file || !reasons[outcome].lists_files)
        return;
    file = path_base_name(file);
    size_t i = 0;
    while (i < COUNT(own->files) && own->files[i] && !text_equal(own->files[i], file))
        i++;
    if (i < COUNT(own->files) && !own->files[i])
        own->files[i] = must(arena_strdup(arena, file));
}

static void write_reason(struct writer *out, const struct outcome_tally *own, const char *words)
{
    writer_printf(out, "; %'zu %s", own->count, words);
    for (size_t i = 0; i < COUNT(own->files) && own->files[i]; i++)
        writer_printf(out, "%s%s", i ? ", " : " (", i < TALLY_FILE_LIMIT ? own->files[i] : "...");
    writer_puts(out, own->files[0] ? ")" : "");
}

void log_tally_say(const struct log_tally *tally, struct arena *arena, bool has_programs)
{
    struct writer rest = writer_to_arena(arena);
    size_t total = 0;
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        total += tally->outcomes[i].count;
        if (reasons[i].words && tally->outcomes[i].count)
            write_reason(&rest, &tally->outcomes[i], reasons[i].words);
    }
    if (total)
        say("named %'zu of %'zu frame%s%s",
            tally->outcomes[OUTCOME_NAMED].count + tally->outcomes[OUTCOME_NO_LINE].count, total,
            plural(total), writer_text(&rest));
    else if (has_programs)
        say("named no frames: no line is in a layout that inquest knows, and its addresses are "
            "too few or do not fit the files of --exe");
    else
        say("named no frames: no line is in a layout that inquest knows; with --exe it tries the "
            "addresses in any");
    if (tally->untried_runs)
        say("so many runs of addresses were no trace that %'zu more were not tried; if one is, cut "
            "it out of the log",
            tally->untried_runs);
}
