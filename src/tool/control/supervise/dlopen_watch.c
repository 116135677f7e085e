#include "tool/control/supervise/dlopen_watch.h"

#include "engine/base/text.h"
#include "tool/control/supervise/backtrace.h"
#include "tool/control/supervise/failed_exec.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/loader/binary.h"

#include <math.h>
#include <unistd.h>

enum {
    WRITES_BEFORE_MENTION = 128, // on standard error; and more, the longer the process has run
    OTHER_WRITE_WEIGHT = 12,
    WRITES_A_MILLISECOND = 4,
    WRITES_AFTER_MENTION = 3072,
    WRITE_LIMIT = 64 << 10, // of which the end is read
    PIECE_LIMIT = 16,
    OBJECT_LIMIT = 2048,
    FAILURES_PER_ARENA = 256,
};
// In a row. Each dlsym that fails is a formatted error.
static const int free_hits[] = {[SITE_PLAIN_ERROR] = 20, [SITE_FORMATTED_ERROR] = 48};
static const double rest_time = 0.012;    // seconds
static const double time_per_hit = 0.001; // seconds; some thirty times what a hit costs

void dlopen_watch_begin(struct observer *observer, struct dlopen_watch *watch, struct task *task,
                        struct loader_layout *layout)
{
    uint64_t base = loader_view_find(task->tid, layout);
    for (size_t i = 0; base && i < LOADER_SITES; i++) {
        watch->sites[i].address = base + layout->sites[i];
        if (observer_break_at(observer, task->process, watch->sites[i].address, NULL))
            watch->debug = base + layout->debug;
    }
}

void dlopen_watch_inherit(struct dlopen_watch *watch, const struct dlopen_watch *parent)
{
    watch->debug = parent->debug;
    watch->writev = parent->writev;
    memcpy(watch->sites, parent->sites, sizeof watch->sites);
    memcpy(watch->output_sites, parent->output_sites, sizeof watch->output_sites);
}

static void stop_listening(struct observer *observer, struct dlopen_watch *watch,
                           struct process *process)
{
    watch->writes_to_follow = 0;
    for (size_t i = 0; i < OUTPUT_SITES && watch->output_sites[i]; i++)
        observer_unbreak(observer, process, watch->output_sites[i]);
}

// Before glibc 2.34, libpthread has a `write` of its own.
static void find_output_sites(struct dlopen_watch *watch, int tid)
{
    SCRATCH_ARENA(scratch);
    size_t count = 0;
    linked_objects objects = loader_view_objects(&scratch, tid, watch->debug, OBJECT_LIMIT);
    vector_for_each (object, &objects) {
        if (!word_is_listed(path_base_name(object->path), "libc.so.6 libpthread.so.0"))
            continue;
        const struct elf *elf = elf_open(&scratch, proc_path(tid, "root").text, object->path, NULL);
        for (int is_writev = 0; elf && is_writev < 2 && count < OUTPUT_SITES; is_writev++) {
            struct symbol symbol = elf_export_named(elf, is_writev ? "writev" : "write");
            uint8_t code[SITE_CODE_SIZE]; // the file may have been replaced since
            uint64_t address = object->bias + symbol.address;
            if (!symbol.address || live_read(tid, address, code, sizeof code) != sizeof code ||
                !bytes_equal(bytes_clip(elf_bytes_at(elf, symbol.address), 0, sizeof code),
                             (struct bytes){code, sizeof code}))
                continue;
            watch->output_sites[count++] = address;
            watch->writev = is_writev ? address : watch->writev;
        }
    }
}

static void listen_to_output(struct observer *observer, struct dlopen_watch *watch,
                             struct process *process, int tid)
{
    if (watch->writes_to_follow) {
        watch->writes_to_follow = (unsigned)max_u64(watch->writes_to_follow, WRITES_BEFORE_MENTION);
        return;
    }
    if (watch->words.is_final)
        return;
    if (!watch->output_sites[0])
        find_output_sites(watch, tid);
    double earned = (monotonic_seconds() - process->start_time) * 1000 * WRITES_A_MILLISECOND;
    watch->writes_to_follow = WRITES_BEFORE_MENTION + (unsigned)fmin(earned, WRITES_AFTER_MENTION);
    for (size_t i = 0; i < OUTPUT_SITES && watch->output_sites[i]; i++)
        observer_break_at(observer, process, watch->output_sites[i], NULL);
}

