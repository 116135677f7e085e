#include "tool/commands/cli/command.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/support/suggest.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_LONG_CODE = 256 };

static const char **typed_words; // argv, before getopt moved the operands to its end

const char *const *command_arguments(void)
{
    return typed_words + 1;
}

static bool typed_dashes(void)
{
    return text_is_one_of("--", typed_words);
}

bool set_flag(struct arena *arena, void *target, const char *value, struct error *err)
{
    *(bool *)target = true;
    return true;
}

bool set_text(struct arena *arena, void *target, const char *value, struct error *err)
{
    *(const char **)target = value;
    return *value || FAIL(err, "expects-value", "a value");
}

bool add_text(struct arena *arena, void *target, const char *value, struct error *err)
{
    must_push(arena, (text_list *)target, value);
    return *value || FAIL(err, "expects-value", "a value");
}

bool add_debug_dir(struct arena *arena, void *target, const char *value, struct error *err)
{
    if (*value && access(value, F_OK) != 0)
        say("warning: --debug-dir %s: %s", value, strerror(errno));
    return add_text(arena, target, value, err);
}

bool set_count(struct arena *arena, void *target, const char *value, struct error *err)
{
    char *end;
    errno = 0;
    long count = strtol(value, &end, 10);
    *(size_t *)target = (size_t)count;
    return (!*end && !errno && count > 0) || FAIL(err, "expects-count", "a whole number above 0");
}

bool set_seconds(struct arena *arena, void *target, const char *value, struct error *err)
{
    char *end;
    double seconds = strtod(value, &end);
    seconds *= *end == 'h' ? 3600 : *end == 'm' ? 60 : 1;
    end += *end && strchr("smh", *end);
    *(double *)target = seconds;
    return (!*end && seconds > 0 && seconds < 1e9) ||
           FAIL(err, "expects-time", "a time above 0, such as 90, 1.5, 5m or 2h");
}

void command_usage_error(const struct command *command, const char *format, ...)
{
    char buffer[1024];
    struct writer problem = writer_to_buffer(buffer, sizeof buffer);
    va_list values;
    va_start(values, format);
    writer_vprintf(&problem, format, values);
    va_end(values);
    say("%s (see 'inquest %s --help')", writer_text(&problem), command->name);
    exit(command->failure_status);
}

static _Noreturn void show_help(const struct command *command, struct arena *arena,
                                const struct command_option *options, size_t count)
{
    char buffer[4096];
    struct writer out = writer_to_fd(STDOUT_FILENO, buffer, sizeof buffer);
    writer_printf(&out, "usage: inquest %s [OPTION]...%s%s\n\n", command->name,
                  *command->operands ? " " : "", command->operands);
    writer_puts(&out, command->description);
    writer_puts(&out, "\noptions:\n");
    for (const struct command_option *option = options; option < options + count; option++) {
        const char *letter = option->letter ? arena_printf(arena, "-%c,", option->letter) : "";
        const char *gap = option->value && !option_value_is_optional(option) ? " " : "";
        const char *spelling =
            arena_printf(arena, "--%s%s%s", option->name, gap, option->value ? option->value : "");
        writer_printf(&out, "  %-3s %-20s %s\n", letter, spelling, option->help);
    }
    exit(writer_flush(&out) ? 0 : command->failure_status);
}

// What another command, or another tool, calls an option of this one. NULL for none.
static const char *option_of_synonym(const struct option_table *table, const char *typed)
{
    static const char *const synonyms[][2] = {
        {"root", "sysroot"}, {"sysroot", "root"},      {"runs", "max-runs"},  {"n", "max-runs"},
        {"e", "exe"},        {"obj", "exe"},           {"program", "exe"},    {"binary", "exe"},
        {"verbose", "full"}, {"symbols", "debug-dir"}, {"all", "all-threads"}};
    for (size_t i = 0; i < COUNT(synonyms); i++)
        for (size_t j = 0; j < table->count && text_equal(typed, synonyms[i][0]); j++)
            if (text_equal(table->options[j].name, synonyms[i][1]))
                return synonyms[i][1];
    return NULL;
}

// The long option that a word is nearly, or starts. NULL for none.
static const char *guess_option(const struct option_table *table, const char *typed)
{
    struct suggestion near = {.typed = typed};
    struct writer started = writer_to_arena(table->arena);
    suggestion_offer(&near, "help");
    for (size_t i = 0; i < table->count; i++) {
        const char *name = table->options[i].name;
        suggestion_offer(&near, name);
        if (*typed && text_starts_with(name, typed))
            writer_printf(&started, "%s%s", started.length ? " or --" : "", name);
    }
    return started.length ? writer_text(&started) : near.best;
}

static _Noreturn void reject_option(const struct option_table *table, char **argv)
{
    const struct command *command = table->command;
    if (optopt >= FIRST_LONG_CODE)
        command_usage_error(command, "--%s takes no value",
                            table->options[optopt - FIRST_LONG_CODE].name);
    // getopt stays on a word such as -format, since it has more letters to read.
    const char *word = argv[optind - !optopt];
    bool is_letter = optopt && !(word && word[0] == '-' && word[1] == optopt && word[2]);
    word = is_letter ? arena_printf(table->arena, "-%c", optopt)
                     : must(arena_strndup(table->arena, word, strcspn(word, "=")));
    const char *name = word + strspn(word, "-"), *guess = option_of_synonym(table, name);
    if (!guess && !is_letter)
        guess = guess_option(table, name);
    if (guess)
        command_usage_error(command, "unknown option %s; did you mean --%s?", word, guess);
    bool may_be_anothers = strstr(command->operands, " -- ") && !typed_dashes();
    command_usage_error(command, "unknown option %s%s", word,
                        may_be_anothers ? "; a command with options must follow --" : "");
}

