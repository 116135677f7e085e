// Any other futex: a condition variable, a semaphore, or a lock that notes no holder. If it is
// private, only a thread of the same process can end the wait.
#include "tool/explain/explain.h"
#include "tool/explain/waits/graph.h"

static bool is_within_any(const struct wait_node *node, const char *const *names)
{
    for (; *names; names++)
        if (wait_frame_within(node, *names))
            return true;
    return false;
}

// Python's own locks are semaphores, and these are the functions that wait for one.
static bool is_pythons_lock(const struct wait_node *node)
{
    static const char *const names[] = {"PyThread_acquire_lock", "_PyMutex_LockTimed", NULL};
    return is_within_any(node, names);
}

static const struct message *kind_of(const struct wait_node *node, size_t *size, bool *is_lock)
{
    static const struct {
        const char *name;
        size_t size;
    } locks[] = {{"lll_lock_wait_private", 4}, {"Mutex::lock", 4}, {"RwLock::", 8}};
    for (size_t i = 0; i < COUNT(locks); i++) {
        *size = locks[i].size;
        if ((*is_lock = wait_frame_within(node, locks[i].name)))
            return i ? PHRASE("plain-lock", "lock") : PHRASE("libc-lock", "the C library's lock");
    }
    *size = 32;
    if (wait_frame_within(node, "pthread_barrier_wait"))
        return PHRASE("barrier", "barrier");
    if (wait_frame_within(node, "sem_"))
        return PHRASE("semaphore", "semaphore");
    *size = 48;
    if (wait_frame_within(node, "pthread_cond_"))
        return PHRASE("condition-variable", "condition variable");
    return NULL;
}

static bool spins_on_lock(struct wait_graph *graph, struct wait_node *node)
{
    const struct stack_frame *frame = node->frame;
    uint64_t address;
    if (graph->space->arch != &arch_x86_64 || !wait_frame_has_name(frame, "pthread_spin_lock") ||
        !registers_get(&frame->frame.registers, X86_64_FIRST_ARGUMENT, &address))
        return false;
    node->kind = WAIT_MUTEX;
    node->what = lock_describe(graph, node, PHRASE("spin-lock", "spin lock"), address, 4);
    return true;
}

bool unowned_edge(struct wait_graph *graph, struct wait_node *node)
{
    if (!node->futex.address)
        return spins_on_lock(graph, node);
    if (!node->stack || !node->is_asleep || !wait_futex_is_unchanged(graph, node))
        return true;
    size_t size;
    bool is_lock;
    const struct message *kind = kind_of(node, &size, &is_lock);
    node->kind = is_lock ? WAIT_MUTEX : WAIT_CONDITION;
    node->is_unsure = !is_lock; // a handler may post a semaphore, and some mean to wait for ever
    if (is_pythons_lock(node)) {
        node->kind = WAIT_MUTEX;
        node->what = PHRASE("python-lock", "a Python lock");
    } else if (kind) {
        node->what = lock_describe(graph, node, kind, node->futex.address, size);
    }
    if (node->kind == WAIT_CONDITION)
        node->remedy = PHRASE("find-the-waker", "look for the path on which the thread that should "
                                                "have woken it ends or waits without doing so");
    lock_leave_to_anyone(graph, node);
    return true;
}
