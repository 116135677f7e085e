#include "tool/trial/job.h"

#include "engine/base/shell.h"
#include "engine/base/writer.h"
#include "tool/support/say.h"
#include "tool/trial/slurm/slurm.h"

struct workers *trial_open_workers(struct arena *arena, const struct trial_options *options,
                                   const char *journal, struct progress *progress,
                                   struct error *err)
{
    if (!options->slurm.enabled && journal && slurm_has_jobs_left(journal))
        say("an earlier run left jobs on the cluster, which only --slurm collects or cancels");
    if (!options->slurm.enabled)
        return workers_open_local(arena, &options->settings, max_u64(options->jobs, 1), err);
    if (journal)
        return workers_open_slurm(arena, options, journal, progress, err);
    error_set(err, "--slurm needs a journal; give --journal a file in a folder that nodes share");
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

const char *try_settings_spell(struct arena *arena, const struct try_settings *settings)
{
    struct writer words = writer_to_arena(arena);
    if (settings->timeout > 0)
        writer_printf(&words, " --timeout %g", settings->timeout);
    if (settings->match)
        writer_printf(&words, " --match %s", shell_quote(arena, settings->match));
    if (settings->prepare)
        writer_printf(&words, " --prepare %s", shell_quote(arena, settings->prepare));
    if (settings->fresh_cache)
        writer_puts(&words, " --fresh-cache");
    if (settings->terminal)
        writer_puts(&words, " --terminal");
    if (settings->guard)
        writer_printf(&words, " --guard%s%s", *settings->guard ? "=" : "", settings->guard);
    vector_for_each (folder, &settings->examine.debug_dirs)
        writer_printf(&words, " --debug-dir %s", shell_quote(arena, *folder));
    return writer_text(&words);
}
