/* command_start.h: how a program's main hands over to a command. */
#pragma once

#include "tool/commands/cli/command.h"
#include "tool/support/must.h"
#include "tool/support/resource_error.h"

static inline int command_start(const struct command *command, int argc, char **argv)
{
    struct arena arena = {0}; // exiting frees it faster than unmapping would
    set_own_failure_status(command->failure_status);
    resource_errors_watch();
    arena_keep_spare_blocks();
    return command->main(&arena, argc, argv);
}
