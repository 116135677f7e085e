/* kernel.h: the guard's own system calls, which the program's seccomp filter never gets to refuse.
 *
 * Each is first tried on a copy of the filter, and fails with EPERM if that would not allow it. The
 * linker sends the borrowed code's calls of syscall and getpid here too. */
#pragma once

#include "guard/state.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { SYSTEM_CALL_ARGUMENTS = 6 };

// As syscall does it.
long kernel_call_with(long number, const long arguments[SYSTEM_CALL_ARGUMENTS]);

#define KERNEL_CALL(number, ...)                                                                   \
    kernel_call_with(number, (const long[SYSTEM_CALL_ARGUMENTS]){__VA_ARGS__})

// In a new process, whose only thread is the caller.
void kernel_note_process(void);

// Private and anonymous. 0 if it fails.
static inline uintptr_t kernel_map(uintptr_t start, size_t size, int protection, int flags)
{
    long result =
        KERNEL_CALL(SYS_mmap, start, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1);
    return result == -1 ? 0 : (uintptr_t)result;
}

static inline bool kernel_unmap(uintptr_t start, size_t size)
{
    return KERNEL_CALL(SYS_munmap, start, size) == 0;
}

static inline bool kernel_protect(uintptr_t start, size_t size, int protection)
{
    return KERNEL_CALL(SYS_mprotect, start, size, protection) == 0;
}

static inline bool kernel_advise(uintptr_t start, size_t size, int advice)
{
    return KERNEL_CALL(SYS_madvise, start, size, advice) == 0;
}

static inline bool kernel_unlock(uintptr_t start, size_t size)
{
    return KERNEL_CALL(SYS_munlock, start, size) == 0;
}

// Gives `visit` the first 127 bytes of each line, until it returns false. False if the file cannot
// be read.
bool kernel_read_lines(const char *path, bool (*visit)(const char *line, void *data), void *data);