// In a list with commas, it guesses at the first word that is not known.
static const char *guess_value(struct arena *arena, const struct command_option *option,
                               const char *value)
{
    const char *const *choices = option->choices;
    if (!choices)
        return NULL;
    char *rest = value ? must(arena_strdup(arena, value)) : NULL;
    struct suggestion near = {0};
    do
        near.typed = strsep(&rest, ",");
    while (text_is_one_of(near.typed, choices));
    for (; near.typed && *choices; choices++)
        suggestion_offer(&near, *choices);
    return near.best;
}

static void set_option(const struct option_table *table, const struct command_option *option,
                       char *request, const char *value)
{
    struct error expected;
    if (option->set(table->arena, request + option->offset, value, &expected))
        return;
    const char *guess = guess_value(table->arena, option, value);
    command_usage_error(table->command, "--%s expects %s, not '%s'%s", option->name,
                        message_text(table->arena, expected.cause), value,
                        guess ? arena_printf(table->arena, "; did you mean '%s'?", guess) : "");
}

// "--redact names" would otherwise hide less than was meant, and "--guard before" run `before`.
static void reject_detached_value(const struct option_table *table,
                                  const struct command_option *option, const char *next)
{
    const char *first = next ? must(arena_strndup(table->arena, next, strcspn(next, ",="))) : NULL;
    if (option->choices && text_is_one_of(first, option->choices))
        command_usage_error(table->command, "write --%s=%s, with no space", option->name, next);
}

// Such a word is the wrapped command's, which is seldom what someone who left out -- has meant.
static void mention_late_option(const struct option_table *table, char **wrapped)
{
    static const char *const common[] = {"output", "jobs", "color", NULL};
    for (char **word = wrapped + 1; *word && !text_equal(*word, "--"); word++) {
        for (const struct command_option *each = table->options;
             each < table->options + table->count; each++) {
            const char *spelling = arena_printf(table->arena, "--%s", each->name);
            bool is_same =
                (text_starts_with(*word, spelling) && strcspn(*word, "=") == strlen(spelling)) ||
                (each->letter && text_equal(*word, (char[]){'-', each->letter, 0}));
            if (is_same && !text_is_one_of(each->name, common)) {
                say("%s goes to %s, as it comes after it; put inquest's options first, or -- "
                    "before the command to say that you mean it",
                    *word, wrapped[0]);
                return;
            }
        }
    }
}

void command_require_dashes(const struct command *command, char **wrapped)
{
    const char **word = typed_words;
    while (*word && *word != *wrapped)
        word++;
    while (*word && *word == *wrapped) {
        word++;
        wrapped++;
    }
    if (*word && !typed_dashes())
        command_usage_error(command, "put -- before the command, or it is unclear whose %s is",
                            *word);
}

typedef VECTOR(struct command_option) option_list;

static void add_options(struct arena *arena, option_list *all, const struct command_option *table,
                        size_t offset)
{
    for (; table && (table->name || table->group); table++) {
        struct command_option option = *table;
        option.offset += offset;
        if (option.group)
            add_options(arena, all, option.group, option.offset);
        else
            must_push(arena, all, option);
    }
}

struct option_table command_options(const struct command *command, struct arena *arena)
{
    option_list all = {0};
    add_options(arena, &all, command->options, 0);
    must_push(arena, &all, (struct command_option){0});
    return (struct option_table){
        .command = command, .arena = arena, .options = must(all.items), .count = all.count - 1};
}

int command_parse_options(const struct command *command, struct arena *arena, void *request,
                          int argc, char **argv)
{
    const struct option_table table = command_options(command, arena);
    const struct command_option *options = table.options;
    size_t count = table.count;
    typed_words = must(arena_array(arena, const char *, (size_t)argc + 1));
    memcpy(typed_words, argv, (size_t)argc * sizeof *argv);
    struct option *names = must(arena_array(arena, struct option, count + 2));
    struct writer letters = writer_to_arena(arena);
    writer_puts(&letters, command->wraps_command ? "+:h" : ":h");
    for (size_t i = 0; i < count; i++) {
        int has_value =
            option_value_is_optional(&options[i]) ? optional_argument : !!options[i].value;
        names[i] = (struct option){options[i].name, has_value, NULL, FIRST_LONG_CODE + (int)i};
        if (options[i].letter)
            writer_printf(&letters, "%c%.*s", options[i].letter, has_value, "::");
    }
    names[count] = (struct option){"help", no_argument, NULL, 'h'};

    for (int code; (code = getopt_long(argc, argv, writer_text(&letters), names, NULL)) != -1;) {
        if (code == 'h')
            show_help(command, arena, options, count);
        if (code == '?')
            reject_option(&table, argv);
        if (code == ':')
            command_usage_error(command, "%s needs a value", argv[optind - 1]);
        const struct command_option *option = options;
        while (option->letter != code && option - options != code - FIRST_LONG_CODE)
            option++;
        if (option_value_is_optional(option) && !optarg)
            reject_detached_value(&table, option, argv[optind]);
        set_option(&table, option, request, optarg);
    }
    if (command->wraps_command && optind < argc && !text_equal(argv[optind - 1], "--"))
        mention_late_option(&table, argv + optind);
    return optind;
}
