#include "tool/commands/cli/trial_options.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/cli/guard_option.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/recipe_option.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <regex.h>

enum { MOST_JOBS = 1000 };

// regcomp takes Perl's \d for a plain d, so that no crash would ever be seen. 0 if there is none.
static char foreign_escape(const char *pattern)
{
    for (; (pattern = strchr(pattern, '\\')) && pattern[1]; pattern += 2)
        if (isalpha((unsigned char)pattern[1]) && !strchr("wWsSbB", pattern[1]))
            return pattern[1];
    return 0;
}

static bool set_pattern(struct arena *arena, void *target, const char *value, struct error *err)
{
    char letter = foreign_escape(value);
    if (letter)
        return FAIL(err, "wants-posix-escape",
                    "an extended regular expression (which has no \\{letter:text}{?{digit:flag}; "
                    "write [0-9]})",
                    arena_printf(arena, "%c", letter), letter == 'd');
    regex_t pattern;
    int code = regcomp(&pattern, value, REG_EXTENDED | REG_NOSUB);
    if (code != 0) {
        char reason[128];
        regerror(code, &pattern, reason, sizeof reason);
        return FAIL(err, "wants-pattern", "an extended regular expression ({reason:text})", reason);
    }
    regfree(&pattern);
    return set_text(arena, target, value, err);
}

static bool set_jobs(struct arena *arena, void *target, const char *value, struct error *err)
{
    return (set_count(arena, target, value, err) && *(size_t *)target <= MOST_JOBS) ||
           FAIL(err, "wants-jobs", "a number from 1 to {most:count}", MOST_JOBS);
}

// Undoes quotes and backslashes, and expands nothing. NULL if a quote is left open.
static const char *take_word(struct arena *arena, const char **text)
{
    struct writer word = writer_to_arena(arena);
    char quote = 0;
    for (const char *at = *text; *at && (quote || !isspace((unsigned char)*at)); *text = ++at) {
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else
            writer_put(&word, *at == '\\' && quote != '\'' && at[1] ? ++at : at, 1);
    }
    return quote ? NULL : writer_text(&word);
}

static bool runs_other_than_one_try(const char *word)
{
    static const char *const words[] = {"-W", "--wait", "--test-only", NULL};
    static const char *const starts[] = {"-a", "--array", "--wrap", NULL};
    return text_is_one_of(word, words) || text_starts_with_any(word, starts);
}

static bool set_slurm(struct arena *arena, void *target, const char *value, struct error *err)
{
    struct slurm_options *slurm = target;
    slurm->enabled = true;
    while (value && *(value += strspn(value, " \t\n\v\f\r"))) {
        const char *word = take_word(arena, &value);
        if (!word)
            return FAIL(err, "wants-closed-quotes", "options of sbatch, with every quote closed");
        if (slurm->words.count == 0 && *word != '-')
            return FAIL(err, "wants-sbatch-options",
                        "options of sbatch, as in --slurm='-p short --mem 4G'");
        if (runs_other_than_one_try(word))
            return FAIL(err, "wants-one-job",
                        "options that queue one job and return, which {option:text} does not",
                        word);
        must_push(arena, &slurm->words, word);
    }
    return true;
}

#define R struct trial_options
const struct command_option trial_options[] = {
    {"jobs", 'j', "N", "run N tries side by side", set_jobs, IN(R, jobs)},
    {"slurm", 0, "[=OPTIONS]", "run the tries as Slurm jobs, with these options of sbatch",
     set_slurm, IN(R, slurm)},
    {"timeout", 0, "SECONDS", "end a try that takes longer", set_seconds, IN(R, settings.timeout)},
    {"max-runs", 0, "N", "stop after N tries in all", set_count, IN(R, max_runs)},
    {"max-time", 0, "SECONDS", "stop after this long (also 5m, 2h)", set_seconds, IN(R, max_time)},
    {"match", 0, "REGEX", "count a try that prints such a line as a crash", set_pattern,
     IN(R, settings.match)},
    GROUP_OF(guard_option, R, settings.guard),
    GROUP_OF(recipe_option, R, settings),
    {"prepare", 0, "COMMAND", "run this shell command before each try", set_text,
     IN(R, settings.prepare)},
    {"fresh-cache", 0, NULL, "give each try an empty XDG_CACHE_HOME", set_flag,
     IN(R, settings.fresh_cache)},
    {"terminal", 0, NULL, "give each try a terminal, so a crash loses no output", set_flag,
     IN(R, settings.terminal)},
    GROUP_OF(debug_info_options, R, settings.examine),
    {"resume", 0, NULL, "go on where the same job stopped", set_flag, IN(R, resume)},
    {"journal", 0, "FILE", "record the results in FILE", set_text, IN(R, journal)},
    {0},
};
#undef R

static bool set_core_folder(struct arena *arena, void *target, const char *value, struct error *err)
{
    return set_text(arena, target, value ? value : "inquest-cores", err);
}

#define R struct repeat_options
const struct command_option repeat_options[] = {
    {"until-crash", 0, NULL, "stop at the first crash", set_flag, IN(R, until_crash)},
    {"keep-cores", 0, "[=DIR]", "keep one core of each crash, in DIR or inquest-cores",
     set_core_folder, IN(R, core_folder)},
    GROUP_OF(trial_options, R, trial),
    {0},
};

void repeat_options_settle(struct repeat_options *options, bool full)
{
    struct trial_options *trial = &options->trial;
    trial->settings.examine.full = full;
    if (options->runs && (!trial->max_runs || options->runs < trial->max_runs))
        trial->max_runs = options->runs;
}
