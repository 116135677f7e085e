/* trial_options.h: the options that repeat, compare and reduce share. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/commands/cli/guard_option.h"
#include "tool/trial/job.h"

option_setter set_pattern; // const char *: an extended regular expression
option_setter set_jobs;    // size_t, from 1 to 1,000
option_setter set_slurm;   // struct slurm_options: adds words, which may be quoted as for a shell

extern const struct command_option trial_options[]; // for a struct trial_options

// TRANSITIONAL
// clang-format off
#define TRIAL_OPTIONS(trial)                                                                       \
    {"jobs", 'j', "N", "run N tries side by side", set_jobs, &(trial)->jobs},                      \
    {"slurm", 0, "[=OPTIONS]", "run the tries as Slurm jobs, with these options of sbatch",        \
     set_slurm, &(trial)->slurm},                                                                  \
    {"timeout", 0, "SECONDS", "end a try that takes longer", set_seconds,                          \
     &(trial)->settings.timeout},                                                                  \
    {"max-runs", 0, "N", "stop after N tries in all", set_count, &(trial)->max_runs},              \
    {"max-time", 0, "SECONDS", "stop after this long (also 5m, 2h)", set_seconds,                  \
     &(trial)->max_time},                                                                          \
    {"match", 0, "REGEX", "count a try that prints such a line as a crash", set_pattern,           \
     &(trial)->settings.match},                                                                    \
    GUARD_OPTION(&(trial)->settings.guard),                                                        \
    {"prepare", 0, "COMMAND", "run this shell command before each try", set_text,                  \
     &(trial)->settings.prepare},                                                                  \
    {"fresh-cache", 0, NULL, "give each try an empty XDG_CACHE_HOME", set_flag,                    \
     &(trial)->settings.fresh_cache},                                                              \
    {"terminal", 0, NULL, "give each try a terminal, so a crash loses no output", set_flag,        \
     &(trial)->settings.terminal},                                                                 \
    {"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)", add_text,              \
     &(trial)->settings.examine.debug_dirs},                                                       \
    {"no-cache", 0, NULL, "neither read nor write inquest's own cache", set_flag,                  \
     &(trial)->settings.examine.no_cache},                                                         \
    {"resume", 0, NULL, "go on where the same job stopped", set_flag, &(trial)->resume},           \
    {"journal", 0, "FILE", "record the results in FILE", set_text, &(trial)->journal}
// clang-format on
