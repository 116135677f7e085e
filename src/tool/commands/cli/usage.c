#include "tool/commands/cli/usage.h"

#include "engine/base/text.h"
#include "tool/commands/cli/commands.h"

static const struct {
    const char *question, *commands[4];
} groups[] = {
    {"It crashes or hangs. Where?", {"run", "core", "attach", "symbolize"}},
    {"Which line is to blame, and what does it take?", {"why", "reduce"}},
    {"It fails only sometimes. How often, and when?", {"repeat", "provoke", "compare"}},
    {"It won't start. What is missing?", {"check", "profile"}},
    {"How do I keep crashes, and pass them on?", {"catch", "show", "pack"}},
    {"Can it go faster?", {"index"}},
};

static void write_command(struct writer *out, const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (text_equal((*command)->name, name))
            writer_printf(out, "  %-10s %s\n", name, (*command)->summary);
}

void write_usage(struct writer *out)
{
    writer_puts(out, "Inquest tells you why a Linux program died, or why it won't start.\n\n"
                     "usage: inquest COMMAND [OPTION]...\n\n"
                     "Start with 'inquest run -- COMMAND'. If another command would tell more, the "
                     "answer ends with it.\n");
    for (size_t i = 0; i < COUNT(groups); i++) {
        writer_printf(out, "\n%s\n", groups[i].question);
        for (size_t k = 0; k < COUNT(groups[i].commands); k++)
            write_command(out, groups[i].commands[k]);
    }
    writer_puts(out, "\nexample: inquest run -- make\n"
                     "'inquest COMMAND --help' describes one command.\n");
}
