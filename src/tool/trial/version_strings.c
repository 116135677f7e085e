#include "tool/trial/version_strings.h"

#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/symbols.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { MOST_STRINGS = 2000, LONGEST = 160, MOST_NUMBERS = 4, MOST_DIGITS = 5 };
#define DIGITS "0123456789"

struct version_scan {
    struct arena *arena, *scratch;
    struct symbol_table symbols;
    struct map seen;
    text_list found;
};

// Whether a name comes just before: "zlib 1.2", "curl/7.88", "gcc-12.2" or "v1.2".
static bool follows_name(const char *text, const char *number)
{
    if (number > text && number[-1] == 'v')
        return number - 1 == text || !isalpha((unsigned char)number[-2]);
    return number - text >= 3 && strchr(" -/_", number[-1]) &&
           (isalpha((unsigned char)number[-2]) || strchr(":)", number[-2]));
}

int version_likeness(const char *text)
{
    int best = 0;
    for (const char *end = text, *start; (start = strpbrk(end, DIGITS));) {
        int numbers = 1;
        end = start + strspn(start, DIGITS);
        bool is_fraction = end[0] == '.' && strspn(end + 1, DIGITS) > MOST_DIGITS;
        for (; end[0] == '.' && isdigit((unsigned char)end[1]); numbers++)
            end += 1 + strspn(end + 1, DIGITS);
        if (numbers < 2 || numbers > MOST_NUMBERS || (numbers == 2 && is_fraction))
            continue; // a count, an object identifier or a constant
        bool alone = start == text && !*end;
        int likeness = alone + 2 * follows_name(text, start) + (numbers == 3) +
                       2 * (strcasestr(text, "version") != NULL);
        best = likeness > best ? likeness : best;
    }
    return best;
}

static bool is_text(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f;
}

// `address` is 0 for a string that is not loaded.
static void consider(struct version_scan *search, struct bytes bytes, uint64_t address)
{
    char line[LONGEST + 1];
    memcpy(line, bytes.data, bytes.size);
    line[bytes.size] = '\0';
    if (version_likeness(line) == 0)
        return;
    const char *text = line + strspn(line, " ");
    struct symbol symbol;
    if (address && isdigit((unsigned char)line[0]) &&
        symbol_table_find(&search->symbols, address, &symbol) && symbol.address == address)
        text = arena_printf(search->scratch, "%.*s = %s", LONGEST, symbol.name, line);
    uint64_t hash = hash_text(HASH_START, text);
    if (!map_get(&search->seen, hash)) {
        must(map_put(search->scratch, &search->seen, hash, search));
        text = must(arena_strdup(search->arena, text));
        must_push(search->arena, &search->found, text);
    }
}

// Goes from dot to dot, as few strings have one between digits.
static void search_bytes(struct version_scan *search, struct bytes bytes, uint64_t address)
{
    const uint8_t *data = bytes.data;
    for (size_t at = 1; at + 1 < bytes.size && search->found.count < MOST_STRINGS; at++) {
        const uint8_t *dot = memchr(data + at, '.', bytes.size - 1 - at);
        if (!dot)
            return;
        at = (size_t)(dot - data);
        if (!isdigit(dot[-1]) || !isdigit(dot[1]))
            continue;
        size_t start = at;
        while (start > 0 && is_text(data[start - 1]))
            start--;
        while (at < bytes.size && is_text(data[at]))
            at++;
        bool ends_as_text = at < bytes.size && (data[at] == '\0' || data[at] == '\n');
        if (ends_as_text && at - start <= LONGEST)
            consider(search, (struct bytes){data + start, at - start},
                     address ? address + start : 0);
    }
}

static bool holds_strings(const struct elf_section *section)
{
    return section->type == SHT_PROGBITS &&
           (text_starts_with(section->name, ".rodata") || text_equal(section->name, ".data") ||
            text_equal(section->name, ".comment"));
}

text_list version_strings_find(struct arena *arena, const struct elf *elf)
{
    SCRATCH_ARENA(scratch);
    struct version_scan search = {
        .arena = arena, .scratch = &scratch, .symbols = {.arena = &scratch}};
    if (!symbol_table_add(&search.symbols, elf, SHT_SYMTAB))
        symbol_table_add(&search.symbols, elf, SHT_DYNSYM);
    // Overlapping headers must not multiply the work.
    uint64_t budget = elf->bytes.size;
    size_t count = elf->section_count ? elf->section_count : elf->segment_count;
    for (size_t i = 0; i < count; i++) {
        struct bytes bytes = {0};
        if (elf->section_count && holds_strings(&elf->sections[i]))
            bytes = elf_section_bytes(elf, &elf->sections[i]);
        else if (!elf->section_count && elf->segments[i].type == PT_LOAD)
            bytes = elf_segment_bytes(elf, &elf->segments[i]);
        bytes.size = min_u64(bytes.size, budget);
        budget -= bytes.size;
        search_bytes(&search, bytes,
                     elf->section_count ? elf->sections[i].address : elf->segments[i].address);
    }
    return search.found;
}
