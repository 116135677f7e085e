/* command.h: one of inquest's commands, and the parsing of its options.
 *
 * A command's options are a static table of places in a struct of its own. The same table gives the
 * parser, --help, the man page and the shells' completions, so they cannot disagree:
 *
 *     .options = OPTIONS({"pid", 'p', "PID", "the process", set_text, IN(struct request, pid)},
 *                        GROUP_OF(output_options, struct request, output)), */
#pragma once

#include "engine/base/error.h"
#include "engine/base/vector.h"

enum { EXIT_BAD_INPUT = 2, EXIT_OWN_FAILURE = 125 };

struct command {
    const char *name;
    const char *summary;              // one line; NULL for a command that only inquest itself runs
    const char *operands;             // for the usage line
    const char *description;          // lines of --help, with an example
    int failure_status;               // for bad usage and its own failures
    bool wraps_command;               // its options end at the first operand
    const struct answer_kind *answer; // if it has a kind of its own, which `show` then reads too
    const struct command_option *options;
    // argv[0] is the command's name. The arena lasts as long as the process.
    int (*main)(struct arena *arena, int argc, char **argv);
};

// Stores `value` at `target`, or says what the option expects ("a number of seconds").
typedef bool option_setter(struct arena *arena, void *target, const char *value, struct error *err);

struct command_option {
    const char *name;
    char letter;       // or 0
    const char *value; // its name in --help; NULL for a flag; "[=NAME]" if optional
    const char *help;
    option_setter *set;
    size_t offset;
    const char *const *choices;         // for completion and "did you mean"; ends with NULL
    const struct command_option *group; // in the stead of all that: a table for a member's struct
};

// clang-format off
#define OPTIONS(...) (const struct command_option[]){__VA_ARGS__, {0}}
#define IN(record, member) .offset = offsetof(record, member)
#define GROUP_OF(table, record, member) {.group = (table), IN(record, member)}
#define WORDS(...) .choices = (const char *const[]){__VA_ARGS__, NULL}
// clang-format on

static inline bool option_value_is_optional(const struct command_option *option)
{
    return option->value && option->value[0] == '[';
}

option_setter set_flag;      // bool
option_setter set_text;      // const char *
option_setter add_text;      // VECTOR(const char *)
option_setter add_debug_dir; // the same; it warns of one that is not there
option_setter set_count;     // size_t, at least 1
option_setter set_seconds;   // double, above 0; takes 90, 1.5, 5m and 2h

// Fills in `request`, and returns the index of the first operand. Exits after --help, or on bad
// usage.
int command_parse_options(const struct command *command, struct arena *arena, void *request,
                          int argc, char **argv);

// The words after the command's name, as they were typed. A NULL ends them.
const char *const *command_arguments(void);

// For a command to run that ends argv, where options may also follow operands. Exits if one was
// taken from among its words.
void command_require_dashes(const struct command *command, char **wrapped);

struct option_table {
    const struct command *command;
    struct arena *arena;
    const struct command_option *options;
    size_t count;
};

// With the groups laid out.
struct option_table command_options(const struct command *command, struct arena *arena);

// Says what is wrong and where the help is, and exits.
_Noreturn void command_usage_error(const struct command *command, const char *format, ...)
    PRINTF_LIKE(2, 3);
