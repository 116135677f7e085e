// A fault that came of reading a live block which is not what the pointer takes it for. No free
// list tells of that, only the types of the pointers to it, so each finding here is unsure.
#include "engine/base/text.h"
#include "engine/value/frame_variables.h"
#include "engine/value/search.h"
#include "tool/explain/bad_pointer.h"
#include "tool/explain/unloaded_library.h"
#include "tool/support/must.h"

enum {
    MAX_BLOCKS = 8,
    MAX_VIEWS = 64,
    MEMBER_REACH = 512,
    MAX_NESTING = 8,
    GLANCE_VISITS = 200,
    SEARCH_VISITS = 20000,
    GLANCE_FRAMES = 8,
    GLANCE_ELEMENTS = 8,
    SMALL_DEBUG_INFO = 1 << 20,
    SLACK = 40, // that malloc may add to a size
};

struct view {
    struct lvalue holder;
    uint64_t pointer;
    struct value_type type;
};

struct view_search {
    struct value_search search;
    addresses wanted;
    VECTOR(struct view) views;
};

static bool note_view(struct value_search *self, const struct lvalue *holder, struct object pointer,
                      uint64_t value)
{
    struct view_search *s = CONTAINER_OF(self, struct view_search, search);
    struct value_type type = type_inside(pointer.type);
    if (addresses_within(&s->wanted, value, value + 1) && value_type_size(self->space, type))
        must_push(self->space->arena, &s->views, (struct view){*holder, value, type});
    return s->views.count < MAX_VIEWS;
}

// To find the globals, all of a program's debug info is read. A guess is not worth that much.
static void find_views(struct bad_pointer *p, struct view_search *s)
{
    struct space *space = p->space;
    const struct dwarf *dwarf = space->program ? space->program->dwarf : NULL;
    s->search = (struct value_search){.space = space,
                                      .pointer = note_view,
                                      .element_limit = p->is_null ? GLANCE_ELEMENTS : 0,
                                      .visit_limit = p->is_null ? GLANCE_VISITS : SEARCH_VISITS};
    if (!p->is_null && dwarf && dwarf->sections[DEBUG_INFO].whole.size <= SMALL_DEBUG_INFO) {
        search_add_process(&s->search, p->analysis->stacks, space->snapshot->threads.count);
        search_run(&s->search);
        return;
    }
    const struct stack_frame *frame = analysis_fault_frame(p->analysis);
    for (int i = 0; frame && i < GLANCE_FRAMES; i++, frame = frame->caller) {
        if (!frame->place || module_is_c_library(frame->place->module))
            continue;
        vector_for_each (call, &frame->place->calls) {
            frame_variables variables = {0};
            frame_add_variables(space, frame, call, true, &variables);
            vector_for_each (variable, &variables)
                search_add(&s->search,
                           lvalue_of_variable(variable->name, variable->object, call->function));
        }
    }
    search_run(&s->search);
}

static bool is_same(struct space *space, struct value_type a, struct value_type b)
{
    if (type_kind(a) != type_kind(b) || value_type_size(space, a) != value_type_size(space, b))
        return false;
    return type_kind(a) != TYPE_RECORD || a.die.start == b.die.start ||
           text_equal(die_name(a.die), die_name(b.die)) || (!die_name(a.die) && !die_name(b.die));
}

static const struct dwarf_record *record_of(struct space *space, struct value_type type)
{
    return dwarf_record_of(type_kind(type) == TYPE_RECORD ? type_definition(space, type.die)
                                                          : (struct die){0});
}

// As a base class, a first member or a first element.
static bool begins_with(struct space *space, struct value_type whole, struct value_type part,
                        int nesting)
{
    if (is_same(space, whole, part) || nesting == MAX_NESTING)
        return true;
    if (type_kind(whole) == TYPE_ARRAY)
        return begins_with(space, type_inside(whole), part, nesting + 1);
    vector_for_each (member, &record_of(space, whole)->members)
        if ((member->offset == 0 || member->is_virtual) &&
            begins_with(space, type_of(member->type), part, nesting + 1))
            return true;
    return false;
}

