// Go's maps: chained buckets before Go 1.24, and Swiss tables since.
#include "engine/value/presenter.h"

enum { SLOTS = 8, MAX_VISITED_GROUPS = 1 << 24 };

struct go_map_walk {
    struct walker walker;
    uint64_t visits;
};

static bool cannot_read(struct go_map_walk *w, struct object group)
{
    w->walker.contents->is_unreadable |= check_address(w->walker.contents, group.address, 1);
    return false;
}

static bool may_visit(struct go_map_walk *w)
{
    w->walker.contents->is_unreadable |= ++w->visits > MAX_VISITED_GROUPS;
    return w->visits <= MAX_VISITED_GROUPS;
}

// A slot's mark below this says that it is empty, or has moved to the new buckets.
static bool walk_buckets(struct go_map_walk *w, struct object pointer, uint64_t count)
{
    enum { LEAST_MARK = 5, LONGEST_CHAIN = 4096 };
    for (uint64_t i = 0; i < count && object_target(pointer).address; i++) {
        struct object bucket = object_element(pointer, i);
        for (int length = 0; bucket.address;
             bucket = object_target(object_member(bucket, "overflow"))) {
            uint8_t marks[SLOTS];
            if (++length > LONGEST_CHAIN)
                DAMAGE(w->walker.contents, "container-ring", "its nodes form a ring at {address}",
                       bucket.address);
            if (w->walker.contents->damage || !may_visit(w) ||
                !object_read(object_member(bucket, "tophash"), marks, sizeof marks))
                return cannot_read(w, bucket);
            for (uint64_t k = 0; k < SLOTS; k++)
                if (marks[k] >= LEAST_MARK &&
                    !walker_give(&w->walker, 0, object_element(object_member(bucket, "keys"), k),
                                 object_element(object_member(bucket, "values"), k)))
                    return false;
        }
    }
    return true;
}

static bool walk_old_map(struct go_map_walk *w, struct object header)
{
    enum { SAME_SIZE_GROWTH = 8, MOST_BITS = 48 };
    uint64_t bits, flags;
    if (!object_member_integer(header, "B", &bits) ||
        !object_member_integer(header, "flags", &flags))
        return cannot_read(w, header);
    uint64_t count = UINT64_C(1) << min_u64(bits, MOST_BITS);
    return walk_buckets(w, object_member(header, "oldbuckets"),
                        flags & SAME_SIZE_GROWTH ? count : count / 2) &&
           walk_buckets(w, object_member(header, "buckets"), count);
}

static bool walk_group(struct go_map_walk *w, struct object group)
{
    uint8_t control[SLOTS];
    if (!may_visit(w) || !object_read(object_member(group, "ctrl"), control, sizeof control))
        return cannot_read(w, group);
    for (uint64_t i = 0; i < SLOTS; i++) {
        struct object slot = object_element(object_member(group, "slots"), i);
        if (!(control[i] & 0x80) &&
            !walker_give(&w->walker, 0, object_member(slot, "key"), object_member(slot, "elem")))
            return false;
    }
    return true;
}

// A small map has one group and no directory. A table may fill several places in a row there.
static bool walk_swiss_map(struct go_map_walk *w, struct object header)
{
    struct object directory = object_member(header, "dirPtr");
    struct object any_table = object_at(header, type_inside(type_inside(directory.type)), 0);
    struct value_type group = type_inside(object_member(any_table, "groups.data").type);
    uint64_t length, address, mask, previous = 0;
    if (!object_member_integer(header, "dirLen", &length) || !object_integer(directory, &address))
        return cannot_read(w, header);
    if (length == 0)
        return address == 0 || walk_group(w, object_at(header, group, address));
    for (uint64_t i = 0; i < length && may_visit(w); i++) {
        struct object table = object_target(object_element(directory, i));
        if (!object_member_integer(table, "groups.lengthMask", &mask))
            return cannot_read(w, table);
        for (uint64_t k = 0; table.address != previous && k <= mask; k++)
            if (!walk_group(w, object_element(object_member(table, "groups.data"), k)))
                return false;
        previous = table.address;
    }
    return true;
}

static void walk_map(struct object_contents *self, part_visitor *visit, void *context)
{
    struct go_map_walk w = {.walker = {.contents = self, .visit = visit, .context = context}};
    struct object header = object_target(self->whole);
    bool is_swiss = object_exists(object_member(header, "dirPtr"));
    if (self->count && (is_swiss ? walk_swiss_map : walk_old_map)(&w, header))
        walker_finish(&w.walker);
}

bool present_go_map(struct object_contents *out, struct object header)
{
    if (header.address == 0)
        return present_words(out, "nil");
    if (!check_address(out, header.address, 1))
        return true;
    uint64_t count = present_number(out, header, "count|used");
    if (present_failed(out))
        return present_failure(out);
    out->form = CONTENTS_MAP;
    out->storage = header.address;
    out->walk = walk_map;
    check_count(out, count, 1);
    return true;
}
