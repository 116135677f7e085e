/* next_step.h: the one command that an answer ends with, ready to paste.
 *
 * It runs the user's own command again, with those of the user's options that it takes. Those
 * that choose one give NULL where the answer is the end of the way. */
#pragma once

#include "tool/trial/job.h"
#include "tool/trial/tally.h"

// What the user ran.
struct user_command {
    const char *line; // as a shell takes it
    const struct run_settings *settings;
};

struct next_step *next_step_new(struct arena *arena, const struct message *purpose,
                                const char *command);

// `inquest show OPTION... PATH`.
struct next_step *next_step_show(struct arena *arena, const struct message *purpose,
                                 const char *path, const struct examine_options *examine);

// `inquest attach OPTION... PID`, where the first is `option`, as a shell takes it.
struct next_step *next_step_attach(struct arena *arena, const struct message *purpose,
                                   const char *option, int pid,
                                   const struct examine_options *examine);

// `inquest NAME OPTION... -- COMMAND`.
struct next_step *next_step_of(struct arena *arena, const struct message *purpose, const char *name,
                               struct user_command command);

// For the first of the report's crashes that another command would tell more about.
struct next_step *next_step_after_crash(struct arena *arena, const struct report *report,
                                        struct user_command command);

// The same where nothing is known of the command but the arguments of the report's one process.
struct next_step *next_step_after_core(struct arena *arena, const struct report *report,
                                       const struct examine_options *examine);

// For a command that crashed too seldom to learn from. It may also add a hint.
struct next_step *next_step_if_rare(struct arena *arena, const struct tally *tally,
                                    struct user_command command, message_list *hints);