// C makes a family of structs by giving them the same first member, or the same tag.
static bool are_related(struct space *space, struct value_type a, struct value_type b)
{
    const struct dwarf_member *first = record_of(space, a)->members.items,
                              *second = record_of(space, b)->members.items;
    if (first && second &&
        (text_equal(first->name, second->name) ||
         (type_kind(type_of(first->type)) == TYPE_RECORD &&
          begins_with(space, b, type_of(first->type), 0)) ||
         die_tag(type_of(first->type).die) == DW_TAG_enumeration_type))
        return true;
    return begins_with(space, a, b, 0) || begins_with(space, b, a, 0);
}

// Whether the type has a pointer there, so that it is the one through which the bad value came.
static bool has_pointer_at(struct space *space, struct value_type type, uint64_t offset,
                           int nesting)
{
    uint64_t size = value_type_size(space, type);
    if (!size || offset >= size || nesting == MAX_NESTING)
        return false;
    if (type_kind(type) == TYPE_ARRAY)
        return has_pointer_at(space, type_inside(type),
                              offset % (value_type_size(space, type_inside(type)) ?: 1),
                              nesting + 1);
    vector_for_each (member, &record_of(space, type)->members)
        if (offset >= member->offset &&
            has_pointer_at(space, type_of(member->type), offset - member->offset, nesting + 1))
            return true;
    return offset == 0 && (type_kind(type) == TYPE_POINTER || type_kind(type) == TYPE_REFERENCE);
}

static bool has_vtable(struct space *space, struct value_type type, int nesting)
{
    const struct dwarf_record *record = record_of(space, type);
    vector_for_each (member, &record->members)
        if (member->is_base && member->offset == 0 && nesting < MAX_NESTING &&
            has_vtable(space, type_of(member->type), nesting + 1))
            return true;
    return record->has_vtable_pointer;
}

