/* contents.h: an object as its user thinks of it: a map is its entries, and not a tree's nodes.
 *
 * Printing, paths, expressions and searches all see objects this way, so a container is described
 * once, by its presenter. Asking costs the same for any size; walking costs what is walked, and
 * ends at the first damage.
 *
 * Memory: the space's arena. Signals: safe. */
#pragma once

#include "engine/value/object.h"

enum contents_form {
    CONTENTS_SCALAR,   // a number or a plain pointer
    CONTENTS_UNKNOWN,  // a struct with no definition, or what a presenter could not read
    CONTENTS_WORDS,    // all that there is to say is `label`, as for "nullopt" or "1500ms"
    CONTENTS_TEXT,     // `count` characters from `inner` on
    CONTENTS_WRAPPER,  // it stands for `inner`, as an optional or an atomic does
    CONTENTS_POINTER,  // it leads to `inner`, and is empty if `storage` is 0
    CONTENTS_RECORD,   // these have parts
    CONTENTS_TUPLE,    //
    CONTENTS_SEQUENCE, //
    CONTENTS_SET,      //
    CONTENTS_MAP,      //
};

#define UNKNOWN_COUNT UINT64_MAX

struct value_part {
    uint64_t index;
    const char *name;  // in a record or a pair
    struct object key; // in a map
    struct object value;
    uint64_t node; // the address of the block that the container keeps it in, or 0
};

// Returns false to end the walk.
typedef bool part_visitor(void *context, const struct value_part *part);

// Sets *order below, at or above 0 as what is sought comes before, at or after `key`; or is false.
typedef bool key_comparer(void *context, struct object key, int *order);

struct object_contents {
    enum contents_form form;
    struct object whole, inner;
    uint64_t count;
    uint64_t storage;             // the address that it keeps of its elements or target, or 0
    const char *label;            // what it is, before its parts; or NULL
    const char *unit;             // what follows a wrapped number, such as "ms"; or NULL
    const char *note;             // what else is of interest, such as "locked"; or NULL
    const struct message *damage; // what is wrong with it, as far as it has been walked
    bool is_presented;            // so its real members are a library's business
    bool is_unreadable;           // a walk came to memory that was not saved
    bool is_borrowed;             // a pointer that the language lets stand for its target
    bool is_iterator;             // a pointer that may rightly lead past the last element

    // The rest is the presenter's. It sets `walk`, or `at` if any element costs the same.
    void (*walk)(struct object_contents *self, part_visitor *visit, void *context);
    struct object (*at)(struct object_contents *self, uint64_t index);
    // Only in a map whose keys ascend. *found is the first value of that key, or the null object.
    // False if it cannot tell, and a walk must.
    bool (*descend)(struct object_contents *self, key_comparer *compare, void *context,
                    struct object *found);
    struct value_type key_type, value_type;
    uint64_t state[8];
};

struct object_contents contents_of(struct object object);

// The same, but through references and wrappers.
struct object_contents contents_unwrapped(struct object object);

static inline bool contents_have_parts(const struct object_contents *contents)
{
    return contents->form >= CONTENTS_RECORD;
}

void contents_walk(struct object_contents *contents, part_visitor *visit, void *context);

// The part with that index, or the null object. A linked container is walked that far.
struct object contents_element(struct object_contents *contents, uint64_t index);

// The start of a text of bytes, as a string; NULL for anything else, or if it cannot be read.
const char *contents_text(const struct object_contents *contents, size_t limit);
