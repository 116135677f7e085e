/* rights.h: what the handler may trust as root, and how it stops being root. */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

// Fails unless root alone can change what the absolute path leads to. No part may be a link.
bool rights_check_path(const char *path, struct error *err);

// For a child that has just been forked. It gets those ids, no other group and no capability, for
// good. Its user cannot look into it, and it dies with its parent. Exits if any of that fails.
void rights_drop(uid_t uid, gid_t gid, pid_t parent);
