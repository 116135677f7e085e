#include "engine/value/search.h"

#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "engine/module/variables.h"
#include "engine/value/globals.h"

enum {
    USUAL_VISITS = 400000,
    USUAL_ELEMENTS = 16384,
    USUAL_HOPS = 4,
    MAX_FRAMES = 2000,
    MAX_NESTING = 16,
    MAX_DEBUG_INFO = 128 << 20, // all of a module's is read to find its globals
};

struct part_search {
    struct value_search *search;
    const struct search_item *whole;
    const struct object_contents *contents;
    int nesting;
};

static bool goes_on(const struct value_search *s)
{
    return !s->has_ended && s->visits < (s->visit_limit ?: USUAL_VISITS);
}

static bool may_lead_on(struct value_type type)
{
    enum type_kind kind = type_kind(type);
    return kind >= TYPE_POINTER && kind <= TYPE_RECORD;
}

static void enqueue(struct value_search *s, struct lvalue lvalue, unsigned hops)
{
    if (object_exists(lvalue.object))
        vector_push(s->space->arena, &s->queue, (struct search_item){lvalue, hops});
}

static void tell_pointer(struct value_search *s, const struct lvalue *holder, struct object pointer)
{
    uint64_t value;
    if (s->pointer && goes_on(s) && object_integer(pointer, &value) && value)
        s->has_ended = !s->pointer(s, holder, pointer, value);
}

static void follow(struct value_search *s, const struct search_item *pointer, struct object target)
{
    if (!object_exists(target) || !target.address ||
        pointer->hops == (s->hop_limit ?: USUAL_HOPS) ||
        (!s->reached && !may_lead_on(target.type)) || object_kind(target) == TYPE_FUNCTION)
        return;
    void *mark = (void *)((uintptr_t)target.type.die.start | 1);
    if (map_get(&s->followed, target.address) != mark &&
        map_put(s->space->arena, &s->followed, target.address, mark))
        enqueue(s, lvalue_of_target(pointer->lvalue), pointer->hops + 1);
}

static void visit(struct value_search *s, const struct search_item *item, int nesting);

static bool visit_part(void *context, const struct value_part *part)
{
    const struct part_search *parts = context;
    struct value_search *s = parts->search;
    const struct object_contents *contents = parts->contents;
    bool lies_apart = contents->is_presented && contents->form >= CONTENTS_SEQUENCE;
    s->visits++;
    if (part->node)
        tell_pointer(s, &parts->whole->lvalue,
                     object_holding(part->value, type_pointer_to(type_built_in(0, 0)), part->node));
    if (may_lead_on(part->value.type) || (lies_apart && s->reached)) {
        struct search_item item = {lvalue_of_part(parts->whole->lvalue, contents, part),
                                   parts->whole->hops};
        if (lies_apart)
            enqueue(s, item.lvalue, item.hops);
        else
            visit(s, &item, parts->nesting + 1);
    } else if (contents->at) {
        return false; // nor do the others
    }
    return goes_on(s) && part->index + 1 < (s->element_limit ?: USUAL_ELEMENTS);
}

// The members of a library's type mean nothing to whoever declared one, so it holds its pointers.
static void tell_inner_pointers(struct value_search *s, const struct lvalue *holder,
                                struct object object, int nesting)
{
    s->visits++;
    if (object_kind(object) == TYPE_POINTER)
        tell_pointer(s, holder, object);
    vector_for_each (member, &object_record(object)->members)
        if (nesting < MAX_NESTING && goes_on(s))
            tell_inner_pointers(s, holder, object_field(object, member), nesting + 1);
}

static void visit(struct value_search *s, const struct search_item *item, int nesting)
{
    struct object object = item->lvalue.object;
    s->visits++;
    if (!goes_on(s) || nesting > MAX_NESTING || !may_lead_on(object.type))
        return;
    struct object_contents contents = contents_of(object);
    if (s->enters && !s->enters(s, &item->lvalue, &contents))
        return;
    bool is_library = !contents.is_presented && contents.form == CONTENTS_RECORD &&
                      object.language == LANGUAGE_CPP && type_is_standard(object.type.die);
    if (contents.form == CONTENTS_SCALAR || object_kind(object) == TYPE_REFERENCE)
        tell_pointer(s, &item->lvalue, object);
    else if (is_library || contents.damage)
        tell_inner_pointers(s, &item->lvalue, object, nesting);
    else
        tell_pointer(
            s, &item->lvalue,
            object_holding(object, type_pointer_to(contents.inner.type), contents.storage));

    if (contents.form == CONTENTS_SCALAR || contents.form == CONTENTS_POINTER) {
        follow(s, item, contents.form == CONTENTS_SCALAR ? object_target(object) : contents.inner);
    } else if (contents.form == CONTENTS_WRAPPER) {
        struct search_item inner = *item;
        inner.lvalue.object = contents.inner;
        visit(s, &inner, nesting + 1);
    } else if (!is_library) {
        struct part_search parts = {
            .search = s, .whole = item, .contents = &contents, .nesting = nesting};
        contents_walk(&contents, visit_part, &parts);
    }
    if (s->presented && contents.is_presented && !s->has_ended)
        s->has_ended = !s->presented(s, &item->lvalue, &contents);
}

