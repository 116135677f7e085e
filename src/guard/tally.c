#include "guard/tally.h"

#include "guard/heap.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct guard_tallies *shared;
static struct guard_tally unshared, *own_row = &unshared;

// The calls are bare, since another preloaded library may wrap them and not be ready.
static struct guard_tallies *map_tallies(const char *path)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct guard_tallies *all = MAP_FAILED;
    uint64_t magic = 0;
    if (syscall(SYS_pread64, fd, &magic, sizeof magic, 0) > 0 && magic == GUARD_MAGIC)
        all = mmap(NULL, sizeof *all, PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, 0);
    syscall(SYS_close, fd);
    if (all == MAP_FAILED)
        return NULL;
    madvise(all, sizeof *all, MADV_DONTDUMP);
    return all;
}

static void take_row(uint64_t row)
{
    own_row = shared && row < GUARD_TALLY_ROWS ? &shared->rows[row] : &unshared;
    own_row->guarded = heap.tally.guarded;
    own_row->unguarded = heap.tally.unguarded;
    own_row->events = heap.tally.events;
}

void tally_share(const char *path, uint64_t row)
{
    shared = map_tallies(path);
    take_row(row);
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
