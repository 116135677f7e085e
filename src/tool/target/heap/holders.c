#include "tool/target/heap/holders.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "engine/value/print.h"
#include "engine/value/search.h"
#include "tool/support/must.h"

enum { SHOWN_ELEMENTS = 8, MAX_DATA_BYTES = 64 << 20 };

struct holder_search {
    struct value_search search;
    struct space *space;
    struct held_block *blocks;
    size_t block_count;
    struct map matched; // by address
};

static const char *show_elements(struct object pointer, const struct held_block *block)
{
    struct arena *arena = pointer.space->arena;
    struct object first = object_target(pointer);
    uint64_t size = object_size(first), count = size ? block->size / size : 0;
    if (die_tag(first.type.die) != DW_TAG_base_type || size < 2 || count == 0)
        return NULL;
    struct writer w = writer_to_arena(arena);
    writer_puts(&w, count > SHOWN_ELEMENTS ? "{..., " : "{");
    for (uint64_t i = count - min_u64(count, SHOWN_ELEMENTS); i < count; i++) {
        const char *text = value_text(arena, object_element(pointer, i));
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

static bool visit_pointer(struct value_search *self, const struct lvalue *holder,
                          struct object pointer, uint64_t value)
{
    struct holder_search *s = CONTAINER_OF(self, struct holder_search, search);
    struct arena *arena = s->space->arena;
    for (struct held_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        if (!wants(block, value))
            continue;
        bool shows_record =
            object_exists(holder->owner) && object_kind(holder->object) != TYPE_RECORD;
        add_holder(s, block,
                   (struct block_holder){
                       .expression = path_text(arena, holder->path),
                       .function = holder->function,
                       .offset = value - block->address,
                       .pointee = type_inside(pointer.type),
                       .record = shows_record ? path_text(arena, holder->path->parent) : NULL,
                       .record_value = shows_record ? value_text(arena, holder->owner) : NULL,
                       .elements = value == block->address ? show_elements(pointer, block) : NULL});
        if (object_has_address(holder->object))
            for (uint64_t at = 0; at < min_u64(object_size(holder->object), PAGE);
                 at += s->space->arch->word_size)
                must(map_put(arena, &s->matched, holder->object.address + at, s));
    }
    return true;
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
    struct holder_search s = {.search = {.space = space, .pointer = visit_pointer},
                              .space = space,
                              .blocks = blocks,
                              .block_count = block_count};
    search_add_process(&s.search, stacks, stack_count);
    search_run(&s.search);
    uint64_t bytes_left = MAX_DATA_BYTES;
    vector_for_each (module, &space->modules)
        if (!module_is_c_library(*module))
            search_symbols(&s, *module, &bytes_left);
}
