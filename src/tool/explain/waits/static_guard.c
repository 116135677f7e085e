// The guard of a C++ function's static variable. libstdc++ does not note who is initializing it,
// but that thread must be inside the function, or inside one that has a copy of its code.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/waits/graph.h"

enum { LARGEST_FUNCTION = 256 << 10 };
static const char acquire[] = "__cxa_guard_acquire";
static const uint32_t pending_and_awaited = 0x10100;

// libc++ has all guards share one condition variable, so there the call's argument tells.
static uint64_t guard_address(struct wait_graph *graph, const struct wait_node *node,
                              const struct stack_frame *caller)
{
    return node->futex.expected == pending_and_awaited ? node->futex.address
                                                       : wait_first_argument(graph, caller);
}

// On x86, by its distance from the next instruction or by its address.
static bool code_mentions(const struct module *module, uint64_t start, uint64_t end,
                          uint64_t address)
{
    struct bytes code = bytes_clip(elf_bytes_at(module->file, start - module->bias), 0,
                                   min_u64(end - start, LARGEST_FUNCTION));
    for (size_t at = 0; at + sizeof(int32_t) <= code.size; at++) {
        int32_t field;
        memcpy(&field, code.data + at, sizeof field);
        if (start + at + sizeof field + (uint64_t)(int64_t)field == address ||
            (uint32_t)field == address)
            return true;
    }
    return false;
}

static bool may_initialize(struct space *space, const struct stack_frame *frame,
                           const struct stack_frame *caller, uint64_t guard)
{
    uint64_t start, end;
    if (!frame->place || frame->frame.pc == caller->frame.pc)
        return false;
    vector_for_each (call, &frame->place->calls)
        if (text_equal(call->function, caller->place->calls.items[0].function))
            return true;
    const struct module *module = frame->place->module;
    if (module != caller->place->module && module != space_module_at(space, guard))
        return false;
    return function_bounds(frame->place->module, frame->place->address, &start, &end) &&
           (caller->place->address - start < end - start ||
            (module->file && code_mentions(module, start, end, guard)));
}

static const struct stack_frame *caller_of_acquire(const struct wait_node *node)
{
    const struct stack_frame *frame = node->futex.address ? wait_frame_within(node, acquire) : NULL;
    return frame && frame->caller && frame->caller->place ? frame->caller : NULL;
}

static bool is_initializing(struct wait_graph *graph, const struct wait_node *thread,
                            uint64_t guard, const struct stack_frame *caller)
{
    const struct stack_frame *waiting = caller_of_acquire(thread);
    if (waiting && guard_address(graph, thread, waiting) != guard)
        waiting = NULL;
    vector_for_each (frame, &thread->stack->frames)
        if (*frame != waiting && may_initialize(graph->space, *frame, caller, guard))
            return true;
    return false;
}

// A guard's symbol is its variable's, with "GV" after the "_Z".
static const char *guarded_variable(struct wait_graph *graph, uint64_t guard)
{
    struct module *module = space_module_at(graph->space, guard);
    struct symbol symbol;
    if (!module || !module_symbol_at(module, guard, &symbol) ||
        !text_starts_with(symbol.name, "_ZGV"))
        return NULL;
    const char *name =
        name_with_parameters(graph->arena, arena_printf(graph->arena, "_Z%s", symbol.name + 4));
    for (const char *colons; (colons = strstr(name, "::"));)
        name = colons + 2;
    return name;
}

static bool stacks_are_whole(const struct wait_graph *graph)
{
    vector_for_each (thread, &graph->threads)
        if (thread->stack->stop != STOP_OUTERMOST || thread->stack->omitted_count)
            return false;
    return true;
}

bool static_guard_edge(struct wait_graph *graph, struct wait_node *node)
{
    const struct stack_frame *caller = caller_of_acquire(node);
    if (!caller || wait_frame_within(node, "pthread_mutex_"))
        return false;
    uint64_t guard = guard_address(graph, node, caller);
    node->kind = WAIT_ONCE;
    node->what = MESSAGE(
        graph->words, "static-variable",
        "{?static `{variable}`}{?{is_nameless:flag}a static variable}{? of {function:name}}",
        guarded_variable(graph, guard), !guarded_variable(graph, guard),
        caller->place->calls.items[0].function);
    node->remedy = PHRASE("initializer-waits", "a static's initializer must not wait for anything "
                                               "that uses that static");
    if (!guard || !wait_futex_is_unchanged(graph, node))
        return true;
    const wait_nodes *found = wait_graph_search(graph, is_initializing, guard, caller);
    if (!found || !found->count) {
        lock_leave_to_anyone(graph, node);
        return true;
    }
    vector_for_each (thread, found)
        wait_add_releaser(graph, node, *thread);
    node->is_closed = true;
    node->is_unsure = !stacks_are_whole(graph) || (!caller->place->calls.items[0].scope_count &&
                                                   graph->space->arch != &arch_x86_64);
    if (found->count == 1)
        node->what = MESSAGE(graph->words, "static-initializing",
                             "{static:message}, which {initializer:message} is initializing",
                             node->what, wait_node_name(graph, found->items[0]));
    return true;
}
