#include "tool/support/spill.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { BLOCK = 4096 };

static int create_unnamed(const char *folder)
{
    char path[PATH_LIMIT];
    int fd = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 || !buffer_printf(path, sizeof path, "%s/inquest-XXXXXX", folder))
        return fd;
    fd = mkostemp(path, O_CLOEXEC); // not every file system has O_TMPFILE
    if (fd >= 0)
        unlink(path);
    return fd;
}

static bool open_in(struct spill *spill, const char *folder, bool must_be_disk)
{
    struct statfs system;
    if (!folder || statfs(folder, &system) != 0 ||
        (must_be_disk && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC)))
        return false;
    spill->folder = folder;
    // A tenth is left for the rest of the machine. Some file systems do not count their blocks.
    spill->room = system.f_blocks ? system.f_bavail * system.f_bsize / 10 * 9 : UINT64_MAX;
    spill->fd = create_unnamed(folder);
    return spill->fd >= 0;
}

bool spill_open(struct spill *spill, struct error *err)
{
    *spill = (struct spill){0};
    const char *folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "."};
    struct rlimit limit;
    spill->size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    for (size_t i = 0; i < 2 * COUNT(folders); i++)
        if (open_in(spill, folders[i % COUNT(folders)], i < COUNT(folders)))
            return true;
    if (errno == EMFILE || errno == ENFILE)
        return FAIL_ERRNO(err, errno, "spill-no-descriptor", "cannot make a file to unpack it in");
    return FAIL(err, "spill-no-folder",
                "there is no folder to unpack it in; set TMPDIR to a writable one");
}

static bool is_zero(struct bytes block)
{
    return block.data[0] == 0 && memcmp(block.data, block.data + 1, block.size - 1) == 0;
}

// The leading blocks that are all holes or all data.
static struct bytes leading_run(struct bytes bytes, bool *is_hole)
{
    *is_hole = is_zero(bytes_clip(bytes, 0, BLOCK));
    size_t size = BLOCK;
    while (size < bytes.size && is_zero(bytes_clip(bytes, size, BLOCK)) == *is_hole)
        size += BLOCK;
    return bytes_clip(bytes, 0, size);
}

int spill_append(struct spill *spill, struct bytes bytes)
{
    while (bytes.size) {
        bool is_hole;
        struct bytes run = leading_run(bytes, &is_hole);
        if (spill->size >= spill->size_limit)
            return EFBIG;
        if (!is_hole && run.size > spill->room)
            return ENOSPC;
        ssize_t done = (ssize_t)min_u64(run.size, spill->size_limit - spill->size);
        if (!is_hole)
            done = pwrite(spill->fd, run.data, (size_t)done, (off_t)spill->size);
        if (done <= 0)
            return done < 0 ? errno : ENOSPC;
        spill->size += (size_t)done;
        spill->room -= is_hole ? 0 : (size_t)done;
        bytes = bytes_clip(bytes, (size_t)done, UINT64_MAX);
    }
    return 0;
}

const struct message *spill_problem(struct arena *arena, const struct spill *spill, int code)
{
    return MESSAGE(arena, "spill-stopped",
                   "unpacking it in {folder:text} stopped: {errno}; TMPDIR names another folder",
                   spill->folder, code);
}
