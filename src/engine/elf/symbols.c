#include "engine/elf/symbols.h"

#include "engine/base/text.h"

static size_t entry_size(unsigned word_size)
{
    return word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

// Without section headers, only a hash table tells how many dynamic symbols there are.
static size_t count_dynamic_symbols(const struct elf *elf)
{
    struct cursor c = cursor_at(elf_dynamic_bytes(elf, DT_HASH), 4);
    if (cursor_left(&c))
        return cursor_u32(&c);

    c = cursor_over(elf_dynamic_bytes(elf, DT_GNU_HASH));
    uint64_t bucket_count = cursor_u32(&c), first_hashed = cursor_u32(&c);
    uint64_t bloom_words = cursor_u32(&c), last = 0;
    cursor_take(&c, 4 + bloom_words * elf->word_size);
    for (struct cursor buckets = cursor_slice(&c, bucket_count * 4); cursor_left(&buckets);)
        last = max_u64(last, cursor_u32(&buckets));
    if (last < first_hashed)
        return first_hashed;
    cursor_take(&c, (last - first_hashed) * 4);
    while (cursor_left(&c) && !(cursor_u32(&c) & 1)) // the low bit ends a chain
        last++;
    return last + 1;
}

struct elf_symbols elf_symbols_of(const struct elf *elf, uint32_t type)
{
    struct elf_symbols table = {.word_size = elf->word_size};
    for (size_t i = 0; i < elf->section_count && !table.entries.size; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->type == type && section->link < elf->section_count) {
            table.entries = elf_section_bytes(elf, section);
            table.names = elf_section_bytes(elf, &elf->sections[section->link]);
        }
    }
    uint64_t names_size;
    if (elf->section_count == 0 && type == SHT_DYNSYM &&
        elf_dynamic_value(elf, DT_STRSZ, &names_size)) {
        table.entries = bytes_clip(elf_dynamic_bytes(elf, DT_SYMTAB), 0,
                                   count_dynamic_symbols(elf) * entry_size(elf->word_size));
        table.names = bytes_clip(elf_dynamic_bytes(elf, DT_STRTAB), 0, names_size);
    }
    while (table.names.size && table.names.data[table.names.size - 1])
        table.names.size--; // now every offset within the names starts a string that ends
    table.count = table.entries.size / entry_size(elf->word_size);
    return table;
}

struct symbol elf_symbol_at(const struct elf_symbols *table, size_t index)
{
    struct cursor c = cursor_at(table->entries, index * entry_size(table->word_size));
    uint32_t name = cursor_u32(&c);
    struct symbol symbol = {
        .name = name < table->names.size ? (const char *)table->names.data + name : "",
    };
    if (table->word_size == 4) {
        symbol.address = cursor_u32(&c);
        symbol.size = cursor_u32(&c);
    }
    uint8_t info = (uint8_t)cursor_u16(&c);
    symbol.type = ELF64_ST_TYPE(info);
    symbol.binding = ELF64_ST_BIND(info);
    symbol.section = cursor_u16(&c);
    if (table->word_size == 8) {
        symbol.address = cursor_u64(&c);
        symbol.size = cursor_u64(&c);
    }
    return symbol;
}

bool symbol_table_add(struct symbol_table *table, const struct elf *elf, uint32_t type)
{
    struct elf_symbols source = elf_symbols_of(elf, type);
    if (source.count <= 1)
        return false;
    if (!table->layout)
        table->layout = elf;
    return vector_push(table->arena, &table->sources, source);
}

// Symbols are numbered through all the sources in turn.
static struct symbol numbered(const struct symbol_table *table, uint64_t number)
{
    const struct elf_symbols *source = table->sources.items;
    for (; number >= source->count; source++)
        number -= source->count;
    return elf_symbol_at(source, number);
}

static size_t total_count(const struct symbol_table *table)
{
    size_t total = 0;
    vector_for_each (source, &table->sources)
        total += source->count;
    return total;
}

static bool is_defined(const struct symbol *symbol)
{
    return symbol->section != SHN_UNDEF && symbol->section != SHN_ABS &&
           symbol->type != STT_SECTION && symbol->type != STT_FILE;
}

static bool is_function(const struct symbol *symbol)
{
    return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

// Code written in assembly often has no size. It then reaches to the end of its section at most.
static uint64_t end_of_unsized(const struct elf *elf, const struct symbol *symbol)
{
    if (symbol->name[0] == '$' || text_starts_with(symbol->name, ".L")) // AArch64's markers, labels
        return 0;
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->flags & SHF_EXECINSTR && symbol->address - section->address < section->size)
            return section->address + section->size;
    }
    return 0;
}

// Ends each unsized symbol at the next one, and drops one that merely labels a sized symbol.
static void bound_unsized(struct symbol_table *table)
{
    struct range *ranges = table->by_address.items;
    size_t count = table->by_address.count, kept = 0, next = 0;
    uint64_t sized_reach = 0;
    for (size_t i = 0; i < count; i++) {
        for (; next < count && ranges[next].start <= ranges[i].start; next++)
            sized_reach = max_u64(sized_reach, ranges[next].reach);
        struct range range = ranges[i];
        bool sized = range.reach != 0;
        if (!sized && next < count)
            range.end = min_u64(range.end, ranges[next].start);
        if (sized || range.start >= sized_reach)
            ranges[kept++] = range;
    }
    table->by_address.count = kept;
}

