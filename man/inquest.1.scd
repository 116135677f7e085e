inquest(1) "Inquest @VERSION@"

# NAME

inquest - tell why a program died, or why it won't start

# SYNOPSIS

*inquest* _COMMAND_ [_OPTION_]... [_OPERAND_]...

*inquest* [_COMMAND_] *--help*

*inquest --version*

# DESCRIPTION

Inquest gives a crash's cause, its stack with names, lines and arguments, and
the next step. It reads a running command, a core, a hung process or a log.
Nothing is rebuilt, linked in or configured. When it cannot know something, it
says what is missing and how to get it.

Start with *inquest run --* before your command, or with *inquest core*. If
another command would tell more, the answer ends with it, ready to paste.

*run* leaves its command's standard streams alone, and reports on standard
error. The other commands answer on standard output, and show progress on
standard error.

# COMMANDS

@COMMANDS@

# EXIT STATUS

*run*
	The command's own; after signal N, inquest dies of N too. 124 after a
	time-out, 125 for its own failure, and 126 or 127 as in a shell.

*repeat*, *provoke*
	0 if every try passed, 1 for a crash, and 125 for any other failure, as
	*git bisect run* expects. For *provoke* a hang is 1 too.

*compare*
	0 for an answer, 125 if a side failed or timed out more often than the
	first, or always, and 2 for bad usage.

*why*
	0 if it crashed, even if the answer is partial, 1 if it did not, and 2 for
	bad usage.

*catch*
	Without an option, 0 if it is installed and 1 if it is not.

*check*
	0 if it will start, 1 if it will not, 3 if unsure, and 2 for bad usage or
	input that cannot be read.

the rest
	0 for an answer, even a partial one, and 2 for bad usage or input that
	cannot be read.

# ENVIRONMENT

*INQUEST_CONTAINERS*
	If it is *off*, a *docker run* or *podman run* under the command is left as it is.

*INQUEST_GITHUB*
	If it is *off*, *run* adds no annotation and no step summary under GitHub Actions.

*DEBUGINFOD_URLS*
	Servers to ask for missing debug info. Without it, nothing is asked.

*INQUEST_CACHE_MIB*
	The most that the cache may hold; 2048 by default.

*INQUEST_NO_CACHE*
	Set to 1, turns the cache off.

*NO_COLOR*
	If not empty, turns colour off, unless *--color* says *always*.

*TMPDIR*
	Where compressed cores and bundles are unpacked, and where tries run.

# FILES

_$XDG_CACHE_HOME/inquest_
	Indexes of debug info, and what earlier answers read of it. It is safe to delete.

_$XDG_STATE_HOME/inquest_
	The journals that *--resume* goes on from.

_/var/lib/inquest_
	The crashes that *catch* keeps, in a folder for each user.

_/usr/lib/debug_
	Where debug info is sought, besides beside each file and in *--debug-dir*.

_PREFIX/libexec/inquest/compat_
	Stand-ins for *addr2line* and *llvm-symbolizer*. Put this folder first on
	the PATH of perf or pprof, or name the second in ASAN_SYMBOLIZER_PATH.

# SEE ALSO

*inquest*(3), *core*(5), *coredumpctl*(1), *gdb*(1)

The whole manual is in _PREFIX/share/doc/inquest_.
