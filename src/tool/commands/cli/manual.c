#include "tool/commands/cli/manual.h"

#include "engine/base/text.h"

#include <ctype.h>

// Lines are joined, since scdoc gives a meaning to many of the characters that may start one.
static void write_prose(struct writer *out, const char *text, size_t length)
{
    for (const char *c = text; c < text + length; c++) {
        if (strchr("\\*_", *c) || (c == text && !isalpha((unsigned char)*c)))
            writer_puts(out, "\\");
        writer_put(out, *c == '\n' ? " " : c, 1);
    }
}

static void write_literal(struct writer *out, const char *text, size_t length)
{
    writer_puts(out, "```\n");
    for (const char *c = text; c < text + length; c++) {
        if (*c == '\\')
            writer_puts(out, "\\");
        writer_put(out, c, 1);
    }
    writer_puts(out, "\n```");
}

static void write_description(struct writer *out, const char *text)
{
    while (*(text += strspn(text, "\n"))) {
        const char *gap = strstr(text, "\n\n");
        size_t length = gap ? (size_t)(gap - text) : strlen(text) - text_ends_with(text, "\n");
        if (text_starts_with(text, "example") || *text == ' ' || memmem(text, length, "\n ", 2))
            write_literal(out, text, length);
        else
            write_prose(out, text, length);
        writer_puts(out, "\n\n");
        text += length;
    }
}

static void write_options(struct writer *out, const struct command *command)
{
    SCRATCH_ARENA(scratch);
    const struct option_table table = command_options(command, &scratch);
    for (size_t i = 0; i < table.count; i++) {
        const struct command_option *option = &table.options[i];
        if (option->letter)
            writer_printf(out, "*-%c*, ", option->letter);
        writer_printf(out, "*--%s*", option->name);
        if (option->value)
            writer_printf(out, option_value_is_optional(option) ? "%s" : " _%s_", option->value);
        writer_puts(out, "\n\t");
        write_prose(out, option->help, strlen(option->help));
        writer_puts(out, "\n\n");
    }
}

void write_manual(struct writer *out, const struct command *const *commands)
{
    for (size_t i = 0; commands[i]; i++) {
        const struct command *command = commands[i];
        if (!command->summary)
            continue;
        writer_printf(out, "## %s\n\n*inquest %s* [_OPTION_]... ", command->name, command->name);
        write_prose(out, command->operands, strlen(command->operands));
        writer_puts(out, "\n\n");
        write_description(out, command->description);
        write_options(out, command);
    }
}
