// Tells the moment at which a recording was interrupted from others that have the same registers.
#include "engine/base/file.h"
#include "tool/control/replay/replay.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <fcntl.h>
#include <unistd.h>

enum { STACK_PART = 64 << 10, BATCH = 512, OWN_PAGE_BIT = 56 };
static const uint64_t largest_mapping = UINT64_C(64) << 30;

// The address of the first word that differs, or 0. The range lies within a page.
static uint64_t first_difference(const struct replay *replay, uint64_t start, uint64_t end)
{
    const struct landmark *goal = replay->from->next;
    uint64_t ours[PAGE / sizeof(uint64_t)], theirs[PAGE / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT(goal->ignored_pages); i++)
        if (goal->ignored_pages[i] == align_down(start, PAGE))
            return 0;
    size_t size = min_u64(live_read(replay->replica.pid, start, ours, end - start),
                          live_read(goal->reference.pid, start, theirs, end - start));
    for (size_t i = 0; i < size / sizeof *ours; i++)
        if (ours[i] != theirs[i])
            return start + i * sizeof *ours;
    return 0;
}

// Whatever counts a loop's turns lies in a page that the replica has written, and so has to itself.
static uint64_t difference_in(const struct replay *replay, int pagemap, uint64_t start,
                              uint64_t end)
{
    uint64_t entries[BATCH], found = 0;
    for (uint64_t at = start; at < end && !found; at += BATCH * PAGE) {
        size_t count = min_u64(BATCH, (end - at) / PAGE);
        if (file_read_at(pagemap, at / PAGE * sizeof *entries, entries, count * sizeof *entries) ==
            0)
            memset(entries, 0xff, sizeof entries);
        for (size_t i = 0; i < count && !found; i++)
            if (entries[i] >> OWN_PAGE_BIT & 1)
                found = first_difference(replay, at + i * PAGE, at + (i + 1) * PAGE);
    }
    return found;
}

static uint64_t find_difference(const struct replay *replay)
{
    uint64_t sp = align_down(replay->cpu.sp - STACK_RED_ZONE, sizeof sp), found = 0;
    SCRATCH_ARENA(scratch);
    struct live_process live = {.tid = replay->from->next->reference.pid};
    live_read_mappings(&scratch, &live);
    const struct mapping *stack = snapshot_mapping_at(&live.snapshot, sp);
    for (uint64_t at = sp; !found && stack && at < min_u64(stack->end, sp + STACK_PART);
         at = align_down(at, PAGE) + PAGE)
        found = first_difference(replay, at, align_down(at, PAGE) + PAGE);
    int pagemap = open(proc_path(replay->replica.pid, "pagemap").text, O_RDONLY | O_CLOEXEC);
    vector_for_each (mapping, &live.snapshot.mappings) {
        // Under the stack pointer there may be a signal's frame.
        uint64_t start = mapping == stack ? align_up(sp, PAGE) : mapping->start;
        if (!found && mapping->access & MAY_WRITE && mapping->end - start < largest_mapping)
            found = difference_in(replay, pagemap, start, mapping->end);
    }
    if (pagemap >= 0)
        close(pagemap);
    return found;
}

bool replay_is_like_reference(struct replay *replay)
{
    struct tripwire_tests *tests = &replay->goal_tests;
    int reference = replay->from->next->reference.pid;
    struct tripwire_test test = {.address = reference ? find_difference(replay) : 0};
    if (!test.address)
        return true;
    live_read(reference, test.address, &test.value, sizeof test.value);
    if (tests->count == TRIPWIRE_TESTS)
        tests->count = GENERAL_REGISTERS;
    tests->all[tests->count++] = test;
    replay_unpatch(replay);
    return false;
}
