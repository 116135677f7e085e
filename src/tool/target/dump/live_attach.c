// Takes the snapshot of a running process. Whatever can be done before or after the stop is.
#include "engine/base/map.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_rewind.h"
#include "tool/target/dump/live_wait.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOCK_REACH = 96,          // to either side of the word that a thread waits on
    STACK_LIMIT = 16 << 20,   // for one stack
    STACK_MARGIN = 32 << 10,  // past a fiber's copy, where a read is taken for one of its stack
    COPY_LIMIT = 256 << 20,   // for all together
    EXPECTED_STACK = 8 << 10, // set aside for each thread ahead of the stop
    LISTING_LIMIT = 64,       // times to look for threads that began meanwhile
    ATTEMPT_LIMIT = 20,       // since an exec at the wrong moment spoils one
    REAPING_INTERVAL_NS = 50 * 1000 * 1000,
};
static const double stop_timeout = 0.5; // seconds; a thread in a disk wait cannot be stopped

struct seized {
    int tid;
    int stop;
    bool was_running, has_broken_wait;
    struct seen_call seen;
    struct vectors vectors;
};

struct attachment {
    struct arena *arena;
    struct live_process *live;
    struct error *err;
    int pid;
    VECTOR(struct seized *) threads;
    struct map known; // every tid that was tried
    id_list refused;
    int refusal;       // the errno
    bool was_replaced; // by an exec or an exit, so that the copies do not belong together
    uint8_t *spare;
    size_t spare_size, copied;
    void (*read_more)(const struct snapshot *snapshot);
    struct memory copying; // keeps what is read through it
};

// Seizing does not stop a thread. Returns whether there was a new one.
static bool seize_new_threads(struct attachment *a)
{
    size_t before = a->threads.count;
    id_list listed = proc_threads(a->arena, a->pid);
    vector_for_each (tid, &listed) {
        if (map_get(&a->known, *tid))
            continue;
        must(map_put(a->arena, &a->known, *tid, a));
        if (live_request(PTRACE_SEIZE, *tid, 0) == 0) {
            struct seized *thread = must(arena_new(a->arena, struct seized));
            thread->tid = *tid;
            must_push(a->arena, &a->threads, thread);
            continue;
        }
        int code = errno;
        if (!proc_has_exited(*tid)) {
            a->refusal = code;
            must_push(a->arena, &a->refused, *tid);
        }
    }
    return a->threads.count > before;
}

static void stop_all(struct attachment *a)
{
    size_t stopped = 0;
    double deadline = monotonic_seconds() + stop_timeout;
    for (int listings = 1;; listings++) {
        for (size_t i = stopped; i < a->threads.count; i++)
            live_request(PTRACE_INTERRUPT, a->threads.items[i]->tid, 0);
        for (; stopped < a->threads.count; stopped++) {
            struct seized *thread = a->threads.items[stopped];
            thread->stop = live_await_stop(thread->tid, deadline);
        }
        if (listings == LISTING_LIMIT || !seize_new_threads(a))
            return;
    }
}

// Touches the pages now, so that the process does not wait for our page faults.
static void prefault_buffer(struct attachment *a)
{
    a->spare_size = min_u64(a->threads.count * EXPECTED_STACK + 1, COPY_LIMIT);
    a->spare = memset(must(arena_alloc(a->arena, a->spare_size)), 0, a->spare_size);
}

static struct bytes copy_memory(struct attachment *a, uint64_t address, size_t size)
{
    if (size > COPY_LIMIT - a->copied)
        return (struct bytes){0};
    uint8_t *copy = a->spare;
    if (size <= a->spare_size) {
        a->spare += size;
        a->spare_size -= size;
    } else {
        copy = must(arena_alloc(a->arena, size));
    }
    a->copied += size;
    size = live_read(a->live->tid, address, copy, size);
    live_keep(a->arena, a->live, address, (struct bytes){copy, size});
    return (struct bytes){copy, size};
}

static size_t read_and_copy(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct bytes copy = copy_memory(CONTAINER_OF(self, struct attachment, copying), address, size);
    if (copy.size)
        memcpy(out, copy.data, copy.size);
    return copy.size;
}

