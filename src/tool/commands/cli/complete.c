#include "tool/commands/cli/complete.h"

#include "engine/base/text.h"

struct line {
    struct writer *out;
    char **words;
    int last; // the index of the word under the cursor
};

static void offer(const struct line *line, const char *word, const char *description)
{
    if (text_starts_with(word, line->words[line->last]))
        writer_printf(line->out, "%s\t%s\n", word, description);
}

// The first `kept` bytes of the word under the cursor are not part of the value.
static void complete_value(const struct line *line, struct arena *arena,
                           const struct command_option *option, size_t kept)
{
    static const char *const files[] = {"FILE",   "PROFILE", "RECIPE", "REPORT",
                                        "SCRIPT", "[=FILE]", NULL};
    static const char *const folders[] = {"DIR", "OUT", "[=DIR]", NULL};
    writer_puts(line->out, text_is_one_of(option->value, files)     ? "files\n"
                           : text_is_one_of(option->value, folders) ? "folders\n"
                                                                    : "words\n");
    const char *word = line->words[line->last], *comma = strrchr(word, ',');
    kept = comma ? (size_t)(comma - word) + 1 : kept;
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        offer(line, arena_printf(arena, "%.*s%s", (int)kept, word, *choice), "");
}

// Of "--name", "--name=value" or "-x".
static const struct command_option *option_in(const char *word, const struct option_table *table)
{
    for (size_t i = 0; i < table->count && word[0] == '-'; i++) {
        const struct command_option *option = &table->options[i];
        if (word[1] == '-' ? text_starts_with(word + 2, option->name) &&
                                 strcspn(word + 2, "=") == strlen(option->name)
                           : word[1] && word[1] == option->letter && !word[2])
            return option;
    }
    return NULL;
}

static void complete_option(const struct line *line, const struct option_table *table)
{
    const char *word = line->words[line->last], *equals = strchr(word, '=');
    const struct command_option *option = option_in(word, table);
    if (option && equals) {
        complete_value(line, table->arena, option, (size_t)(equals - word) + 1);
        return;
    }
    writer_puts(line->out, "words\n");
    for (option = table->options; option < table->options + table->count; option++)
        offer(line, arena_printf(table->arena, "--%s", option->name), option->help);
    offer(line, "--help", "describe this command");
}

static void complete_arguments(const struct line *line, const struct option_table *table)
{
    const struct command *command = table->command;
    bool in_options = true;
    for (int i = 1; i <= line->last; i++) {
        const char *word = line->words[i];
        const struct command_option *option = in_options ? option_in(word, table) : NULL;
        bool is_option = in_options && word[0] == '-';
        if (!is_option &&
            (command->wraps_command || (!in_options && strstr(command->operands, "COMMAND...")))) {
            writer_printf(line->out, "command %d\n", i + 1);
        } else if (i == line->last && (is_option || !*command->operands)) {
            complete_option(line, table);
        } else if (i == line->last) {
            writer_puts(line->out, text_equal(command->operands, "PID") ? "pids\n" : "files\n");
        } else if (option && option->value && !option_value_is_optional(option) &&
                   !strchr(word, '=') && ++i == line->last) {
            complete_value(line, table->arena, option, 0);
        } else {
            in_options &= !text_equal(word, "--");
            continue;
        }
        return;
    }
}

void write_completions(struct writer *out, const struct command *const *commands, int count,
                       char **words)
{
    struct line line = {out, words, count - 1};
    for (size_t i = 0; count > 1 && commands[i]; i++) {
        if (text_equal(words[0], commands[i]->name)) {
            SCRATCH_ARENA(scratch);
            const struct option_table table = command_options(commands[i], &scratch);
            complete_arguments(&line, &table);
            return;
        }
    }
    writer_puts(out, "words\n");
    if (count == 1 && words[0][0] == '-') {
        offer(&line, "--help", "list the commands");
        offer(&line, "--version", "print the version");
    } else if (count == 1 || (count == 2 && text_equal(words[0], "help"))) {
        for (size_t i = 0; commands[i]; i++)
            if (commands[i]->summary)
                offer(&line, commands[i]->name, commands[i]->summary);
    }
}
