// Rust's hash tables, B-trees and linked list.
#include "engine/value/nodes.h"

enum { CONTROL, BUCKETS, ROOT = 0, HEIGHT }; // slots of `state`
enum { MAX_HEIGHT = 32, MAX_SCANNED_BUCKETS = 1 << 28 };

// A control byte whose top bit is clear marks a full bucket. The buckets lie before those bytes,
// in reverse.
static void walk_table(struct object_contents *self, part_visitor *visit, void *context)
{
    struct space *space = self->whole.space;
    struct walker walker = {.contents = self, .visit = visit, .context = context};
    uint64_t control = self->state[CONTROL], size = value_type_size(space, self->value_type);
    uint8_t bytes[256];
    for (uint64_t i = 0; i < self->state[BUCKETS] && self->count; i++) {
        if (i % sizeof bytes == 0 &&
            (i == MAX_SCANNED_BUCKETS ||
             !memory_read(&space->memory, control + i, bytes,
                          min_u64(sizeof bytes, self->state[BUCKETS] - i)))) {
            self->is_unreadable = true;
            return;
        }
        if (bytes[i % sizeof bytes] & 0x80)
            continue;
        struct object entry = object_at(self->whole, self->value_type, control - (i + 1) * size);
        struct object key = object_member(entry, "__0");
        if (!(self->form == CONTENTS_MAP ? walker_give(&walker, 0, key, object_member(entry, "__1"))
                                         : walker_give(&walker, 0, (struct object){0}, key)))
            return;
    }
    walker_finish(&walker);
}

static bool present_table(struct object_contents *out)
{
    struct object table = object_member(out->whole, "base.table|base.map.table|map.table|table");
    uint64_t count = present_number(out, table, "table.items");
    uint64_t buckets = out->state[BUCKETS] = present_number(out, table, "table.bucket_mask") + 1;
    uint64_t control = out->state[CONTROL] = present_number(out, table, "table.ctrl");
    out->value_type = type_of(record_type_argument(object_definition(table), 0));
    if (present_failed(out) || type_kind(out->value_type) != TYPE_RECORD)
        return present_failed(out) && present_failure(out);
    uint64_t size = value_type_size(table.space, out->value_type);
    out->form = type_is_named(out->whole.type.die, "HashMap") ? CONTENTS_MAP : CONTENTS_SET;
    out->walk = walk_table;
    out->storage = control;
    bool is_sound =
        check_count(out, count, 1) && check_capacity(out, count, buckets) &&
        check_count(out, buckets, size + 1) &&
        (count == 0 || check_address(out, control - buckets * size, buckets * (size + 1)));
    out->count = is_sound ? count : 0;
    return true;
}

struct b_tree_walk {
    struct walker walker;
    struct value_type node;
    uint64_t edges; // their offset: an inner node is a leaf and then its edges
};

static bool walk_b_node(struct b_tree_walk *w, uint64_t address, uint64_t height)
{
    struct object_contents *tree = w->walker.contents;
    struct object node = object_at(tree->whole, w->node, address);
    struct object keys = object_member(node, "keys"), values = object_member(node, "vals");
    uint64_t word = node.space->arch->word_size, length, room = 0, edge;
    if (!object_member_integer(node, "len", &length)) {
        tree->is_unreadable |= check_address(tree, address, 1);
        return false;
    }
    type_array_length(keys.type, &room);
    if (!check_capacity(tree, length, room))
        return false;
    for (uint64_t i = 0; i <= length; i++) {
        if (height && !(read_node_word(tree, address + w->edges + i * word, &edge) &&
                        walk_b_node(w, edge, height - 1)))
            return false;
        struct object key = object_within(object_element(keys, i), 0, tree->key_type);
        struct object value = object_within(object_element(values, i), 0, tree->value_type);
        if (i < length && !(tree->form == CONTENTS_MAP
                                ? walker_give(&w->walker, address, key, value)
                                : walker_give(&w->walker, address, (struct object){0}, key)))
            return false;
    }
    return true;
}

static struct object root_of(struct object whole)
{
    struct object_contents root = contents_of(object_member(whole, "root|map.root"));
    return root.form == CONTENTS_WRAPPER ? root.inner : (struct object){0};
}

static void walk_b_tree(struct object_contents *self, part_visitor *visit, void *context)
{
    struct space *space = self->whole.space;
    struct b_tree_walk w = {
        .walker = {.contents = self, .visit = visit, .context = context},
        .node = type_inside(object_first_scalar(object_member(root_of(self->whole), "node")).type)};
    w.edges = align_up(value_type_size(space, w.node), space->arch->word_size);
    if (!self->state[ROOT] || walk_b_node(&w, self->state[ROOT], self->state[HEIGHT]))
        walker_finish(&w.walker);
}

static bool present_b_tree(struct object_contents *out)
{
    bool is_map = type_is_named(out->whole.type.die, "BTreeMap");
    struct object map = is_map ? out->whole : object_member(out->whole, "map");
    struct object root = root_of(out->whole);
    uint64_t count = present_number(out, map, "length");
    if (object_exists(root)) {
        out->state[ROOT] = present_number(out, root, "node");
        out->state[HEIGHT] = present_number(out, root, "height");
    }
    if (present_failed(out) || (count && !object_exists(root) && !object_has_address(map)))
        return present_failure(out);
    out->key_type = type_of(record_type_argument(object_definition(map), 0));
    out->value_type = type_of(record_type_argument(object_definition(map), 1));
    out->form = is_map ? CONTENTS_MAP : CONTENTS_SET;
    out->walk = walk_b_tree;
    if (out->state[HEIGHT] > MAX_HEIGHT)
        present_damage(out, PHRASE("tree-too-high", "its tree is higher than any can be"));
    else
        check_count(out, count, 1);
    return type_kind(out->key_type) != TYPE_VOID;
}

static bool present_linked_list(struct object_contents *out)
{
    struct object list = out->whole;
    struct object_contents head = contents_of(object_member(list, "head"));
    out->count = present_number(out, list, "len");
    out->form = CONTENTS_SEQUENCE;
    if (present_failed(out) || head.form != CONTENTS_WRAPPER)
        return present_failed(out) ? present_failure(out) : out->count == 0;
    struct object node = object_target(object_first_scalar(head.inner));
    out->value_type = object_member(node, "element").type;
    return present_chain(
        out, CONTENTS_SEQUENCE,
        (struct chain_layout){.first = node.address,
                              .next = offset_in_node(list, node.type, "next"),
                              .previous = offset_in_node(list, node.type, "prev"),
                              .payload = offset_in_node(list, node.type, "element")});
}

const struct presenter rust_map_presenters[] = {
    {"HashMap HashSet", present_table},
    {"BTreeMap BTreeSet", present_b_tree},
    {"LinkedList", present_linked_list},
    {0},
};
