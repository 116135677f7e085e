/* registry.h: the code that a program has registered with libinquest, as it lies in its memory.
 *
 * This layout is a promise: a core may be read by another version. A change to it takes a new
 * symbol. The functions are a skip list in order of address. A writer links a whole node in, or
 * unlinks it, with one store a level, so the list is sound at every instant and needs no lock to
 * read. Links are addresses in the target, and 0 for none.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/memory.h"

#define REGISTRY_SYMBOL "inquest_registry_v1"

enum { REGISTRY_VERSION = 1, REGISTRY_LEVELS = 16, REGISTRY_MAX_TAGS = 32 };

struct registry_node {
    uint64_t start;
    uint32_t length;
    uint16_t name_length; // the name follows `next`
    uint16_t height;
    uint64_t cookie;
    uint64_t details;
    uint64_t next[]; // one for each level of its height
};

struct registry_span {
    uint64_t address, size;
};

struct registry_line {
    uint32_t offset, line;
};

// What a function has besides a name. The code sections of an object share one.
struct registry_details {
    struct registry_span file, lines, stack_map, object;
    struct registry_span eh_frame;
    uint64_t eh_frame_origin; // the address that its relative pointers count from
};

enum tag_kind { TAG_INTEGER, TAG_CHARACTER, TAG_CONSTANT, TAG_POINTER, TAG_TEXT };

struct registry_tag {
    uint64_t mask, value;
    uint32_t kind;
    uint16_t shift, offset;
    char name[24]; // need not end with a NUL
};

struct registry_runtime {
    char name[32];
    uint64_t save_area_id, save_area_mask; // a mask of 0 means the default
    uint64_t tag_count;
    struct registry_tag tags[REGISTRY_MAX_TAGS];
};

struct registry {
    uint64_t version;
    uint64_t runtime;
    uint64_t first[REGISTRY_LEVELS];
};

// The address of the node whose code holds `address`, or 0. A damaged list gives 0.
uint64_t registry_find(struct memory *memory, uint64_t registry, uint64_t address);
