#include "tool/target/dump/live_image.h"

#include "engine/base/file.h"
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_thread.h"

#include <stdlib.h>

enum {
    STACK_LIMIT = 256 << 10, // for one thread
    STACKS_LIMIT = 32 << 20,
    WHOLE_LIMIT = 8 << 20,
    SMALL_MAPPING = 128 << 10,
    SMALL_MAPPINGS_LIMIT = 1 << 20,

    // The search for what is pointed to: from the innermost part of each stack, through the first
    // bytes of each object.
    FIRST_STACK_SEARCHED = 16 << 10,
    OTHER_STACK_SEARCHED = 2 << 10,
    OBJECT_SEARCHED = 256,
    SEARCH_DEPTH = 3,
    FIRST_THREAD_PAGES = 256,
    PAGE_LIMIT = 384,
    OBJECT_LIMIT = 4096,
};

struct live_image {
    struct arena arena;
    struct live_process live; // its copies begin with one stack for each thread
    bool is_whole;
};

struct extent {
    uint64_t start, end;
};
typedef VECTOR(struct extent) extents;

struct pointer_search {
    struct live_image *image;
    struct arena *scratch;
    struct map pages, objects;
    size_t page_limit;
    VECTOR(struct bytes) queue;
};

// Through /proc/PID/mem, since process_vm_readv would wait for a userfaultfd whose server we have
// stopped.
static struct bytes copy(struct live_image *image, struct extent extent)
{
    uint8_t *bytes = must(arena_alloc(&image->arena, extent.end - extent.start + 1));
    size_t size =
        file_read_at(image->live.memory_fd, extent.start, bytes, extent.end - extent.start);
    must_push(&image->arena, &image->live.copies, (struct live_copy){extent.start, {bytes, size}});
    return (struct bytes){bytes, size};
}

// Anonymous memory, or a module's data. To read any other file or device might have effects.
static bool holds_data(const struct snapshot *snapshot, const struct mapping *mapping)
{
    if (!mapping || !(mapping->access & MAY_WRITE))
        return false;
    if (!mapping->path || mapping->path[0] == '[')
        return true;
    const struct mapping *before = mapping > snapshot->mappings.items ? mapping - 1 : NULL;
    return before && text_equal(before->path, mapping->path) && !(before->access & MAY_WRITE);
}

// Also notes, for a mapping that is a thread's own stack, where the data above that stack begins.
static void copy_stacks(struct live_image *image, struct arena *scratch, struct map *stack_ends)
{
    const struct snapshot *snapshot = &image->live.snapshot;
    size_t left = STACKS_LIMIT;
    vector_for_each (thread, &snapshot->threads) {
        struct live_stack stack = live_stack_of(snapshot, thread);
        size_t size = min_u64(stack.end - stack.start, min_u64(left, STACK_LIMIT));
        left -= copy(image, (struct extent){stack.start, stack.start + size}).size;
        if (stack.is_own)
            must(map_put(scratch, stack_ends, snapshot_mapping_at(snapshot, stack.start)->start,
                         (void *)(uintptr_t)stack.end));
    }
}

static extents data_extents(const struct snapshot *snapshot, struct arena *scratch,
                            const struct map *stack_ends)
{
    extents all = {0};
    vector_for_each (mapping, &snapshot->mappings) {
        uint64_t start = max_u64(mapping->start, (uintptr_t)map_get(stack_ends, mapping->start));
        if (holds_data(snapshot, mapping) && !text_equal(mapping->path, "[stack]") &&
            start < mapping->end)
            must_push(scratch, &all, (struct extent){start, mapping->end});
    }
    return all;
}

static const uint8_t *page_at(struct pointer_search *search, uint64_t page)
{
    uint8_t *bytes = map_get(&search->pages, page);
    if (bytes || search->pages.count >= search->page_limit)
        return bytes;
    struct bytes copied = copy(search->image, (struct extent){page, page + PAGE});
    must(map_put(search->scratch, &search->pages, page, (void *)copied.data));
    return copied.data;
}

static void follow(struct pointer_search *search, uint64_t address)
{
    const struct snapshot *snapshot = &search->image->live.snapshot;
    if (address < NULL_PAGES || search->objects.count >= OBJECT_LIMIT ||
        !holds_data(snapshot, snapshot_mapping_at(snapshot, address)) ||
        map_get(&search->objects, address))
        return;
    must(map_put(search->scratch, &search->objects, address, search));
    uint64_t start = align_down(address, snapshot->arch->word_size), end = start + OBJECT_SEARCHED;
    for (uint64_t at = start; at < end; at = align_down(at, PAGE) + PAGE) {
        const uint8_t *page = holds_data(snapshot, snapshot_mapping_at(snapshot, at))
                                  ? page_at(search, align_down(at, PAGE))
                                  : NULL;
        if (page)
            must_push(search->scratch, &search->queue,
                      bytes_clip((struct bytes){page, PAGE}, at % PAGE, end - at));
    }
}

