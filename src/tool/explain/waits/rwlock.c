// A pthread rwlock. glibc notes its writer, but only counts its readers.
#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/unwind/variable.h"
#include "tool/explain/waits/graph.h"

enum { WRITE_PHASE = 1, WRITE_LOCKED = 2, READERS_WAIT = 4, READER_SHIFT = 3, FUTEX_USED = 2 };
enum { SEARCHED_FRAMES = 64, LIBCXX_LOCK_SIZE = 136 };

// As it has been since glibc 2.25.
struct glibc_rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, unused[2];
    uint32_t writer[2]; // the first in a 64-bit process, and otherwise the second
};

// The lock is found from the word that the thread sleeps on, which must fit the lock's state.
static bool fits(const struct glibc_rwlock *lock, size_t offset, uint32_t expected)
{
    bool has_readers = lock->readers >> READER_SHIFT;
    if (lock->unused[0] || lock->unused[1] || lock->phase_futex > 3 || lock->writers_futex > 3)
        return false;
    if (offset == offsetof(struct glibc_rwlock, phase_futex))
        return has_readers && (expected == FUTEX_USED ? lock->readers & WRITE_LOCKED
                                                      : expected == (FUTEX_USED | WRITE_PHASE) &&
                                                            lock->readers & WRITE_PHASE);
    if (offset == offsetof(struct glibc_rwlock, writers_futex))
        return expected == (FUTEX_USED | 1) && lock->readers & WRITE_LOCKED;
    return has_readers && expected & READERS_WAIT && lock->readers & WRITE_LOCKED;
}

static uint64_t find_lock(struct wait_graph *graph, const struct wait_node *node,
                          struct glibc_rwlock *lock)
{
    static const size_t offsets[] = {offsetof(struct glibc_rwlock, phase_futex),
                                     offsetof(struct glibc_rwlock, writers_futex), 0};
    for (size_t i = 0; i < COUNT(offsets); i++) {
        uint64_t address = node->futex.address - offsets[i];
        if (address % graph->space->arch->word_size == 0 &&
            wait_read(graph, node, address, lock, sizeof *lock) &&
            fits(lock, offsets[i], node->futex.expected))
            return address;
    }
    return 0;
}

// A std::shared_lock or unique_lock is a pointer and a flag. One that is declared further down is
// not yet made. Returns the lock that it holds, or 0.
static uint64_t lock_held_by(struct space *space, const struct stack_frame *frame,
                             const struct source_call *call, struct die die)
{
    static const char *const types[] = {"shared_lock<", "unique_lock<", NULL};
    struct variable variable;
    unsigned word = space->arch->word_size;
    uint64_t line, target, owns;
    if (!text_starts_with_any(die_name(type_resolve(die_type(die))), types) ||
        !attribute_constant(die_inherited(die, DW_AT_decl_line), &line) ||
        line >= call->position.line)
        return 0;
    variable_locate(&variable, space, frame, die);
    return memory_read_uint(&variable.memory, 0, word, &target) &&
                   memory_read_uint(&variable.memory, word, 1, &owns) && owns == 1
               ? target
               : 0;
}

// `waiting` is given only for libc++'s lock, and `address` is then some way into it.
static bool is_holder(struct wait_graph *graph, const struct wait_node *thread, uint64_t address,
                      const struct stack_frame *waiting)
{
    const struct stack *stack = thread->stack;
    for (size_t i = 0; i < min_u64(stack->frames.count, SEARCHED_FRAMES); i++) {
        const struct stack_frame *frame = stack->frames.items[i];
        if (!frame->place || wait_frame_is_in(frame, "libc.so"))
            continue;
        vector_for_each (call, &frame->place->calls) {
            dies variables = {0};
            for (size_t k = 0; k < call->scope_count; k++)
                dwarf_add_variables(graph->arena, call->scopes[k], &variables);
            vector_for_each (die, &variables)
                if (address - lock_held_by(graph->space, frame, call, *die) <
                    (waiting ? LIBCXX_LOCK_SIZE : 1))
                    return true;
        }
    }
    return false;
}

static void wait_for_readers(struct wait_graph *graph, struct wait_node *node, uint64_t address,
                             size_t count)
{
    const wait_nodes *known = wait_graph_search(graph, is_holder, address, NULL);
    if (known && known->count && known->count <= count) {
        vector_for_each (reader, known)
            wait_add_releaser(graph, node, *reader);
        node->is_closed = !node->futex.is_timed;
        node->what = MESSAGE(graph->words, "rwlock-read-by",
                             "{lock:message}, held for reading by {readers:message}", node->what,
                             wait_nodes_name(graph, known));
    } else {
        node->what =
            MESSAGE(graph->words, "rwlock-has-readers",
                    "{lock:message}, held by {readers:count} reader{|s}", node->what, count);
        lock_leave_to_anyone(graph, node);
    }
    node->remedy =
        node->remedy
            ?: PHRASE("release-read-lock", "release a read lock before waiting for anything that "
                                           "needs the write lock");
}

// libc++ makes its shared_mutex of condition variables, so only the holders' own variables tell.
static bool libcxx_edge(struct wait_graph *graph, struct wait_node *node)
{
    const struct stack_frame *waiting = wait_frame_within(node, "__shared_mutex_base::lock");
    if (!waiting || !wait_frame_within(node, "pthread_cond_wait"))
        return false;
    node->kind = WAIT_RWLOCK;
    node->what = lock_describe(graph, node, PHRASE("rwlock", "rwlock"), node->futex.address, 4);
    if (!wait_futex_is_unchanged(graph, node))
        return true;
    const wait_nodes *holders = wait_graph_search(graph, is_holder, node->futex.address, waiting);
    if (!holders || !holders->count) {
        lock_leave_to_anyone(graph, node);
        return true;
    }
    vector_for_each (holder, holders)
        wait_add_releaser(graph, node, *holder);
    node->is_closed = true;
    node->what = MESSAGE(graph->words, "lock-held", "{lock:message}, held by {holder:message}",
                         node->what, wait_nodes_name(graph, holders));
    return true;
}

bool rwlock_edge(struct wait_graph *graph, struct wait_node *node)
{
    struct glibc_rwlock lock;
    if (!node->futex.address)
        return false;
    if (!wait_frame_within(node, "pthread_rwlock_"))
        return libcxx_edge(graph, node);
    const struct message *kind = PHRASE("rwlock", "rwlock");
    bool is_wide = graph->space->arch->word_size == 8;
    uint64_t address = wait_frame_within(node, "__timedwait") ? 0 : find_lock(graph, node, &lock);
    node->kind = WAIT_RWLOCK;
    node->what =
        lock_describe(graph, node, kind, address ?: node->futex.address, is_wide ? 56 : 32);
    if (!wait_futex_is_unchanged(graph, node))
        return true;
    if (!address) { // musl's, or a layout that we do not know
        lock_leave_to_anyone(graph, node);
    } else if (!(lock.readers & WRITE_PHASE) && lock.readers >> READER_SHIFT) {
        wait_for_readers(graph, node, address, lock.readers >> READER_SHIFT);
    } else if (lock.readers & WRITE_PHASE && (int)lock.writer[!is_wide] > 0) {
        int tid = (int)lock.writer[!is_wide];
        const struct wait_node *writer = lock_find_holder(graph, node, tid);
        node->what = MESSAGE(graph->words, "rwlock-written",
                             "{lock:message}, held for writing by thread {holder:number}",
                             node->what, writer ? writer->tid : tid);
    }
    return true;
}
