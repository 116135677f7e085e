#include "tool/target/heap/holders.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"
#include "engine/unwind/value.h"
#include "tool/support/must.h"
#include "tool/target/symbols/variables.h"

enum {
    MAX_VISITS = 400000,
    MAX_FRAMES = 2000,
    MAX_NESTING = 12,
    MAX_HOPS = 4,
    MAX_ELEMENTS = 16384,
    MAX_DIMENSIONS = 4,
    SHOWN_ELEMENTS = 8,
    MAX_DATA_BYTES = 64 << 20,
    MAX_DEBUG_INFO = 128 << 20, // all of a module's is read to find its globals
};

// How an object was reached. Only those that matter are ever spelled out.
struct path {
    const struct path *parent;
    enum { STEP_VARIABLE, STEP_MEMBER, STEP_INDEX, STEP_POINTER } step;
    const char *name;
    uint64_t index;
};

struct typed_place {
    struct memory *memory;
    uint64_t address;
    struct die type;
    const struct path *path;
    const struct stack_frame *frame; // NULL for a global
    const char *function;
    unsigned hops;
};

struct holder_search {
    struct space *space;
    struct held_block *blocks;
    size_t block_count;
    const struct stack_frame *any_frame;
    VECTOR(struct typed_place) queue;
    struct map followed, matched; // by address
    size_t visits;
};

// The insides of std::vector and its like mean nothing to whoever declared one.
static bool is_library_member(const struct path *path)
{
    return path->step == STEP_MEMBER &&
           (text_starts_with(path->name, "_M_") ||
            (text_starts_with(path->name, "__") && text_ends_with(path->name, "_")));
}

static const char *spell(struct arena *arena, const struct path *path)
{
    const struct path *parent = path->parent;
    if (path->step == STEP_VARIABLE)
        return path->name;
    if (is_library_member(path))
        return spell(arena, parent);
    if (path->step == STEP_POINTER)
        return arena_printf(arena, "(*%s)", spell(arena, parent));
    if (path->step == STEP_INDEX)
        return arena_printf(arena, "%s[%lu]", spell(arena, parent), path->index);
    bool is_arrow = parent->step == STEP_POINTER;
    return arena_printf(arena, "%s%s%s", spell(arena, is_arrow ? parent->parent : parent),
                        is_arrow ? "->" : ".", path->name);
}

static struct typed_place step_into(struct holder_search *s, struct typed_place object,
                                    struct path step, uint64_t offset, struct die type)
{
    step.parent = object.path;
    object.path = must(arena_copy(s->space->arena, &step, sizeof step));
    object.address += offset;
    object.type = type;
    return object;
}

struct view {
    struct variable variable;
    const struct typed_place *object;
};

static size_t read_view(struct memory *self, uint64_t offset, void *out, size_t size)
{
    const struct typed_place *object = CONTAINER_OF(self, struct view, variable.memory)->object;
    return object->memory->read(object->memory, object->address + offset, out, size);
}

static const char *show(const struct holder_search *s, const struct typed_place *object)
{
    struct view view = {
        {{read_view}, s->space, object->frame ? object->frame : s->any_frame, object->type},
        object};
    return view.variable.frame ? value_text(s->space->arena, &view.variable) : NULL;
}

static const char *show_elements(const struct holder_search *s, const struct typed_place *pointer,
                                 const struct held_block *block)
{
    struct typed_place element = *pointer;
    element.memory = &s->space->memory;
    element.type = die_type(type_resolve(pointer->type));
    uint64_t size = type_size(element.type), count = size ? block->size / size : 0;
    if (die_tag(type_resolve(element.type)) != DW_TAG_base_type || size < 2 || count == 0)
        return NULL;
    struct writer w = writer_to_arena(s->space->arena);
    writer_puts(&w, count > SHOWN_ELEMENTS ? "{..., " : "{");
    for (uint64_t i = count - min_u64(count, SHOWN_ELEMENTS); i < count; i++) {
        element.address = block->address + i * size;
        const char *text = show(s, &element);
        writer_printf(&w, "%s%s", text ? text : "?", i + 1 < count ? ", " : "}");
    }
    return writer_text(&w);
}

static bool wants(const struct held_block *block, uint64_t value)
{
    return block->address && value - block->address < max_u64(block->size, 1) &&
           block->holders.count < MAX_HOLDERS;
}

static void add_holder(struct holder_search *s, struct held_block *block,
                       struct block_holder holder)
{
    vector_for_each (known, &block->holders)
        if (text_equal(known->expression, holder.expression) &&
            (known->function == holder.function || text_equal(known->function, holder.function)))
            return;
    must_push(s->space->arena, &block->holders, holder);
}

