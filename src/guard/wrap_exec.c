// The exec family, whose members do not call each other by their public names.
#include "guard/bindings.h"
#include "guard/init.h"

#include <stdarg.h>

typedef char *const *words;

WRAPPER(int, execve, const char *path, words arguments, words environment)
{
    guard_before_exec();
    return NEXT(execve)(path, arguments, environment);
}

WRAPPER(int, execvpe, const char *name, words arguments, words environment)
{
    guard_before_exec();
    return NEXT(execvpe)(name, arguments, environment);
}

WRAPPER(int, fexecve, int fd, words arguments, words environment)
{
    guard_before_exec();
    return NEXT(fexecve)(fd, arguments, environment);
}

WRAPPER(int, execv, const char *path, words arguments)
{
    guard_before_exec();
    return NEXT(execv)(path, arguments);
}

WRAPPER(int, execvp, const char *name, words arguments)
{
    guard_before_exec();
    return NEXT(execvp)(name, arguments);
}

static int exec_list(enum wrapped_call call, const char *path, char *first, va_list rest)
{
    va_list copy;
    size_t count = 1;
    va_copy(copy, rest);
    for (const char *word = first; word; word = va_arg(copy, char *))
        count++;
    va_end(copy);
    char **arguments = __builtin_alloca(count * sizeof *arguments); // vfork forbids the heap
    arguments[0] = first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    guard_before_exec();
    if (call == WRAPPED_execve)
        return NEXT(execve)(path, arguments, va_arg(rest, words));
    return (call == WRAPPED_execv ? NEXT(execv) : NEXT(execvp))(path, arguments);
}

#define LIST_WRAPPER(name, call)                                                                   \
    WRAPPER(int, name, const char *path, char *first, ...)                                         \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(call, path, first, rest);                                           \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
LIST_WRAPPER(execl, WRAPPED_execv)
LIST_WRAPPER(execlp, WRAPPED_execvp)
LIST_WRAPPER(execle, WRAPPED_execve)
