// What the kinds of edge ask about a thread, and what they call it.
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

enum { SEARCHED_FRAMES = 7, NAMED_NODES = 3, SEARCH_LIMIT = 64, HOLDER_LIMIT = 64 };

bool wait_read(struct wait_graph *graph, const struct wait_node *node, uint64_t address, void *out,
               size_t size)
{
    return node->stack ? memory_read(&graph->space->memory, address, out, size)
                       : live_read(node->tid, address, out, size) == size;
}

bool wait_futex_is_unchanged(struct wait_graph *graph, const struct wait_node *node)
{
    uint32_t word;
    return node->futex.address && wait_read(graph, node, node->futex.address, &word, sizeof word) &&
           word == node->futex.expected;
}

// A descriptor lies at the thread pointer: above it on x86, and below it elsewhere.
struct wait_node *wait_graph_thread_at(struct wait_graph *graph, uint64_t address)
{
    bool lies_below = graph->space->arch->link_register != NO_REGISTER;
    for (uint64_t near = address / DESCRIPTOR_SIZE - 1, i = 0; i < 3; i++) {
        struct wait_node *thread = map_get(&graph->by_descriptor, near + i);
        uint64_t pointer = thread ? thread->stack->thread->thread_pointer : 0;
        if (pointer && (lies_below ? pointer - address - 1 : address - pointer) < DESCRIPTOR_SIZE)
            return thread;
    }
    return NULL;
}

const wait_nodes *wait_graph_search(struct wait_graph *graph, holder_test *test, uint64_t address,
                                    const struct stack_frame *waiting)
{
    wait_nodes *found = map_get(&graph->found_holders, address);
    if (!found && graph->found_holders.count < SEARCH_LIMIT) {
        found = must(arena_new(graph->arena, wait_nodes));
        must(map_put(graph->arena, &graph->found_holders, address, found));
        vector_for_each (thread, &graph->threads)
            if (test(graph, thread, address, waiting))
                must_push(graph->arena, found, thread);
    }
    return found && found->count <= HOLDER_LIMIT ? found : NULL;
}

bool wait_frame_has_name(const struct stack_frame *frame, const char *part_of_name)
{
    if (frame && frame->place)
        vector_for_each (call, &frame->place->calls)
            if (text_contains(call->function, part_of_name))
                return true;
    return false;
}

bool wait_frame_is_in(const struct stack_frame *frame, const char *library_prefix)
{
    return frame && frame->place &&
           text_starts_with(path_base_name(frame->place->module->path), library_prefix);
}

const struct stack_frame *wait_frame_within(const struct wait_node *node, const char *part_of_name)
{
    const struct stack_frame *frame = node->frame, *found = NULL;
    for (int i = 0; frame && !frame->frame.trampoline && i < SEARCHED_FRAMES; i++) {
        if (wait_frame_has_name(frame, part_of_name))
            found = frame;
        else if (found)
            break;
        frame = frame->caller;
    }
    return found;
}

uint64_t wait_first_argument(struct wait_graph *graph, const struct stack_frame *caller)
{
    enum { DIRECT_CALL_SIZE = 5 };
    uint64_t value;
    return caller && graph->space->arch == &arch_x86_64 &&
                   explain_argument(graph->analysis, caller, DIRECT_CALL_SIZE,
                                    X86_64_FIRST_ARGUMENT, &value)
               ? value
               : 0;
}

const struct message *wait_node_name(struct wait_graph *graph, const struct wait_node *node)
{
    if (node == graph->process)
        return PHRASE("this-process", "this process");
    const struct message *process =
        node->stack
            ? NULL
            : MESSAGE(graph->words, "process-and-pid", "{name:text=a process} (pid {pid:number})",
                      proc_name(graph->arena, node->pid), node->pid);
    if (process && (!node->tid || node->tid == node->pid))
        return process;
    return MESSAGE(graph->words, "thread-of", "thread {thread:number}{? of {process:message}}",
                   node->tid, process);
}

const struct message *wait_nodes_name(struct wait_graph *graph, const wait_nodes *nodes)
{
    message_list names = {0};
    for (size_t i = 0; i < min_u64(nodes->count, NAMED_NODES); i++)
        must_push(graph->arena, &names, wait_node_name(graph, nodes->items[i]));
    if (nodes->count > NAMED_NODES)
        must_push(
            graph->arena, &names,
            MESSAGE(graph->words, "more-waited-for", "{count} more", nodes->count - NAMED_NODES));
    return names.count > 1 ? MESSAGE(graph->words, "several-waited-for", "{all:message}", &names)
           : names.count   ? names.items[0]
                           : NULL;
}