static void visit_pointer(struct holder_search *s, const struct typed_place *pointer,
                          const struct typed_place *record)
{
    struct arena *arena = s->space->arena;
    uint64_t value;
    if (!memory_read_uint(pointer->memory, pointer->address, s->space->arch->word_size, &value))
        return;
    for (struct held_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        if (!wants(block, value))
            continue;
        bool shows_record = record && !is_library_member(pointer->path);
        add_holder(s, block,
                   (struct block_holder){.expression = spell(arena, pointer->path),
                                         .function = pointer->function,
                                         .offset = value - block->address,
                                         .record = shows_record ? spell(arena, record->path) : NULL,
                                         .record_value = shows_record ? show(s, record) : NULL,
                                         .elements = value == block->address
                                                         ? show_elements(s, pointer, block)
                                                         : NULL});
        if (pointer->memory == &s->space->memory)
            must(map_put(arena, &s->matched, pointer->address, s));
    }
    struct die type = type_resolve(pointer->type), target = type_resolve(die_type(type));
    if (!value || pointer->hops == MAX_HOPS ||
        (!type_is_record(target) && !type_is_pointer(target)) ||
        map_get(&s->followed, value) == target.start)
        return;
    must(map_put(arena, &s->followed, value, (void *)target.start));
    struct typed_place next = *pointer;
    if (die_tag(type) == DW_TAG_pointer_type)
        next = step_into(s, next, (struct path){.step = STEP_POINTER}, 0, target);
    next.memory = &s->space->memory;
    next.address = value;
    next.type = target;
    next.hops++;
    must_push(arena, &s->queue, next);
}

static void visit(struct holder_search *s, struct typed_place object,
                  const struct typed_place *record, int nesting);

static bool may_hold_pointer(struct die type)
{
    type = type_resolve(type);
    return type_is_pointer(type) || type_is_record(type) || die_tag(type) == DW_TAG_array_type;
}

static void visit_array(struct holder_search *s, struct typed_place array, int nesting)
{
    uint64_t counts[MAX_DIMENSIONS], total = 1;
    size_t rank = 0;
    struct die type = type_resolve(array.type), element = die_type(type);
    die_for_each_child (subrange, type) {
        if (rank == MAX_DIMENSIONS || !subrange_count(subrange, &counts[rank]))
            return;
        total = min_u64(total * min_u64(counts[rank++], MAX_ELEMENTS), MAX_ELEMENTS);
    }
    uint64_t size = may_hold_pointer(element) ? type_size(element) : 0;
    for (uint64_t i = 0; size && i < total && s->visits < MAX_VISITS; i++) {
        uint64_t indexes[MAX_DIMENSIONS], rest = i;
        for (size_t k = rank; k-- > 0; rest /= counts[k])
            indexes[k] = rest % counts[k];
        struct typed_place item = array;
        for (size_t k = 0; k < rank; k++)
            item = step_into(s, item, (struct path){.step = STEP_INDEX, .index = indexes[k]}, 0,
                             element);
        item.address += i * size;
        visit(s, item, NULL, nesting + 1);
    }
}

static void visit(struct holder_search *s, struct typed_place object,
                  const struct typed_place *record, int nesting)
{
    struct die type = type_resolve(object.type);
    if (++s->visits > MAX_VISITS || nesting > MAX_NESTING)
        return;
    if (type_is_pointer(type))
        visit_pointer(s, &object, record);
    else if (die_tag(type) == DW_TAG_array_type)
        visit_array(s, object, nesting);
    else if (type_is_record(type))
        die_for_each_child (member, type) {
            uint64_t offset;
            if ((die_tag(member) != DW_TAG_member && die_tag(member) != DW_TAG_inheritance) ||
                !may_hold_pointer(die_type(member)) || !member_offset(member, &offset))
                continue;
            struct typed_place part =
                step_into(s, object, (struct path){.step = STEP_MEMBER, .name = die_name(member)},
                          offset, die_type(member));
            part.path = die_name(member) ? part.path : object.path;
            visit(s, part, &object, nesting + 1);
        }
}

static void add_root(struct holder_search *s, struct typed_place root, struct die variable)
{
    root.type = die_type(variable);
    if (die_name(variable) && may_hold_pointer(root.type))
        must_push(s->space->arena, &s->queue,
                  step_into(s, root, (struct path){.name = die_name(variable)}, 0, root.type));
}

// The allocator's own variables point at everything, and explain nothing.
static bool is_c_library(const struct module *module)
{
    static const char *const names[] = {"libc.so", "libc-2.", "ld-linux", "libstdc++.so", NULL};
    return text_starts_with_any(path_base_name(module->path), names);
}

