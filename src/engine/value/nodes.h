/* nodes.h: walks of the linked structures that containers are made of.
 *
 * Each checks the links as it goes, so a ring or a stray pointer ends it as damage.
 *
 * Signals: safe. */
#pragma once

#include "engine/value/presenter.h"

#define NO_LINK UINT64_MAX

// All but the first two are offsets in a node. Set the contents' count and types first; in a map
// the key lies at `payload`, and the value after it.
struct chain_layout {
    uint64_t first, end; // nodes
    uint64_t next, previous, payload;
};
bool present_chain(struct object_contents *out, enum contents_form form, struct chain_layout chain);

struct tree_layout {
    uint64_t root;
    uint64_t left, right, parent, payload;
    bool ascends; // its keys do, from left to right
};
bool present_tree(struct object_contents *out, enum contents_form form, struct tree_layout tree);

// Where a payload of the contents' types lies, after a header of that many bytes.
uint64_t payload_offset(const struct object_contents *contents, uint64_t header_size);

// Where a member lies in a struct of that type; NO_LINK if it has none such.
uint64_t offset_in_node(struct object beside, struct value_type node, const char *path);
