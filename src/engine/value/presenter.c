#include "engine/value/presenter.h"

#include "engine/base/writer.h"

enum { FAILURE = 7, MISSING = 1, UNREAD = 2 }; // a slot of `state`, and its bits

bool present_words(struct object_contents *out, const char *words)
{
    out->form = CONTENTS_WORDS;
    out->label = words;
    return true;
}

bool present_wrapper(struct object_contents *out, struct object inner)
{
    out->form = CONTENTS_WRAPPER;
    out->inner = inner;
    return object_exists(inner);
}

bool present_pointer(struct object_contents *out, uint64_t address, struct value_type target)
{
    out->form = CONTENTS_POINTER;
    out->storage = address;
    out->inner = object_at(out->whole, target, address);
    return true;
}

bool present_unknown(struct object_contents *out)
{
    out->form = CONTENTS_UNKNOWN;
    out->is_unreadable = true;
    return true;
}

struct object element_of_run(struct object_contents *self, uint64_t index)
{
    return object_within(self->inner, index * self->state[0], self->inner.type);
}

bool present_run(struct object_contents *out, enum contents_form form, struct value_type element,
                 uint64_t address, uint64_t count)
{
    uint64_t size = value_type_size(out->whole.space, element);
    out->form = form;
    out->inner = object_at(out->whole, element, address);
    out->storage = address;
    out->state[0] = size;
    out->at = element_of_run;
    if (!object_exists(out->inner) || (size == 0 && type_is_declaration(element.die) && count))
        return false;
    if (out->damage || !check_count(out, count, size) ||
        (count && size && !check_address(out, address, count * size)))
        out->count = 0;
    return true;
}

uint64_t present_number(struct object_contents *out, struct object record, const char *path)
{
    struct object member = object_first_scalar(object_member(record, path));
    uint64_t number;
    if (!object_integer(member, &number))
        out->state[FAILURE] |= object_exists(member) ? UNREAD : MISSING;
    return number;
}

bool present_failed(const struct object_contents *out)
{
    return out->state[FAILURE] != 0;
}

bool present_failure(struct object_contents *out)
{
    return !(out->state[FAILURE] & MISSING) && present_unknown(out);
}

bool present_damage(struct object_contents *out, const struct message *damage)
{
    out->damage = out->damage ? out->damage : damage;
    return true;
}

bool check_count(struct object_contents *out, uint64_t count, uint64_t element_size)
{
    uint64_t most = UINT64_C(1) << (out->whole.space->arch->word_size == 4 ? 32 : 47);
    bool fits = element_size == 0 || count <= most / element_size;
    out->count = fits ? count : 0;
    return fits ||
           !DAMAGE(out, "container-too-large", "its size is {size:text}, more than memory can hold",
                   arena_printf(out->whole.space->arena, "%'lu", count));
}

bool check_capacity(struct object_contents *out, uint64_t count, uint64_t capacity)
{
    struct arena *arena = out->whole.space->arena;
    return count <= capacity ||
           !DAMAGE(out, "container-over-capacity",
                   "its size is {size:text}, but it has room for {capacity:text}",
                   arena_printf(arena, "%'lu", count), arena_printf(arena, "%'lu", capacity));
}

// A core may leave memory out, so what cannot be read is damage only where nothing was mapped.
static bool is_there(struct space *space, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    return (mapping && mapping->access) || memory_read(&space->memory, address, &(char){0}, 1) ||
           (address >= NULL_PAGES && space->snapshot->mappings.count == 0);
}

bool check_address(struct object_contents *out, uint64_t address, uint64_t size)
{
    struct space *space = out->whole.space;
    if (!is_there(space, address))
        return !DAMAGE(out, "container-points-nowhere",
                       "it points to {address:address=NULL}, where nothing is mapped", address);
    return is_there(space, address + size - 1) ||
           !DAMAGE(out, "container-overruns-memory",
                   "its {size:text} bytes at {address} would end where nothing is mapped",
                   arena_printf(space->arena, "%'lu", size), address);
}

bool read_node_word(struct object_contents *out, uint64_t address, uint64_t *word)
{
    if (space_read_word(out->whole.space, address, word))
        return true;
    out->is_unreadable |= check_address(out, address, 1);
    return false;
}

bool walker_give(struct walker *walker, uint64_t node, struct object key, struct object value)
{
    struct object_contents *contents = walker->contents;
    if (walker->index == contents->count)
        DAMAGE(contents, "container-too-many", "it holds more than its size of {size:text} says",
               arena_printf(contents->whole.space->arena, "%'lu", contents->count));
    struct value_part part = {.index = walker->index++, .key = key, .value = value, .node = node};
    walker->has_ended = contents->damage || !walker->visit(walker->context, &part);
    return !walker->has_ended;
}

void walker_finish(struct walker *walker)
{
    struct object_contents *contents = walker->contents;
    struct arena *arena = contents->whole.space->arena;
    if (!walker->has_ended && !contents->is_unreadable && contents->count != UNKNOWN_COUNT &&
        walker->index < contents->count)
        DAMAGE(contents, "container-too-few", "its size is {size:text}, but it holds {found:text}",
               arena_printf(arena, "%'lu", contents->count),
               arena_printf(arena, "%'lu", walker->index));
}
