#include "tool/control/supervise/panics.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/control/supervise/backtrace.h"
#include "tool/control/supervise/session.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <stdlib.h>

enum {
    LIBRARY_LIMIT = 256,
    STACK_COPY = 256 << 10,
    ROUTINE_STACK_COPY = 32 << 10,
    EARLY_PANICS = 32,
    EXCEPTION_WORDS = 12,
    MESSAGE_LIMIT = 2048,
    // Two frames that clean up, lang_start_internal, main and three of the C library.
    RUNTIME_CATCH_DEPTH = 7,
};

// `mapping` may be the one that holds the sites.
static bool watch_in(struct tracing *session, struct task *task, const struct panic_sites *sites,
                     const struct mapping *mapping)
{
    uint64_t into = sites->text_offset - mapping->file_offset;
    if (!sites->count || into >= mapping->end - mapping->start)
        return false;
    struct panic_watch *watch = &task->process->panics;
    watch->sites = sites;
    watch->text = mapping->start + into;
    for (size_t i = 0; i < sites->count; i++)
        observer_break_at(&session->panic_observer, task->process, watch->text + sites->offsets[i],
                          NULL);
    return true;
}

static const struct snapshot *read_mappings(struct arena *arena, int tid)
{
    struct live_process *live = must(arena_new(arena, struct live_process));
    live->tid = tid;
    live_read_mappings(arena, live);
    return &live->snapshot;
}

void panics_at_exec(struct tracing *session, struct task *task)
{
    SCRATCH_ARENA(scratch);
    const struct panic_sites *sites = panic_sites_of(&session->scratch, &session->panic_site_files,
                                                     proc_path(task->tid, "exe").text);
    task->process->panics.is_rust = sites->is_rust;
    task->process->panics.is_unwatched = sites->is_rust && sites->is_unknown;
    if ((sites->count || sites->loads_std) &&
        !observer_begin_unasked(&session->panic_observer, task, 0)) {
        task->process->panics.is_unwatched = true;
        return;
    }
    task->process->panics.closes_to_follow = sites->loads_std ? LIBRARY_LIMIT : 0;
    if (!sites->count)
        return;
    const char *path = proc_link(&scratch, task->tid, "exe");
    const struct snapshot *snapshot = read_mappings(&scratch, task->tid);
    vector_for_each (mapping, &snapshot->mappings)
        if (mapping->access & MAY_EXECUTE && mapping->path &&
            text_starts_with(path, mapping->path) && watch_in(session, task, sites, mapping))
            return;
}

// The loader closes a library once it has mapped it.
void panics_at_close(struct tracing *session, struct task *task)
{
    struct panic_watch *watch = &task->process->panics;
    if (!watch->closes_to_follow)
        return;
    watch->closes_to_follow--;
    SCRATCH_ARENA(scratch);
    const struct snapshot *snapshot = read_mappings(&scratch, task->tid);
    vector_for_each (mapping, &snapshot->mappings) {
        if (!(mapping->access & MAY_EXECUTE) || !mapping->path ||
            !text_starts_with(path_base_name(mapping->path), "libstd-"))
            continue;
        const char *path =
            arena_printf(&scratch, "%s%s", proc_path(task->tid, "root").text, mapping->path);
        watch->closes_to_follow = 0;
        watch_in(session, task, panic_sites_of(&session->scratch, &session->panic_site_files, path),
                 mapping);
    }
}

static void forget(struct panic *panic)
{
    fault_record_free(panic->record);
    free(panic->message);
}

static void at_throw(struct task *task, const struct live_registers *registers)
{
    struct panic_watch *watch = &task->process->panics;
    if (watch->kept_count == KEPT_PANICS) {
        forget(&watch->kept[0]);
        memmove(watch->kept, watch->kept + 1, --watch->kept_count * sizeof *watch->kept);
    }
    for (struct panic *old = watch->kept; old < watch->kept + watch->kept_count; old++)
        if (old->payload[0] && live_read_word(registers, old->payload[0]) != old->payload_head)
            old->payload[0] = 0;
    struct fault_record *record = fault_record_take(
        registers, watch->count++ < EARLY_PANICS ? STACK_COPY : ROUTINE_STACK_COPY);
    record->has_run_on = true;
    // The main thread's panics are a class of their own, since one of them may be the last.
    struct fault class = {.code = task->tid == task->process->pid};
    if (imaging_is_due(&task->process->images, &class, 0))
        record->image = imaging_take(task, &class);
    watch->kept[watch->kept_count++] = (struct panic){.record = record};
}

