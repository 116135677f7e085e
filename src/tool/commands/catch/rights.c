#include "tool/commands/catch/rights.h"

#include "tool/commands/cli/command.h"
#include "tool/support/must.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

bool rights_check_path(const char *path, struct error *err)
{
    SCRATCH_ARENA(scratch);
    if (path[0] != '/')
        return FAIL(err, "path-not-absolute", "{path:text} is not an absolute path", path);
    for (size_t length = 1;; length += 1 + strcspn(path + length + 1, "/")) {
        const char *part = must(arena_strndup(&scratch, path, length));
        struct stat status;
        if (lstat(part, &status) != 0)
            return FAIL_ERRNO(err, errno, "cannot-open", "cannot open {file}", part);
        if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)) // a link's mode has both
            return FAIL(err, "not-roots-alone",
                        "{part:text} is a link, or can be changed by others than root", part);
        if (!path[length])
            return true;
    }
}

void rights_drop(uid_t uid, gid_t gid, pid_t parent)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    // A change of ids resets the last two settings, so they come after it.
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || setgroups(0, NULL) != 0 ||
        setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0 ||
        syscall(SYS_capset, &header, none) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_BAD_INPUT);
}
