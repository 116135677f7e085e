#include "tool/target/dump/link_map.h"

#include "engine/base/map.h"
#include "tool/support/must.h"

#include <elf.h>

enum { OBJECT_LIMIT = 8192, DYNAMIC_LIMIT = 512 };

// 0 if it is not there.
static uint64_t word_at(struct memory *memory, unsigned word, uint64_t address)
{
    uint64_t value;
    return memory_read_uint(memory, address, word, &value) ? value : 0;
}

uint64_t link_map_find_record(struct memory *memory, unsigned word, uint64_t dynamic)
{
    for (uint64_t i = 0, tag; i < DYNAMIC_LIMIT && (tag = word_at(memory, word, dynamic)); i++) {
        if (tag == DT_DEBUG)
            return word_at(memory, word, dynamic + word);
        dynamic += 2 * word;
    }
    return 0;
}

bool link_map_read(struct arena *arena, struct memory *memory, unsigned word, uint64_t record,
                   link_map_nodes *out)
{
    uint64_t link = record ? word_at(memory, word, record + word) : 0; // r_map
    struct map seen = {0};
    while (link && seen.count < OBJECT_LIMIT && !map_get(&seen, link)) {
        must(map_put(arena, &seen, link, out));
        uint64_t next; // a link is l_addr, l_name, l_ld, l_next
        if (!memory_read_uint(memory, link + 3 * word, word, &next))
            return false;
        must_push(arena, out,
                  (struct link_map_node){.self = link,
                                         .name = word_at(memory, word, link + word),
                                         .dynamic = word_at(memory, word, link + 2 * word)});
        link = next;
    }
    return link == 0 && seen.count > 0;
}