static void copy_what_thread_points_to(struct pointer_search *search, size_t index)
{
    const struct live_process *live = &search->image->live;
    const struct arch *arch = live->snapshot.arch;
    search->page_limit = index ? PAGE_LIMIT : FIRST_THREAD_PAGES;
    search->queue.count = 0;
    must_push(search->scratch, &search->queue,
              bytes_clip(live->copies.items[index].bytes, 0,
                         index ? OTHER_STACK_SEARCHED : FIRST_STACK_SEARCHED));
    uint64_t value;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (i != arch->sp &&
            registers_get(&live->snapshot.threads.items[index].registers, i, &value))
            follow(search, value);
    for (size_t depth = 0, next = 0; depth < (index ? 1 : SEARCH_DEPTH); depth++)
        for (size_t end = search->queue.count; next < end; next++)
            for (struct cursor c = cursor_over(search->queue.items[next]); cursor_left(&c);)
                follow(search, cursor_uint(&c, arch->word_size));
}

static void copy_data(struct live_image *image, struct arena *scratch, const extents *all)
{
    uint64_t total = 0, left = SMALL_MAPPINGS_LIMIT;
    vector_for_each (extent, all)
        total += extent->end - extent->start;
    image->is_whole = total <= WHOLE_LIMIT;
    if (image->is_whole) {
        vector_for_each (extent, all)
            image->is_whole &= copy(image, *extent).size == extent->end - extent->start;
        return;
    }
    struct pointer_search search = {.image = image, .scratch = scratch};
    for (size_t i = 0; i < image->live.snapshot.threads.count; i++)
        copy_what_thread_points_to(&search, i);
    vector_for_each (extent, all)
        if (extent->end - extent->start <= min_u64(left, SMALL_MAPPING))
            left -= copy(image, *extent).size;
}

struct live_image *live_image_take(int pid, int tid)
{
    SCRATCH_ARENA(scratch);
    struct live_image *image = must(calloc(1, sizeof *image));
    if (!live_open(&image->arena, &image->live, pid, tid)) {
        live_image_free(image);
        return NULL;
    }
    live_read_mappings(&image->arena, &image->live);
    live_add_threads(&image->arena, &image->live, tid);
    struct map stack_ends = {0};
    copy_stacks(image, &scratch, &stack_ends);
    extents all = data_extents(&image->live.snapshot, &scratch, &stack_ends);
    copy_data(image, &scratch, &all);
    live_close(&image->live);
    return image;
}

void live_image_free(struct live_image *image)
{
    if (image)
        arena_release(&image->arena);
    free(image);
}

bool live_image_is_whole(const struct live_image *image)
{
    return image->is_whole;
}

// Of a thread that was not stopped, /proc gave a sleeper's few registers and a runner's none.
static struct thread_state completed(struct arena *arena, struct live_process *live,
                                     const struct thread_state *then)
{
    const struct arch *arch = live->snapshot.arch;
    struct live_registers registers;
    uint64_t ignored;
    if (registers_get(&then->registers, arch->fp, &ignored) ||
        !live_registers_read(then->id, &registers))
        return *then;
    struct thread_state now;
    live_thread_state(&registers, must(arena_new(arena, struct vectors)), &now);
    now.name = then->name;
    now.inner_id = then->inner_id;
    if (!then->registers.known) {
        must_push(arena, &live->snapshot.incomplete,
                  MESSAGE(arena, "thread-read-later",
                          "thread {thread:number} was running, and was read only later", then->id));
        return now;
    }
    bool sleeps_still = now.registers.value[arch->pc] == then->registers.value[arch->pc] &&
                        now.registers.value[arch->sp] == then->registers.value[arch->sp];
    return sleeps_still ? now : *then;
}

void live_image_restore(struct arena *arena, const struct live_image *image, bool with_data,
                        struct live_process *live)
{
    const struct snapshot *then = &image->live.snapshot;
    live->snapshot.arch = then->arch;
    live->snapshot.mappings = then->mappings;
    vector_for_each (thread, &then->threads)
        must_push(arena, &live->snapshot.threads, completed(arena, live, thread));
    const struct live_copy *copies = image->live.copies.items;
    for (size_t i = 0; i < (with_data ? image->live.copies.count : then->threads.count); i++)
        live_keep(arena, live, copies[i].address, copies[i].bytes);
}
