/* inquest.h: crash reports and backtraces from inside a process, for C and C++.
 *
 * A program needs one line: inquest_install(NULL). The rest is for profilers and for language
 * runtimes. docs/library.md is the manual.
 *
 * A struct that you pass in begins with its size, so that it can grow: zero it, set `size` to its
 * sizeof, and set what you need. Zero always means the default. A struct that you are handed may
 * grow at its end; its `size` says how much of it there is.
 *
 * A function that returns int gives 0 or an errno value: EINVAL for a bad argument, ENOTSUP for a
 * field or flag that only a later version knows, ENOMEM. No function changes errno.
 *
 * "Signal-safe" here means: no malloc, no stdio, no lock, no read that can fault and no warm-up
 * call, on 16 KiB of stack. Every function may be called from any thread. */
#ifndef INQUEST_H
#define INQUEST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Crash reports ---- */

enum inquest_flag {
    INQUEST_JSON = 1 << 0,        /* one document on one line, rather than text */
    INQUEST_ALL_THREADS = 1 << 1, /* stop the other threads and show them too */
    INQUEST_FULL = 1 << 2,        /* with locals, registers and mappings */
    INQUEST_SUSPEND = 1 << 3      /* after the report, wait for a debugger or SIGCONT */
};

struct inquest_options {
    size_t size;
    const char *path; /* a file to append to, in which %p is the pid; or NULL for `fd` */
    int fd;           /* 0 is standard error */
    unsigned flags;
    /* Sees each signal first, with its siginfo_t and ucontext_t. Nonzero means that the fault was
     * the runtime's own and is dealt with: the thread goes on, and nothing is reported. */
    int (*claim)(int signal, void *info, void *context, void *data);
    void *data;
    uint64_t timeout_ms; /* for the whole report; the default is 30 seconds */
};

/* Reports the first SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP or SIGSYS. Then the earlier
 * handler gets the signal, or the process dies of it. `options` may be NULL, and is copied. A
 * second call replaces the options. Includes inquest_thread_init(). */
int inquest_install(const struct inquest_options *options);

/* Puts the earlier handlers back, wherever ours is still in place. */
void inquest_uninstall(void);

/* Gives this thread a stack on which its overflow can be reported, until the thread ends. */
int inquest_thread_init(void);

/* Writes this thread's stack, with arguments, to standard error. Made for a debugger's `call`, in
 * a process that is stopped anywhere. Signal-safe. */
void inquest_print_backtrace(void);

/* The same from a given place. A debugger hides where it stopped the thread, but can pass it:
 * `call inquest_print_backtrace_at($pc, $sp, $rbp)`. */
void inquest_print_backtrace_at(const void *pc, const void *sp, const void *fp);

/* ---- Capture ---- */

/* Stores return addresses, innermost first, and returns how many. The first lies in the function
 * that called this one, or `skip` frames further out. Signal-safe. */
size_t inquest_capture(uintptr_t *addresses, size_t capacity, size_t skip);

/* The same from a ucontext_t, as a signal handler gets it. The first address is the instruction
 * that was interrupted. Signal-safe. */
size_t inquest_capture_context(const void *context, uintptr_t *addresses, size_t capacity);

/* Copies memory, even from a protected page, and returns how much was there. Signal-safe. */
size_t inquest_read(const void *address, void *out, size_t size);

/* ---- Frames ---- */

enum inquest_frame_flag {
    INQUEST_FRAME_RETURN_ADDRESS = 1 << 0, /* the call lies just before `address` */
    INQUEST_FRAME_INLINED = 1 << 1,        /* into the next frame, whose registers it has */
    INQUEST_FRAME_INTERPRETED = 1 << 2,    /* from the `expand` hook */
    INQUEST_FRAME_SIGNAL = 1 << 3,         /* the kernel's, under a signal handler */
    INQUEST_FRAME_GUESSED = 1 << 4         /* found by scanning the stack */
};

struct inquest_argument {
    size_t size;
    const char *name;
    const char *text; /* as a report shows it; NULL if it is optimised away */
    /* A runtime's value, from a stack map or `expand`; else NULL. It points into the array that
     * `hold` was given, so it stays right when objects move. */
    const uintptr_t *word;
};

/* What is not known is NULL or 0. It all lasts until the function that handed it over returns. */
struct inquest_frame {
    size_t size;
    uintptr_t address;
    uintptr_t function_start, function_end;
    uintptr_t cfa; /* the stack pointer before the call to this frame */
    const char *function, *file;
    unsigned line, column;
    const char *module; /* its path */
    uintptr_t offset;   /* of `address` in the module, as addr2line takes it */
    void *cookie;       /* that its code was registered with */
    uint64_t flags;
    uint64_t known_registers;  /* one bit for each of `registers` */
    const uint64_t *registers; /* by DWARF number */
    const struct inquest_argument *const *arguments;
    size_t argument_count;
};

/* Returns nonzero to see no more frames. It must return, rather than throw or longjmp. */
typedef int inquest_visitor(const struct inquest_frame *frame, void *data);

