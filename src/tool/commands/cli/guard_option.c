#include "tool/commands/cli/guard_option.h"

#include "engine/base/writer.h"
#include "guard/settings.h"

static bool set_guard(struct arena *arena, void *target, const char *value, struct error *err)
{
    const char **words = target, *earlier = *words ? *words : "";
    value = value ? value : "";
    if (!guard_parse_settings(value, &(struct guard_settings){0}))
        return FAIL(err, "wants-guard-modes",
                    "before, exact, sample, mprotect or budget=SIZE (as 512M or 4G), "
                    "with commas between them");
    *words = arena_printf(arena, "%s%s%s", earlier, *earlier && *value ? "," : "", value);
    return true;
}

const struct command_option guard_option[] = {
    {"guard", 0, "[=MODES]", "stop at heap bugs; modes: before, exact, sample, budget=SIZE",
     set_guard, WORDS("before", "exact", "sample")},
    {0},
};
