#include "lisp.h"

#include <gc.h>
#include <gc/gc_mark.h>

enum { BLOCK = 4096 };

static GC_push_other_roots_proc push_usual_roots;

static void push_roots(void)
{
    push_usual_roots();
    GC_push_all_eager(stack_bottom, stack_top);
}

void collector_init(void)
{
    GC_set_all_interior_pointers(1); // a tagged pointer is one
    GC_INIT();
    push_usual_roots = GC_get_push_other_roots();
    GC_set_push_other_roots(push_roots);
}

struct cons *collector_allocate(void)
{
    struct cons *cons = GC_MALLOC(sizeof *cons);
    if (!cons)
        fail("out of", "memory");
    return cons;
}

void collector_collect(void)
{
    GC_gcollect();
}

void collector_pause(bool paused)
{
    (paused ? GC_disable : GC_enable)();
}

void collector_add_roots(value *roots, size_t count)
{
    GC_add_roots(roots, roots + count);
}

void collector_remove_roots(value *roots, size_t count)
{
    GC_remove_roots(roots, roots + count);
}

bool collector_handle_fault(void *address)
{
    return false; // it protects no page unless it is incremental
}

// The block holds live objects and the free list that the next allocation follows.
void collector_wreck(void)
{
    volatile char *block = (char *)((uintptr_t)collector_allocate() / BLOCK * BLOCK);
    for (size_t i = 0; i < BLOCK; i++)
        block[i] = 0x41;
}
