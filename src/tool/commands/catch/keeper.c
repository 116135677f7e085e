// The handler's child that writes in the owner's folder. It trusts nothing that the examiner gives.
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/catch/handler.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/explain/bare_crash.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"

#include <unistd.h>

enum { SIZE_LIMIT = 128 << 20 };

static struct bytes take(struct arena *arena, int fd)
{
    size_t size = min_u64(file_size_of(fd), SIZE_LIMIT);
    uint8_t *bytes = must(arena_alloc(arena, size + 1));
    return (struct bytes){bytes, file_read_at(fd, 0, bytes, size)};
}

static struct bytes make_bare_report(struct arena *arena, const struct dying_process *process,
                                     struct crash_label *label)
{
    struct bare_crash bare = {.pid = process->pid,
                              .name = process->name ? process->name : "a process",
                              .command = (const char *const[]){NULL},
                              .fault.signal = process->signal,
                              .gap =
                                  PHRASE("examination-cut-off",
                                         "it could not be examined within the limits on time and "
                                         "memory, so there is no stack")};
    return report_folder_prepare(arena, bare_crash_report(arena, &bare), REDACT_NOTHING, label);
}

// Others may read the kernel's log, so it gets no more than ps would show.
void keeper_run(const struct dying_process *process, const char *folder, struct handover handover)
{
    SCRATCH_ARENA(arena);
    struct crash_label label;
    bool is_examined = read(handover.channel, &label, sizeof label) == sizeof label;
    struct bytes report =
        is_examined ? take(&arena, handover.report) : make_bare_report(&arena, process, &label);
    const char *who =
        arena_printf(&arena, "%s (pid %d)", process->name ?: "a process", process->pid);
    struct filed_crash filed;
    struct error err;
    if (!report_folder_add(&arena, ".", &label, report, &filed, &err)) {
        say("%s crashed, and no report was kept in %s: %s", who, folder,
            message_text(&arena, err.cause));
        return;
    }
    if (filed.repeats)
        return;
    say("%s crashed: inquest show %s/%s.json", who, folder, path_base_name(filed.stem));
    char byte = 1;
    if (write(handover.channel, &byte, 1) == 1 && read(handover.channel, &byte, 1) == 1 &&
        !report_folder_add_core(".", &filed, take(&arena, handover.core), &err))
        say("no core of %s was kept: %s", who, message_text(&arena, err.cause));
}
