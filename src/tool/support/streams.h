/* streams.h: keeps our own files out of the places of the standard streams. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

// Were standard error closed, the next file opened would get its number, and with it every message.
// Writes to a stream that was closed still fail.
static inline void hold_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}
