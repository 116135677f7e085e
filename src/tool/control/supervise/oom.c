#include "tool/control/supervise/oom.h"

#include "engine/base/file.h"

#include <stdlib.h>

enum { VMSTAT_LIMIT = 64 << 10 };

void oom_watch_start(struct oom_watch *watch)
{
    static const char label[] = "\noom_kill ";
    SCRATCH_ARENA(scratch);
    struct bytes text;
    const char *line = file_read(&scratch, NULL, "/proc/vmstat", VMSTAT_LIMIT, &text, NULL)
                           ? strstr((const char *)text.data, label)
                           : NULL;
    watch->kills = line ? strtoul(line + sizeof label - 1, NULL, 10) : 0;
}

bool oom_watch_fired(struct oom_watch *watch)
{
    unsigned long before = watch->kills;
    oom_watch_start(watch);
    return watch->kills > before;
}
