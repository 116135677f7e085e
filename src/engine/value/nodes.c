#include "engine/value/nodes.h"

enum { REMEMBERED_NODES = 32, MAX_TREE_HEIGHT = 128 };

static bool is_map(const struct object_contents *contents)
{
    return type_kind(contents->key_type) != TYPE_VOID;
}

uint64_t payload_offset(const struct object_contents *contents, uint64_t header_size)
{
    struct space *space = contents->whole.space;
    return align_up(header_size, max_u64(type_alignment(space, contents->key_type),
                                         type_alignment(space, contents->value_type)));
}

uint64_t offset_in_node(struct object beside, struct value_type node, const char *path)
{
    struct object member = object_member(object_at(beside, node, 0), path);
    return object_exists(member) ? member.address : NO_LINK;
}

// From a node's key to its value.
static uint64_t value_offset(const struct object_contents *contents)
{
    struct space *space = contents->whole.space;
    return align_up(value_type_size(space, contents->key_type),
                    type_alignment(space, contents->value_type));
}

static bool give_node(struct walker *walker, uint64_t node, uint64_t key_at, uint64_t value_at)
{
    const struct object_contents *contents = walker->contents;
    return walker_give(walker, node, object_at(contents->whole, contents->key_type, node + key_at),
                       object_at(contents->whole, contents->value_type, node + value_at));
}

static bool is_linked_back(struct object_contents *contents, uint64_t node, uint64_t link,
                           uint64_t expected)
{
    uint64_t back;
    return read_node_word(contents, node + link, &back) &&
           (back == expected ||
            !DAMAGE(contents, "container-bad-link",
                    "its node at {address} does not link back to the one that leads to it", node));
}

// A small ring is seen at once, and a large one within a few turns.
struct ring_watch {
    uint64_t early[REMEMBERED_NODES], landmark;
};

static bool is_ring(struct ring_watch *watch, uint64_t index, uint64_t node)
{
    bool is_seen = index && node == watch->landmark;
    for (uint64_t i = 0; i < min_u64(index, REMEMBERED_NODES); i++)
        is_seen |= watch->early[i] == node;
    if (index < REMEMBERED_NODES)
        watch->early[index] = node;
    if ((index & (index - 1)) == 0)
        watch->landmark = node;
    return is_seen;
}

static void walk_chain(struct object_contents *self, part_visitor *visit, void *context)
{
    struct chain_layout chain;
    memcpy(&chain, self->state, sizeof chain);
    struct walker walker = {.contents = self, .visit = visit, .context = context};
    struct ring_watch watch = {0};
    uint64_t value_at = chain.payload + value_offset(self), previous = chain.end;
    for (uint64_t node = chain.first, next; node != chain.end; previous = node, node = next) {
        if (is_ring(&watch, walker.index, node))
            DAMAGE(self, "container-ring", "its nodes form a ring at {address}", node);
        if (self->damage || !read_node_word(self, node + chain.next, &next) ||
            (chain.previous != NO_LINK && !is_linked_back(self, node, chain.previous, previous)) ||
            !give_node(&walker, node, chain.payload, value_at))
            return;
    }
    walker_finish(&walker);
}

static void walk_tree(struct object_contents *self, part_visitor *visit, void *context)
{
    struct tree_layout tree;
    memcpy(&tree, self->state, sizeof tree);
    struct walker walker = {.contents = self, .visit = visit, .context = context};
    uint64_t value_at = tree.payload + value_offset(self);
    uint64_t above[MAX_TREE_HEIGHT], node = tree.root, parent = 0;
    for (size_t height = 0; node || height;) {
        if (!node) {
            parent = above[--height];
            if (!give_node(&walker, parent, tree.payload, value_at) ||
                !read_node_word(self, parent + tree.right, &node))
                return;
            continue;
        }
        if (height == MAX_TREE_HEIGHT || (parent && node == tree.root))
            DAMAGE(self, "container-ring", "its nodes form a ring at {address}", node);
        if (self->damage || (parent && !is_linked_back(self, node, tree.parent, parent)))
            return;
        above[height++] = parent = node;
        if (!read_node_word(self, parent + tree.left, &node))
            return;
    }
    walker_finish(&walker);
}

static bool descend_tree(struct object_contents *self, key_comparer *compare, void *context,
                         struct object *found)
{
    struct tree_layout tree;
    memcpy(&tree, self->state, sizeof tree);
    uint64_t node = tree.root, parent = 0, match = 0;
    for (int height = 0, order; node; height++) {
        struct object key = object_at(self->whole, self->key_type, node + tree.payload);
        if (height == MAX_TREE_HEIGHT ||
            (parent && !is_linked_back(self, node, tree.parent, parent)) ||
            !compare(context, key, &order))
            return false;
        parent = node;
        match = order == 0 ? node : match;
        if (!read_node_word(self, parent + (order > 0 ? tree.right : tree.left), &node))
            return false;
    }
    if (match)
        *found =
            object_at(self->whole, self->value_type, match + tree.payload + value_offset(self));
    return true;
}

static bool present_nodes(struct object_contents *out, enum contents_form form)
{
    struct space *space = out->whole.space;
    out->form = form;
    if (type_kind(out->value_type) == TYPE_VOID || is_map(out) != (form == CONTENTS_MAP) ||
        (is_map(out) && value_type_size(space, out->key_type) == 0))
        return false;
    if (out->count != UNKNOWN_COUNT)
        check_count(out, out->count, 2 * space->arch->word_size);
    return true;
}

bool present_chain(struct object_contents *out, enum contents_form form, struct chain_layout chain)
{
    memcpy(out->state, &chain, sizeof chain);
    out->walk = walk_chain;
    if (chain.next == NO_LINK || !present_nodes(out, form))
        return false;
    if (chain.first != chain.end && !check_address(out, chain.first, 1))
        out->count = 0;
    return true;
}

bool present_tree(struct object_contents *out, enum contents_form form, struct tree_layout tree)
{
    memcpy(out->state, &tree, sizeof tree);
    out->walk = walk_tree;
    out->descend = tree.ascends && form == CONTENTS_MAP ? descend_tree : NULL;
    if (tree.left == NO_LINK || tree.right == NO_LINK || tree.parent == NO_LINK ||
        !present_nodes(out, form))
        return false;
    if (tree.root && !check_address(out, tree.root, 1))
        out->count = 0;
    return true;
}
