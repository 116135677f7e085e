/* complete.h: `inquest __complete WORD...`, which the scripts in completions/ ask at each Tab.
 *
 * The words are those after "inquest", up to the one under the cursor, which may be empty. The
 * answer's first line says what belongs there:
 *
 *     words          one of the lines that follow, each a word, a tab and a description
 *     files, folders, pids
 *     command N      part of another command, whose name is word N, counting from 1 */
#pragma once

#include "engine/base/writer.h"
#include "tool/commands/cli/command.h"

// `commands` ends with NULL.
void write_completions(struct writer *out, const struct command *const *commands, int count,
                       char **words);
