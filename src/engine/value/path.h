/* path.h: an object together with the way to it from a variable, such as "bank.accounts[1].lock".
 *
 * Most paths that a search takes are never shown, so one is spelled only when it is asked for.
 *
 * Memory: the space's arena. Signals: safe. */
#pragma once

#include "engine/value/contents.h"

struct path_step {
    const struct path_step *parent;
    enum { STEP_VARIABLE, STEP_MEMBER, STEP_INDEX, STEP_KEY, STEP_TARGET } kind;
    const char *name;
    uint64_t index;
    const struct object *key;
    enum language language;
};

struct lvalue {
    struct object object;
    struct object owner; // the struct that it is a member of, whose path is the parent; or null
    const struct path_step *path;
    const char *function; // in whose frame its variable is; NULL for a global
};

struct lvalue lvalue_of_variable(const char *name, struct object object, const char *function);

// One part of an lvalue's contents.
struct lvalue lvalue_of_part(struct lvalue whole, const struct object_contents *contents,
                             const struct value_part *part);

// What a pointer, a reference or a wrapper leads to, by its dynamic type. Else the null object.
struct lvalue lvalue_of_target(struct lvalue pointer);

// The smallest member or element of `whole` that holds all of the bytes. It stops at a union, and
// at a library's type such as a mutex or a smart pointer. The null object if they are not in it.
struct lvalue lvalue_holding(struct lvalue whole, uint64_t address, uint64_t size);

// What `pointer` points to, where the caller knows the object better than the pointer does.
struct lvalue lvalue_through(struct lvalue pointer, struct object target);

const char *path_text(struct arena *arena, const struct path_step *path);
