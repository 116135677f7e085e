#include "tool/target/dump/live_memory.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/target/dump/live_proc.h"

#include <stdlib.h>
#include <unistd.h>

enum { NUMBER_LIMIT = 64 };

// The number after a label, at the start of a line. "unlimited" and "max" give 0.
static uint64_t number_after(struct bytes text, const char *label)
{
    const char *line = text.size ? strstr((const char *)text.data, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

// In a container the mount may be the group itself, so each folder on the way up is tried.
static uint64_t least_limit(struct arena *arena, const char *mount, char *group, const char *name)
{
    uint64_t least = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        struct bytes text;
        if (file_read(arena, NULL, arena_printf(arena, "%s%s/%s", mount, group, name), NUMBER_LIMIT,
                      &text, NULL))
            least = min_u64(least, number_after(text, "") ?: UINT64_MAX);
    }
    return least;
}

static uint64_t cgroup_limit(struct arena *arena, int tid)
{
    struct bytes groups = proc_read(arena, tid, "cgroup");
    char *rest = groups.size ? arena_strdup(arena, (const char *)groups.data) : NULL;
    uint64_t least = UINT64_MAX;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *group = strchr(line, '/');
        if (!group || text_contains(group, "/..")) // it lies outside our namespace
            continue;
        if (text_starts_with(line, "0::"))
            least = min_u64(least, least_limit(arena, "/sys/fs/cgroup", group, "memory.max"));
        else if (text_contains(line, ":memory:/"))
            least = min_u64(
                least, least_limit(arena, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
    return least;
}

struct memory_use live_memory_use(int tid)
{
    SCRATCH_ARENA(scratch);
    struct bytes status = proc_read(&scratch, tid, "status");
    struct bytes limits = proc_read(&scratch, tid, "limits");
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t group = cgroup_limit(&scratch, tid);
    return (struct memory_use){
        .resident = number_after(status, "\nVmRSS:") << 10,
        .peak_resident = number_after(status, "\nVmHWM:") << 10,
        .swapped = number_after(status, "\nVmSwap:") << 10,
        .address_space = number_after(status, "\nVmSize:") << 10,
        .data = number_after(status, "\nVmData:") << 10,
        .address_space_limit = number_after(limits, "\nMax address space"),
        .data_limit = number_after(limits, "\nMax data size"),
        .cgroup_limit = group < machine ? group : 0,
        .machine = machine,
    };
}
