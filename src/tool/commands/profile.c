#include "tool/target/loader/profile.h"
#include "tool/commands/cli/output.h"
#include "tool/support/say.h"

#include <unistd.h>

extern const struct command command_profile;

static int profile_main(struct arena *arena, int argc, char **argv)
{
    struct output output = {0};
    bool script = false;
    const struct command_option options[] = {
        {"script", 0, NULL, "print a POSIX sh script that writes the same elsewhere", set_flag,
         &script},
        {"output", 'o', "FILE", "write it to FILE", set_text, &output.path},
    };
    int first = command_parse(&command_profile, arena, options, COUNT(options), argc, argv);
    if (first < argc)
        command_usage_error(&command_profile, "unexpected '%s'; -o FILE writes to a file",
                            argv[first]);

    struct error err;
    if (output_open(&output, arena, STDOUT_FILENO, &err)) {
        if (script)
            writer_puts(&output.writer, profile_script);
        else
            profile_write(&output.writer);
        if (output_close(&output, &err))
            return 0;
    }
    say("%s", err.message);
    return EXIT_BAD_INPUT;
}

const struct command command_profile = {
    .name = "profile",
    .summary = "describe this machine, for 'inquest check --on'",
    .operands = "",
    .description = "Writes the facts that decide what starts on this machine, as text that "
                   "survives pasting.\n\n"
                   "example: inquest profile --script | ssh server sh >server.profile\n",
    .failure_status = EXIT_BAD_INPUT,
    .main = profile_main,
};
