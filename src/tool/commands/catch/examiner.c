// The handler's child that reads the process, without root's rights.
#include "engine/base/file.h"
#include "engine/base/map.h"
#include "tool/commands/catch/handler.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/explain/examine.h"
#include "tool/support/must.h"
#include "tool/target/bundle/small_core.h"
#include "tool/target/dump/core.h"
#include "tool/target/dump/live_proc.h"

#include <unistd.h>

// The snapshot's callback has no argument to find it by.
static const struct dying_process *examined;

static const char *descriptor_path(struct arena *arena, int fd)
{
    return arena_printf(arena, "/proc/self/fd/%d", fd);
}

static int open_mapping(const struct snapshot *snapshot, const struct mapping *mapping)
{
    SCRATCH_ARENA(scratch);
    vector_for_each (file, &examined->files)
        if (file->start == mapping->start)
            return file_open(NULL, descriptor_path(&scratch, file->fd), NULL);
    return -1;
}

// A core has the ids that a container knows, and only the main thread's name.
static void name_threads(struct arena *arena, struct snapshot *snapshot, int pid)
{
    struct map by_core_id = {0};
    vector_for_each (thread, &snapshot->threads)
        must(map_put(arena, &by_core_id, (uint64_t)thread->id, thread));
    snapshot->inner_pid = snapshot->pid == pid ? 0 : snapshot->pid;
    snapshot->pid = pid;
    id_list threads = proc_threads(arena, pid);
    vector_for_each (tid, &threads) {
        int inner_id = snapshot->inner_pid ? proc_inner_id(*tid) : 0;
        struct thread_state *thread = map_get(&by_core_id, (uint64_t)(inner_id ?: *tid));
        if (thread) {
            thread->id = *tid;
            thread->inner_id = inner_id;
            thread->name = proc_name(arena, *tid);
        }
    }
}

static struct snapshot *open_snapshot(struct arena *arena, const struct dying_process *process)
{
    struct core_input input;
    bool has_input = core_input_from_kernel(STDIN_FILENO, process->memory, &input, NULL);
    dup2(STDOUT_FILENO, STDIN_FILENO); // before any file can hang us, and the process with us
    struct snapshot *snapshot = has_input ? core_read(arena, &input, NULL, NULL) : NULL;
    if (!snapshot || process->memory < 0)
        return snapshot;
    examined = process;
    snapshot->open_mapping = open_mapping;
    snapshot->root = process->root >= 0 ? descriptor_path(arena, process->root) : NULL;
    snapshot->is_saved = !input.whole_size;
    name_threads(arena, snapshot, process->pid);
    return snapshot;
}

// An address that is merely not mapped gives an error rather than the end of the file.
static bool was_killed(const struct snapshot *snapshot, const struct dying_process *process)
{
    return !snapshot->is_saved && pread(process->memory, &(char){0}, 1, 0) == 0;
}

static bool put(int fd, struct bytes bytes)
{
    return write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size;
}

void examiner_run(const struct dying_process *process, const struct examine_options *options,
                  struct handover handover)
{
    SCRATCH_ARENA(arena);
    struct snapshot *snapshot = open_snapshot(&arena, process);
    struct report_process *report = snapshot ? examine(&arena, snapshot, options, NULL) : NULL;
    if (!report)
        return;
    report->started_by = proc_name(&arena, proc_status_number(process->pid, "PPid"));
    if (was_killed(snapshot, process))
        must_push(&arena, &report->incomplete,
                  PHRASE("killed-while-read", "it was killed while its memory was being read"));
    if (process->forbids_cores)
        must_push(&arena, &report->incomplete,
                  PHRASE("cores-forbidden", "its hard limit on core size is 0, so neither its "
                                            "values nor a core were kept"));
    struct crash_label label;
    struct bytes json = report_folder_prepare(
        &arena, report, process->forbids_cores ? REDACT_VALUES : REDACT_NOTHING, &label);
    char byte;
    if (!put(handover.report, json) ||
        !put(handover.channel, (struct bytes){(const uint8_t *)&label, sizeof label}) ||
        process->forbids_cores || read(handover.channel, &byte, 1) != 1)
        return;
    const struct core_pages *core = small_core_take(&arena, snapshot, 0, examine, options);
    if (!core->problem && !was_killed(snapshot, process) &&
        put(handover.core, core_pages_join(&arena, core)))
        put(handover.channel, (struct bytes){(const uint8_t *)&byte, 1});
}
