// Functions and contexts are often young, and the next collection moves them. Finding the frames
// that hold them would keep the process waiting for V8's symbols, so this reads the head of
// whatever a stack may refer to.
#include "tool/support/must.h"
#include "tool/target/managed/runtime.h"
#include "tool/target/managed/v8/v8.h"

enum { STACK_WORDS = 16 << 10, OBJECT_HEAD = 64 };

struct young_reader {
    struct arena *arena;
    const struct snapshot *snapshot;
    struct map pages; // that have been read
};

static void read_page(struct young_reader *r, uint64_t address)
{
    uint8_t bytes[PAGE];
    uint64_t page = align_down(address, PAGE);
    const struct mapping *mapping = snapshot_mapping_at(r->snapshot, page);
    if (!mapping || mapping->path || !(mapping->access & MAY_WRITE) || map_get(&r->pages, page))
        return;
    must(map_put(r->arena, &r->pages, page, r));
    r->snapshot->memory->read(r->snapshot->memory, page, bytes, sizeof bytes);
}

void v8_read_frames(const struct snapshot *snapshot)
{
    if (snapshot->arch != &arch_x86_64 || !runtime_is_likely(snapshot, "node"))
        return;
    SCRATCH_ARENA(scratch);
    struct young_reader r = {.arena = &scratch, .snapshot = snapshot};
    uint64_t *words = must(arena_array(&scratch, uint64_t, STACK_WORDS));
    vector_for_each (thread, &snapshot->threads) {
        uint64_t sp = align_down(thread->registers.value[snapshot->arch->sp], sizeof *words);
        const struct mapping *stack = snapshot_mapping_at(snapshot, sp);
        size_t size = stack ? min_u64(stack->end - sp, STACK_WORDS * sizeof *words) : 0;
        size = snapshot->memory->read(snapshot->memory, sp, words, size);
        for (size_t i = 0; i < size / sizeof *words; i++) {
            if ((words[i] & 7) == 1) {
                read_page(&r, words[i]);
                read_page(&r, words[i] + OBJECT_HEAD);
            }
        }
    }
}
