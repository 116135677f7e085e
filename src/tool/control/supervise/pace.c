#include "tool/control/supervise/pace.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/parallel.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { FILE_LIMIT = 256, SHORTEST_FLOOD = 16 };
static const double quick_succession = 0.001, load_check_interval = 0.005; // seconds

static const char *read_line(struct arena *arena, const char *path)
{
    struct bytes text;
    return file_read(arena, NULL, path, FILE_LIMIT, &text, NULL) ? (const char *)text.data : NULL;
}

static int usable_processors(struct arena *arena)
{
    const char *quota = read_line(arena, "/sys/fs/cgroup/cpu.max");
    return quota && !text_starts_with(quota, "max") ? 1 : (int)parallel_cpu_count();
}

// Ourselves included. The line is like "0.1 0.2 0.3 2/345 6789".
static long runnable_threads(struct arena *arena)
{
    const char *field = read_line(arena, "/proc/loadavg");
    for (int i = 0; i < 3 && field; i++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) : LONG_MAX;
}

void pace_note_event(struct pace *pace, int tid, int status)
{
    double now = monotonic_seconds();
    bool goes_on = WIFSTOPPED(status) && status >> 16 == 0 && tid == pace->flooding_thread &&
                   now - pace->last_event < quick_succession;
    pace->flood_length = goes_on ? (int)min_u64(pace->flood_length + 1, SHORTEST_FLOOD) : 0;
    pace->flooding_thread = tid;
    if (pace->flood_length == SHORTEST_FLOOD)
        pace->poll_until = now + quick_succession;
    pace->last_event = now;
}

bool pace_should_poll(struct pace *pace)
{
    double now = monotonic_seconds();
    if (now > pace->poll_until)
        return false;
    if (now > pace->spare_known_until) {
        SCRATCH_ARENA(scratch);
        if (!pace->processors)
            pace->processors = usable_processors(&scratch);
        pace->has_spare_processor =
            pace->processors > 1 && runnable_threads(&scratch) <= pace->processors;
        pace->spare_known_until = now + load_check_interval;
    }
    if (pace->has_spare_processor)
        sched_yield(); // the process that we just resumed may be queued behind us
    return pace->has_spare_processor;
}
