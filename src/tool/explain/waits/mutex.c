// A pthread mutex, whose holder glibc always notes, and musl for all but the plain kind.
#include "tool/explain/explain.h"
#include "tool/explain/waits/graph.h"

enum {
    CONTENDED = 2,
    TID_MASK = 0x3fffffff,
    KIND_TYPE = 3,
    TYPE_RECURSIVE = 1,
    TYPE_CHECKED = 2,
    KIND_ROBUST = 16,
    KIND_INHERITS = 32,
    KIND_PROTECTS = 64,
    KIND_BITS = 0x3f3, // with those for a type, for sharing and for elision
    MUSL_KIND_MASK = 15,
    LARGEST_TID = 1 << 22,
    MOST_USERS = 1 << 20,
};

struct mutex {
    uint64_t address;
    int holder; // or 0
    unsigned
        plain_users; // its holder and those who wait on a condition; 0 if it checks who unlocks
};

// Told of a deadlock on a priority-inheriting mutex, glibc waits for ever on some other word.
static uint64_t address_of(struct wait_graph *graph, const struct wait_node *node)
{
    const struct stack_frame *frame = wait_frame_within(node, "pthread_mutex_lock_full");
    uint64_t mutex;
    if (frame)
        vector_for_each (call, &frame->place->calls)
            if (explain_parameter(graph->space, frame, call, "mutex", &mutex))
                return mutex;
    return node->futex.address;
}

// Programs have this layout compiled in, by its initializers. It is checked all the same, which
// also finds a mutex where the C library has no symbols.
static bool read_glibc(struct wait_graph *graph, const struct wait_node *node, struct mutex *out)
{
    uint32_t fields[5];
    out->address = address_of(graph, node);
    if (!wait_read(graph, node, out->address, fields, sizeof fields))
        return false;
    bool is_wide = node->sleep.arch->word_size == 8;
    uint32_t word = fields[0], owner = fields[2];
    uint32_t users = fields[is_wide ? 3 : 4], kind = fields[is_wide ? 4 : 3];
    bool names_holder = kind & (KIND_ROBUST | KIND_INHERITS);
    bool is_held =
        names_holder ? (word & TID_MASK) == owner : kind & KIND_PROTECTS || word == CONTENDED;
    if (!word || !is_held || kind & ~(uint32_t)KIND_BITS || !owner || owner > LARGEST_TID ||
        !users || users > MOST_USERS)
        return false;
    out->holder = (int)owner;
    uint32_t type = kind & KIND_TYPE;
    out->plain_users = names_holder || type == TYPE_RECURSIVE || type == TYPE_CHECKED ? 0 : users;
    return true;
}

// The word follows the kind.
static void read_musl(struct wait_graph *graph, const struct wait_node *node, struct mutex *out)
{
    uint32_t fields[2];
    out->address = node->futex.address - sizeof *fields;
    if (wait_read(graph, node, out->address, fields, sizeof fields) && fields[0] & MUSL_KIND_MASK)
        out->holder = (int)(fields[1] & TID_MASK);
}

// Where no name tells, the layout must. Outside the C library's own file, any lock may be in
// nameless code, so there the holder must also be a thread.
static bool find_nameless(struct wait_graph *graph, const struct wait_node *node, struct mutex *out)
{
    const struct stack_frame *frame = node->frame;
    if ((node->stack && (!frame || stack_frame_function(frame))) ||
        !wait_futex_is_unchanged(graph, node) || !read_glibc(graph, node, out))
        return false;
    return !node->stack || wait_frame_is_in(frame, "libc.so") ||
           map_get(&graph->by_inner_id, (uint64_t)out->holder);
}

static const struct message *name_of(struct wait_graph *graph, const struct wait_node *node,
                                     uint64_t address)
{
    size_t size = node->sleep.arch->word_size == 4 ? 24 : 40;
    struct lock_name name = lock_name_at(graph, node, address, size);
    return name.variable
               ? MESSAGE(graph->words, "mutex-named", "mutex `{variable}`{?+{offset:number}}",
                         name.variable, name.offset)
               : MESSAGE(graph->words, "mutex-at", "mutex {address}", address);
}

bool mutex_edge(struct wait_graph *graph, struct wait_node *node)
{
    struct mutex mutex = {0};
    if (!node->futex.address)
        return false;
    bool is_named = wait_frame_within(node, "pthread_mutex_");
    bool is_musl =
        wait_frame_within(node, "__timedwait") || wait_frame_is_in(node->frame, "ld-musl");
    if (is_named && is_musl)
        read_musl(graph, node, &mutex);
    else if (is_named)
        read_glibc(graph, node, &mutex);
    else if (!find_nameless(graph, node, &mutex))
        return false;

    node->kind = WAIT_MUTEX;
    const struct message *name = node->what = name_of(graph, node, mutex.address);
    if (!mutex.holder) {
        node->is_unsure = !is_musl; // glibc's is just changing hands, or is damaged
        if (wait_futex_is_unchanged(graph, node))
            lock_leave_to_anyone(graph, node);
        return true;
    }
    const struct wait_node *holder = node->holder = lock_find_holder(graph, node, mutex.holder);
    node->plain_mutex_users = mutex.plain_users;
    if (holder == node) {
        node->what = MESSAGE(graph->words, "mutex-held-by-itself",
                             "{mutex:message}, which it holds itself", name);
        node->cause = PHRASE("self-deadlock", "a thread waits for a mutex that it holds itself");
        node->remedy = PHRASE("unlock-or-recurse", "unlock it before the call that locks it again, "
                                                   "or make the mutex recursive");
    } else if (holder && !holder->stack) {
        node->what = MESSAGE(graph->words, "lock-held", "{lock:message}, held by {holder:message}",
                             name, wait_node_name(graph, holder));
    } else {
        node->what = MESSAGE(graph->words, "mutex-held",
                             "{mutex:message}, held by thread {holder:number}{?{is_gone:flag}, "
                             "which is not in the process now}",
                             name, holder ? holder->tid : mutex.holder, !holder);
    }
    return true;
}
