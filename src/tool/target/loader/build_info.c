#include "tool/target/loader/build_info.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/die.h"
#include "engine/module/module.h"
#include "tool/support/must.h"
#include "tool/target/loader/machines.h"

static unsigned level_in(struct bytes text)
{
    static const char setting[] = "\nbuild\tGOAMD64=v";
    struct cursor c = cursor_at(bytes_find(text, setting), strlen(setting));
    unsigned level = cursor_u8(&c) - (unsigned)'0';
    return level >= 1 && level <= ISA_TOP_LEVEL ? level : 1;
}

unsigned go_build_level(const struct elf *elf)
{
    enum { GO_BUILD_ID = 4 };
    const struct elf_section *info = elf_find_section(elf, ".go.buildinfo");
    if (info)
        return level_in(elf_section_bytes(elf, info));
    return elf_find_note(elf, "Go", GO_BUILD_ID).size || elf_find_section(elf, ".gopclntab")
               ? level_in(elf->bytes)
               : 0;
}

struct build_info build_info_open(struct arena *arena, const struct elf_binary *binary)
{
    struct file_search *search = must(arena_new(arena, struct file_search));
    search->root = binary->root;
    return (struct build_info){module_open(arena, search, binary->elf->path, NULL)};
}

static struct compile_flags parse_producer(struct arena *arena, const char *producer)
{
    struct compile_flags flags = {.recorded = text_contains(producer, " -")};
    struct writer options = writer_to_arena(arena);
    isa_set named = 0, added = 0, removed = 0;
    char *rest = flags.recorded ? must(arena_strdup(arena, producer)) : NULL;
    for (const char *word; (word = strsep(&rest, " "));) {
        struct processor processor;
        if (text_starts_with(word, "-march=")) {
            bool known = processor_named(word + strlen("-march="), &processor, NULL);
            named = known ? processor.features : UINT64_MAX; // Clang leaves "native" as it is
            flags.text = named ? word : NULL;
        } else if (text_starts_with(word, "-mno-")) {
            isa_set with_implied = isa_from_compiler_option(word + strlen("-mno-"));
            removed |= with_implied ? UINT64_C(1) << (63 - __builtin_clzll(with_implied)) : 0;
        } else if (text_starts_with(word, "-m") && isa_from_compiler_option(word + 2)) {
            added |= isa_from_compiler_option(word + 2);
            writer_printf(&options, options.length ? " %s" : "%s", word);
        }
    }
    flags.features = (named | added) & ~removed;
    if (!flags.text && options.length)
        flags.text = writer_text(&options);
    return flags;
}

static const struct compile_flags *flags_of(struct build_info *info, struct dwarf_unit *unit)
{
    struct arena *arena = info->module->arena;
    struct compile_flags *flags = map_get(&info->units, unit->offset);
    if (flags)
        return flags;
    struct die root = die_root(dwarf_full_unit(unit));
    flags = must(arena_new(arena, struct compile_flags));
    *flags = parse_producer(arena, attribute_string(die_attribute(root, DW_AT_producer)));
    flags->source = die_name(root);
    must(map_put(arena, &info->units, unit->offset, flags));
    return flags;
}

const struct compile_flags *build_info_flags_at(struct build_info *info, uint64_t address)
{
    static const struct compile_flags unknown;
    struct dwarf *dwarf = info->module ? module_dwarf(info->module) : NULL;
    struct dwarf_unit *unit;
    return dwarf && dwarf_units_for(dwarf, address - info->module->debug_bias, &unit, 1)
               ? flags_of(info, unit)
               : &unknown;
}

isa_set build_info_common_features(struct build_info *info)
{
    struct dwarf *dwarf = info->module ? module_dwarf(info->module) : NULL;
    struct symbol main;
    if (!dwarf)
        return 0;
    if (module_symbol_named(info->module, "main", &main))
        return build_info_flags_at(info, main.address)->features;
    isa_set common = UINT64_MAX;
    size_t count = 0;
    for (struct dwarf_unit *unit = NULL; common && (unit = dwarf_next_unit(dwarf, unit));) {
        const struct compile_flags *flags = flags_of(info, unit);
        common &= flags->recorded ? flags->features : UINT64_MAX;
        count += flags->recorded;
    }
    return count ? common : 0;
}

const char *build_info_function_at(struct build_info *info, uint64_t address)
{
    struct symbol symbol;
    return info->module && module_symbol_at(info->module, address, &symbol) ? symbol.name : NULL;
}
