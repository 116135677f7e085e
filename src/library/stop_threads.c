#include "library/stop_threads.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "engine/unwind/parked.h"
#include "library/backstop.h"
#include "library/host.h"
#include "library/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WAIT_MS = 3000, FILE_LIMIT = 8192, FIRST_CALLS = 8 };

// It lies on its thread's stack until the threads are resumed.
struct stopped_thread {
    int id;
    const void *context;
    uint64_t thread_pointer;
    struct stopped_thread *next;
};

typedef VECTOR(int) thread_ids;

static _Atomic(struct stopped_thread *) answers;
static atomic_int stopped_pid; // a child may inherit it

// Sandboxes often forbid kill, but only it is sure to find room in the queue.
static void call_next(long pid)
{
    siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};
    if (syscall(SYS_rt_sigqueueinfo, pid, (long)STOP_SIGNAL, &info) != 0)
        syscall(SYS_kill, pid, (long)STOP_SIGNAL);
}

void stop_threads_wait(const void *context)
{
    int pid = stopped_pid;
    if (!pid || pid != getpid())
        return;
    if (!context) { // the handler has one
        signals_mask(SIG_UNBLOCK, MASK_OF(STOP_SIGNAL));
        return;
    }
    struct stopped_thread answer = {.id = thread_id(),
                                    .context = context,
                                    .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
                                    .next = answers};
    signal_mask mask = signals_mask(SIG_BLOCK, MASK_OF(STOP_SIGNAL));
    while (!atomic_compare_exchange_weak(&answers, &answer.next, &answer)) {
    }
    call_next(pid);
    call_next(pid);
    while (stopped_pid)
        syscall(SYS_futex, &stopped_pid, (long)FUTEX_WAIT_PRIVATE, (long)pid, NULL,
                &((const ucontext_t *)context)->uc_mcontext, PARKED_MARK);
    signals_mask(SIG_SETMASK, mask);
}

static struct kernel_action displaced;
static THREAD_LOCAL bool is_caller;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    if (!stopped_pid && action_has_handler(displaced))
        displaced.handler(signal, info, context);
    else if (!is_caller) // whose hook has unblocked it
        stop_threads_wait(context);
}

void stop_threads_begin(void)
{
    int pid = getpid();
    if (pid <= 0 || stopped_pid == pid ||
        !signal_take_reserved(STOP_SIGNAL, on_signal, ALL_BUT_SIGSYS, &displaced))
        return;
    is_caller = true;
    answers = NULL;
    stopped_pid = pid;
    for (int i = 0; i < FIRST_CALLS; i++) // each goes to another thread
        call_next(pid);
}

void stop_threads_resume(void)
{
    if (atomic_exchange(&stopped_pid, 0))
        syscall(SYS_futex, &stopped_pid, (long)FUTEX_WAKE_PRIVATE, (long)INT32_MAX);
}

static const struct stopped_thread *answer_of(int id)
{
    const struct stopped_thread *answer = answers;
    while (answer && answer->id != id)
        answer = answer->next;
    return answer;
}

static char *read_task_file(struct arena *arena, int id, const char *name)
{
    struct bytes text;
    const char *path = arena_printf(arena, "/proc/self/task/%d/%s", id, name);
    bool is_read = file_read(arena, NULL, path, FILE_LIMIT, &text, NULL) && text.size;
    return is_read ? (char *)text.data : NULL;
}

const char *read_thread_name(struct arena *arena, int id)
{
    const char *name = read_task_file(arena, id, "comm");
    return name ? arena_strndup(arena, name, strlen(name) - 1) : NULL;
}

static bool list_threads(struct arena *arena, int first, thread_ids *out)
{
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC), self = thread_id();
    _Alignas(struct dirent) char entries[4096];
    if (folder < 0)
        return false;
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent *entry = (const struct dirent *)at;
            int id = (int)strtol(entry->d_name, NULL, 10);
            if (id > 0 && id != first && id != self && !backstop_is_thread(id))
                vector_push(arena, out, id);
            at += entry->d_reclen;
        }
    }
    close(folder);
    return true;
}

static bool is_gone(const char *status)
{
    return !status || strstr(status, "\nState:\tZ");
}

static bool blocks_the_call(const char *status)
{
    static const char key[] = "\nSigBlk:";
    const char *blocked = strstr(status, key);
    return blocked && strtoull(blocked + strlen(key), NULL, 16) >> (STOP_SIGNAL - 1) & 1;
}

// The file ends with the thread's sp and pc, or says "running".
static bool read_sleeper(struct arena *arena, int id, struct thread_state *out)
{
    char *text = read_task_file(arena, id, "syscall"), *pc = text ? strrchr(text, ' ') : NULL;
    const char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (!sp)
        return false;
    registers_set(&out->registers, arch_of_host()->pc, strtoull(pc, NULL, 16));
    registers_set(&out->registers, arch_of_host()->sp, strtoull(sp, NULL, 16));
    return true;
}

// One that blocks the signal while it runs may do so only for a moment.
static bool may_yet_answer(int id)
{
    SCRATCH_ARENA(arena);
    const char *status = read_task_file(&arena, id, "status");
    return stopped_pid && !is_gone(status) &&
           !(blocks_the_call(status) && strstr(status, "\nState:\tS"));
}

static void add_thread(struct arena *arena, struct snapshot *snapshot, int id)
{
    const struct stopped_thread *answer = answer_of(id);
    struct thread_state state = {0};
    if (answer) {
        thread_from_context(answer->context, &state, arena_new(arena, struct vectors));
        state.thread_pointer = answer->thread_pointer;
    } else if (!read_sleeper(arena, id, &state)) {
        if (!is_gone(read_task_file(arena, id, "status")))
            vector_push(arena, &snapshot->incomplete,
                        MESSAGE(arena, "thread-not-stopped",
                                "thread {thread:number} could not be stopped", id));
        return;
    }
    state.id = id;
    state.name = read_thread_name(arena, id);
    if (state.registers.value[arch_of_host()->pc])
        vector_push(arena, &snapshot->threads, state);
}

void stop_threads_collect(struct arena *arena, struct snapshot *snapshot)
{
    thread_ids ids = {0};
    signals_mask(SIG_BLOCK, MASK_OF(STOP_SIGNAL));
    stop_threads_begin();
    if (!list_threads(arena, snapshot->threads.items[0].id, &ids))
        vector_push(
            arena, &snapshot->incomplete,
            PHRASE("threads-unknown-without-proc", "the other threads are unknown without /proc"));
    vector_for_each (id, &ids)
        if (stopped_pid && !answer_of(*id))
            syscall(SYS_tgkill, (long)getpid(), (long)*id, (long)STOP_SIGNAL);
    uint64_t deadline = clock_ms() + WAIT_MS;
    vector_for_each (id, &ids)
        while (!answer_of(*id) && may_yet_answer(*id) && clock_ms() < deadline)
            nap();
    vector_for_each (id, &ids)
        add_thread(arena, snapshot, *id);
}