// Whether the block begins with text that runs over the first `size` bytes.
static bool begins_with_text(struct space *space, uint64_t block, uint64_t size)
{
    const char *text = memory_read_string(&space->memory, space->arena, block, size);
    for (uint64_t i = 0; text && i < size; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return text != NULL;
}

static const struct message *name_of(struct analysis *a, const struct view *view)
{
    return MESSAGE(a->arena, "typed-pointer", "`{pointer:variable}` (to {type:name})",
                   path_text(a->space->arena, view->holder.path),
                   type_name(a->space->arena, view->type));
}

static const struct message *find_other_use(struct bad_pointer *p, const struct view_search *s,
                                            const struct view *stale, uint64_t offset)
{
    struct space *space = p->space;
    struct analysis *a = p->analysis;
    struct value_type character = type_built_in(DW_ATE_signed_char, 1);
    uint64_t size = value_type_size(space, stale->type);
    struct heap_block block = heap_lookup(p->heap, stale->pointer).block;
    // Programs lay structs over buffers of bytes on purpose, most often over larger ones.
    bool may_be_buffer = (p->is_null || block.size > size + SLACK) &&
                         !begins_with_text(space, stale->pointer, offset + space->arch->word_size);
    vector_for_each (view, &s->views)
        if (view->pointer == stale->pointer && !are_related(space, view->type, stale->type) &&
            !(may_be_buffer && is_same(space, view->type, character)))
            return MESSAGE(a->arena, "block-has-other-type", "  {other:message} points there too",
                           name_of(a, view));
    // memset over an object leaves 0 there, and an overflow from outside would spoil the header.
    uint64_t first;
    if (has_vtable(space, stale->type, 0) && space_read_word(space, stale->pointer, &first) &&
        first && !space_module_at(space, first) && !is_among_libraries(space, first) &&
        !heap_is_link(p->heap, stale->pointer, first))
        return MESSAGE(a->arena, "block-lacks-vtable",
                       "  where an object of that class has its vtable, it holds {value:address}",
                       first);
    return NULL;
}

// A block that was never filled in looks the same as one whose new owner cannot be found.
static void doubt_contents(struct bad_pointer *p, const struct view *view)
{
    uint64_t word = p->space->arch->word_size, value, count = 0;
    vector_for_each (member, &record_of(p->space, view->type)->members)
        if (type_kind(type_of(member->type)) == TYPE_ARRAY) // which may have run over the rest
            return;
    for (uint64_t at = 0; at < MEMBER_REACH; at += word) {
        if (!has_pointer_at(p->space, view->type, at, 0))
            continue;
        if (!space_read_word(p->space, view->pointer + at, &value) || !value ||
            snapshot_mapping_at(p->space->snapshot, value))
            return;
        count++;
    }
    if (count > 1 && !p->doubt)
        p->doubt =
            MESSAGE(p->analysis->arena, "block-has-no-valid-pointer",
                    "none of the {count} pointers behind {pointer:message} is valid: that block "
                    "was never filled in, was written over, or has been freed and reused",
                    count, name_of(p->analysis, view));
}

static bool starts_live_block(struct bad_pointer *p, uint64_t pointer)
{
    struct heap_spot spot = bad_pointer_look_up(p, pointer);
    return spot.block.state == CHUNK_IN_USE && spot.starts_block;
}

bool explain_reused_block(struct bad_pointer *p)
{
    struct arena *arena = p->space->arena;
    struct view_search s = {0};
    addresses offsets = {0};
    uint64_t word = p->space->arch->word_size, value;
    for (size_t i = p->value.loads.count; i-- > 0;) {
        struct pointer_use load = p->value.loads.items[i];
        if (load.address - load.pointer < MEMBER_REACH && starts_live_block(p, load.pointer)) {
            must_push(arena, &s.wanted, load.pointer);
            must_push(arena, &offsets, load.address - load.pointer);
        }
    }
    vector_for_each (pointer, &p->at_hand) {
        for (uint64_t at = 0; at < MEMBER_REACH && s.wanted.count < MAX_BLOCKS && p->heap &&
                              heap_contains(p->heap, *pointer) && *pointer % 16 == 0;
             at += word) {
            if (!space_read_word(p->space, *pointer + at, &value) ||
                value != p->value.guesses.items[0] || !starts_live_block(p, *pointer))
                continue;
            must_push(arena, &s.wanted, *pointer);
            must_push(arena, &offsets, at);
        }
    }
    if (!s.wanted.count)
        return false;
    find_views(p, &s);
    for (size_t i = 0; i < s.wanted.count; i++) {
        vector_for_each (view, &s.views) {
            if (view->pointer != s.wanted.items[i] || type_kind(view->type) != TYPE_RECORD ||
                !has_pointer_at(p->space, view->type, offsets.items[i], 0))
                continue;
            const struct message *evidence = find_other_use(p, &s, view, offsets.items[i]);
            if (!evidence) {
                doubt_contents(p, view);
                continue;
            }
            bad_pointer_blame_free(p,
                                   MESSAGE(p->analysis->arena, "stale-pointer-reused",
                                           "{pointer:message} probably points to a block that was "
                                           "freed and has been reused ({block:address})",
                                           name_of(p->analysis, view), view->pointer),
                                   true);
            analysis_add_detail(p->analysis, evidence);
            return true;
        }
    }
    return false;
}

bool may_have_left_array(struct bad_pointer *p, uint64_t pointer, struct heap_spot spot,
                         struct heap_block array)
{
    uint64_t word = p->space->arch->word_size;
    if (array.state != CHUNK_IN_USE || pointer - (array.address + array.size) > MEMBER_REACH)
        return false;
    struct view_search s = {0};
    must_push(p->space->arena, &s.wanted, array.address);
    must_push(p->space->arena, &s.wanted, pointer);
    find_views(p, &s);
    vector_for_each (view, &s.views) {
        uint64_t size = value_type_size(p->space, view->type);
        bool is_other_type = false;
        vector_for_each (other, &s.views)
            is_other_type |=
                other->pointer == pointer && !is_same(p->space, other->type, view->type);
        // With no pointer to the array's start, the stride must fit it and not the free block.
        bool is_its_type = view->pointer == array.address ||
                           (!spot.starts_block && (pointer - spot.block.address) % size);
        if (is_its_type && !is_other_type && size >= word && array.size >= 2 * size + word &&
            (pointer - array.address) % size == 0)
            return true;
    }
    return false;
}
