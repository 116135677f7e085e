/* streams.h: lets go of the descriptors that we inherited, once the command has them.
 *
 * The other end of a pipe sees it close, and a lock is freed, only when every holder has closed it.
 * Standard error carries our own messages, so we hold it for just as long as the command does.
 *
 * A zeroed struct keeps them all. */
#pragma once

#include "tool/control/supervise/tree.h"
#include "tool/target/dump/live_proc.h"

struct inherited_streams {
    id_list spare;       // to close at once
    bool error_is_spare; // standard error is a pipe or a socket, and the report goes elsewhere
};

// `answer` is the report's descriptor. `paths` ends with NULL, and names files that will be opened
// later, perhaps as /dev/fd/N. Our own descriptors are told apart by FD_CLOEXEC.
struct inherited_streams streams_list(struct arena *arena, int answer, const char *const *paths);

// The command has been forked.
void streams_let_go(const struct inherited_streams *streams);

// Closes standard error if the command lives on without it. Returns whether we still hold it.
bool streams_follow_error(const struct tree *tree, int command);

// After that, and once the command has ended: a pipe that others share may still have its reader.
void streams_reopen_error(void);
