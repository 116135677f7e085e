#include "guard/tally.h"

#include "guard/addresses.h"
#include "guard/kernel.h"
#include "guard/locking.h"

#include <fcntl.h>
#include <unistd.h>

enum { TALLY_SHARE = 16 }; // of all that the guard may map

static struct guard_tallies *shared;
static uint64_t mapped_rows;
static struct guard_tally unshared, *own_row = &unshared;

static uint64_t rows_within(uint64_t share)
{
    return min_u64(share / TALLY_SHARE / sizeof unshared, GUARD_TALLY_ROWS);
}

static size_t mapped_size(void)
{
    return align_up(offsetof(struct guard_tallies, rows) + mapped_rows * sizeof unshared,
                    heap.page_size);
}

static struct guard_tallies *map_tallies(const char *path)
{
    long fd =
        KERNEL_CALL(SYS_openat, AT_FDCWD, (long)path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    mapped_rows = rows_within(addresses_share());
    size_t size = mapped_size();
    long all = -1;
    uint64_t magic = 0;
    if (KERNEL_CALL(SYS_read, fd, (long)&magic, sizeof magic) > 0 && magic == GUARD_MAGIC)
        all = KERNEL_CALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    KERNEL_CALL(SYS_close, fd);
    if (all == -1)
        return NULL;
    kernel_advise((uintptr_t)all, size, MADV_DONTDUMP);
    addresses_count(size);
    locking_exempt((uintptr_t)all, size);
    return (struct guard_tallies *)all;
}

static void take_row(uint64_t row)
{
    own_row = shared && row < mapped_rows ? &shared->rows[row] : &unshared;
    own_row->guarded = heap.tally.guarded;
    own_row->unguarded = heap.tally.unguarded;
    own_row->events = heap.tally.events;
}

void tally_share(const char *path, uint64_t row)
{
    shared = map_tallies(path);
    take_row(row);
}

void tally_fit(uint64_t share)
{
    if (own_row == &unshared)
        return;
    size_t old_size = mapped_size();
    uint64_t needed = (uint64_t)(own_row - shared->rows) + 1;
    mapped_rows = min_u64(mapped_rows, max_u64(rows_within(share), needed));
    addresses_unmap((uintptr_t)shared + mapped_size(), old_size - mapped_size());
    locking_exempt((uintptr_t)shared, mapped_size());
}

void tally_after_fork(void)
{
    uint32_t program = own_row->program;
    heap.tally.guarded = heap.tally.unguarded = 0;
    take_row(shared ? __atomic_fetch_add(&shared->taken, 1, __ATOMIC_RELAXED) : 0);
    own_row->pid = getpid();
    own_row->program = program;
}

void tally_guarded_block(void)
{
    __atomic_fetch_add(&heap.tally.guarded, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&own_row->guarded, 1, __ATOMIC_RELAXED);
}

void tally_unguarded_blocks(uint64_t count)
{
    __atomic_fetch_add(&heap.tally.unguarded, count, __ATOMIC_RELAXED);
    __atomic_fetch_add(&own_row->unguarded, count, __ATOMIC_RELAXED);
}

void tally_note(enum guard_event event)
{
    __atomic_fetch_or(&heap.tally.events, event, __ATOMIC_RELAXED);
    __atomic_fetch_or(&own_row->events, event, __ATOMIC_RELAXED);
}
