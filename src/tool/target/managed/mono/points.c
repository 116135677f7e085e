#include "tool/target/managed/mono/points.h"

enum { JIT_DATA_WORDS = 24, CHAIN_LIMIT = 256 };

static struct sequence_points read_points(const struct mono *mono, uint64_t address)
{
    enum { HAVE_SUCCESSORS = 1, FOLLOW_HEADER = 2 };
    uint64_t first = mono_uint(mono, address, 4);
    struct cursor c = cursor_over((struct bytes){(const uint8_t *)&first, 4});
    uint64_t header = cursor_uleb(&c), after = address + 4 - cursor_left(&c);
    uint64_t data = header & FOLLOW_HEADER ? after : mono_word(mono, after);
    return (struct sequence_points){mono_bytes(mono, data, header >> 2), header & HAVE_SUCCESSORS};
}

// A GHashTable starts with two functions, its chains and their count. A link is a key, a value
// and the next.
static uint64_t look_up(const struct mono *mono, uint64_t table, uint64_t key)
{
    static const uint32_t multipliers[] = {1, 0x9e3779b1}; // of the hash in Mono 4, and in 5
    unsigned word = mono->word;
    uint64_t chains = mono_word(mono, table + 2 * word),
             count = mono_uint(mono, table + 3 * word, 4);
    for (size_t i = 0; count && i < COUNT(multipliers); i++) {
        uint32_t hash = ((uint32_t)key >> 3) * multipliers[i];
        uint64_t link = mono_word(mono, chains + hash % count * word);
        for (int j = 0; link && j < CHAIN_LIMIT; j++, link = mono_word(mono, link + 2 * word))
            if (mono_word(mono, link) == key)
                return mono_word(mono, link + word);
    }
    return 0;
}

static bool holds_points(const struct mono *mono, uint64_t table)
{
    size_t held = 0, fitting = 0;
    vector_for_each (info, &mono->samples) {
        uint64_t value = look_up(mono, table, mono_word(mono, *info));
        held += value != 0;
        fitting +=
            value && sequence_points_fit(read_points(mono, value),
                                         mono_uint(mono, *info + mono->layout.info_code_size, 4));
    }
    return fitting * 2 > held && fitting * 4 > mono->samples.count;
}

// It is among the JIT's data, to which the domain points.
static void find_table(struct mono *mono)
{
    mono->sought_points = true;
    for (unsigned i = 1; i < DOMAIN_WORDS; i++) {
        uint64_t data = mono_word(mono, mono->domains.items[0] + i * mono->word);
        for (unsigned j = 0; data && j < JIT_DATA_WORDS; j++) {
            uint64_t table = mono_word(mono, data + j * mono->word);
            if (space_module_at(mono->space, mono_word(mono, table)) == mono->module &&
                holds_points(mono, table)) {
                mono->layout.domain_jit_data = i * mono->word;
                mono->layout.jit_data_points = j * mono->word;
                return;
            }
        }
    }
}

struct sequence_points points_of(struct mono *mono, uint64_t domain, uint64_t info)
{
    const struct mono_layout *layout = &mono->layout;
    if (layout->info_points)
        return read_points(mono, mono_word(mono, info + layout->info_points));
    if (!mono->sought_points)
        find_table(mono);
    uint64_t data = layout->domain_jit_data ? mono_word(mono, domain + layout->domain_jit_data) : 0;
    return read_points(mono, look_up(mono, mono_word(mono, data + layout->jit_data_points),
                                     mono_word(mono, info)));
}
