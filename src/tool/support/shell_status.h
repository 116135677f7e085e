/* shell_status.h: the exit statuses by which a shell tells how a command ended. */
#pragma once

#include <sys/wait.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, SHELL_SIGNAL_BASE = 128 };

static inline int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? SHELL_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
