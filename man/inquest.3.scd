inquest(3) "Inquest @VERSION@"

# NAME

inquest - crash reports and backtraces from inside a process

# SYNOPSIS

```
#include <inquest.h>

@PROTOTYPES@
```

Link with _-linquest_, or ask *pkg-config inquest* or CMake's
*find_package(inquest)*.

# DESCRIPTION

A program needs one line: *inquest_install(NULL)*. The rest is for profilers and
language runtimes. _inquest.h_ describes each struct and hook.

A struct that you pass in begins with its size, so that it can grow: zero it,
set _size_ to its sizeof, and set what you need. Every function may be called
from any thread. Those called signal-safe use no malloc, stdio or lock, make no
read that can fault, and need no warm-up call.

## Crash reports

*inquest_install*() reports a SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP
or SIGSYS that ends the process. The program's own handler gets the signal
first, and nothing is reported if it recovers.

_options_ may be NULL. Its _path_ names a file to append to, in which %p
is the pid; without one the report goes to _fd_, where 0 is standard error. Its
_flags_ are:

*INQUEST_JSON*
	One JSON document on one line, rather than text.

*INQUEST_ALL_THREADS*
	Show the other threads too.

*INQUEST_FULL*
	Add locals, registers and mappings.

*INQUEST_SUSPEND*
	After the report, wait for a debugger or SIGCONT.

*inquest_uninstall*() puts the program's own handlers back.

*inquest_thread_init*() gives the calling thread a stack on which its overflow
can be reported. Call it in each thread but the one that installed.

*inquest_print_backtrace*() writes this thread's stack to standard error, and
*inquest_print_backtrace_at*() does so from given registers. They are
signal-safe, and made for a debugger's *call*.

## Capture and frames

These are all signal-safe, if the visitor is.

*inquest_capture*() stores return addresses, innermost first, after skipping
_skip_ frames. *inquest_capture_context*() starts from a signal handler's
ucontext_t.

*inquest_name*() visits captured addresses with their functions, files and
lines. Each call reads debug info anew, so pass many at once.

*inquest_backtrace*() walks this thread, then visits each frame with its
registers and arguments too. A visitor returns nonzero to see no more.

*inquest_read*() copies memory, even from a protected page.

## Generated code and runtimes

*inquest_register_code*() names one generated function, and
*inquest_register_object*() those of an ELF object in memory.
*inquest_unregister_code*() and *inquest_unregister_object*() undo that. They
copy what they are given, and are not for signal handlers.

*inquest_set_runtime*() describes a language runtime: how to hold its collector
still, how to print its values, and which interpreted calls a native frame is
running. Its _expand_ hook adds those with *inquest_add_call*().

# RETURN VALUE

A function that returns int gives 0 or an errno value, and none changes _errno_.
One that returns size_t gives how many addresses or bytes it stored.

# ERRORS

*EINVAL*
	A bad argument.

*ENOTSUP*
	A field or flag that only a later version knows.

*EEXIST*, *ENOENT*, *ENOEXEC*
	The code overlaps some that is registered, is not registered, or is no ELF
	object.

*ENOMEM*
	No memory.

# ENVIRONMENT

*LD_PRELOAD=libinquest-preload.so* installs the handler in a program that you
cannot rebuild. That library reads:

*INQUEST_OUTPUT*
	As _path_ above.

*INQUEST_FORMAT*
	*text* or *json*.

*INQUEST_ALL_THREADS*, *INQUEST_FULL*, *INQUEST_SUSPEND*
	Set to 1, as the flags above.

# EXAMPLES

```
#include <inquest.h>

int main(void)
{
    struct inquest_options options = {
        .size = sizeof options,
        .path = "crash-%p.txt",
        .flags = INQUEST_ALL_THREADS,
    };
    inquest_install(&options);
    *(volatile int *)0 = 1;
}
```

# SEE ALSO

*inquest*(1), *sigaction*(2), *backtrace*(3)
