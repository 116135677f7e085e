// Who waits for whom, from each thread's futex call and the owner that glibc notes in a mutex.
// A deadlock becomes the crash of a process that has none.
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

enum { SEARCHED_FRAMES = 5, OWNER_OFFSET = 8, TID_MASK = 0x3fffffff, DESCRIBED_WAITS = 8 };

struct lock_wait {
    int id;                       // of the thread that waits
    struct lock_wait *blocked_by; // the holder's own, if it is one of the threads
    bool is_timed;
    size_t seen_from; // in the search for a cycle: the thread that it began at, plus one
};

static bool waits_in_futex(const struct arch *arch, const struct thread_state *thread,
                           uint64_t *word, uint64_t *timeout)
{
    return thread->in_system_call && arch_call_kind(arch, thread->system_call) == CALL_FUTEX &&
           arch_call_argument(arch, &thread->registers, 0, word) &&
           arch_call_argument(arch, &thread->registers, 3, timeout);
}

static bool is_within(const struct stack *stack, const char *part_of_name)
{
    for (size_t i = 0; i < min_u64(stack->frames.count, SEARCHED_FRAMES); i++)
        if (stack->frames.items[i]->place)
            vector_for_each (call, &stack->frames.items[i]->place->calls)
                if (text_contains(call->function, part_of_name))
                    return true;
    return false;
}

static const struct message *mutex_name(struct analysis *a, uint64_t address)
{
    struct module *module = space_module_at(a->space, address);
    struct symbol symbol;
    if (!module || !module_symbol_at(module, address, &symbol))
        return MESSAGE(a->arena, "mutex-at", "mutex {address}", address);
    return MESSAGE(a->arena, "mutex-named", "mutex `{variable}`{?+{offset:number}}",
                   name_of_symbol(a->space->arena, symbol.name), address - symbol.address);
}

// Told of a deadlock on a priority-inheriting mutex, glibc waits for ever on some other word.
static void prefer_mutex_argument(struct space *space, const struct stack *stack, uint64_t *futex)
{
    uint64_t mutex;
    for (size_t i = 0; i < min_u64(stack->frames.count, SEARCHED_FRAMES); i++)
        if (stack->frames.items[i]->place)
            vector_for_each (call, &stack->frames.items[i]->place->calls)
                if (text_contains(call->function, "pthread_mutex_lock") &&
                    explain_parameter(space, stack->frames.items[i], call, "mutex", &mutex))
                    *futex = mutex;
}

// A join waits on a word in the other thread's descriptor, which lies at its thread pointer. The
// word is that thread's id only before glibc 2.43; since then, and in musl, it is a small state.
static struct lock_wait *joined_thread(const struct analysis *a, struct lock_wait *waits,
                                       uint64_t futex)
{
    enum { DESCRIPTOR_SIZE = 0x800 };
    bool lies_below = a->space->arch->link_register != NO_REGISTER;
    for (size_t i = 0; i < a->process->threads.count; i++) {
        uint64_t pointer = a->stacks[i].thread->thread_pointer;
        if (pointer && (lies_below ? pointer - futex - 1 : futex - pointer) < DESCRIPTOR_SIZE)
            return &waits[i];
    }
    return NULL;
}