static char *read_text(int tid, uint64_t address, uint64_t length)
{
    size_t size = min_u64(length, MESSAGE_LIMIT);
    char *text = must(calloc(1, size + 1));
    bool is_text = size && length < INT32_MAX && live_read(tid, address, text, size) == size;
    for (size_t i = 0; is_text && i < size; i++)
        is_text = (uint8_t)text[i] >= '\t';
    if (is_text)
        return text;
    free(text);
    return NULL;
}

// A Box<dyn Any> is data and a vtable, which has a destructor, a size and an alignment. A &str is a
// pointer and a length. A String also has a capacity, in an order that has changed.
static char *read_payload(int tid, uint64_t data, uint64_t vtable)
{
    uint64_t type[3], words[3] = {0};
    if (live_read(tid, vtable, type, sizeof type) != sizeof type || type[2] != sizeof *words ||
        type[1] < 2 * sizeof *words || type[1] > sizeof words ||
        live_read(tid, data, words, type[1]) != type[1])
        return NULL;
    if (type[1] < sizeof words)
        return read_text(tid, words[0], words[1]);
    uint64_t address = max_u64(words[0], words[1]), capacity = min_u64(words[0], words[1]);
    return words[2] <= capacity ? read_text(tid, address, words[2]) : NULL;
}

// The exception ends with the payload. Older ones have six private words, and the oldest no canary.
static void read_exception(const struct live_registers *registers, struct panic *panic)
{
    enum { CAUSE = 5, OLDEST_CAUSE = 8, OLDER_CAUSE = 9 };
    uint64_t words[EXCEPTION_WORDS] = {0};
    live_read(registers->tid, panic_site_exception(registers), words, sizeof words);
    if (!panic_is_rust_class(words[0]))
        return;
    const uint64_t *cause = words + (words[CAUSE] ? CAUSE : OLDEST_CAUSE);
    panic->message = read_payload(registers->tid, cause[0], cause[1]);
    if (!panic->message && !words[CAUSE] &&
        (panic->message = read_payload(registers->tid, cause[1], cause[2])))
        cause = words + OLDER_CAUSE;
    memcpy(panic->payload, cause, sizeof panic->payload);
    panic->payload_head = live_read_word(registers, cause[0]);
}

// The runtime calls the program's main through a function that is never inlined. Without names,
// the depth tells.
static bool is_runtimes_catch(const struct live_registers *registers)
{
    struct backtrace trace;
    backtrace_open(&trace, registers, RUNTIME_CATCH_DEPTH * FRAMES_PER_EXPRESSION * 2);
    size_t depth = 0;
    bool is_outside_main = true;
    for (const struct frame *frame; is_outside_main && (frame = backtrace_next(&trace));)
        is_outside_main =
            ++depth <= RUNTIME_CATCH_DEPTH &&
            !text_contains(backtrace_symbol(&trace, frame), "__rust_begin_short_backtrace");
    backtrace_close(&trace);
    return is_outside_main;
}

static void at_catch(struct task *task, const struct live_registers *registers)
{
    struct panic_watch *watch = &task->process->panics;
    struct panic *panic = NULL;
    for (size_t i = 0; i < watch->kept_count; i++)
        if (watch->kept[i].fate == PANIC_UNWINDING && watch->kept[i].record->thread.id == task->tid)
            panic = &watch->kept[i];
    if (!panic)
        return;
    read_exception(registers, panic);
    panic->fate = PANIC_CAUGHT;
    if (task->tid != task->process->pid || live_sp(registers) <= watch->own_catch_sp)
        return;
    if (is_runtimes_catch(registers))
        panic->fate = PANIC_ENDED_MAIN;
    else
        watch->own_catch_sp = live_sp(registers);
}

static void at_site(struct observer *self, struct task *task, struct live_registers *registers,
                    void *data)
{
    enum panic_site_kind kind = panic_site_pass(registers);
    if (kind == PANIC_SITE_THROW)
        at_throw(task, registers);
    else if (kind == PANIC_SITE_CATCH)
        at_catch(task, registers);
}

void panics_observe(struct observer *observer)
{
    *observer = (struct observer){.is_unasked = true, .at_breakpoint = at_site};
}

void panics_clear(struct panic_watch *watch)
{
    while (watch->kept_count)
        forget(&watch->kept[--watch->kept_count]);
}
