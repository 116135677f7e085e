/* bindings.h: which definition of a function that the guard exports a call reaches.
 *
 * Besides the allocator, the guard stands in front of the calls that it must know of, and passes
 * them on. It finds where to by itself, since dlsym allocates and an old libc lacks it. */
#pragma once

#include "guard/exports.h"

// clang-format off
// A library that looks in libc first must reach these too.
#define VITAL_CALLS(X)                                                                             \
    X(syscall) X(prctl) X(mlockall) X(mlock) X(mprotect) X(madvise) X(ioctl)                       \
    X(getrlimit) X(getrlimit64) X(setrlimit) X(setrlimit64) X(prlimit) X(prlimit64)
#define OTHER_CALLS(X)                                                                             \
    X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(dlclose)                                  \
    X(opendir) X(fdopendir) X(scandir) X(scandir64) X(fcntl) X(fcntl64)                            \
    X(read) X(pread) X(pread64) X(recv) X(recvfrom) X(readv) X(recvmsg) X(fread) X(getrandom)      \
    X(write) X(pwrite) X(pwrite64) X(send) X(sendto) X(writev) X(sendmsg) X(fwrite)

enum wrapped_call {
#define X(name) WRAPPED_##name,
    VITAL_CALLS(X)
    OTHER_CALLS(X)
#undef X
    WRAPPED_COUNT
};
// clang-format on

// Starts the definition of an exported function, whatever libc's headers have made of its name.
#define WRAPPER(type, name, ...)                                                                   \
    EXPORTED type wrapper_##name(__VA_ARGS__) __asm__(#name);                                      \
    type wrapper_##name(__VA_ARGS__)

// The definition that the wrapper hides.
#define NEXT(name) ((__typeof__(&wrapper_##name))next_definition(WRAPPED_##name))

extern HIDDEN_SYMBOL any_function *next_definitions[WRAPPED_COUNT];
any_function *next_definition_slowly(enum wrapped_call call);

ALWAYS_INLINE any_function *next_definition(enum wrapped_call call)
{
    return LIKELY(next_definitions[call]) ? next_definitions[call] : next_definition_slowly(call);
}

// libc's own, whatever stands between.
extern HIDDEN_SYMBOL size_t (*libc_usable_size)(void *block);

// Makes no system call.
void bindings_find(void);

// A library that is opened with RTLD_DEEPBIND binds to libc's symbols, and would hand the guard's
// blocks to libc's free. This makes those symbols lead to the guard.
void bindings_redirect_libc(void);
