#include "guard/glibc.h"

#include "guard/namespaces.h"
#include "guard/tally.h"
#include "library/host.h"
#include "library/loaded.h"
#include "library/peek.h"

#include <malloc.h>

enum { SPARE_BLOCKS = 8, SPARE_SIZE = 64 << 10 };

void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *glibc_allocate(size_t size, size_t alignment, enum guard_entry entry)
{
    void *block = entry == ENTRY_calloc ? __libc_calloc(size, 1) : __libc_memalign(alignment, size);
    if (block)
        tally_unguarded_blocks(1);
    return block;
}

// The last block stays, so that free does not give the others' memory back.
void glibc_prepare(void)
{
    static THREAD_LOCAL void *last;
    void *spare[SPARE_BLOCKS];
    if (last || heap_is_interrupted())
        return;
    for (size_t i = 0; i < SPARE_BLOCKS; i++)
        spare[i] = __libc_memalign(0, SPARE_SIZE);
    last = __libc_memalign(0, SPARE_SIZE);
    for (size_t i = 0; i < SPARE_BLOCKS; i++)
        glibc_free(spare[i]);
}

static bool has_been_used(void)
{
    static bool is_known;
    if (!is_known) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // mallinfo2 needs glibc 2.33
        struct mallinfo use = mallinfo();
#pragma GCC diagnostic pop
        is_known = use.arena || use.hblks;
    }
    return is_known;
}

bool glibc_may_own(const void *block)
{
    uintptr_t address = (uintptr_t)block;
    struct stack_bounds stack = peek_known_stack((uintptr_t)__builtin_frame_address(0));
    return (address < stack.low || address >= stack.high) &&
           !loaded_object_at(address, &(struct loaded_object){0}) &&
           (namespaces_exist() || has_been_used());
}
