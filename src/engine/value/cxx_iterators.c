// C++'s iterators, each as a pointer to its element.
#include "engine/value/cxx.h"

static bool present_position(struct object_contents *out)
{
    static const char path[] = "_M_current|_M_cur|__i_|__i|__ptr_";
    uint64_t address = present_number(out, out->whole, path);
    out->label = "nullptr";
    out->is_iterator = true;
    return present_failed(out) ? present_failure(out)
                               : present_pointer(out, address, cxx_target_type(out->whole, path));
}

static bool present_in_node(struct object_contents *out, uint64_t node, uint64_t header_size)
{
    if (present_failed(out))
        return present_failure(out);
    // Since version 21, libc++'s argument is only a tag for the pair.
    struct die stated = record_inner_type(object_definition(out->whole), "value_type");
    out->value_type = die_exists(stated) ? type_of(stated) : cxx_type(out->whole, 0, "value_type");
    out->label = "nullptr";
    out->is_iterator = true;
    return type_kind(out->value_type) != TYPE_VOID &&
           present_pointer(out, node ? node + payload_offset(out, header_size) : 0,
                           out->value_type);
}

static bool present_list_position(struct object_contents *out)
{
    return present_in_node(out, present_number(out, out->whole, "_M_node|__ptr_"),
                           2 * out->whole.space->arch->word_size);
}

// The end of a chain is NULL.
static bool present_chain_position(struct object_contents *out)
{
    struct object iterator = out->whole;
    uint64_t node = present_number(out, iterator, "_M_cur|_M_node|__node_|__ptr_");
    uint64_t words = cxx_has(iterator, "__node_") ? 2 : 1;
    if (!present_failed(out) && node == 0)
        return present_words(out, "end");
    // These two have a node's pointer as their argument.
    struct value_type argument = cxx_type(iterator, 0, "value_type");
    if (!cxx_has(iterator, "__node_|__ptr_"))
        return present_in_node(out, node, iterator.space->arch->word_size * words);
    struct object value =
        object_member(object_at(iterator, type_inside(argument), node), "__value_");
    return present_failed(out)
               ? present_failure(out)
               : object_exists(value) && present_pointer(out, value.address, value.type);
}

// A tree's end is its header, which is the parent of the root. In libstdc++ the root is also its
// parent, and it is red; libc++'s has only the link to the root.
static bool is_tree_end(struct object node)
{
    uint64_t colour, parent, grandparent;
    if (cxx_has(node, "_M_color"))
        return object_member_integer(node, "_M_color", &colour) && colour == 0 &&
               object_member_integer(node, "_M_parent", &parent) &&
               (parent == 0 || (object_member_integer(object_at(node, node.type, parent),
                                                      "_M_parent", &grandparent) &&
                                grandparent == node.address));
    struct object above = object_at(node, node.type, 0);
    uint64_t left, right;
    if (!object_member_integer(node, "__parent_", &above.address))
        return false;
    return !(object_member_integer(above, "__left_", &left) && left == node.address) &&
           !(object_member_integer(above, "__right_", &right) && right == node.address);
}

static bool present_tree_position(struct object_contents *out)
{
    struct object iterator = out->whole;
    uint64_t node = present_number(out, iterator, "_M_node|__ptr_");
    struct value_type header = cxx_target_type(iterator, "_M_node|__ptr_");
    if (cxx_has(iterator, "__ptr_")) // it points to a base, whose one link leads to a whole header
        header = cxx_target_type(object_at(iterator, header, 0), "__left_");
    if (!present_failed(out) && node && is_tree_end(object_at(iterator, header, node)))
        return present_words(out, "end");
    uint64_t header_size = cxx_header_size(iterator, header);
    return header_size && present_in_node(out, node, header_size);
}

static bool present_wrapped_position(struct object_contents *out)
{
    return present_wrapper(out, object_member(out->whole, "__i_|_M_current|__current_"));
}

// It keeps the place after its element, so it is known only where elements lie side by side.
static bool present_reverse_position(struct object_contents *out)
{
    struct object after = object_member(out->whole, "current");
    uint64_t address;
    if (type_is_named(after.type.die, "__normal_iterator __wrap_iter"))
        after = object_first_scalar(after);
    out->label = "nullptr";
    out->is_iterator = true;
    return object_kind(after) == TYPE_POINTER && object_integer(after, &address) &&
           present_pointer(out, address ? object_element(after, UINT64_MAX).address : 0,
                           type_inside(after.type));
}

// With _GLIBCXX_DEBUG, an iterator has the plain one as its first base.
static bool present_checked_position(struct object_contents *out)
{
    const struct dwarf_record *record = object_record(out->whole);
    return record->members.count && record->members.items[0].is_base &&
           present_wrapper(out, object_field(out->whole, record->members.items));
}

const struct presenter cxx_iterator_presenters[] = {
    {"__normal_iterator _Deque_iterator __wrap_iter __deque_iterator", present_position},
    {"_List_iterator _List_const_iterator __list_iterator __list_const_iterator",
     present_list_position},
    {"_Fwd_list_iterator _Fwd_list_const_iterator _Node_iterator _Node_const_iterator "
     "__forward_list_iterator __forward_list_const_iterator __hash_iterator __hash_const_iterator",
     present_chain_position},
    {"_Rb_tree_iterator _Rb_tree_const_iterator __tree_iterator __tree_const_iterator",
     present_tree_position},
    {"__map_iterator __map_const_iterator __hash_map_iterator __hash_map_const_iterator "
     "move_iterator",
     present_wrapped_position},
    {"_Safe_iterator _Safe_local_iterator", present_checked_position},
    {"reverse_iterator", present_reverse_position},
    {0},
};