static void add_frame(struct holder_search *s, const struct stack_frame *frame)
{
    static const char *const containers[] = {"std::", "__gnu_cxx::", NULL};
    struct arena *arena = s->space->arena;
    s->any_frame = s->any_frame ? s->any_frame : frame;
    vector_for_each (call, &frame->place->calls) {
        if (text_starts_with_any(call->function, containers))
            continue; // their variables mean nothing to the program's author
        dies variables = {0};
        if (call->scope_count)
            dwarf_add_parameters(arena, call->scopes[0], &variables);
        for (size_t i = call->scope_count; i-- > 0;)
            dwarf_add_variables(arena, call->scopes[i], &variables);
        vector_for_each (die, &variables) {
            if (!may_hold_pointer(die_type(*die)) || ++s->visits > MAX_VISITS)
                continue;
            struct variable *variable = must(arena_new(arena, struct variable));
            variable_locate(variable, s->space, frame, *die);
            const struct piece *whole = &variable->location.pieces[0];
            bool is_in_memory = variable->location.count == 1 && whole->kind == PIECE_MEMORY;
            add_root(
                s,
                (struct typed_place){.memory = is_in_memory ? &s->space->memory : &variable->memory,
                                     .address = is_in_memory ? whole->value : 0,
                                     .frame = frame,
                                     .function = call->function},
                *die);
        }
    }
}

static void add_globals(struct holder_search *s, struct module *module)
{
    struct dwarf *dwarf = module_dwarf(module);
    struct variables all = {0};
    if (!dwarf || dwarf->sections[DEBUG_INFO].whole.size > MAX_DEBUG_INFO)
        return;
    variables_read(&all, module);
    for (size_t i = 0; i < all.by_address.capacity; i++) {
        const struct map_slot *slot = &all.by_address.slots[i];
        uint64_t address = slot->key + module->debug_bias;
        const struct mapping *mapping = snapshot_mapping_at(s->space->snapshot, address);
        if (slot->value && mapping && mapping->access & (MAY_WRITE | ACCESS_UNKNOWN))
            add_root(s, (struct typed_place){&s->space->memory, address},
                     *(struct die *)slot->value);
    }
}

static void add_symbol(struct holder_search *s, struct module *module, uint64_t at, uint64_t value)
{
    static const char *const mallocs_own[] = {"main_arena", "mp_", NULL};
    struct arena *arena = s->space->arena;
    struct symbol symbol;
    for (struct held_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        if (!wants(block, value) || map_get(&s->matched, at) ||
            !module_symbol_at(module, at, &symbol) || symbol.type != STT_OBJECT ||
            text_is_one_of(symbol.name, mallocs_own))
            continue;
        const char *name = name_of_symbol(arena, symbol.name);
        if (symbol.size > s->space->arch->word_size)
            name = arena_printf(arena, "%s+%lu", name, at - symbol.address);
        add_holder(s, block, (struct block_holder){name, .offset = value - block->address});
    }
}

static void search_symbols(struct holder_search *s, struct module *module, uint64_t *bytes_left)
{
    const struct elf *headers = module->headers ? module->headers : module_file(module);
    uint64_t word = s->space->arch->word_size, value;
    for (size_t i = 0; headers && i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        uint64_t start = segment->address + module->bias;
        if (segment->type != PT_LOAD || !(segment->flags & PF_W))
            continue;
        for (uint64_t at = align_up(start, word);
             at - start < segment->memory_size && *bytes_left &&
             space_read_word(s->space, at, &value);
             at += word, *bytes_left -= word)
            if (value)
                add_symbol(s, module, at, value);
    }
}

void holders_find(struct space *space, const struct stack *stacks, size_t stack_count,
                  struct held_block *blocks, size_t block_count)
{
    struct holder_search s = {.space = space, .blocks = blocks, .block_count = block_count};
    size_t frames_left = MAX_FRAMES;
    for (size_t i = 0; i < stack_count; i++)
        for (size_t k = 0; k < stacks[i].frames.count && frames_left; k++) {
            const struct stack_frame *frame = stacks[i].frames.items[k];
            if (frame->place && !is_c_library(frame->place->module) &&
                frame->frame.trust != TRUST_SCAN) {
                add_frame(&s, frame);
                frames_left--;
            }
        }
    vector_for_each (module, &space->modules)
        if (!is_c_library(*module) && (*module == space->program || (*module)->places.count))
            add_globals(&s, *module);
    for (size_t i = 0; i < s.queue.count && s.visits < MAX_VISITS; i++)
        visit(&s, s.queue.items[i], NULL, 0);
    uint64_t bytes_left = MAX_DATA_BYTES;
    vector_for_each (module, &space->modules)
        if (!is_c_library(*module))
            search_symbols(&s, *module, &bytes_left);
}
