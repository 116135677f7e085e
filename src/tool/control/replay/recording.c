#include "tool/control/replay/recording.h"

#include "engine/base/file.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <stdlib.h>

enum { MOST_BARRIERS = 400, MOST_SPARES = 32, MEMINFO_SIZE = 256, SMALL_KIB = 32 << 10 };
enum { MOST_IN_ALL = 1000, MOST_ANCESTORS = 16, FEW_CHECKPOINTS = 8 };

// Of all recordings. Each is a process, and counts against the limits that the command has too.
static size_t checkpoints_in_all;

struct recording *recording_new(struct recording *parent)
{
    struct recording *recording = must(calloc(1, sizeof *recording));
    recording->users = 1;
    size_t ancestors = 0;
    for (const struct recording *each = parent; each; each = each->parent)
        ancestors++;
    recording->has_lost_start = ancestors > MOST_ANCESTORS; // or none of them could ever be let go
    if (parent && !recording->has_lost_start) {
        recording->parent = parent;
        parent->users++;
        recording->parent_stretches = parent->stretches.count;
    }
    return recording;
}

void recording_release(struct recording *recording)
{
    while (recording && --recording->users == 0) {
        struct recording *parent = recording->parent;
        vector_for_each (checkpoint, &recording->checkpoints)
            replica_end(&checkpoint->replica);
        checkpoints_in_all -= recording->checkpoints.count;
        arena_release(&recording->arena);
        free(recording);
        recording = parent;
    }
}

static void drop(struct recording *recording, size_t index)
{
    struct checkpoint *all = recording->checkpoints.items;
    replica_end(&all[index].replica);
    checkpoints_in_all--;
    memmove(all + index, all + index + 1, (--recording->checkpoints.count - index) * sizeof *all);
}

// The one whose loss leaves the shortest gap; 0 if there is none.
static size_t least_useful_spare(const struct recording *recording)
{
    const struct checkpoint *all = recording->checkpoints.items;
    size_t best = 0;
    for (size_t i = 1; i + 1 < recording->checkpoints.count; i++)
        if (!all[i].is_barrier &&
            (!best || all[i + 1].time - all[i - 1].time < all[best + 1].time - all[best - 1].time))
            best = i;
    return best;
}

static void drop_oldest(struct recording *recording)
{
    do
        drop(recording, 0);
    while (recording->checkpoints.count > 1 && !recording->checkpoints.items[0].is_at_start);
    recording->has_lost_start = true;
}

// A checkpoint may come to cost as much as the process does.
static bool memory_is_short(int pid)
{
    SCRATCH_ARENA(scratch);
    long size = proc_status_number(pid, "RssAnon");
    struct bytes text;
    if (size < SMALL_KIB || !file_read(&scratch, NULL, "/proc/meminfo", MEMINFO_SIZE, &text, NULL))
        return false;
    const char *available = strstr((const char *)text.data, "MemAvailable:");
    return available && strtol(strchr(available, ':') + 1, NULL, 10) < 4 * size;
}

void recording_add_checkpoint(struct recording *recording, struct checkpoint checkpoint)
{
    must_push(&recording->arena, &recording->checkpoints, checkpoint);
    size_t barriers = 0, count = recording->checkpoints.count;
    vector_for_each (each, &recording->checkpoints)
        barriers += each->is_barrier;
    bool is_short = memory_is_short(checkpoint.replica.pid);
    is_short |= ++checkpoints_in_all > MOST_IN_ALL && count > FEW_CHECKPOINTS;
    size_t spare = is_short || count - barriers > MOST_SPARES ? least_useful_spare(recording) : 0;
    if (spare)
        drop(recording, spare);
    else if (barriers > MOST_BARRIERS || (is_short && barriers > 2))
        drop_oldest(recording);
}
