#include "library/roll_call.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "library/futex.h"
#include "library/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATIENCE_MS = 3000, FILE_LIMIT = 8192 };

struct roll_entry {
    int id;
    atomic_bool is_called, has_answered;
    struct thread_state state;
    struct vectors vectors;
};

static struct arena roll_arena; // never released, since an answer may come late
static VECTOR(struct roll_entry) roll;
static atomic_int is_open;

bool roll_call_answer(const void *context)
{
    int id = thread_id();
    for (size_t i = 0; is_open && i < roll.count; i++) {
        struct roll_entry *entry = &roll.items[i];
        if (entry->id != id || !atomic_exchange(&entry->is_called, false))
            continue;
        thread_from_context(context, &entry->state, &entry->vectors);
        entry->has_answered = true;
        while (is_open)
            syscall(SYS_futex, &is_open, FUTEX_WAIT_PRIVATE, 1, NULL);
        return true;
    }
    return false;
}

void roll_call_dismiss(void)
{
    if (atomic_exchange(&is_open, 0))
        syscall(SYS_futex, &is_open, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static char *read_task_file(struct arena *arena, int id, const char *name)
{
    struct bytes text;
    const char *path = arena_printf(arena, "/proc/self/task/%d/%s", id, name);
    bool is_read = file_read(arena, NULL, path, FILE_LIMIT, &text, NULL) && text.size;
    return is_read ? (char *)text.data : NULL;
}

const char *roll_call_name(struct arena *arena, int id)
{
    const char *name = read_task_file(arena, id, "comm");
    return name ? arena_strndup(arena, name, strlen(name) - 1) : NULL;
}

static bool list_threads(int first)
{
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC), self = thread_id();
    _Alignas(struct dirent) char entries[4096];
    if (folder < 0)
        return false;
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent *entry = (const struct dirent *)at;
            int id = (int)strtol(entry->d_name, NULL, 10);
            if (id > 0 && id != first && id != self)
                vector_push(&roll_arena, &roll, (struct roll_entry){.id = id});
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
    return blocked && strtoull(blocked + strlen(key), NULL, 16) >> (SIGURG - 1) & 1;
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
    return !is_gone(status) && !(blocks_the_call(status) && strstr(status, "\nState:\tS"));
}

static void add_thread(struct arena *arena, struct snapshot *snapshot, struct roll_entry *entry)
{
    struct thread_state state = {0};
    if (entry->has_answered) {
        state = entry->state;
    } else if (!read_sleeper(arena, entry->id, &state)) {
        if (!is_gone(read_task_file(arena, entry->id, "status")))
            vector_push(arena, &snapshot->incomplete,
                        arena_printf(arena, "thread %d could not be stopped", entry->id));
        return;
    }
    state.id = entry->id;
    state.name = roll_call_name(arena, entry->id);
    if (state.registers.value[arch_of_host()->pc])
        vector_push(arena, &snapshot->threads, state);
}

void roll_call_take(struct arena *arena, struct snapshot *snapshot)
{
    roll.count = 0;
    if (!list_threads(snapshot->threads.items[0].id))
        vector_push(arena, &snapshot->incomplete, "the other threads are unknown without /proc");
    is_open = 1;
    vector_for_each (entry, &roll) {
        entry->is_called = true;
        syscall(SYS_tgkill, getpid(), entry->id, SIGURG);
    }
    uint64_t deadline = clock_ms() + PATIENCE_MS;
    vector_for_each (entry, &roll)
        while (!entry->has_answered && may_yet_answer(entry->id) && clock_ms() < deadline)
            nap();
    vector_for_each (entry, &roll)
        add_thread(arena, snapshot, entry);
}
