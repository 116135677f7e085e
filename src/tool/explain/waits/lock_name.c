// What the source calls a lock: the way to it from a variable, or else the symbol that holds it.
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "engine/value/search.h"
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"

enum {
    SEARCH_LIMIT = 16,
    IDLE_SEARCH_LIMIT = 4,
    SEARCHED_THREADS = 3
}; // each may walk much of the program's data

// A pointer or a reference, such as a helper's parameter, says little about which lock it is.
static bool is_alias(const struct wait_graph *graph, const struct stack *stack,
                     const struct lvalue *found)
{
    if (found->path->kind != STEP_VARIABLE || !found->function)
        return found->path->kind == STEP_TARGET;
    vector_for_each (each, &stack->frames) {
        const struct frame *frame = &(*each)->frame;
        uint64_t sp = frame->registers.value[graph->space->arch->sp];
        if (found->object.address - sp < frame->cfa - sp)
            return !wait_frame_has_name(*each, found->function);
    }
    return true;
}

// The members of a lock's own type are no part of its name, and a pointer stands for its target.
static const char *spell(struct wait_graph *graph, const struct path_step *path)
{
    static const char *const reserved[] = {"__", "_M_", NULL};
    while (path->parent &&
           (path->kind == STEP_TARGET ||
            (path->kind == STEP_MEMBER && text_starts_with_any(path->name, reserved))))
        path = path->parent;
    return path_text(graph->arena, path);
}

// The waiter's own variables come first, since its source line is the one that is shown.
static const char *path_to(struct wait_graph *graph, const struct wait_node *node, uint64_t address,
                           size_t size)
{
    struct lvalue best = {0};
    for (size_t i = 0; i <= min_u64(graph->threads.count, SEARCHED_THREADS); i++) {
        const struct stack *stack = i ? graph->threads.items[i - 1].stack : node->stack;
        if (i && (stack == node->stack || node->kind == WAIT_CONDITION))
            continue;
        struct lvalue found = lvalue_at(graph->space, stack, 1, address, size);
        if (object_exists(found.object) && !is_alias(graph, stack, &found))
            return spell(graph, found.path);
        best = object_exists(best.object) ? best : found;
    }
    return object_exists(best.object) ? spell(graph, best.path) : NULL;
}

struct lock_name lock_name_at(struct wait_graph *graph, const struct wait_node *node,
                              uint64_t address, size_t size)
{
    struct lock_name *name = map_get(&graph->lock_names, address);
    if (name || !node->stack)
        return node->stack ? *name : (struct lock_name){0};
    name = must(arena_new(graph->arena, struct lock_name));
    must(map_put(graph->arena, &graph->lock_names, address, name));
    struct module *module = space_module_at(graph->space, address);
    struct symbol symbol;
    if (module && module_symbol_at(module, address, &symbol)) {
        *name =
            (struct lock_name){name_of_symbol(graph->arena, symbol.name), address - symbol.address};
        if (symbol.size <= align_up(size, 16)) {
            name->offset = 0;
            return *name;
        }
    }
    bool is_idle = node->kind == WAIT_CONDITION;
    const char *path = graph->names_sought[is_idle]++ < (is_idle ? IDLE_SEARCH_LIMIT : SEARCH_LIMIT)
                           ? path_to(graph, node, address, is_idle ? sizeof(uint32_t) : size)
                           : NULL;
    if (path)
        *name = (struct lock_name){.variable = path};
    return *name;
}

const struct message *lock_describe(struct wait_graph *graph, const struct wait_node *node,
                                    const struct message *kind, uint64_t address, size_t size)
{
    struct lock_name name = lock_name_at(graph, node, address, size);
    return name.variable
               ? MESSAGE(graph->words, "lock-named",
                         "{kind:message} `{variable}`{?+{offset:number}}", kind, name.variable,
                         name.offset)
               : MESSAGE(graph->words, "lock-at", "{kind:message} {address}", kind, address);
}
