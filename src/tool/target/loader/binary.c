#include "tool/target/loader/binary.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LIST_LIMIT = 4096, VERSION_INDEX_MASK = 0x7fff };

static uint64_t dynamic_number(const struct elf *elf, int64_t tag)
{
    uint64_t value;
    return elf_dynamic_value(elf, tag, &value) ? value : 0;
}

static const char *name_at(struct bytes strings, uint64_t offset)
{
    const char *name = bytes_string(bytes_clip(strings, offset, 16 * PATH_LIMIT), 0);
    return name ? name : "";
}

static void read_dynamic(struct arena *arena, struct elf_binary *binary, struct bytes strings)
{
    const struct elf *elf = binary->elf;
    struct cursor c = cursor_over(elf_segment_bytes(elf, elf_find_segment(elf, PT_DYNAMIC)));
    for (int64_t tag; (tag = cursor_int(&c, elf->word_size)) != DT_NULL;) {
        uint64_t value = cursor_uint(&c, elf->word_size);
        if ((tag == DT_NEEDED || tag == DT_FILTER) && binary->needed.count < LIST_LIMIT)
            must_push(arena, &binary->needed, name_at(strings, value));
        else if (tag == DT_SONAME)
            binary->soname = name_at(strings, value);
        else if (tag == DT_RPATH)
            binary->rpath = name_at(strings, value);
        else if (tag == DT_RUNPATH)
            binary->runpath = name_at(strings, value);
        else if (tag == DT_FLAGS_1)
            binary->flags = value;
        binary->binds_now |= tag == DT_BIND_NOW || (tag == DT_FLAGS && value & DF_BIND_NOW) ||
                             binary->flags & DF_1_NOW;
    }
}

// Version records are chained by offsets, where 0 ends the chain.
static struct bytes follow(struct bytes record, uint32_t offset)
{
    return bytes_clip(record, offset ? offset : UINT64_MAX, UINT64_MAX);
}

static bool read_record(struct bytes record, void *out, size_t size)
{
    return record.size >= size && memcpy(out, record.data, size);
}

static void read_versions(struct arena *arena, struct elf_binary *binary, struct bytes strings)
{
    Elf64_Verneed need; // these records are the same in 32-bit files
    Elf64_Vernaux item;
    for (struct bytes record = elf_dynamic_bytes(binary->elf, DT_VERNEED);
         read_record(record, &need, sizeof need); record = follow(record, need.vn_next))
        for (struct bytes aux = follow(record, need.vn_aux);
             read_record(aux, &item, sizeof item) && binary->versions.count < LIST_LIMIT;
             aux = follow(aux, item.vna_next))
            must_push(arena, &binary->versions,
                      (struct version){.name = name_at(strings, item.vna_name),
                                       .library = name_at(strings, need.vn_file),
                                       .index = item.vna_other & VERSION_INDEX_MASK,
                                       .weak = item.vna_flags & VER_FLG_WEAK});
    Elf64_Verdef definition;
    Elf64_Verdaux name;
    for (struct bytes record = elf_dynamic_bytes(binary->elf, DT_VERDEF);
         read_record(record, &definition, sizeof definition) &&
         binary->versions.count < 2 * (size_t)LIST_LIMIT;
         record = follow(record, definition.vd_next))
        if (read_record(follow(record, definition.vd_aux), &name, sizeof name))
            must_push(arena, &binary->versions,
                      (struct version){.name = name_at(strings, name.vda_name),
                                       .index = definition.vd_ndx & VERSION_INDEX_MASK});
}

