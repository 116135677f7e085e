#include "tool/share/redact/clauses.h"

#include <stddef.h>

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long clauses are split
// The first that fits is taken, so a longer one comes before any that it starts with.
const char *const known_clauses[] = {
    // A bad access or jump.
    "{read|write|update} of %n byte{s|} at %a",
    "{access at|call to|a function returned to} %a",
    "%s at %a",
    ", through a {NULL pointer|pointer that is nearly NULL}",
    ", {where nothing is mapped|which is no valid address}",
    ", which must be aligned to %n bytes",
    ", in memory that {allows no access|is read-only|is not executable}",
    ", in memory of %f that {allows no access|is read-only|is not executable}",
    ": `%v` is NULL",
    ": `%v` is %a",
    ": its return address was overwritten",
    "the return address of %f was overwritten with %a",
    "the stack is damaged: %f would return to %a",
    "nil pointer dereference, which became a panic",
    "an access failed; this core does not record the address",
    "access through an invalid {or misaligned |}address",
    "misaligned access",
    "the machine's memory failed at %a",
    "byte %* of the mapped file %* is not there: the file is shorter, or its disk is full or "
    "failing",

    // The stack ran out.
    "a cycle of %n frame{s|} in %f repeats %n times",
    "the stack ran out at a depth of %n frames",
    ", in a recursion through %f",

    // Signals.
    "integer division {by zero, or with a result that is too large|by zero|whose result is too "
    "large for its type}",
    "{integer overflow|inexact floating-point result|invalid floating-point operation}",
    "floating-point {division by zero|overflow|underflow}",
    "division by zero, or a floating-point trap",
    "the processor refused an instruction",
    "`%*` needs %s, which the processor lacks",
    "`%*` is for the kernel only",
    "it reached a trap, which the compiler puts at __builtin_trap(), at a failed check and in code "
    "that should never run",
    "it hit a breakpoint or a trap instruction",
    "it made a system call that its seccomp filter forbids",
    "it passed its limit on {CPU time (ulimit -t)|file size (ulimit -f)}",
    "SIGKILL, which comes from another process, a resource limit or the kernel's out-of-memory "
    "killer",
    "the kernel has just killed a process for lack of memory, most likely this one",
    "it was calling kill, so it most likely sent the signal itself",
    "%s was sent by process %n (user %*)",
    "it sent %s to itself",
    "it {got|was handling this when it died of} %s",
    "it caught the signal and ran another program in its place",
    "it caught the %s",
    ", and its handler crashed too",
    " and exited with status %n",
    " and then died of %s",

    // Aborts, and glibc's complaints.
    "it called {abort()|a pure virtual function}",
    "{Go's runtime met a fatal error|the stack protector found its canary overwritten}",
    "*** {stack smashing|buffer overflow} detected ***: terminated",
    "{free|malloc|realloc|munmap_chunk|malloc_consolidate|mremap_chunk}(): ",
    "double free {detected in tcache 2|or corruption (top)|or corruption (out)|or corruption "
    "(!prev)|or corruption (fasttop)}",
    "invalid {pointer|size|old size|chunk size|next size}{ (fast)| (normal)| (unsorted)|}",
    "corrupted {top size|size vs. prev_size|double-linked list|unsorted chunks}",
    "unaligned {tcache chunk|fastbin chunk|chunk} detected",

    // The walk of glibc's heap. What a block holds is never kept.
    "the {freed |}%n-byte block at %a",
    "the {freed block|block|heap's unused top} at %a",
    "a freed %n-byte block",
    "a freed block",
    " (`%v`)",
    " {probably |}overflowed into ",
    "{free|realloc}() was {probably |}given %a",
    "{free|realloc}() was {probably |}given ",
    ", which was already free",
    ", probably a large block that was already freed: it would start a mapping, and none is there",
    ", which is %n byte{s|} {into|before} ",
    ", which {is on the stack|points at nothing|is in a mapping that is not malloc's}",
    ", which is in the {global|function} `%v`",
    ", in the frame of %f",
    "something {probably |}wrote {just before the start of|between two blocks: past the end of} ",
    ", or before the start of ",
    " was {probably |}freed twice: malloc has it in two places",
    " was written to after it was freed",
    " was written to, and malloc has since reused it{; it may be |}",
    "{free()|malloc()|calloc()|realloc()|the allocator} is the victim, not the cause; it only met "
    "the damage: ",
    "{glibc said:|the fault:|it ran on to the end of the heap:|also,} ",
    "the heap is damaged in at least %n more place{s|}",
    "a walk of %n chunks of the heap found no damage{, so the pointer is probably wrong|}",
    "a signal handler called the allocator after interrupting it, which malloc and free do not "
    "allow",
    "not all of the heap was checked",
    "to {stop at the bad write itself|see where it was first freed}",

    // The guard heap.
    "%n-byte {read|write|access}, ",
    "{read, |write, |access, |second free of |free of a pointer |reaching }",
    "free of %a",
    "%n byte{s|} {before the start of|past the end of|into|before} ",
    "{an|a} {freed |}%n-byte block",
    "a {freed |}block",
    ", which {lies on the stack|malloc never returned}",
    "the heap was damaged before that: ",
    ", found {at exit|by a later free|by a later allocation}",
    "the {malloc|Boehm} heap of %* is not guarded: ",
    "a canary tells of the write only afterwards",
    "run it with {--guard=before|--guard, without sample,} to stop at the write itself",
    "{a sample was asked for|the kernel refused more guards}",
    "with mprotect, vm.max_map_count limits the guards",

    // It did not start.
    "it needs {GLIBC|GLIBCXX|CXXABI|GCC}_%n",
    ", and {this machine|the target} has glibc %n",
    "it needs %v, which the loader cannot find on {this machine|the target}",

    // Hangs.
    "it had not ended after %n s",
    "it was deadlocked: ",
    "%n threads wait for each other",
    "a thread waits for a mutex that it holds itself",
    "thread %n {waits for |to end}",
    "mutex `%v`+%n",
    "mutex `%v`",
    "mutex %a",
    ", held by thread %n",
    ", which {it holds itself|is not in the process now}",

    // Advice and gaps.
    "no debug info for %f",
    "{apt install|dnf debuginfo-install} %p",
    "install its debug package, or build it with -g",
    "rebuild it with -g{, and do not strip it|}",
    "no {names|code} from %f: %*",
    "the debug info of %f is damaged: %*",
    "the process could not be examined",

    // Tries that did not crash, and the target of a check.
    "{exit status|--prepare failed with status} %n",
    "timed out",
    "this machine",

    // These begin with a name, so they must be tried last.
    "%f called through a NULL function pointer",
    "%f jumped to %a",
    "%f calls itself %n times",
    "%f call each other %n times",
    "%f needs %n bytes of stack, more than is left",
    "%f is not at fault: the stack only happened to run out there",
    "%f is not the build that ran",
    "%f cannot be read",
    "%a",
    NULL,
};
// NOLINTEND(bugprone-suspicious-missing-comma)
