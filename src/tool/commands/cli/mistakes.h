/* mistakes.h: what the user probably meant, for an operand that a command cannot use.
 *
 * Each hint is NULL if there is nothing to add. Only regular files are looked into, so no pipe
 * loses bytes. */
#pragma once

#include "engine/base/message.h"

enum operand_kind {
    OPERAND_UNKNOWN,
    OPERAND_FOLDER,
    OPERAND_CORE, // however stored, or a bundle
    OPERAND_ELF,
    OPERAND_SCRIPT,
    OPERAND_REPORT, // any answer that was saved as JSON
    OPERAND_TEXT,
};

enum operand_kind operand_kind(const char *path);

// Names the command that takes such a file, unless that is `command`, which may be NULL.
const struct message *hint_at_command(struct arena *arena, const char *command, const char *path);

// For a file that does not exist, but is a program on the PATH.
const struct message *hint_at_path(struct arena *arena, const char *name);

// For the first word of a command that was not found.
const struct message *hint_at_program(struct arena *arena, const char *word);

// Says the problem, with the hint after it.
void say_with_hint(const struct message *problem, const struct message *hint);