static void copy_more(struct attachment *a)
{
    a->copying.read = read_and_copy;
    a->live->snapshot.memory = &a->copying;
    a->read_more(&a->live->snapshot);
    a->live->snapshot.memory = &a->live->memory;
}

static void copy_stack(struct attachment *a, const struct thread_state *thread)
{
    struct live_stack stack = live_stack_of(&a->live->snapshot, thread);
    size_t size = copy_memory(a, stack.start, min_u64(stack.end - stack.start, STACK_LIMIT)).size;
    struct live_cut cut = {
        .start = align_down(stack.start + size + PAGE - 1, PAGE), // reads are of whole pages
        .end = stack.end,
        .tid = thread->id,
    };
    const struct mapping *mapping = snapshot_mapping_at(&a->live->snapshot, stack.start);
    if (mapping && !stack.is_own)
        cut.end = min_u64(mapping->end, stack.end + STACK_MARGIN);
    if (cut.start < cut.end)
        must_push(a->arena, &a->live->cuts, cut);
}

static void copy_lock(struct attachment *a, uint64_t word)
{
    const struct mapping *mapping = snapshot_mapping_at(&a->live->snapshot, word);
    uint64_t before = mapping ? min_u64(LOCK_REACH, word - mapping->start) : 0;
    copy_memory(a, word - before, before + LOCK_REACH);
}

static void note_restart(struct attachment *a, const struct live_registers *registers)
{
    if (!a->live->stretched_wait)
        a->live->stretched_wait = live_wait_timeout(registers).seconds >= NOTICEABLE_TIMEOUT;
}

static void copy_thread(struct attachment *a, struct seized *thread)
{
    struct live_registers registers;
    if (thread->stop == STOP_LATE)
        live_add_unstopped_thread(a->arena, a->live, thread->tid);
    if (thread->stop < 0 || !live_registers_read(thread->tid, &registers))
        return;
    struct thread_state state;
    live_thread_state(&registers, &thread->vectors, &state);
    must_push(a->arena, &a->live->snapshot.threads, state);
    if (live_call(&registers) == CALL_FUTEX)
        copy_lock(a, live_argument(&registers, 0));
    thread->was_running = !live_was_waiting(&registers);
    thread->has_broken_wait = live_wait_is_broken(&registers);
    if (live_restart_call(&registers))
        note_restart(a, &registers);
}

// As late as can be, since a signal that comes afterwards will not end the wait.
static void mend_wait(struct attachment *a, const struct seized *thread)
{
    struct live_registers registers;
    if (!live_registers_read(thread->tid, &registers) || live_handler_is_due(thread->tid))
        return;
    if (live_rewind_call(&registers, &thread->seen))
        note_restart(a, &registers);
    else
        a->live->broke_wait = true;
}

static void detach_all(struct attachment *a)
{
    for (size_t i = a->threads.count; i-- > 0;) {
        struct seized *thread = a->threads.items[i];
        if (thread->stop == STOP_LATE)
            thread->stop = live_await_stop(thread->tid, 0);
        if (thread->has_broken_wait)
            mend_wait(a, thread);
        live_detach(thread->tid, thread->stop);
    }
}

static void take_snapshot(struct attachment *a)
{
    prefault_buffer(a);
    for (size_t i = 0; !arch_of_host()->syscalls.can_restart && i < a->threads.count; i++)
        a->threads.items[i]->seen = live_see_call(a->threads.items[i]->tid);
    stop_all(a);
    live_read_mappings(a->arena, a->live);
    vector_for_each (thread, &a->threads)
        copy_thread(a, *thread);
    vector_for_each (tid, &a->refused)
        live_add_unstopped_thread(a->arena, a->live, *tid);
    vector_for_each (thread, &a->live->snapshot.threads)
        copy_stack(a, thread);
    copy_more(a);
    a->was_replaced = live_is_gone(a->live) || !a->live->snapshot.threads.count;
    detach_all(a);
}

