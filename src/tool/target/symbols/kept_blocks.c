#include "tool/target/symbols/kept_blocks.h"

#include "tool/support/must.h"
#include "tool/target/symbols/memo.h"

enum { SMALLEST_INFO = 1 << 20 }; // less is inflated as fast as it is kept

struct kept_section {
    struct block_store store;
    struct memo *memo;
    size_t section;
};

static uint64_t key_of(size_t section, size_t block)
{
    return (uint64_t)section << 32 | block;
}

static struct bytes find_block(struct block_store *store, size_t block)
{
    struct kept_section *kept = CONTAINER_OF(store, struct kept_section, store);
    return memo_find(kept->memo, key_of(kept->section, block));
}

void kept_blocks_lend(struct module *module)
{
    struct content *sections = module->dwarf->sections;
    if (!sections[DEBUG_INFO].stream || sections[DEBUG_INFO].whole.size < SMALLEST_INFO ||
        !(module->kept_blocks = memo_open(module, "blocks", &module->debug_file, 1)) ||
        !module->kept_blocks->entry_count)
        return;
    struct kept_section *kept =
        must(arena_array(module->arena, struct kept_section, DEBUG_SECTION_COUNT));
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        kept[i] = (struct kept_section){{find_block}, module->kept_blocks, i};
        content_use_blocks(&sections[i], module->arena, &kept[i].store);
    }
}

void kept_blocks_save(struct module *module)
{
    if (!module->kept_blocks)
        return;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        const struct content *section = &module->dwarf->sections[i];
        for (size_t block = 0; block * CONTENT_BLOCK < section->whole.size; block++)
            memo_add(module->kept_blocks, key_of(i, block),
                     content_block_asked_for(section, block));
    }
    memo_save(module->kept_blocks);
}
