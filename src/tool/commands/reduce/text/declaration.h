/* declaration.h: what one statement of C or C++ declares, and where its parts lie.
 *
 * It goes by the shape of the tokens alone, and so reads a megabyte of preprocessed headers in
 * milliseconds, with no flags and whatever is broken in it. All of it is a guess. */
#pragma once

#include "tool/commands/reduce/text/outline.h"

enum declared {
    DECLARES_NOTHING,
    DECLARES_NAMESPACE, // or `extern "C" { }`
    DECLARES_CLASS,
    DECLARES_ENUM,
    DECLARES_FUNCTION,
    DECLARES_ALIAS,
    DECLARES_VALUE,
    DECLARES_MACRO,
};

// Its members are tokens, and NONE or empty where there is no such part.
struct declaration {
    enum declared kind;
    uint32_t start;              // after any `template <...>`
    uint32_t template_list;      // the `<` of the last of those
    uint32_t name;               // for an operator, that word
    uint32_t owner;              // A in `A<T>::name`
    uint32_t body;               // of a function, from its member initializers on
    struct text_range signature; // within a function's or a specialization's brackets
    bool is_specialization;
    bool goes_with_body;         // as a member outside its class, or a friend with a constraint
    VECTOR(uint32_t) more_names; // as in `int a, b`, and enumerators
};

static inline bool source_is_c(const struct source *source)
{
    return language_has(source->language, PREPROCESSOR) && source->count > 0;
}

bool tree_has_c(const struct file_tree *tree); // that may be changed

// One for each unit. Those of other languages declare nothing.
struct declaration *declarations_read(struct arena *arena, const struct outline *outline);

// The end of an attribute, `alignas(8)` or the like at i; or i.
uint32_t skip_attribute(const struct source *source, uint32_t i);

// The end of `a::b<c>::d` at i; or i. `last` gets d, and may be NULL.
uint32_t skip_qualified_name(const struct source *source, uint32_t i, uint32_t end, uint32_t *last);

// The end of the `requires` clause at i; or i.
uint32_t skip_constraint(const struct source *source, uint32_t i, uint32_t end);
