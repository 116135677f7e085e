#include "tool/trial/kept_core.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_of_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { COPY_SIZE = 64 << 10 };

// Holes stay holes.
static bool copy_core(int fd, const char *source, struct error *err)
{
    int from = file_open(NULL, source, err);
    if (from < 0)
        return false;
    char part[COPY_SIZE];
    off_t size = lseek(from, 0, SEEK_END);
    bool copied = size > 0 && ftruncate(fd, size) == 0;
    for (off_t at = 0; copied && at < size && (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        size_t length = min_u64(sizeof part, (uint64_t)(lseek(from, at, SEEK_HOLE) - at));
        length = file_read_at(from, (uint64_t)at, part, length);
        copied = length > 0 && pwrite(fd, part, length, at) == (ssize_t)length;
        at += (off_t)length;
    }
    if (!copied)
        FAIL_ERRNO(err, size > 0 ? errno : ENODATA, "cannot-copy-core",
                   "cannot copy it out of the container");
    close(from);
    return copied;
}

static bool write_draft(const char *draft, struct arena *arena,
                        const struct report_process *process, const char *source, struct error *err)
{
    if (!folder_make(arena_printf(arena, "%.*s.", path_folder_length(draft), draft), err))
        return false;
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, errno, "cannot-write-kept-core", "cannot write {path:text}", draft);
    bool written = source ? copy_core(fd, source, err) : core_write(fd, process, err);
    if (close(fd) != 0 && written)
        written =
            FAIL_ERRNO(err, errno, "cannot-write-kept-core", "cannot write {path:text}", draft);
    if (!written)
        unlink(draft);
    return written;
}

const char *kept_core_name(struct arena *arena, const char *signature)
{
    const char *colon = strchr(signature, ':'); // which scp would take for the end of a host
    const char *name = colon ? colon + 1 : signature;
    return arena_printf(arena, "%.*s.core", (int)strspn(name, "0123456789abcdef"), name);
}

void kept_core_note_failure(struct arena *arena, struct report_process *process,
                            const struct error *err)
{
    must_push(arena, &process->incomplete,
              MESSAGE(arena, "core-not-kept", "no core was kept: {cause:message}", err->cause));
}

void kept_core_draft(struct kept_core *core, struct arena *arena, const char *prefix,
                     struct report_process *process, const char *source)
{
    const char *signature = process->crash->signature;
    if (core->signature || !signature)
        return;
    core->signature = signature;
    core->path = arena_printf(arena, "%s%s", prefix, kept_core_name(arena, signature));
    if (access(core->path, F_OK) == 0)
        return;
    struct error err;
    const char *draft = arena_printf(arena, "%s.%d.part", core->path, getpid());
    if (write_draft(draft, arena, process, source, &err))
        core->draft = draft;
    else
        kept_core_note_failure(arena, process, &err);
}

const char *kept_core_settle(struct kept_core *core, const char *signature)
{
    bool wanted = text_equal(signature, core->signature);
    if (core->draft && !(wanted && rename(core->draft, core->path) == 0))
        unlink(core->draft);
    return wanted && access(core->path, F_OK) == 0 ? core->path : NULL;
}