static void note_reads(struct dlopen_watch *watch, int pid, int tid)
{
    watch->speaker = tid;
    watch->reads = thread_io_count(pid, tid, "syscr");
}

// The failure's strings are in the watch's arena.
static void keep(struct dlopen_watch *watch, struct kept_failure failure,
                 struct failure_names names)
{
    if (watch->failure_count == KEPT_FAILURES) {
        watch->words.is_final &= watch->words.failure-- > 0;
        watch->failure_count--;
        memmove(watch->failures, watch->failures + 1, watch->failure_count * sizeof failure);
        memmove(watch->names, watch->names + 1, watch->failure_count * sizeof names);
    }
    watch->failures[watch->failure_count] = failure;
    watch->names[watch->failure_count++] = names;
    if (!watch->words.is_final) // it has gone on since its last words
        watch->words = (struct last_words){0};
}

static void make_room(struct dlopen_watch *watch)
{
    if (++watch->total % FAILURES_PER_ARENA)
        return;
    arena_release(&watch->arena);
    watch->failure_count = 0;
    watch->words = (struct last_words){0};
}

void dlopen_watch_expect(struct observer *observer, struct dlopen_watch *watch,
                         struct process *process, const char *program)
{
    if (!watch->debug)
        return;
    make_room(watch);
    listen_to_output(observer, watch, process, LIST_FIRST(&process->tasks)->tid);
    keep(watch, (struct kept_failure){0},
         (struct failure_names){.file = must(arena_strdup(&watch->arena, program))});
    watch->speaker = 0;
}

static const char *name_in_output(const char *path)
{
    return *path_base_name(path) ? path_base_name(path) : NULL;
}

static void at_error(struct observer *observer, struct dlopen_watch *watch, struct task *task,
                     const struct live_registers *registers, enum loader_site site)
{
    if (site == SITE_FORMATTED_ERROR)
        watch->last_lookup = *registers;
    struct dlopen_call call = loader_view_dlopen_call(registers);
    if (!call.name)
        return;
    make_room(watch);
    struct kept_failure failure = {.name = loader_view_string(&watch->arena, task->tid, call.name),
                                   .caller = call.caller,
                                   .complaint =
                                       loader_view_complaint(&watch->arena, registers, site)};
    if (!failure.name || !failure.complaint.kind)
        return;
    listen_to_output(observer, watch, task->process, task->tid);
    keep(watch, failure,
         (struct failure_names){.file = name_in_output(failure.name),
                                .other_file = name_in_output(failure.complaint.object),
                                .detail = failure.complaint.detail});
    note_reads(watch, task->process->pid, task->tid);
}

static void read_output(struct dlopen_watch *watch, int tid, int fd, uint64_t address,
                        uint64_t size)
{
    uint8_t text[WRITE_LIMIT];
    size_t wanted = min_u64(size, sizeof text);
    size_t got = live_read(tid, address + size - wanted, text, wanted);
    last_words_read(&watch->words, watch->names, watch->failure_count, fd,
                    (struct bytes){text, got});
}

// Python prints an exception that nothing has handled after the script's code has returned.
static bool is_in_script(const struct live_registers *registers)
{
    enum { SCRIPT_DEPTH = 128 };
    struct backtrace trace;
    backtrace_open(&trace, registers, SCRIPT_DEPTH);
    bool is_found = false;
    for (const struct frame *frame; !is_found && (frame = backtrace_next(&trace));)
        is_found = text_equal(backtrace_symbol(&trace, frame), "PyEval_EvalCode");
    backtrace_close(&trace);
    return is_found;
}

static void at_output(struct observer *observer, struct dlopen_watch *watch, struct task *task,
                      const struct live_registers *registers)
{
    if (watch->writes_to_follow <= OTHER_WRITE_WEIGHT) {
        watch->failure_count = watch->words.is_final ? watch->failure_count : 0;
        if (task->process->breakpoints->users == 1 ||
            watch->writes_to_follow) // not for a vforked child
            stop_listening(observer, watch, task->process);
        return;
    }
    int fd = (int)function_argument(registers, 0);
    watch->writes_to_follow -= fd == STDERR_FILENO ? 1 : OTHER_WRITE_WEIGHT;
    uint64_t address = function_argument(registers, 1), size = function_argument(registers, 2);
    uint64_t pieces[PIECE_LIMIT][2] = {{address, size}};
    size_t count =
        live_pc(registers) != watch->writev
            ? 1
            : live_read(task->tid, address, pieces, min_u64(size, PIECE_LIMIT) * sizeof *pieces) /
                  sizeof *pieces;
    unsigned mentions = watch->words.mention_count;
    for (size_t i = 0; i < count; i++)
        read_output(watch, task->tid, fd, pieces[i][0], pieces[i][1]);
    if (watch->words.is_final) {
        stop_listening(observer, watch, task->process);
    } else if (watch->words.mention_count != mentions) {
        watch->writes_to_follow = mentions ? watch->writes_to_follow : WRITES_AFTER_MENTION;
        watch->is_told_by_script = watch->words.is_in_trace && is_in_script(registers);
        if (fd == STDERR_FILENO) // what goes elsewhere may have been said long before
            note_reads(watch, task->process->pid, task->tid);
    }
}