static void note_gaps(struct attachment *a)
{
    struct snapshot *snapshot = &a->live->snapshot;
    vector_for_each (thread, &a->threads)
        if ((*thread)->stop == STOP_LATE)
            must_push(
                a->arena, &snapshot->incomplete,
                MESSAGE(a->arena, "thread-not-stopped",
                        "thread {tid:number} is in a wait that cannot be interrupted, so only "
                        "some of its registers are known",
                        (*thread)->tid));
    if (!a->refused.count)
        return;
    int tracer = proc_status_number(a->refused.items[0], "TracerPid");
    const char *name = proc_name(a->arena, tracer);
    must_push(a->arena, &snapshot->incomplete,
              MESSAGE(a->arena, "read-without-stopping",
                      "{tracer:text=another program} (pid {pid:number}) traces this process, so it "
                      "was read without stopping it: "
                      "stacks may end early, and a running thread has none",
                      name, tracer));
}

static void watch_running_threads(struct attachment *a)
{
    vector_for_each (thread, &a->threads) {
        if (!(*thread)->was_running)
            continue;
        struct live_activity *activity = must(arena_new(a->arena, struct live_activity));
        activity->first = live_usage_read((*thread)->tid);
        must(map_put(a->arena, &a->live->activities, (uint64_t)(*thread)->tid, activity));
    }
}

static bool check_target(int pid, struct error *err)
{
    if (!pid)
        return FAIL(err, "no-such-process", "there is no such process");
    if (pid == getpid())
        return FAIL(err, "attach-to-self", "that is inquest itself");
    return !proc_status_number(pid, "Kthread") ||
           FAIL(err, "attach-to-kernel-thread", "it is a kernel thread");
}

static bool attach(struct attachment *a)
{
    seize_new_threads(a);
    if (!a->threads.count && !a->refused.count)
        return FAIL(a->err, "attach-after-exit",
                    "it has exited{?, and only waits for its parent to notice{is_zombie:flag}}",
                    a->known.count > 0);
    int tid = a->threads.count ? a->threads.items[0]->tid : a->refused.items[0];
    if (!a->threads.count && !proc_status_number(tid, "TracerPid"))
        return proc_explain_denial(tid, a->refusal, a->err);

    bool readable = live_open(a->arena, a->live, a->pid, tid);
    take_snapshot(a);
    if (readable && !a->was_replaced)
        return true;
    live_close(a->live);
    if (!a->was_replaced)
        return proc_explain_denial(tid, proc_has_exited(tid) ? ESRCH : EPERM, a->err);
    return FAIL(a->err, "attach-exec-race",
                "it starts one program after another, too quickly to be read");
}

// A thread that never stopped cannot be detached, but the kernel lets it go when its tracer ends.
static void *attach_in_thread(void *attachment)
{
    return attach(attachment) ? attachment : NULL;
}

// An exec kills the other threads and waits until their tracer has collected them. It holds a lock
// meanwhile on which PTRACE_SEIZE waits, so the collecting must be done by another thread of ours.
static void collect_dead_threads(int pid)
{
    SCRATCH_ARENA(scratch);
    id_list threads = proc_threads(&scratch, pid);
    vector_for_each (tid, &threads) {
        siginfo_t info = {0};
        if (waitid(P_PID, *tid, &info, WEXITED | WNOWAIT | WNOHANG | __WALL) == 0 && info.si_pid &&
            info.si_code != CLD_TRAPPED)
            waitpid(*tid, NULL, WNOHANG | __WALL);
    }
}

static bool attempt(struct attachment *a)
{
    pthread_t tracer;
    if (pthread_create(&tracer, NULL, attach_in_thread, a) != 0)
        return attach(a);
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += REAPING_INTERVAL_NS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        void *attached = NULL;
        if (pthread_timedjoin_np(tracer, &attached, &until) != ETIMEDOUT)
            return attached != NULL;
        collect_dead_threads(a->pid);
    }
}

bool live_attach(struct arena *arena, struct live_process *live, int pid,
                 void (*read_more)(const struct snapshot *snapshot), struct error *err)
{
    pid = proc_status_number(pid, "Tgid");
    if (!proc_check_mounted(err) || !check_target(pid, err))
        return false;
    for (int i = 0; i < ATTEMPT_LIMIT; i++) {
        struct attachment a = {
            .arena = arena, .live = live, .err = err, .pid = pid, .read_more = read_more};
        if (attempt(&a)) {
            watch_running_threads(&a);
            live_seal(live);
            live_mark_stale(live);
            live_name_threads(arena, live);
            note_gaps(&a);
            return true;
        }
    }
    return false;
}
