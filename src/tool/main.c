// Finds the command that the first word names, and starts it.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/cli/commands.h"
#include "tool/commands/cli/complete.h"
#include "tool/commands/cli/manual.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/commands/cli/usage.h"
#include "tool/commands/drop_ins/drop_in.h"
#include "tool/format/schema.h"
#include "tool/support/features.h"
#include "tool/support/say.h"
#include "tool/support/suggest.h"
#include "tool/target/decode/capstone.h"

#include <unistd.h>

static void write_version(struct writer *out)
{
    writer_puts(out, "inquest " INQUEST_VERSION "\n");
    features_write(out, capstone_is_present());
}

static int run_command(int argc, char **argv)
{
    if (drop_in_named(argv[0]))
        return command_start(drop_in_named(argv[0]), argc, argv);
    struct suggestion near = {.typed = argv[0]};
    for (const struct command *const *command = commands; *command; command++) {
        if (text_equal(argv[0], (*command)->name))
            return command_start(*command, argc, argv);
        if ((*command)->summary)
            suggestion_offer(&near, (*command)->name);
    }
    suggestion_offer(&near, "--help");
    suggestion_offer(&near, "--version");
    suggestion_offer(&near, "help");
    SCRATCH_ARENA(scratch);
    const char *hint = message_text(&scratch, hint_at_command(&scratch, NULL, argv[0]));
    if (near.best && !hint)
        say("unknown command '%s'; did you mean '%s'?", argv[0], near.best);
    else if (hint)
        say("unknown command '%s'; %s", argv[0], hint);
    else if (argv[0][0] == '-')
        say("the command comes before its options: inquest COMMAND %s (see 'inquest --help')",
            argv[0]);
    else if (hint_at_path(&scratch, argv[0]))
        say("unknown command '%s'; to see a program crash: inquest run -- %s", argv[0], argv[0]);
    else
        say("unknown command '%s' (see 'inquest --help')", argv[0]);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    const struct command *drop_in = argc ? drop_in_named(path_base_name(argv[0])) : NULL;
    if (drop_in)
        return command_start(drop_in, argc, argv);

    static const char *const help[] = {"--help", "-h", "help", NULL};
    char buffer[4096];
    struct writer out = writer_to_fd(argc < 2 ? STDERR_FILENO : STDOUT_FILENO, buffer, 4096);
    if (argc > 2 && text_equal(argv[1], "help"))
        return run_command(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (argc < 2 || text_is_one_of(argv[1], help))
        write_usage(&out);
    else if (text_equal(argv[1], "--version") || text_equal(argv[1], "-V"))
        write_version(&out);
    else if (text_equal(argv[1], "__complete"))
        write_completions(&out, commands, argc - 2, argv + 2);
    else if (text_equal(argv[1], "__schema") && answer_kind_for(argv[2]))
        schema_write(&out, answer_kind_for(argv[2]));
    else if (text_equal(argv[1], "__manual"))
        write_manual(&out, commands);
    else
        return run_command(argc - 1, argv + 1);
    return writer_flush(&out) && argc >= 2 ? 0 : EXIT_BAD_INPUT;
}