struct elf_binary *binary_of(struct arena *arena, const struct elf *elf, const char *root)
{
    struct elf_binary *binary = must(arena_new(arena, struct elf_binary));
    *binary = (struct elf_binary){
        .elf = elf,
        .root = root,
        .interpreter = bytes_string(elf_segment_bytes(elf, elf_find_segment(elf, PT_INTERP)), 0),
        .symbols = elf_symbols_of(elf, SHT_DYNSYM),
        .symbol_versions = elf_dynamic_bytes(elf, DT_VERSYM),
        .gnu_hash = elf_dynamic_bytes(elf, DT_GNU_HASH),
        .hash = elf_dynamic_bytes(elf, DT_HASH),
    };
    read_dynamic(arena, binary, elf_dynamic_bytes(elf, DT_STRTAB));
    read_versions(arena, binary, elf_dynamic_bytes(elf, DT_STRTAB));
    vector_for_each (version, &binary->versions)
        must(map_put(arena, &binary->versions_by_index, version->index, version));
    return binary;
}

static struct elf_binary *binary_from_fd(struct arena *arena, int fd, const char *root,
                                         const char *path, struct error *err)
{
    struct bytes bytes;
    struct stat status = {0};
    const struct elf *elf =
        file_map_fd(arena, fd, path, &bytes, err) ? elf_parse(arena, bytes, path, err) : NULL;
    if (!elf)
        return NULL;
    fstat(fd, &status);
    struct elf_binary *binary = binary_of(arena, elf, root);
    binary->identity = hash_bytes(HASH_START + status.st_dev, &status.st_ino, sizeof status.st_ino);
    return binary;
}

struct elf_binary *binary_open(struct arena *arena, const char *root, const char *path,
                               struct error *err)
{
    int fd = file_open(root, path, err);
    if (fd < 0)
        return NULL;
    struct elf_binary *binary = binary_from_fd(arena, fd, root, path, err);
    close(fd);
    return binary;
}

bool binary_is_program(const struct elf_binary *binary)
{
    return binary->elf->type == ET_EXEC || binary->flags & DF_1_PIE ||
           (binary->interpreter && !binary->soname);
}

bool binary_defines_any_version(const struct elf_binary *binary)
{
    return binary->versions.count && !binary->versions.items[binary->versions.count - 1].library;
}

bool binary_defines_version(const struct elf_binary *binary, const char *name)
{
    vector_for_each (version, &binary->versions)
        if (!version->library && text_equal(version->name, name))
            return true;
    return false;
}

const struct version *binary_symbol_version(const struct elf_binary *binary, size_t symbol)
{
    struct cursor c = cursor_at(binary->symbol_versions, symbol * 2);
    unsigned index = cursor_u16(&c) & VERSION_INDEX_MASK;
    return index > VER_NDX_GLOBAL ? map_get(&binary->versions_by_index, index) : NULL;
}

struct symbol_query symbol_query_for(const char *name, const char *version)
{
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    return (struct symbol_query){.name = name, .version = version, .hash = hash};
}

static bool answers(const struct elf_binary *binary, size_t index, const struct symbol_query *query)
{
    struct symbol symbol = elf_symbol_at(&binary->symbols, index);
    if (symbol.section == SHN_UNDEF || symbol.binding == STB_LOCAL ||
        !text_equal(symbol.name, query->name))
        return false;
    const struct version *version = binary_symbol_version(binary, index);
    if (version && query->version)
        return text_equal(version->name, query->version);
    // A reference without a version takes the default one, or else the very oldest.
    struct cursor c = cursor_at(binary->symbol_versions, index * 2);
    return !version || cursor_u16(&c) <= VERSION_INDEX_MASK || version->index == VER_NDX_GLOBAL + 1;
}

// This and the next give the symbol's index, or 0.
static size_t find_by_gnu_hash(const struct elf_binary *binary, const struct symbol_query *query)
{
    struct bytes table = binary->gnu_hash;
    uint64_t bucket_count = table_u32(table, 0), first = table_u32(table, 1);
    uint64_t bloom_count = table_u32(table, 2), word_size = binary->elf->word_size;
    struct cursor bloom =
        cursor_at(table, 16 + (query->hash / (word_size * 8) & (bloom_count - 1)) * word_size);
    if (!bucket_count || !(cursor_uint(&bloom, word_size) >> query->hash % (word_size * 8) & 1))
        return 0;
    uint64_t buckets = 4 + bloom_count * word_size / 4;
    uint64_t index = table_u32(table, buckets + query->hash % bucket_count);
    for (uint64_t steps = 0; index && index >= first && steps < LIST_LIMIT; index++, steps++) {
        uint32_t hash = table_u32(table, buckets + bucket_count + index - first);
        if ((hash ^ query->hash) <= 1 && answers(binary, index, query))
            return index;
        if (hash & 1) // the end of a chain
            break;
    }
    return 0;
}

