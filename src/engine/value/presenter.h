/* presenter.h: how a library's or a language's own types give their contents.
 *
 * A presenter finds members by their names in DWARF, so one serves several versions of a library.
 * Where it meets a layout that it does not know it returns false, and the members are shown.
 *
 * Signals: safe. */
#pragma once

#include "engine/value/contents.h"

struct presenter {
    const char *names; // for type_is_named
    bool (*present)(struct object_contents *out);
};

// Each table ends with a zeroed row.
extern const struct presenter cxx_text_presenters[], cxx_container_presenters[],
    cxx_iterator_presenters[], cxx_wrapper_presenters[], rust_presenters[], rust_map_presenters[],
    crystal_presenters[];

// What a language does with types that no name tells.
bool present_cxx(struct object_contents *out);
bool present_rust(struct object_contents *out);
bool present_go(struct object_contents *out);
bool present_go_map(struct object_contents *out, struct object header);
bool present_crystal(struct object_contents *out);

// Each fills in the contents, and returns true unless the object that it is given is null.
bool present_words(struct object_contents *out, const char *words);
bool present_wrapper(struct object_contents *out, struct object inner);
bool present_record(struct object_contents *out, struct object record);
bool present_pointer(struct object_contents *out, uint64_t address, struct value_type target);
// For contents whose `inner` is the first element, and whose `state[0]` is the stride.
struct object element_of_run(struct object_contents *self, uint64_t index);
// `count` elements that lie side by side from `address` on, which is checked against the mappings.
bool present_run(struct object_contents *out, enum contents_form form, struct value_type element,
                 uint64_t address, uint64_t count);
// For one whose members are there but cannot be read.
bool present_unknown(struct object_contents *out);

// Reads a member that is a number or a pointer, or wraps one. Once one fails, so does
// present_failed, and the presenter returns present_failure.
uint64_t present_number(struct object_contents *out, struct object record, const char *path);
bool present_failed(const struct object_contents *out);
bool present_failure(struct object_contents *out);

// Notes the first damage, and returns true.
bool present_damage(struct object_contents *out, const struct message *damage);
#define DAMAGE(out, ...) present_damage(out, MESSAGE((out)->whole.space->arena, __VA_ARGS__))

// Each is false after noting damage. The first also sets the count.
bool check_count(struct object_contents *out, uint64_t count, uint64_t element_size);
bool check_capacity(struct object_contents *out, uint64_t count, uint64_t capacity);
bool check_address(struct object_contents *out, uint64_t address, uint64_t size);

// Reads a word of a node. False after noting why it could not.
bool read_node_word(struct object_contents *out, uint64_t address, uint64_t *word);

// Counts a walk's parts, and holds them to the container's own count.
struct walker {
    struct object_contents *contents;
    part_visitor *visit;
    void *context;
    uint64_t index;
    bool has_ended;
};

// False once the walk is over. `key` is the null object outside a map.
bool walker_give(struct walker *walker, uint64_t node, struct object key, struct object value);
void walker_finish(struct walker *walker);