static void sort_by_address(struct symbol_table *table)
{
    size_t total = total_count(table), number = 0;
    range_table *ranges = &table->by_address;
    table->sorted = true;
    *ranges = (range_table){arena_array(table->arena, struct range, total), 0, total};
    if (!ranges->items)
        return;
    vector_for_each (source, &table->sources) {
        for (size_t i = 0; i < source->count; i++, number++) {
            struct symbol symbol = elf_symbol_at(source, i);
            // Data at 0 is in a section that is not loaded, as Rust's metadata is.
            if (!is_defined(&symbol) || symbol.type == STT_TLS ||
                (symbol.type == STT_OBJECT && symbol.address == 0))
                continue;
            uint64_t sized_end = symbol.size ? symbol.address + symbol.size : 0;
            uint64_t end = symbol.size ? sized_end : end_of_unsized(table->layout, &symbol);
            if (end > symbol.address) // until the table is sealed, `reach` marks a known size
                ranges->items[ranges->count++] = (struct range){
                    .start = symbol.address, .end = end, .value = number, .reach = sized_end};
        }
    }
    if (sort_by_key(ranges->items, ranges->count, sizeof *ranges->items))
        bound_unsized(table);
    range_table_seal(ranges);
}

// Of aliases, people know `raise` better than `gsignal` or `__GI_raise`. Lower is better.
static size_t obscurity(const struct symbol *symbol)
{
    const char *version = strchr(symbol->name, '@');
    bool old_version = version && version[1] != '@';
    size_t rank = symbol->binding == STB_LOCAL ? 1 : 0;
    rank = rank * 2 + old_version;
    rank = rank * 4 + min_u64(strspn(symbol->name, "_"), 3);
    rank = rank * 2 + (symbol->binding == STB_WEAK);
    return rank * 256 + min_u64(strcspn(symbol->name, "@"), 255);
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct symbol *out)
{
    if (!table->sorted)
        sort_by_address(table);
    const struct range *best = NULL;
    for (const struct range *range = NULL;
         (range = range_table_find(&table->by_address, address, range));) {
        if (best && range->start != best->start)
            break;
        struct symbol symbol = numbered(table, range->value);
        if (*symbol.name && (!best || obscurity(&symbol) <= obscurity(out))) {
            best = range;
            *out = symbol;
            out->size = range->end - range->start;
        }
    }
    return best != NULL;
}

size_t symbol_table_aliases(struct symbol_table *table, uint64_t address, struct symbol *out,
                            size_t limit)
{
    if (!table->sorted)
        sort_by_address(table);
    size_t count = 0;
    for (const struct range *range = NULL;
         count < limit && (range = range_table_find(&table->by_address, address, range)) &&
         range->start == address;) {
        out[count] = numbered(table, range->value);
        count += is_function(&out[count]);
    }
    return count;
}

// Only the ends of a name are hashed: C++ names are long, and differ in length or near an end.
static size_t name_hash(const char *name)
{
    size_t length = strcspn(name, "@"), part = min_u64(length, 24);
    uint64_t hash = hash_bytes(HASH_START + length, name, part);
    return hash_bytes(hash, name + length - part, length > part ? part : 0) >> 16;
}

static bool index_names(struct symbol_table *table)
{
    enum { PROBE_LIMIT = 4096 }; // a file of equal names must not cost quadratic time
    size_t total = total_count(table), slots = 16, number = 0;
    while (slots < total * 2)
        slots *= 2;
    table->by_name = total < UINT32_MAX ? arena_array(table->arena, uint32_t, slots) : NULL;
    table->name_slots = slots;
    if (!table->by_name)
        return false;
    vector_for_each (source, &table->sources) {
        for (size_t i = 0; i < source->count; i++, number++) {
            struct symbol symbol = elf_symbol_at(source, i);
            if (!is_defined(&symbol) || symbol.name[0] == '$' || !symbol.name[0])
                continue;
            size_t slot = name_hash(symbol.name) & (slots - 1);
            for (int probes = 0; table->by_name[slot] && probes < PROBE_LIMIT; probes++)
                slot = (slot + 1) & (slots - 1);
            if (!table->by_name[slot])
                table->by_name[slot] = (uint32_t)number + 1;
        }
    }
    return true;
}

bool symbol_table_find_name(struct symbol_table *table, const char *name, struct symbol *out)
{
    if (!table->by_name && !index_names(table))
        return false;
    size_t length = strcspn(name, "@"), mask = table->name_slots - 1;
    bool found = false, ambiguous = false;
    for (size_t slot = name_hash(name) & mask; table->by_name[slot]; slot = (slot + 1) & mask) {
        struct symbol symbol = numbered(table, table->by_name[slot] - 1);
        if (strncmp(symbol.name, name, length) != 0 ||
            (symbol.name[length] && symbol.name[length] != '@'))
            continue;
        ambiguous |= found && symbol.address != out->address;
        if (!found || obscurity(&symbol) < obscurity(out))
            *out = symbol;
        found = true;
    }
    return found && (!ambiguous || out->binding != STB_LOCAL);
}
