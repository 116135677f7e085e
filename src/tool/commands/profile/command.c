#include "tool/commands/cli/output.h"
#include "tool/commands/profile/describe.h"
#include "tool/support/say.h"

#include <profile_script.h>
#include <unistd.h>

extern const struct command command_profile;

struct profile_request {
    struct output output;
    bool script;
};

static int profile_main(struct arena *arena, int argc, char **argv)
{
    struct profile_request request = {0};
    struct output *output = &request.output;
    int first = command_parse_options(&command_profile, arena, &request, argc, argv);
    if (first < argc)
        command_usage_error(&command_profile, "unexpected '%s'; -o FILE writes to a file",
                            argv[first]);

    struct error err;
    if (output_open(output, arena, STDOUT_FILENO, &err)) {
        if (request.script)
            writer_put(&output->writer, (const char *)profile_sh, sizeof profile_sh);
        else
            profile_write(&output->writer);
        if (output_close(output, &err))
            return 0;
    }
    say_message(err.cause);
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
    .options = OPTIONS({"script", 0, NULL, "print a POSIX sh script that writes the same elsewhere",
                        set_flag, IN(struct profile_request, script)},
                       {"output", 'o', "FILE", "write it to FILE", set_text,
                        IN(struct profile_request, output.path)}),
    .main = profile_main,
};
