/* dlopen_failure.h: `check`'s diagnosis of a library that a process could not load, in the terms of
 * that process: its own search paths, and the libraries that it had already.
 *
 * Of the problems that the model finds, only the one that the real loader named is told. */
#pragma once

#include "engine/report/report.h"
#include "tool/target/loader/check.h"

struct dlopen_failure {
    const char *name; // that dlopen was given
    struct loader_complaint complaint;
    const char *program, *caller; // the latter called dlopen; NULL for the program
    text_list libraries;          // that the process has, in order
    char *const *environment;
    const char *folder;
};

struct dlopen_cause {
    const struct message *summary; // NULL if the complaint is not about loading it
    const struct problem *problem; // NULL if there is no more to tell than the loader's words
};

struct dlopen_cause dlopen_failure_explain(struct arena *arena,
                                           const struct dlopen_failure *failure);
