#include "engine/base/error.h"

#include <errno.h>

const char *errno_text(int code)
{
    static const char *const texts[] = {
        [EPERM] = "operation not permitted",
        [ENOENT] = "no such file or directory",
        [ESRCH] = "no such process",
        [EINTR] = "interrupted",
        [EIO] = "input/output error",
        [ENXIO] = "no such device or address",
        [E2BIG] = "argument list too long",
        [ENOEXEC] = "not an executable format that this machine knows",
        [EBADF] = "bad file descriptor",
        [EAGAIN] = "resource temporarily unavailable",
        [ENOMEM] = "out of memory",
        [EACCES] = "permission denied",
        [EFAULT] = "bad address",
        [EBUSY] = "device or resource busy",
        [EEXIST] = "file exists",
        [EXDEV] = "not on the same file system",
        [ENODEV] = "no such device",
        [ENOTDIR] = "not a directory",
        [EISDIR] = "is a directory",
        [EINVAL] = "invalid argument",
        [ENFILE] = "too many open files in the system",
        [EMFILE] = "too many open files",
        [ETXTBSY] = "text file busy",
        [EFBIG] = "file too large",
        [ENOSPC] = "no space left on device",
        [EROFS] = "read-only file system",
        [EPIPE] = "broken pipe",
        [ENAMETOOLONG] = "file name too long",
        [ENOSYS] = "not implemented by this kernel",
        [ENOTEMPTY] = "directory not empty",
        [ELOOP] = "too many levels of symbolic links",
        [EOPNOTSUPP] = "operation not supported",
        [EDQUOT] = "disk quota exceeded",
    };
    return code > 0 && (size_t)code < COUNT(texts) ? texts[code] : NULL;
}

bool error_pass_on(struct error *err, int code, const struct message *cause)
{
    if (!err)
        return false;
    void *room[COUNT(err->room)]; // since the cause may lie in the error's own
    cause = message_copy_into(room, sizeof room, cause);
    err->cause = message_copy_into(err->room, sizeof err->room, cause);
    err->code = code;
    return false;
}

bool error_out_of_memory(struct error *err)
{
    return FAIL_ERRNO(err, ENOMEM, "out-of-memory", "cannot go on");
}
