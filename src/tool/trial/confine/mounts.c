#include "tool/trial/confine/mounts.h"

#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

// Older C libraries know none of these. The numbers are the same on every architecture.
enum { CALL_OPEN_TREE = 428, CALL_MOVE_MOUNT = 429, CALL_MOUNT_SETATTR = 442 };
enum { TREE_CLONE = 0x1, TREE_RECURSIVE = 0x8000, MOVE_FROM_DESCRIPTOR = 0x4 };

struct attributes {
    uint64_t set, clear, propagation, user_namespace;
};

int mount_clone(int folder, const char *path)
{
    return (int)syscall(CALL_OPEN_TREE, folder, path, TREE_CLONE | TREE_RECURSIVE | O_CLOEXEC);
}

bool mount_restrict(int tree, unsigned restrictions)
{
    struct attributes attributes = {.set = restrictions};
    return tree >= 0 && syscall(CALL_MOUNT_SETATTR, tree, "", AT_EMPTY_PATH | TREE_RECURSIVE,
                                &attributes, sizeof attributes) == 0;
}

static bool move_to(int tree, const char *path)
{
    return syscall(CALL_MOVE_MOUNT, tree, "", AT_FDCWD, path, MOVE_FROM_DESCRIPTOR) == 0;
}

static bool make_mount_point(int tree, const char *path)
{
    struct stat status;
    if (fstat(tree, &status) != 0)
        return false;
    return S_ISDIR(status.st_mode) ? folder_make(path, NULL) : mknod(path, S_IFREG | 0600, 0) == 0;
}

bool mount_attach(int tree, const char *path)
{
    if (tree < 0)
        return false;
    bool attached = move_to(tree, path) ||
                    (errno == ENOENT && make_mount_point(tree, path) && move_to(tree, path));
    int code = errno;
    close(tree);
    errno = code;
    return attached;
}

bool mount_tmpfs(const char *path, unsigned mode)
{
    char options[32];
    buffer_printf(options, sizeof options, "mode=%o,size=25%%", mode);
    return mount("inquest", path, "tmpfs", MS_NODEV, options) == 0;
}

// Spaces and the like are written as \040.
static const char *take_field(struct arena *arena, const char *field)
{
    char *text = must(arena_strndup(arena, field, strcspn(field, " \n"))), *out = text;
    for (const char *in = text; *in; in++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;
        *out++ = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 3 : 0;
    }
    *out = '\0';
    return text;
}

text_list mount_points(struct arena *arena)
{
    enum { FIELDS_BEFORE = 4 };
    text_list points = {0};
    const char *text = (const char *)proc_read(arena, getpid(), "mountinfo").data;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        for (int i = 0; i < FIELDS_BEFORE && text < end; i++)
            text += strcspn(text, " \n") + 1;
        if (text < end)
            must_push(arena, &points, take_field(arena, text));
    }
    return points;
}