void dlopen_watch_at_breakpoint(struct observer *observer, struct dlopen_watch *watch,
                                struct task *task, const struct live_registers *registers)
{
    for (enum loader_site i = 0; i < LOADER_SITES; i++) {
        struct watched_site *site = &watch->sites[i];
        if (live_pc(registers) != site->address)
            continue;
        at_error(observer, watch, task, registers, i);
        double now = monotonic_seconds();
        site->credit_time =
            fmax(site->credit_time, now - free_hits[i] * time_per_hit) + time_per_hit;
        site->rests = site->credit_time > now;
        if (site->rests)
            observer_unbreak(observer, task->process, site->address);
        return;
    }
    at_output(observer, watch, task, registers);
}

double dlopen_watch_wake(struct observer *observer, struct dlopen_watch *watch,
                         struct process *process)
{
    double pause = INFINITY;
    for (struct watched_site *site = watch->sites; site < watch->sites + LOADER_SITES; site++) {
        if (!site->rests)
            continue;
        double left = site->credit_time + rest_time - monotonic_seconds();
        site->rests = left > 0;
        if (site->rests)
            pause = fmin(pause, left);
        else
            observer_break_at(observer, process, site->address, NULL);
    }
    return pause;
}

// A thread that has read anything since has gone on with its work.
static bool speaker_has_gone_on(const struct dlopen_watch *watch, const struct process *process)
{
    process_for_each_task (task, process)
        if (task->tid == watch->speaker)
            return thread_io_count(process->pid, task->tid, "syscr") > watch->reads;
    return false;
}

const struct kept_failure *dlopen_watch_conclude(struct dlopen_watch *watch,
                                                 const struct process *process)
{
    struct last_words *words = &watch->words;
    if (!watch->failure_count)
        return NULL;
    last_words_finish(words, watch->names, watch->failure_count);
    return words->is_final || (words->mention && !speaker_has_gone_on(watch, process))
               ? &watch->failures[words->failure]
               : NULL;
}

struct kept_failure dlopen_watch_fatal_lookup(struct dlopen_watch *watch, int tid)
{
    if (watch->last_lookup.tid != tid || watch->sites[SITE_FORMATTED_ERROR].rests)
        return (struct kept_failure){0};
    struct loader_complaint complaint =
        loader_view_complaint(&watch->arena, &watch->last_lookup, SITE_FORMATTED_ERROR);
    return (struct kept_failure){.name = complaint.object, .complaint = complaint};
}

struct dlopen_cause dlopen_watch_explain(struct arena *arena, const struct dlopen_watch *watch,
                                         const struct kept_failure *kept, int tid)
{
    SCRATCH_ARENA(scratch);
    struct dlopen_failure failure = {.name = kept->name,
                                     .complaint = kept->complaint,
                                     .program = proc_link(&scratch, tid, "exe"),
                                     .environment = proc_words(&scratch, tid, "environ").items,
                                     .folder = proc_link(&scratch, tid, "cwd")};
    linked_objects objects = loader_view_objects(&scratch, tid, watch->debug, OBJECT_LIMIT);
    uint64_t nearest = UINT64_MAX;
    vector_for_each (object, &objects) {
        bool is_library = text_contains(object->path, "/");
        if (is_library)
            must_push(&scratch, &failure.libraries, object->path);
        if (kept->caller >= object->bias && kept->caller - object->bias < nearest) {
            nearest = kept->caller - object->bias;
            failure.caller = is_library ? object->path : NULL;
        }
    }
    return failure.program ? dlopen_failure_explain(arena, &failure) : (struct dlopen_cause){0};
}