void search_add(struct value_search *search, struct lvalue root)
{
    if (object_has_address(root.object) || may_lead_on(root.object.type))
        enqueue(search, root, 0);
}

bool module_is_c_library(const struct module *module)
{
    static const char *const names[] = {"libc.so", "libc-2.", "ld-linux", "libstdc++.so", NULL};
    return text_starts_with_any(path_base_name(module->path), names);
}

static void add_frame(struct value_search *s, const struct stack_frame *frame)
{
    vector_for_each (call, &frame->place->calls) {
        frame_variables variables = {0};
        if (place_call_owner(frame->place, call) != OWNER_STANDARD)
            frame_add_variables(s->space, frame, call, true, &variables);
        s->visits += variables.count;
        vector_for_each (variable, &variables)
            search_add(s, lvalue_of_variable(variable->name, variable->object, call->function));
    }
}

static void add_globals(struct value_search *s, struct module *module)
{
    struct dwarf *dwarf = module_dwarf(module);
    if (!dwarf || dwarf->sections[DEBUG_INFO].whole.size > MAX_DEBUG_INFO)
        return;
    const struct map *all = module_variables(module);
    for (size_t i = 0; i < all->capacity; i++) {
        const struct die *die = all->slots[i].value;
        uint64_t address = all->slots[i].key + module->debug_bias;
        const struct mapping *mapping =
            die ? snapshot_mapping_at(s->space->snapshot, address) : NULL;
        if (!mapping || !(mapping->access & (MAY_WRITE | ACCESS_UNKNOWN)) || !die_name(*die))
            continue;
        struct object beside = {.space = s->space,
                                .language = die_declaration(*die).unit->language};
        search_add(s,
                   lvalue_of_variable(die_name(*die),
                                      object_at(beside, type_of(die_type(*die)), address), NULL));
    }
}

void search_add_process(struct value_search *search, const struct stack *stacks, size_t count)
{
    struct space *space = search->space;
    size_t frames_left = MAX_FRAMES;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < stacks[i].frames.count && frames_left && goes_on(search); k++) {
            const struct stack_frame *frame = stacks[i].frames.items[k];
            if (frame->place && !module_is_c_library(frame->place->module) &&
                frame->frame.trust != TRUST_SCAN) {
                add_frame(search, frame);
                frames_left--;
            }
        }
    vector_for_each (module, &space->modules)
        if (!module_is_c_library(*module) && (*module == space->program || (*module)->places.count))
            add_globals(search, *module);
}

void search_run(struct value_search *search)
{
    for (size_t i = 0; i < search->queue.count && goes_on(search); i++) {
        struct search_item item = search->queue.items[i]; // the queue may move
        if (search->reached && !search->reached(search, &item.lvalue))
            break;
        visit(search, &item, 0);
    }
}

struct address_search {
    struct value_search search;
    uint64_t address, size;
    struct lvalue found;
};

static bool seek_address(struct value_search *self, const struct lvalue *object)
{
    struct address_search *s = CONTAINER_OF(self, struct address_search, search);
    struct lvalue found = object_has_address(object->object)
                              ? lvalue_holding(*object, s->address, s->size)
                              : (struct lvalue){0};
    // "*mutex" is true, but the struct that the mutex is in says more.
    bool is_bare = object_exists(found.object) && found.path->kind == STEP_TARGET;
    if (object_exists(found.object) && (!is_bare || !object_exists(s->found.object)))
        s->found = found;
    return !object_exists(found.object) || is_bare;
}

// An element of a long vector is found by its place, without a walk.
static bool seek_element(struct value_search *self, const struct lvalue *object,
                         const struct object_contents *contents)
{
    struct address_search *s = CONTAINER_OF(self, struct address_search, search);
    struct object_contents copy = *contents;
    uint64_t step =
        contents->at && contents_have_parts(contents) ? object_size(contents->inner) : 0;
    if (step == 0)
        return true;
    struct value_part part = {.index = (s->address - contents->inner.address) / step};
    part.value = contents_element(&copy, part.index);
    if (!object_exists(part.value))
        return true;
    struct lvalue element = lvalue_of_part(*object, contents, &part);
    return seek_address(self, &element);
}

struct lvalue search_for_address(const struct value_search *roots, uint64_t address, uint64_t size)
{
    struct address_search s = {.search = *roots, .address = address, .size = size};
    s.search.reached = seek_address;
    s.search.presented = seek_element;
    search_run(&s.search);
    return s.found;
}

struct lvalue lvalue_at(struct space *space, const struct stack *stacks, size_t count,
                        uint64_t address, uint64_t size)
{
    const char *name;
    uint64_t start;
    struct object global = global_at(space, address, &name, &start);
    if (object_exists(global))
        return lvalue_holding(lvalue_of_variable(name, global, NULL), address, size);
    struct value_search search = {.space = space};
    search_add_process(&search, stacks, count);
    return search_for_address(&search, address, size);
}
