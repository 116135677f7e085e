#include "tool/dump/core_input.h"

#include "engine/base/file.h"

#include <sys/stat.h>

bool core_input_open(struct arena *arena, const char *path, struct core_input *out,
                     struct error *err)
{
    struct stat status;
    *out = (struct core_input){.fd = file_open(NULL, path, err), .name = path};
    if (out->fd >= 0 && fstat(out->fd, &status) == 0)
        out->time = status.st_mtime;
    return out->fd >= 0;
}
