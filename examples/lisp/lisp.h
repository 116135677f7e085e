/* lisp.h: a small Lisp with an interpreter, a compiler to x86-64 and a choice of two collectors.
 *
 * It shows how a runtime uses libinquest; all of that is in backtrace.c. Every live value is on the
 * value stack, which is the collector's root. Source code and symbols are never collected. */
#pragma once

#include <inquest.h>
#include <stdbool.h>

typedef uintptr_t value;

enum { TAG_FIXNUM, TAG_CONS, TAG_SYMBOL, TAG_CONSTANT, TAG_MASK = 3, TAG_BITS = 2 };
enum { NIL = 3, TRUE = 7, MAX_PARAMETERS = 8, MAX_LINES = 256 };

struct cons {
    value car, cdr;
};

// The reader's conses know where they came from.
struct form {
    struct cons cons;
    unsigned line;
};

struct symbol {
    char name[32];
    size_t parameter_count;
    const char *parameters[MAX_PARAMETERS];
    value body;
    value (*code)(value *arguments); // a primitive, or compiled; NULL to interpret the body
    struct symbol *next;
};

static inline void *untagged(value v)
{
    return (void *)(v & ~(value)TAG_MASK);
}

static inline bool is_a(value v, int tag)
{
    return (int)(v & TAG_MASK) == tag;
}

static inline intptr_t integer_of(value v)
{
    return (intptr_t)v >> TAG_BITS;
}

// read.c
extern const char *source_path;
struct symbol *intern(const char *name);
value read_program(const char *path); // a list of forms

// eval.c
struct activation { // of an interpreted function, on the native stack
    const struct symbol *function;
    value *arguments;
    unsigned line;
    struct activation *outer;
};
extern struct activation *activations;
extern value *stack_bottom, *stack_top;
enum { STACK_BYTES = 16 << 20 };

_Noreturn void fail(const char *problem, const char *name);
value car(value list);
value cdr(value list);
void push(value v);
value call(const struct symbol *function, size_t count); // pops its arguments
int parameter_index(const struct symbol *function, value name);
bool is_form(value form, const char *name);
size_t print(value v, char *buffer, size_t capacity); // allocates, as a real printer would

// compile.c
void compile(struct symbol *function);

// backtrace.c
void backtrace_init(bool json);
void backtrace_show(void);
void backtrace_register(const struct symbol *function, const void *code, size_t length,
                        const struct inquest_line *lines, size_t line_count);

// collector_boehm.c or collector_moving.c
void collector_init(void);
struct cons *collector_allocate(void);
void collector_collect(void);
void collector_pause(bool paused);
void collector_add_roots(value *roots, size_t count);
void collector_remove_roots(value *roots, size_t count);
bool collector_handle_fault(void *address);
void collector_wreck(void); // what a wild write might do
