/* link_blame.h: from what is wrong with a link or its output to the input that is at fault. */
#pragma once

#include "tool/commands/check/link_command.h"
#include "tool/target/loader/check.h"

// Names the culprits of the output's problems. The link's inputs must still be there.
void link_blame_inputs(struct checker *checker, const struct link_command *command,
                       struct diagnosis *output);

// For a link that failed: a problem for each -l that it cannot have found. NULL if there is none.
struct diagnosis *link_find_missing_libraries(struct arena *arena,
                                              const struct link_command *command);
