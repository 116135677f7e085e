#include "tool/commands/cli/trial_options.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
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

bool set_pattern(struct arena *arena, void *target, const char *value, struct error *err)
{
    char letter = foreign_escape(value);
    if (letter)
        return error_set(err, "an extended regular expression (which has no \\%c%s)", letter,
                         letter == 'd' ? "; write [0-9]" : "");
    regex_t pattern;
    int code = regcomp(&pattern, value, REG_EXTENDED | REG_NOSUB);
    if (code != 0) {
        char reason[128];
        regerror(code, &pattern, reason, sizeof reason);
        return error_set(err, "an extended regular expression (%s)", reason);
    }
    regfree(&pattern);
    return set_text(arena, target, value, err);
}

bool set_jobs(struct arena *arena, void *target, const char *value, struct error *err)
{
    return (set_count(arena, target, value, err) && *(size_t *)target <= MOST_JOBS) ||
           error_set(err, "a number from 1 to %'d", MOST_JOBS);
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

bool set_slurm(struct arena *arena, void *target, const char *value, struct error *err)
{
    struct slurm_options *slurm = target;
    slurm->enabled = true;
    while (value && *(value += strspn(value, " \t\n\v\f\r"))) {
        const char *word = take_word(arena, &value);
        if (!word)
            return error_set(err, "options of sbatch, with every quote closed");
        if (slurm->words.count == 0 && *word != '-')
            return error_set(err, "options of sbatch, as in --slurm='-p short --mem 4G'");
        if (runs_other_than_one_try(word))
            return error_set(err, "options that queue one job and return, which %s does not", word);
        must_push(arena, &slurm->words, word);
    }
    return true;
}
