#include "tool/trial/job.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/option_words.h"
#include "tool/support/say.h"
#include "tool/trial/slurm/slurm.h"

struct workers *trial_open_workers(struct arena *arena, const struct trial_options *options,
                                   const char *journal, struct progress *progress,
                                   struct error *err)
{
    if (!options->slurm.enabled && journal && slurm_has_jobs_left(journal))
        say("an earlier run left jobs on the cluster, which only --slurm collects or cancels");
    if (!options->slurm.enabled)
        return workers_open_local(arena, &options->settings, max_u64(options->jobs, 1));
    if (journal)
        return workers_open_slurm(arena, options, journal, progress, err);
    FAIL(err, "slurm-needs-journal",
         "--slurm needs a journal; give --journal a file in a folder that nodes share");
    return NULL;
}

const char *trial_place_spell(struct arena *arena, const struct trial_options *options)
{
    const struct slurm_options *slurm = &options->slurm;
    if (!slurm->enabled)
        return "";
    struct writer words = writer_to_arena(arena);
    writer_puts(&words, " --slurm");
    if (slurm->words.count > 0)
        writer_printf(
            &words, "=%s",
            shell_quote(arena, shell_join(arena, slurm->words.items, slurm->words.count)));
    if (options->jobs)
        writer_printf(&words, " -j %zu", options->jobs);
    return writer_text(&words);
}

const char *try_settings_spell(struct arena *arena, const struct run_settings *settings)
{
    text_list words = option_words(arena, &run_identity_shape, settings, NULL);
    return words.count ? arena_printf(arena, " %s", shell_join(arena, words.items, words.count))
                       : "";
}

const char *try_settings_identity(struct arena *arena, const struct run_settings *settings)
{
    struct run_settings named = *settings;
    if (settings->recipe_text)
        named.recipe = arena_printf(arena, "%016lx", hash_text(HASH_START, settings->recipe_text));
    return try_settings_spell(arena, &named);
}