static size_t find_by_sysv_hash(const struct elf_binary *binary, const struct symbol_query *query)
{
    uint32_t hash = 0, bucket_count = table_u32(binary->hash, 0);
    for (const char *c = query->name; *c; c++) {
        hash = (hash << 4) + (uint8_t)*c;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint64_t index = bucket_count ? table_u32(binary->hash, 2 + hash % bucket_count) : 0;
    for (uint64_t steps = 0; index && steps < LIST_LIMIT; steps++) {
        if (answers(binary, index, query))
            return index;
        index = table_u32(binary->hash, 2 + bucket_count + index);
    }
    return 0;
}

static size_t find_by_hash(const struct elf_binary *binary, const struct symbol_query *query)
{
    return binary->gnu_hash.size ? find_by_gnu_hash(binary, query)
                                 : find_by_sysv_hash(binary, query);
}

bool binary_defines_symbol(const struct elf_binary *binary, const struct symbol_query *query)
{
    return find_by_hash(binary, query) != 0;
}

struct symbol elf_export_named(const struct elf *elf, const char *name)
{
    struct elf_binary tables = {.elf = elf,
                                .symbols = elf_symbols_of(elf, SHT_DYNSYM),
                                .gnu_hash = elf_dynamic_bytes(elf, DT_GNU_HASH),
                                .hash = elf_dynamic_bytes(elf, DT_HASH)};
    struct symbol_query query = symbol_query_for(name, NULL);
    size_t index = find_by_hash(&tables, &query);
    return index ? elf_symbol_at(&tables.symbols, index) : (struct symbol){0};
}

static struct relocation_table table_of(const struct elf *elf, int64_t start_tag, int64_t size_tag,
                                        bool has_addends, uint64_t skipped)
{
    struct bytes all =
        bytes_clip(elf_dynamic_bytes(elf, start_tag), 0, dynamic_number(elf, size_tag));
    return (struct relocation_table){
        .entries = cursor_at(all, skipped * elf->word_size * (has_addends ? 3 : 2)),
        .has_addends = has_addends,
        .lazy = start_tag == DT_JMPREL,
    };
}

struct relocations binary_relocations(const struct elf_binary *binary, bool symbolic)
{
    const struct elf *elf = binary->elf;
    struct relocations all = {.elf = elf};
    all.tables[0] =
        table_of(elf, DT_RELA, DT_RELASZ, true, symbolic ? dynamic_number(elf, DT_RELACOUNT) : 0);
    all.tables[1] =
        table_of(elf, DT_REL, DT_RELSZ, false, symbolic ? dynamic_number(elf, DT_RELCOUNT) : 0);
    all.tables[2] =
        table_of(elf, DT_JMPREL, DT_PLTRELSZ, dynamic_number(elf, DT_PLTREL) == DT_RELA, 0);
    if (!elf_find_segment(elf, PT_DYNAMIC)) // a static program applies these itself
        all.tables[2].entries = cursor_over(elf_section_bytes(
            elf, elf_find_section(elf, elf->word_size == 8 ? ".rela.plt" : ".rel.plt")));
    all.tables[2].has_addends |= elf->word_size == 8;
    return all;
}

bool relocations_next(struct relocations *all, struct relocation *out)
{
    const struct elf *elf = all->elf;
    while (all->table < COUNT(all->tables) && !cursor_left(&all->tables[all->table].entries))
        all->table++;
    if (all->table == COUNT(all->tables))
        return false;
    struct relocation_table *table = &all->tables[all->table];
    out->address = cursor_uint(&table->entries, elf->word_size);
    uint64_t info = cursor_uint(&table->entries, elf->word_size);
    uint32_t type = elf->word_size == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    struct cursor in_place =
        table->has_addends ? (struct cursor){0} : cursor_over(elf_bytes_at(elf, out->address));
    out->addend = cursor_uint(table->has_addends ? &table->entries : &in_place, elf->word_size);
    out->symbol = elf->word_size == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    out->lazy = table->lazy;
    out->copies =
        elf->machine == EM_AARCH64
            ? type == R_AARCH64_COPY
            : type == R_X86_64_COPY && (elf->machine == EM_X86_64 || elf->machine == EM_386);
    out->static_tls = elf->machine == EM_AARCH64 ? type == R_AARCH64_TLS_TPREL
                      : elf->machine == EM_386
                          ? type == R_386_TLS_TPOFF || type == R_386_TLS_TPOFF32
                          : elf->machine == EM_X86_64 && type == R_X86_64_TPOFF64;
    out->resolves = type == (elf->machine == EM_386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE);
    return true;
}

uint64_t binary_static_tls_size(const struct elf_binary *binary)
{
    const struct elf_segment *tls = elf_find_segment(binary->elf, PT_TLS);
    struct relocations all = binary_relocations(binary, true);
    for (struct relocation one; tls && relocations_next(&all, &one);)
        if (one.static_tls &&
            (!one.symbol || (one.symbol < binary->symbols.count &&
                             elf_symbol_at(&binary->symbols, one.symbol).section != SHN_UNDEF)))
            return tls->memory_size;
    return 0;
}

static uint32_t levels_in_notes(struct bytes notes, unsigned word_size)
{
    enum { ISA_NEEDED = 0xc0008002 }; // GNU_PROPERTY_X86_ISA_1_NEEDED, which older headers lack
    uint32_t levels = 0;
    struct cursor c = cursor_over(notes);
    for (struct elf_note note; elf_next_note(&c, word_size, &note);) {
        if (note.type != NT_GNU_PROPERTY_TYPE_0 || !text_equal(note.owner, "GNU"))
            continue;
        for (struct cursor properties = cursor_over(note.data); cursor_left(&properties);) {
            uint32_t type = cursor_u32(&properties), size = cursor_u32(&properties);
            struct cursor value = cursor_slice(&properties, align_up(size, word_size));
            levels |= type == ISA_NEEDED ? cursor_u32(&value) : 0;
        }
    }
    return levels;
}

unsigned elf_marked_level(const struct elf *elf)
{
    if (elf->machine != EM_X86_64 && elf->machine != EM_386)
        return 0;
    uint32_t levels = 0;
    if (elf->type == ET_REL)
        levels = levels_in_notes(
            elf_section_bytes(elf, elf_find_section(elf, ".note.gnu.property")), elf->word_size);
    // The loader reads note segments that are aligned to a word, with PT_GNU_PROPERTY or without.
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_NOTE && elf->segments[i].alignment == elf->word_size)
            levels |= levels_in_notes(elf_segment_bytes(elf, &elf->segments[i]), elf->word_size);
    return levels ? min_u64(32 - __builtin_clz(levels), ISA_TOP_LEVEL + 1) : 0;
}

const char *elf_least_kernel(struct arena *arena, const struct elf *elf)
{
    struct cursor c = cursor_over(elf_find_note(elf, "GNU", NT_GNU_ABI_TAG));
    uint32_t system = cursor_u32(&c), major = cursor_u32(&c), minor = cursor_u32(&c);
    uint32_t patch = cursor_u32(&c);
    if (c.failed || system != ELF_NOTE_OS_LINUX)
        return NULL;
    return patch ? arena_printf(arena, "%u.%u.%u", major, minor, patch)
                 : arena_printf(arena, "%u.%u", major, minor);
}
