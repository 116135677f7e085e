/* launch.h: starts the command, traced from before its exec. */
#pragma once

#include "tool/control/supervise/relay.h"
#include "tool/control/supervise/supervise.h"

struct launch {
    int pid;
    int channel; // on which the child tells why it could not start
};

struct launch_failure {
    int code;            // an errno, or 0 if the command started
    bool in_exec;        // or else in setting up its folder and streams
    const char *program; // the file that exists and was refused, or NULL
};

struct tracing;

// Fills in the session's command.
bool launch_start(struct tracing *session, struct error *err);

// Call it once, when the command has ended or been let go.
struct launch_failure launch_finish(struct arena *arena, struct launch *launch);

// Lowers the soft limit of this process and its children to 0.
void launch_forbid_cores(void);
