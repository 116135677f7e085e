#include "tool/trial/kept_core.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/trial/core_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool write_draft(const char *draft, struct arena *arena,
                        const struct report_process *process, struct error *err)
{
    if (!folder_make(arena_printf(arena, "%.*s.", path_folder_length(draft), draft), err))
        return false;
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set_errno(err, errno, "cannot write %s", draft);
    bool written = core_write(fd, process, err);
    if (close(fd) != 0 && written)
        written = error_set_errno(err, errno, "cannot write %s", draft);
    if (!written)
        unlink(draft);
    return written;
}

void kept_core_draft(struct kept_core *core, struct arena *arena, const char *prefix,
                     struct report_process *process)
{
    const char *signature = process->crash->signature;
    if (core->signature || !signature)
        return;
    core->signature = signature;
    const char *colon = strchr(signature, ':'); // which scp would take for the end of a host
    core->path = arena_printf(arena, "%s%s.core", prefix, colon ? colon + 1 : signature);
    if (access(core->path, F_OK) == 0)
        return;
    struct error err;
    const char *draft = arena_printf(arena, "%s.%d.part", core->path, getpid());
    if (write_draft(draft, arena, process, &err))
        core->draft = draft;
    else
        must_push(arena, &process->incomplete,
                  arena_printf(arena, "no core was kept: %s", err.message));
}

const char *kept_core_settle(struct kept_core *core, const char *signature)
{
    bool wanted = text_equal(signature, core->signature);
    if (core->draft && !(wanted && rename(core->draft, core->path) == 0))
        unlink(core->draft);
    return wanted && access(core->path, F_OK) == 0 ? core->path : NULL;
}
