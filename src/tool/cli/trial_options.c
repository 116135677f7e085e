#include "tool/cli/trial_options.h"

#include <regex.h>

enum { MOST_JOBS = 1000 };

bool set_pattern(struct arena *arena, void *target, const char *value, struct error *err)
{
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
