/* secrets.h: keeps the command's words and the environment's values out of a journal.
 *
 * Either may hold a password, and a try's output and report repeat them. Each is stored as a
 * reference, which the same command in the same environment turns back into the text. A variable
 * that has changed since shows as $NAME. */
#pragma once

#include "engine/base/vector.h"

#include <jansson.h>

#define SHELL_SEPARATORS " \t\n'\"\\=;&|<>()"

struct secret {
    const char *text, *reference;
};
typedef VECTOR(struct secret) secret_list;

// Those of this process's environment, and of a line for a shell.
secret_list secrets_gather(struct arena *arena, const char *command_line);

// Both change the record's texts in place.
void secrets_hide(const secret_list *secrets, json_t *record);
void secrets_restore(const secret_list *secrets, json_t *record);
