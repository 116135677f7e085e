/* graph.h: who waits for whom.
 *
 * A node is a thread or a whole process. A thread that waits has edges to its releasers: all who
 * could end that wait. A process's releasers are its threads. A node is stuck if its releasers are
 * known and all are stuck, so whatever is not understood counts as able to go on.
 *
 * Each file of this folder finds one kind of edge. The threads of other processes join the graph
 * when an edge leads to them; they have no stacks, and a core has none of them.
 *
 * Memory: the graph is in the space's arena, and its messages in the report's. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_files.h"

typedef VECTOR(struct wait_node *) wait_nodes;

struct futex_wait {
    uint64_t address; // 0 if it is in none
    uint32_t expected;
    bool is_private; // as the call says
    bool is_local;   // by that, or since no other process has the memory
    bool is_timed;
};

struct wait_node {
    int pid, tid;                    // a process has no tid
    const struct stack *stack;       // NULL outside the examined process
    const struct stack_frame *frame; // that made the system call; or NULL

    // What it is doing.
    enum call_kind call;
    struct live_sleep sleep;
    bool is_asleep; // rather than on its way out of the call
    struct futex_wait futex;
    unsigned busy_percent; // of a processor, if it was watched and never slept

    // What an edge's file finds.
    const struct message *what; // completes "waits for"
    enum wait_kind kind;
    wait_nodes releasers;
    bool is_closed;              // nothing but a releaser ends the wait
    bool is_unsure;              // ... unless a signal does, or one whom we cannot see
    bool is_unowned;             // the releasers are just all the threads there are
    bool keeps_waking;           // only to wait again
    bool is_read_later;          // than the snapshot was taken
    const struct message *cause; // why it is stuck, if that takes no other thread
    const struct message *remedy;
    const struct wait_node *holder; // of a mutex
    unsigned plain_mutex_users;     // 0 unless any thread could unlock it; see hand_off.c

    // For the search.
    wait_nodes waiters;
    bool is_stuck;
    size_t reached, reaches_back, explored;
};

struct wait_graph {
    struct analysis *analysis;
    struct space *space;
    struct arena *arena, *words;
    const struct live_process *live; // NULL for a core
    bool only_locks;                 // it crashed, so the rest is not worth the time

    VECTOR(struct wait_node) threads; // the examined process's, in the report's order
    struct wait_node *process;
    wait_nodes all;
    struct map by_inner_id, by_descriptor, other_threads, other_processes;

    struct file_census census;
    struct map children; // by pid, once any are wanted
    struct map lock_names, found_holders, imports;
    size_t steps_ahead;
    size_t names_sought[2]; // of locks, and of conditions
};

// If a signal was sent to it and the handler then ended the process, where it was; or NULL.
const struct stack_frame *wait_interrupted_frame(const struct analysis *analysis);

void wait_graph_build(struct wait_graph *graph, struct analysis *analysis, bool only_locks);

// Threads that wait only for each other, or one that waits for nobody, in the order of their edges.
// The first is of the examined process. Empty if there are none.
wait_nodes wait_graph_find_knot(struct wait_graph *graph, bool trusts_unsure);

// Each says whether the thread's wait is of its kind, and if so fills in the node.
typedef bool edge_finder(struct wait_graph *graph, struct wait_node *node);
edge_finder gil_edge, static_guard_edge, mutex_edge, rwlock_edge, join_edge, once_edge,
    stream_lock_edge, unowned_edge, file_lock_edge, child_edge, descriptor_edge;

// What they share.

struct wait_node *wait_graph_process(struct wait_graph *graph, int pid);
struct wait_node *wait_graph_other_thread(struct wait_graph *graph, int tid); // NULL if it is gone

enum { DESCRIPTOR_SIZE = 0x800 };

// The thread of the examined process whose descriptor holds this address, or NULL.
struct wait_node *wait_graph_thread_at(struct wait_graph *graph, uint64_t address);

// For a lock that notes no holder: the threads whose stacks pass a test, which is made once for
// each address. NULL past the limits on such searches and on what they find.
typedef bool holder_test(struct wait_graph *graph, const struct wait_node *thread, uint64_t address,
                         const struct stack_frame *waiting);
const wait_nodes *wait_graph_search(struct wait_graph *graph, holder_test *test, uint64_t address,
                                    const struct stack_frame *waiting);

void wait_add_releaser(struct wait_graph *graph, struct wait_node *node,
                       struct wait_node *releaser);

// Reads the memory of the node's process.
bool wait_read(struct wait_graph *graph, const struct wait_node *node, uint64_t address, void *out,
               size_t size);

// Whether the word that it sleeps on still tells it to.
bool wait_futex_is_unchanged(struct wait_graph *graph, const struct wait_node *node);

// The outermost of its few innermost frames with this in a function's name, or NULL.
const struct stack_frame *wait_frame_within(const struct wait_node *node, const char *part_of_name);
bool wait_frame_has_name(const struct stack_frame *frame, const char *part_of_name);
bool wait_frame_is_in(const struct stack_frame *frame, const char *library_prefix);

// Of the call that a frame is making, if its code shows that; or else 0.
uint64_t wait_first_argument(struct wait_graph *graph, const struct stack_frame *caller);

// "thread 7", "thread 9 of make (pid 8)", "make (pid 8)" or "this process".
const struct message *wait_node_name(struct wait_graph *graph, const struct wait_node *node);

// The same for a few of them, as "a, b and 3 more". NULL for none.
const struct message *wait_nodes_name(struct wait_graph *graph, const wait_nodes *nodes);

// lock_name.c: the source's name for an object of about this size; or NULL. `offset` is how far
// into that name it lies, where only a symbol is known.
struct lock_name {
    const char *variable;
    uint64_t offset;
};
struct lock_name lock_name_at(struct wait_graph *graph, const struct wait_node *node,
                              uint64_t address, size_t size);

// "rwlock `cache.lock`", or with its address.
const struct message *lock_describe(struct wait_graph *graph, const struct wait_node *node,
                                    const struct message *kind, uint64_t address, size_t size);

// orphan.c: the thread that a lock names as its holder. If there is none, the node says why.
struct wait_node *lock_find_holder(struct wait_graph *graph, struct wait_node *node, int tid);

// hand_off.c: whether a thread that is not stuck seems about to unlock the mutex that the node
// waits for, without holding it. If so the node becomes unsure, and says it.
bool mutex_may_be_handed_off(struct wait_graph *graph, struct wait_node *node);

// Any thread may hold it. So if fork has left only the waiter, none does.
void lock_leave_to_anyone(struct wait_graph *graph, struct wait_node *node);

// Whether it waits for OpenMP's threads, which fork did not copy; if so the node says it.
edge_finder lost_team_edge;

// pipe.c: for a thread that reads or writes an anonymous pipe. Adds as releasers those who have its
// other end, and says who they are. False if it need not wait, or they are not all known.
bool pipe_add_releasers(struct wait_graph *graph, struct wait_node *node,
                        const struct held_file *file, bool reads, const struct message **what);

// descriptor.c: "fd 3, a TCP connection to 10.0.0.1:80", or as much as is known.
const struct message *descriptor_describe(struct wait_graph *graph, const struct wait_node *node,
                                          int fd);
edge_finder poll_edge;
