/* search.h: visits what a program's variables lead to, the nearest first.
 *
 * It goes through members, containers and a few pointers. It is bounded, so it may miss an object,
 * but it invents none.
 *
 * Memory: the space's arena. Signals: safe. */
#pragma once

#include "engine/unwind/stack.h"
#include "engine/value/path.h"

struct search_item {
    struct lvalue lvalue;
    unsigned hops;
};

struct value_search {
    struct space *space;
    // Each is optional, and returns false to end the search. The first is told of each variable
    // and of each object that a pointer or a container leads to; not of the members within it.
    bool (*reached)(struct value_search *self, const struct lvalue *object);
    // A pointer that `holder` is, or that a library's type keeps.
    bool (*pointer)(struct value_search *self, const struct lvalue *holder, struct object pointer,
                    uint64_t value);
    // A container, string or smart pointer, after it has been walked.
    bool (*presented)(struct value_search *self, const struct lvalue *object,
                      const struct object_contents *contents);
    // Optional too. It returns false to pass over an object, with all that it holds or leads to.
    bool (*enters)(struct value_search *self, const struct lvalue *object,
                   const struct object_contents *contents);
    size_t visit_limit;     // 0 for the usual
    uint64_t element_limit; // of each array or container; 0 for the usual
    unsigned hop_limit;     // of pointers that are followed; 0 for the usual

    VECTOR(struct search_item) queue;
    struct map followed;
    size_t visits;
    bool has_ended;
};

void search_add(struct value_search *search, struct lvalue root);

// Adds the variables of the frames that are not the C or C++ library's, and then the globals of
// the program and of the libraries that are on a stack.
void search_add_process(struct value_search *search, const struct stack *stacks, size_t count);

void search_run(struct value_search *search);

// Runs a search that has only its roots and limits, for what holds some bytes.
struct lvalue search_for_address(const struct value_search *roots, uint64_t address, uint64_t size);

// The same from all of a process's variables: the source's name for some bytes, such as
// "session.state" or "this->jobs[2]", as lvalue_holding gives it. The null object if no variable
// leads there.
struct lvalue lvalue_at(struct space *space, const struct stack *stacks, size_t count,
                        uint64_t address, uint64_t size);

// Whether it is the C library, its loader or the C++ library.
bool module_is_c_library(const struct module *module);
