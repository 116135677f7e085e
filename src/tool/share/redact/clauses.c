#include "tool/share/redact/clauses.h"

#include <stddef.h>

#define SIDE "{A|B|C|D|E|F|G|H|I|J|K|L|M|N|O|P|Q|R|S|T|U|V|W|X|Y|Z}"
#define TARGET "{this machine|the target}"
#define REFUSAL                                                                                    \
    "{allows no access|is read-only|is not executable|refused it, although its permissions allow " \
    "it|refused it}"
#define ARCH "{x86-64-v2|x86-64-v3|x86-64-v4|x86-64|x86_64|i386|aarch64|AArch64}"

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
    ", in memory that " REFUSAL,
    ", in memory of %f that " REFUSAL,
    ", {which a protection key forbids|through a pointer with the wrong memory tag}",
    "an earlier access had the wrong memory tag; the stack shows only where that was noticed",
    "control-flow protection refused a return or a jump",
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
    "it reached a trap: %*",
    "the processor refused an operand, most likely a pointer or return address that failed "
    "authentication",
    "it got SIGSEGV with the code %n, which is not known",
    "SIGXFSZ, which comes from passing the limit on file size (ulimit -f)",
    "SIGPIPE, which comes from a write to a pipe or socket that nobody reads",
    "it hit a breakpoint or a trap instruction",
    "it made a system call that its seccomp filter forbids",
    "it passed its limit on {CPU time (ulimit -t)|file size (ulimit -f)}",
    "SIGKILL, which comes from another process, a resource limit or the kernel's out-of-memory "
    "killer",
    "the kernel has just killed a process for lack of memory, most likely this one",
    "it was calling kill, so it most likely sent the signal itself",
    "%s was sent by process %n (user %*)",
    "it sent %s to itself",
    "it got %s from a timer or another event that it had asked for",
    "it {got|was handling this when it died of} %s",
    "it caught the signal and ran another program in its place",
    "it caught the %s",
    ", and its handler crashed too",
    " and exited with status %n",
    " and then died of %s",
    "then it died of %s",
    "it was passed on, which ended the process",
    "it was passed on%*, which ended the process",
    "%n other panic{s|} came earlier; this one is taken as it is the latest",
    "its memory cannot be read, so there is no stack",
    "the process ran on after this moment: {its heap was read later|all but this thread's stack "
    "was "
    "read later, the other threads too}",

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
    "that is only the nearest block: an access this far out may have been meant for another",
    ", found {at exit|by a later free|by a later allocation}",
    "the {malloc|Boehm} heap of %* is not guarded: ",
    "a canary tells of the write only afterwards",
    "run it with {--guard=before|--guard, without sample,} to stop at the write itself",
    "{a sample was asked for|the kernel refused more guards}",
    "its seccomp filter forbids the calls that make a guard",
    "the guard takes only a small part of ulimit -v or ulimit -d",
    "0xbe is what the guard fills a new block with: that value was read from memory that was never "
    "set",
    "with mprotect, vm.max_map_count limits the guards",

    // It did not start.
    "it needs {GLIBC|GLIBCXX|CXXABI|GCC}_%n",
    ", and " TARGET " has {glibc |}%n",
    ", and " TARGET " {is|has} {musl|glibc}",
    ", and " TARGET " is " ARCH,
    "it needs Linux %n",
    "it needs %v, which the loader cannot find on " TARGET,
    "it needs %v, which {no library that it loads defines|the profile does not list|cannot be "
    "loaded}",
    "it {is for|is marked} " ARCH,
    "it is linked with {musl|glibc}",
    "it was built with GOAMD64=v%n, for " ARCH,
    "its interpreter %* is missing",
    "you have no permission to execute it",
    "it is close by: patchelf ",
    "build on the target, or in a container of its distribution",
    "it has Windows line ends",
    "install it, or correct the script's first line",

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
    " (from the %* repository), or set DEBUGINFOD_URLS=https://debuginfod.{debian.net|ubuntu.com}",
    "rebuild it with {-g|crystal build --debug|go build, without -ldflags='-s -w'}",
    ", {and do not strip it|or give its debug file's folder with --debug-dir}",
    "rebuild it with debug = true and strip = false in Cargo.toml's profile, or rustc -g",
    "give {the one that did|it|its folder} with {--exe FILE|--debug-dir DIR}",
    ", or its machine's files with --sysroot DIR",
    "part of the debug info of %f is in %*, which is missing or from another build",
    "no lines {for|from} %*",
    "put its .mdb or portable .pdb beside it (mcs -debug or csc -debug:portable writes one)",
    "some programs fault on purpose; look there only if its own output does not explain the "
    "failure",
    "only the first %n of %n processes are shown",
    "look there if its own output does not explain the failure",
    "build it with -C panic=abort to get the stack",
    "fix these, or run a smaller part of the command",
    "it crashes with nothing left of the input",
    "check that the command reads its files from the current folder",
    "the fault is inside LLVM",
    "it ran in a container of %*",
    "only its exit status could be seen, so there is no stack",
    "the core {is truncated|is damaged|may be damaged}: %*",
    "the core keeps only the first %n characters of the command line",
    "the core's notes are cut short or damaged, so threads may be missing",
    "the core has no build ID for %f, so its frames are right only if that is the build that ran",
    "no names from %*: it is older than the process",
    "the core does not list its files",
    "the dynamic linker's list is missing from the core or damaged, so some libraries may have no "
    "names",
    "thread %n is in a wait that cannot be interrupted, so only some of its registers are known",
    "{Python frames are not shown|Python frames may be missing|some Python frames are missing|Java "
    "frames have no names|Mono's managed frames are not shown|JIT code may lack names}: %*",
    "no core was kept: %*",
    "the output of " SIDE " is not compared: it passed {only once|in no try}",
    SIDE " was not seen to pass, so it may have more to run",
    "none of the first %n tries passed or crashed",
    "no {names|code} from %f: %*",
    "the debug info of %f is damaged: %*",
    "the process could not be examined",

    // Tries that did not crash, and the target of a check.
    "{exit status|--prepare failed with status} %n",
    "timed out",
    "cannot run %*: {No such file or directory|Permission denied|Exec format error}",
    "this machine",

    // These begin with a name, so they must be tried last.
    "%f called through a NULL function pointer",
    "%f jumped to %a",
    "%f calls itself %n times",
    "%f call each other %n times",
    "%f needs %n bytes of stack, more than is left",
    "%f is not at fault: the stack only happened to run out there",
    "%f is not the build that ran{, so it was not used|}",
    "%f cannot be read",
    "%f was read from memory: %*",
    "%* is not shown: nothing in it proves that it is the source of this program",
    "%* is newer than %*, so its lines may have moved",
    "%* handled a %s%*, carried on, and exited with status %n",
    "%* caught a panic, carried on, and exited with status %n",
    "%* caught a panic%*, carried on, and exited with status %n",
    "%* exited with status %n, as after a panic, but unwinding cannot be watched in this program",
    "%v needs %v, which the loader cannot find on " TARGET,
    "%v needs {GLIBC|GLIBCXX|CXXABI|GCC}_%n",
    "%a",
    NULL,
};
// NOLINTEND(bugprone-suspicious-missing-comma)
