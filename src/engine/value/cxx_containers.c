// C++'s containers.
#include "engine/base/text.h"
#include "engine/value/cxx.h"

static struct object bit_at(struct object_contents *self, uint64_t index)
{
    struct object bit =
        object_at(self->whole, type_built_in(DW_ATE_boolean, 1), self->storage + index / 8);
    bit.bit_offset = index % 8;
    bit.bit_size = 1;
    return bit;
}

static bool present_bits(struct object_contents *out)
{
    struct object vector = out->whole;
    bool is_gnu = cxx_has(vector, "_M_impl");
    uint64_t start = present_number(out, vector, "_M_impl._M_start._M_p|__begin_");
    uint64_t count = present_number(out, vector, "_M_impl._M_finish._M_offset|__size_");
    if (is_gnu)
        count += (present_number(out, vector, "_M_impl._M_finish._M_p") - start) * 8;
    if (present_failed(out))
        return present_failure(out);
    present_run(out, CONTENTS_SEQUENCE, type_built_in(DW_ATE_boolean, 1), start,
                count / 8 + (count % 8 != 0));
    out->count = out->damage ? 0 : count;
    out->at = bit_at;
    out->inner = (struct object){0};
    return true;
}

static bool present_vector(struct object_contents *out)
{
    static const char start_path[] = "_M_impl._M_start|__begin_";
    struct object vector = out->whole;
    if (cxx_has(vector, "_M_impl._M_start._M_offset|__cap_alloc_") ||
        text_starts_with(die_name(vector.type.die), "vector<bool,"))
        return present_bits(out);
    uint64_t start = present_number(out, vector, start_path), limit;
    uint64_t end = present_number(out, vector, "_M_impl._M_finish|__end_");
    struct value_type element = cxx_target_type(vector, start_path);
    uint64_t size = value_type_size(vector.space, element);
    if (present_failed(out) || size == 0)
        return size && present_failure(out);
    if (end < start || (end - start) % size)
        DAMAGE(out, "container-bad-ends",
               "its start {start:address=NULL} and its end {end:address=NULL} do not fit", start,
               end);
    else if (object_member_integer(vector, "_M_impl._M_end_of_storage|__end_cap_.__value_|__cap_",
                                   &limit))
        check_capacity(out, (end - start) / size, limit < start ? 0 : (limit - start) / size);
    return present_run(out, CONTENTS_SEQUENCE, element, start, (end - start) / size);
}

static bool present_array(struct object_contents *out)
{
    struct object elements = object_member(out->whole, "_M_elems|__elems_"), whole = out->whole;
    uint64_t length;
    bool is_empty = record_value_argument(object_definition(whole), 1, &length) && length == 0;
    *out = is_empty || object_kind(elements) != TYPE_ARRAY
               ? (struct object_contents){.form = CONTENTS_SEQUENCE}
               : contents_of(elements);
    out->whole = whole;
    out->is_presented = true;
    return is_empty || object_exists(elements);
}

static bool present_span(struct object_contents *out)
{
    static const char data[] = "_M_ptr|__data_|__data|_M_array|__begin_";
    static const char size[] = "_M_extent._M_extent_value|__size_|__size|_M_len";
    uint64_t address = present_number(out, out->whole, data), count;
    if (cxx_has(out->whole, size))
        count = present_number(out, out->whole, size);
    else if (!record_value_argument(object_definition(out->whole), 1, &count))
        return false;
    return present_failed(out) ? present_failure(out)
                               : present_run(out, CONTENTS_SEQUENCE,
                                             cxx_target_type(out->whole, data), address, count);
}

enum { BLOCKS, BLOCK_LENGTH, SKIPPED }; // a deque's state

static struct object deque_element(struct object_contents *self, uint64_t index)
{
    struct space *space = self->whole.space;
    uint64_t place = self->state[SKIPPED] + index, length = self->state[BLOCK_LENGTH], block;
    uint64_t size = value_type_size(space, self->value_type);
    if (!read_node_word(self, self->state[BLOCKS] + place / length * space->arch->word_size,
                        &block) ||
        !check_address(self, block + place % length * size, size))
        return (struct object){0};
    return object_at(self->whole, self->value_type, block + place % length * size);
}

static bool present_deque(struct object_contents *out)
{
    struct object deque = out->whole, start = object_member(deque, "_M_impl._M_start");
    uint64_t word = deque.space->arch->word_size, count, block_count, *state = out->state;
    out->value_type = cxx_type(deque, 0, "value_type");
    uint64_t size = value_type_size(deque.space, out->value_type);
    if (size == 0)
        return false;
    if (object_exists(start)) {
        struct object end = object_member(deque, "_M_impl._M_finish");
        uint64_t first = present_number(out, start, "_M_first");
        state[BLOCKS] = present_number(out, start, "_M_node");
        state[BLOCK_LENGTH] = max_u64((present_number(out, start, "_M_last") - first) / size, 1);
        state[SKIPPED] = (present_number(out, start, "_M_cur") - first) / size;
        count = (present_number(out, end, "_M_node") - state[BLOCKS]) / word * state[BLOCK_LENGTH] +
                (present_number(out, end, "_M_cur") - present_number(out, end, "_M_first")) / size -
                state[SKIPPED];
        block_count = present_number(out, deque, "_M_impl._M_map_size");
        uint64_t block;
        if (!present_failed(out) && count && read_node_word(out, state[BLOCKS], &block) &&
            block != first)
            present_damage(out,
                           PHRASE("deque-bad-start", "it starts in a block that is not its own"));
    } else {
        state[BLOCKS] = present_number(out, deque, "__map_.__begin_");
        state[BLOCK_LENGTH] = size < 256 ? 4096 / size : 16;
        state[SKIPPED] = present_number(out, deque, "__start_");
        count = present_number(out, deque, "__size_");
        block_count = (present_number(out, deque, "__map_.__end_") - state[BLOCKS]) / word;
    }
    if (present_failed(out))
        return present_failure(out);
    out->form = CONTENTS_SEQUENCE;
    out->at = deque_element;
    if (check_count(out, count, size) && count &&
        !(!out->damage && check_capacity(out, count, block_count * state[BLOCK_LENGTH]) &&
          check_address(out, state[BLOCKS], word)))
        out->count = 0;
    return true;
}

