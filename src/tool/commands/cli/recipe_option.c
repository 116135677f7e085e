#include "tool/commands/cli/recipe_option.h"

#include "engine/arch/arch.h"
#include "tool/control/recipe/recipe.h"
#include "tool/control/supervise/settings.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

static bool set_recipe(struct arena *arena, void *target, const char *value, struct error *err)
{
    struct run_settings *settings = target;
    if (arch_of_host() != &arch_x86_64) {
        say("--recipe needs an x86-64 machine");
        exit_with_own_failure();
    }
    settings->recipe = value;
    settings->recipe_text = recipe_read(arena, value, err);
    if (settings->recipe_text)
        return true;
    say_message(err->cause); // the usage is right, so the help is no remedy
    exit_with_own_failure();
}

const struct command_option recipe_option[] = {
    {"recipe", 0, "RECIPE", "bring a rare failure back, as 'inquest provoke' saved it", set_recipe},
    {0},
};