static void find_wait(struct analysis *a, size_t index, const struct map *by_id,
                      struct lock_wait *waits)
{
    struct lock_wait *wait = &waits[index];
    const struct stack *stack = &a->stacks[index];
    struct memory *memory = &a->space->memory;
    uint64_t futex, timeout, word, owner;
    if (!waits_in_futex(a->space->arch, stack->thread, &futex, &timeout))
        return;
    prefer_mutex_argument(a->space, stack, &futex);
    if (!memory_read_uint(memory, futex, 4, &word) ||
        !memory_read_uint(memory, futex + OWNER_OFFSET, 4, &owner))
        return;
    wait->is_timed = is_within(stack, "pthread_mutex_timedlock") ||
                     is_within(stack, "pthread_mutex_clocklock") || is_within(stack, "timedjoin");
    const struct message **awaited = &a->process->threads.items[index].waits_for;
    if (is_within(stack, "pthread_mutex_") && word) {
        // Robust and priority-inheriting mutexes keep their owner in the lock word itself.
        int holder = (int)((word & TID_MASK) > 2 ? word & TID_MASK : owner);
        wait->blocked_by = map_get(by_id, (uint64_t)holder);
        const struct message *mutex = mutex_name(a, futex);
        if (holder <= 0)
            *awaited = mutex;
        else if (wait->blocked_by == wait)
            *awaited = MESSAGE(a->arena, "mutex-held-by-itself",
                               "{mutex:message}, which it holds itself", mutex);
        else
            *awaited =
                MESSAGE(a->arena, "mutex-held",
                        "{mutex:message}, held by thread {holder:number}{?{is_gone:flag}, which is "
                        "not in the process now}",
                        mutex, wait->blocked_by ? wait->blocked_by->id : holder, !wait->blocked_by);
    } else if (is_within(stack, "join") || map_get(by_id, word)) { // a stripped libc has no name
        struct lock_wait *joined = joined_thread(a, waits, futex);
        if (!joined || joined == wait ||
            (!is_within(stack, "join") && joined != map_get(by_id, word)))
            return;
        wait->blocked_by = joined;
        wait->is_timed |= timeout != 0;
        *awaited = MESSAGE(a->arena, "thread-join", "thread {thread:number} to end", joined->id);
    }
}

// A wait that lies on a cycle, or NULL.
static struct lock_wait *find_cycle(struct lock_wait *waits, size_t count)
{
    for (size_t start = 0; start < count; start++) {
        struct lock_wait *at = &waits[start];
        for (; at && !at->is_timed && !at->seen_from; at = at->blocked_by)
            at->seen_from = start + 1;
        if (at && at->seen_from == start + 1)
            return at;
    }
    return NULL;
}

static void describe_deadlock(struct analysis *a, struct lock_wait *waits, struct lock_wait *first)
{
    struct report_process *process = a->process;
    size_t length = 1;
    for (const struct lock_wait *at = first->blocked_by; at != first; at = at->blocked_by)
        length++;
    const struct message *summary =
        length == 1
            ? PHRASE("self-deadlock", "a thread waits for a mutex that it holds itself")
            : MESSAGE(a->arena, "deadlock", "{threads:count} threads wait for each other", length);
    bool is_the_crash = !process->crash;
    if (is_the_crash) {
        process->crash = must(report_crash_new(a->arena, CRASH_DEADLOCK));
        process->crash->summary = summary;
    } else {
        ADD_DETAIL(a, "was-deadlocked", "it was deadlocked: {deadlock:message}", summary);
    }
    const struct lock_wait *at = first;
    for (size_t i = 0; i < min_u64(length, DESCRIBED_WAITS); i++, at = at->blocked_by) {
        const struct report_thread *thread = &process->threads.items[at - waits];
        ADD_DETAIL(a, "thread-waits", "thread {thread:number} waits for {what:message}", thread->id,
                   thread->waits_for);
    }
    if (is_the_crash) { // the first thread is the one that a signature is made from
        struct report_thread *threads = process->threads.items, locked = threads[first - waits];
        memmove(threads + 1, threads, (size_t)(first - waits) * sizeof *threads);
        threads[0] = locked;
    }
}

static void explain_locks(struct analysis *a)
{
    size_t count = a->process->threads.count;
    struct lock_wait *waits = must(arena_array(a->space->arena, struct lock_wait, count));
    struct map by_id = {0};
    for (size_t i = 0; i < count; i++) {
        const struct thread_state *thread = a->stacks[i].thread;
        waits[i].id = thread->id;
        must(map_put(a->space->arena, &by_id,
                     (uint64_t)(thread->inner_id ? thread->inner_id : thread->id), &waits[i]));
    }
    for (size_t i = 0; i < count; i++)
        find_wait(a, i, &by_id, waits);
    struct lock_wait *cycle = find_cycle(waits, count);
    if (cycle)
        describe_deadlock(a, waits, cycle);
}

// It comes last, as it reorders the threads.
const struct explainer locks_explainer = {
    .order = 1000, .needs_no_fault = true, .explain = explain_locks};
