/* globals.h: a global, a static or a thread-local, and a type, by its name in the source.
 *
 * A name may leave out its outer namespaces, or Go's package, where that is not ambiguous.
 *
 * Memory: the space's arena. Signals: safe. */
#pragma once

#include "engine/value/frame_variables.h"

struct global {
    const char *name; // in full
    struct module *module;
    struct die die;       // a variable, an enumerator or a type; null if only a symbol has the name
    struct object object; // for a symbol, it has an address and no type
};
typedef VECTOR(struct global) globals;

struct global_query {
    const char *name;
    const char *file;                // only those declared in a file of this base name; or NULL
    const struct stack_frame *frame; // whose unit, module and thread come first; or NULL
    const struct source_call *call;  // whose class and namespaces come first; or NULL
    bool wants_type;
    // Is told each other name that the search passes; or NULL.
    void (*passed)(void *context, const char *name);
    void *context;
};

// More than one is ambiguous. It lifts lookup.h's budget.
globals globals_find(struct space *space, const struct global_query *query);

// 0 if `entry` lies in a class or a namespace that is not around the call's function. Else the
// greater, the nearer its scope is to that function: of several of one name, the nearest is meant.
size_t global_nearness(struct arena *arena, struct die entry, const struct source_call *call);

// The variable that holds an address, and its name; else the null object. Without debug info
// *name may still be its symbol's, and *start is then where that begins.
struct object global_at(struct space *space, uint64_t address, const char **name, uint64_t *start);
