#include "engine/dwarf/dwarf.h"

#include "engine/base/writer.h"

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = "info",         [DEBUG_TYPES] = "types",
    [DEBUG_ABBREV] = "abbrev",     [DEBUG_STR] = "str",
    [DEBUG_LINE_STR] = "line_str", [DEBUG_STR_OFFSETS] = "str_offsets",
    [DEBUG_ADDR] = "addr",         [DEBUG_LINE] = "line",
    [DEBUG_RANGES] = "ranges",     [DEBUG_RNGLISTS] = "rnglists",
    [DEBUG_LOC] = "loc",           [DEBUG_LOCLISTS] = "loclists",
    [DEBUG_ARANGES] = "aranges",   [DEBUG_CU_INDEX] = "cu_index",
    [DEBUG_TU_INDEX] = "tu_index",
};

static struct dwarf *open_sections(struct arena *arena, const struct elf *elf, bool is_split)
{
    struct dwarf *dwarf = arena_new(arena, struct dwarf);
    if (!dwarf)
        return NULL;
    *dwarf = (struct dwarf){.arena = arena, .elf = elf, .is_split = is_split};
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        char name[32];
        buffer_printf(name, sizeof name, ".debug_%s%s", section_names[i],
                      is_split && i < DEBUG_CU_INDEX ? ".dwo" : "");
        dwarf->sections[i] = content_of_section(arena, elf, name);
        if (dwarf->sections[i].is_too_large)
            dwarf_damaged(
                dwarf, PHRASE("dwarf-section-too-large", "a section would inflate past the limit"));
        if (dwarf->sections[i].damaged)
            dwarf_damaged(
                dwarf,
                (HAVE_ISAL || HAVE_Z) && HAVE_ZSTD
                    ? PHRASE("dwarf-section-cut", "a section is cut short, or cannot be inflated")
                    : PHRASE("dwarf-no-inflater", "or else it is compressed, and libinquest was "
                                                  "built without zlib or zstd"));
    }
    return dwarf;
}

struct dwarf *dwarf_open(struct arena *arena, const struct elf *elf, struct dwarf_files *files)
{
    const struct elf_section *info = elf_find_section(elf, ".debug_info");
    info = info ? info : elf_find_section(elf, ".zdebug_info");
    struct dwarf *dwarf =
        info && info->type != SHT_NOBITS ? open_sections(arena, elf, false) : NULL;
    if (dwarf) {
        dwarf->files = files;
        elf_code_extent(elf, &dwarf->code_start, &dwarf->code_end);
    }
    return dwarf;
}

struct dwarf *dwarf_open_companion(struct dwarf *owner, const struct elf *elf, bool is_split)
{
    struct dwarf *dwarf = elf ? open_sections(owner->arena, elf, is_split) : NULL;
    if (dwarf) {
        dwarf->code_start = owner->code_start;
        dwarf->code_end = owner->code_end;
    }
    return dwarf;
}

struct dwarf *dwarf_view(struct arena *arena, const struct dwarf *dwarf, struct dwarf_files *files)
{
    struct dwarf *view = dwarf ? arena_new(arena, struct dwarf) : NULL;
    if (!view)
        return NULL;
    *view = (struct dwarf){
        .arena = arena,
        .elf = dwarf->elf,
        .files = files,
        .code_start = dwarf->code_start,
        .code_end = dwarf->code_end,
        .is_split = dwarf->is_split,
        .supplement = dwarf_view(arena, dwarf->supplement, NULL),
        .package = dwarf_view(arena, dwarf->package, NULL),
        .sought_supplement = true,
        .sought_package = true,
    };
    memcpy(view->sections, dwarf->sections, sizeof view->sections);
    return view;
}

bool dwarf_damaged(struct dwarf *dwarf, const struct message *what)
{
    if (!dwarf->damage)
        dwarf->damage = what;
    return false;
}

uint64_t dwarf_read_length(struct cursor *c, uint8_t *offset_size)
{
    uint64_t length = cursor_u32(c);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? cursor_u64(c) : length;
}

struct dwarf *dwarf_supplement(struct dwarf *dwarf)
{
    if (dwarf->sought_supplement || !dwarf->files)
        return dwarf->supplement;
    dwarf->sought_supplement = true;

    const struct elf *elf = dwarf->elf;
    struct cursor link =
        cursor_over(elf_section_bytes(elf, elf_find_section(elf, ".gnu_debugaltlink")));
    const char *path = cursor_string(&link);
    struct bytes build_id = cursor_bytes(&link, cursor_left(&link));
    if (!*path) { // DWARF 5's form of it, after a version and a flag
        link = cursor_at(elf_section_bytes(elf, elf_find_section(elf, ".debug_sup")), 3);
        path = cursor_string(&link);
    }
    if (!*path)
        return NULL;
    const struct elf *found = dwarf->files->open_supplement(dwarf->files, path, build_id);
    dwarf->supplement = dwarf_open_companion(dwarf, found, false);
    if (!dwarf->supplement && !dwarf->missing_file)
        dwarf->missing_file = path;
    return dwarf->supplement;
}
