// A copying collector that behaves as MPS does at its most awkward. Every allocation moves every
// object to a fresh mapping, and then the heap and the value stack are protected until a barrier
// fault opens a page. So a stale pointer, or a read that skips the barrier, fails at once.
#include "lisp.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, SPACE_BYTES = 1 << 20, MOVED = 11 }; // MOVED is a constant that Lisp never has

static struct cons *space, *free_cons;
static value *extra_roots;
static size_t extra_root_count;
static bool is_paused;

static bool is_within(const void *address, const void *start, size_t size)
{
    return (uintptr_t)address - (uintptr_t)start < size;
}

static struct cons *new_space(void)
{
    void *start =
        mmap(NULL, SPACE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        fail("out of", "memory");
    return start;
}

static void protect(int access)
{
    mprotect(space, SPACE_BYTES, access);
    mprotect(stack_bottom, STACK_BYTES, access);
}

void collector_init(void)
{
    space = free_cons = new_space();
}

static void move(value *slots, size_t count, const struct cons *old_space)
{
    for (value *slot = slots; slot < slots + count; slot++) {
        struct cons *cons = untagged(*slot);
        if (!is_a(*slot, TAG_CONS) || !is_within(cons, old_space, SPACE_BYTES))
            continue;
        if (cons->car != MOVED) {
            *free_cons = *cons;
            *cons = (struct cons){MOVED, (value)free_cons++ | TAG_CONS};
        }
        *slot = cons->cdr;
    }
}

void collector_collect(void)
{
    if (is_paused)
        return;
    struct cons *old_space = space;
    protect(PROT_READ | PROT_WRITE);
    space = free_cons = new_space();
    move(stack_bottom, (size_t)(stack_top - stack_bottom), old_space);
    move(extra_roots, extra_root_count, old_space);
    for (struct cons *scan = space; scan < free_cons; scan++) {
        move(&scan->car, 1, old_space);
        move(&scan->cdr, 1, old_space);
    }
    mprotect(old_space, SPACE_BYTES, PROT_NONE); // its addresses are never used again
    madvise(old_space, SPACE_BYTES, MADV_DONTNEED);
    protect(PROT_NONE);
}

struct cons *collector_allocate(void)
{
    collector_collect();
    if (free_cons == space + SPACE_BYTES / sizeof *space)
        fail("out of", "memory");
    *free_cons = (struct cons){NIL, NIL};
    return free_cons++;
}

void collector_pause(bool paused)
{
    is_paused = paused;
}

void collector_add_roots(value *roots, size_t count)
{
    extra_roots = roots;
    extra_root_count = count;
}

void collector_remove_roots(value *roots, size_t count)
{
    extra_root_count = 0;
}

bool collector_handle_fault(void *address)
{
    return (is_within(address, space, SPACE_BYTES) ||
            is_within(address, stack_bottom, STACK_BYTES)) &&
           mprotect((void *)((uintptr_t)address / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE) == 0;
}

// It dies as if in the middle of a collection: paused, with everything protected.
void collector_wreck(void)
{
    protect(PROT_READ | PROT_WRITE);
    memset(space, 0x41, PAGE);
    protect(PROT_NONE);
    memset(&free_cons, 0x41, sizeof free_cons);
    is_paused = true;
}