// The links of its last node lead to the list itself, so one in registers cannot be walked.
static bool present_list(struct object_contents *out)
{
    static const char size[] = "_M_impl._M_node._M_size|__size_alloc_|__size_";
    static const char next[] = "_M_next|__next_";
    struct object list = out->whole, head = object_member(list, "_M_impl._M_node|__end_");
    uint64_t first = present_number(out, head, next);
    out->count = cxx_has(list, size) ? present_number(out, list, size) : UNKNOWN_COUNT;
    if (present_failed(out) || !object_has_address(head))
        return present_failure(out);
    out->value_type = cxx_type(list, 0, "value_type");
    return present_chain(
        out, CONTENTS_SEQUENCE,
        (struct chain_layout){.first = first,
                              .end = head.address,
                              .next = offset_in_node(list, head.type, next),
                              .previous = offset_in_node(list, head.type, "_M_prev|__prev_"),
                              .payload = payload_offset(out, 2 * list.space->arch->word_size)});
}

static bool present_forward_list(struct object_contents *out)
{
    uint64_t first = present_number(out, out->whole, "_M_impl._M_head._M_next|__before_begin_");
    if (present_failed(out))
        return present_failure(out);
    out->count = UNKNOWN_COUNT;
    out->value_type = cxx_type(out->whole, 0, "value_type");
    return present_chain(
        out, CONTENTS_SEQUENCE,
        (struct chain_layout){.first = first,
                              .previous = NO_LINK,
                              .payload = payload_offset(out, out->whole.space->arch->word_size)});
}

// Sets the types of a map or a set, and returns which it is.
static enum contents_form take_types(struct object_contents *out)
{
    struct object whole = out->whole;
    bool is_map = type_is_named(whole.type.die, "map multimap unordered_map unordered_multimap");
    out->value_type = is_map ? cxx_type(whole, 1, "mapped_type") : cxx_type(whole, 0, "key_type");
    if (is_map)
        out->key_type = cxx_type(whole, 0, "key_type");
    return is_map ? CONTENTS_MAP : CONTENTS_SET;
}

static bool present_ordered(struct object_contents *out)
{
    static const char root_path[] = "_M_impl._M_header._M_parent|__pair1_|__end_node_";
    struct object tree = object_member(out->whole, "_M_t|__tree_");
    uint64_t root = present_number(out, tree, root_path);
    out->count = present_number(out, tree, "_M_impl._M_node_count|__pair3_|__size_");
    if (present_failed(out))
        return present_failure(out);
    enum contents_form form = take_types(out);
    struct value_type node = cxx_target_type(tree, root_path);
    struct die order = cxx_type(out->whole, 2, "key_compare").die;
    return present_tree(
        out, form,
        (struct tree_layout){.root = root,
                             .left = offset_in_node(tree, node, "_M_left|__left_"),
                             .right = offset_in_node(tree, node, "_M_right|__right_"),
                             .parent = offset_in_node(tree, node, "_M_parent|__parent_"),
                             .payload = payload_offset(out, cxx_header_size(tree, node)),
                             .ascends = type_is_named(order, "less") && type_is_standard(order)});
}

// All the nodes are in one chain. libc++ puts the hash between the link and the payload.
static bool present_unordered(struct object_contents *out)
{
    struct object table = object_member(out->whole, "_M_h|__table_");
    uint64_t first = present_number(out, table, "_M_before_begin|__p1_|__first_node_");
    out->count = present_number(out, table, "_M_element_count|__p2_|__size_");
    if (present_failed(out))
        return present_failure(out);
    enum contents_form form = take_types(out);
    uint64_t header_size = table.space->arch->word_size * (cxx_has(out->whole, "_M_h") ? 1 : 2);
    return present_chain(out, form,
                         (struct chain_layout){.first = first,
                                               .previous = NO_LINK,
                                               .payload = payload_offset(out, header_size)});
}

static bool present_adaptor(struct object_contents *out)
{
    return present_wrapper(out, object_member(out->whole, "c"));
}

const struct presenter cxx_container_presenters[] = {
    {"vector", present_vector},
    {"array", present_array},
    {"span initializer_list", present_span},
    {"deque", present_deque},
    {"list", present_list},
    {"forward_list", present_forward_list},
    {"map multimap set multiset", present_ordered},
    {"unordered_map unordered_multimap unordered_set unordered_multiset", present_unordered},
    {"stack queue priority_queue", present_adaptor},
    {0},
};
