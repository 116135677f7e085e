/* remedies.h: the advice that several kinds of problem share. */
#pragma once

#include "tool/target/loader/check.h"

// "link on the server, or in a container of its distribution", for the verb "link".
const struct message *remedy_build_there(struct arena *arena, const struct target_machine *target,
                                         const char *verb);

// For what a profile cannot tell.
const struct message *remedy_check_there(void);

// The command that finds the package with a file, on the target's kind of distribution.
const struct message *remedy_find_package(struct arena *arena, const struct target_machine *target,
                                          const char *file);

// The option with which the file's compiler builds for the target, for a person to read.
const struct message *remedy_compile_for(struct arena *arena, const struct target_machine *target,
                                         const struct elf *elf);

// "rebuild FILE with OPTION". The file is NULL for "it".
const struct message *remedy_rebuild(struct arena *arena, const char *file,
                                     const struct message *option);

// Whether a link's input is a start file or a part of the C library.
bool belongs_to_toolchain(const char *path);

// Completes a problem with a mark, now that the input which brought it in is known.
void blame_mark_on(struct arena *arena, const struct target_machine *target,
                   struct problem *problem, const char *culprit);
// The same without a link to go by: it looks at the start files of $CC, or cc.
void infer_culprit_of_mark(struct checker *checker, struct problem *problem);