/* Walks this thread from a ucontext_t, or from the caller if `context` is NULL. Then it visits
 * each frame, innermost first. The visitor runs after `thaw`, on the caller's stack, and may do
 * anything. Signal-safe if the visitor and the hooks are. */
int inquest_backtrace(const void *context, inquest_visitor *visitor, void *data);

/* Visits captured addresses, with names but without registers or arguments. `from_context` says
 * that the first is no return address. Each call reads debug info anew, so pass many at once.
 * Signal-safe if the visitor is. */
int inquest_name(const uintptr_t *addresses, size_t count, int from_context,
                 inquest_visitor *visitor, void *data);

/* ---- Generated code ----
 *
 * All that is registered is copied. These functions take a lock that no backtrace ever waits
 * for; they are not for signal handlers. */

struct inquest_line {
    uint32_t offset; /* from the function's start; the line holds until the next offset */
    uint32_t line;
};

/* One function. Only `start` and `length` are needed. */
struct inquest_code {
    size_t size;
    const void *start;
    size_t length; /* under 4 GiB */
    const char *name, *file;
    const struct inquest_line *lines; /* in order of offset */
    size_t line_count;
    const void *eh_frame; /* as for __register_frame; without it, the prologue is read */
    size_t eh_frame_size;
    const void *stack_map; /* in LLVM's format, version 3, with the function's true address */
    size_t stack_map_size;
    void *cookie;
};

/* EEXIST if it overlaps code that is registered. */
int inquest_register_code(const struct inquest_code *code);
/* ENOENT if no function starts there. */
int inquest_unregister_code(const void *start);

/* An ELF object as GDB's JIT interface takes it: its section headers say where it is loaded. Its
 * symbols, DWARF, .eh_frame and .llvm_stackmaps are used. ENOEXEC if it is no such object. */
int inquest_register_object(const void *elf, size_t size, void *cookie);
/* Takes any address in the object's code. */
int inquest_unregister_object(const void *code);

/* ---- Language runtimes ---- */

enum inquest_tag_kind {
    INQUEST_TAG_INTEGER,   /* the word shifted right by `shift`, with its sign */
    INQUEST_TAG_CHARACTER, /* the word shifted right is a Unicode code point */
    INQUEST_TAG_CONSTANT,  /* shown as `name` */
    INQUEST_TAG_POINTER,   /* shown as #<name address>; the address is the word less `mask` */
    INQUEST_TAG_TEXT       /* such a pointer, to an object with a C string `offset` bytes in */
};

/* The first tag for which (word & mask) == value says how a word is shown. */
struct inquest_tag {
    uint64_t mask, value;
    uint32_t kind;
    uint16_t shift, offset;
    char name[24];
};

/* An interpreted call. */
struct inquest_call {
    size_t size;
    const char *function, *file;
    unsigned line, column;
    const uintptr_t *arguments;        /* may lie on a protected page */
    const char *const *argument_names; /* or NULL */
    size_t argument_count;
};

struct inquest_expansion;

/* Every hook is optional. In a crash report or inquest_print_backtrace(), one that faults or
 * hangs is abandoned, and costs only its own output. */
struct inquest_runtime {
    size_t size;
    const char *name; /* the "runtime" of its frames in a report */
    void *data;       /* for the hooks */

    /* Objects must not move between these two, which surround only the walk and `hold`. */
    void (*freeze)(void *data);
    void (*thaw)(void *data);
    /* Before the thaw, `hold` gets every argument's word, to keep as roots and to update when
     * objects move. `release` gets the same array after the last of them has been printed. */
    void (*hold)(uintptr_t *words, size_t count, void *data);
    void (*release)(uintptr_t *words, size_t count, void *data);

    /* Adds the interpreted calls that a native frame is running, innermost first. It runs before
     * the thaw, once for each frame of the calling thread, and must not allocate. The frame has
     * its registers, but no line or arguments yet, and its name may be mangled. */
    void (*expand)(const struct inquest_frame *frame, struct inquest_expansion *out, void *data);
    /* Spells a word in a report, after the thaw, so it may allocate. Returns the length that it
     * wrote, or 0 to leave the word to `tags`. */
    size_t (*print)(uintptr_t word, char *buffer, size_t capacity, void *data);
    uint64_t hook_timeout_ms; /* the default is 2 seconds */

    /* These are data, so they also serve `inquest core`, `attach` and `run`. */
    const struct inquest_tag *tags; /* at most 32 */
    size_t tag_count;
    /* A stack map record with (ID & save_area_mask) == save_area_id names the place where its
     * function keeps its arguments. The ID's other bits count the words there. The default is
     * 0xDEAD0000, with the count in the low 16 bits. */
    uint64_t save_area_id, save_area_mask;
};

/* Describes the process's runtime, in place of any earlier one; NULL for none. It is copied. */
int inquest_set_runtime(const struct inquest_runtime *runtime);

/* For the `expand` hook. The call is copied. */
int inquest_add_call(struct inquest_expansion *out, const struct inquest_call *call);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
