#include "tool/target/loader/cpu_probes.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum {
    START_UP_DEPTH = 4, // of calls from the entry to the last of a static glibc's CPUIDs
    GETTER_SIZE = 256,  // a function that passes an answer on is small
    ANSWER_SIZE = 32,
    ROUNDS = 3,
    CACHED_LINKS = 1 << 15,
};

bool symbol_tells_of_processor(const char *name)
{
    static const char *const subjects[] = {"cpu", "hardware", "simd", "avx", "sse4", "ssse3"};
    static const char *const questions[] = {"flag",    "feature", "model", "cap",
                                            "support", "cpuid",   "has",   "have",
                                            "info",    "detect",  "avail", "level"};
    static const char *const others[] = {"ia32cap",         "hwcap",         "SupportedTargets",
                                         "ChosenTarget",    "SDL_Has",       "std_detect",
                                         "_rtld_global_ro", "orc_target_get"};
    bool subject = false, question = false;
    for (size_t i = 0; i < COUNT(others); i++)
        if (strstr(name, others[i]))
            return true;
    for (size_t i = 0; i < COUNT(subjects) && !subject; i++)
        subject = strcasestr(name, subjects[i]);
    for (size_t i = 0; i < COUNT(questions) && subject && !question; i++)
        question = strcasestr(name, questions[i]);
    return question;
}

bool symbol_names_extension(const char *name)
{
    static const char *const parts[] = {"avx",   "sse3", "sse4",    "bmi",
                                        "aesni", "fma",  "haswell", "skylake"};
    for (size_t i = 0; name && i < COUNT(parts); i++)
        if (strcasestr(name, parts[i]))
            return true;
    return false;
}

static void set_role(struct cpu_probes *probes, const struct code_function *function,
                     enum probe_role role)
{
    if (function)
        probes->roles[function - probes->map->functions.items] = role;
}

static void mark_resolvers(struct cpu_probes *probes)
{
    const struct elf_binary *binary = probes->map->binary;
    struct relocations all = binary_relocations(binary, true);
    for (struct relocation one; relocations_next(&all, &one);)
        if (one.resolves)
            set_role(probes, code_map_find(probes->map, one.addend), ROLE_RESOLVES);
}

static void read_dynamic_symbols(struct arena *arena, struct cpu_probes *probes)
{
    const struct elf_symbols *symbols = &probes->map->binary->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol symbol = elf_symbol_at(symbols, i);
        if (symbol.section == SHN_UNDEF && symbol_tells_of_processor(symbol.name))
            must(map_put(arena, &probes->imports, (uintptr_t)symbol.name, probes->roles));
        else if (symbol.section != SHN_UNDEF && symbol.type == STT_GNU_IFUNC)
            set_role(probes, code_map_find(probes->map, symbol.address), ROLE_RESOLVES);
        else if (symbol.type == STT_OBJECT && symbol.address >= probes->map->writable_start &&
                 !text_starts_with(symbol.name, "_Z") && symbol_tells_of_processor(symbol.name))
            must(range_table_add(arena, &probes->answers, symbol.address,
                                 symbol.address + symbol.size, 0));
    }
}

// `budget` bounds the search, which in a real start-up is a few hundred calls.
static void mark_start_up(struct cpu_probes *probes, const struct code_function *function,
                          int depth, size_t *budget)
{
    if (function->traits & TRAIT_CPUID)
        set_role(probes, function, ROLE_RESOLVES);
    for (size_t i = 0; depth && i < function->link_count && *budget; i++, *budget -= *budget != 0) {
        struct code_link link = function->links[i];
        bool calls = link.kind == LINK_CALL || link.kind == LINK_CALL_THROUGH;
        const struct code_function *callee =
            calls ? code_map_follow(probes->map, link).function : NULL;
        if (callee && callee != function)
            mark_start_up(probes, callee, depth - 1, budget);
    }
}

static void add_cpuinfo_path(struct arena *arena, struct cpu_probes *probes)
{
    const struct elf *elf = probes->map->binary->elf;
    const struct elf_section *section = elf_find_section(elf, ".rodata");
    struct bytes text = elf_section_bytes(elf, section);
    const uint8_t *at = bytes_find(text, "/proc/cpuinfo").data;
    if (at && (bytes_contain(text, "avx") || bytes_contain(text, "sse4"))) {
        uint64_t address = section->address + (uint64_t)(at - text.data);
        must(range_table_add(arena, &probes->answers, address, address + 1, 0));
    }
}

static void add_answers_of(struct arena *arena, const struct cpu_probes *probes,
                           const struct code_function *function, range_table *answers)
{
    for (size_t i = 0; i < function->link_count; i++) {
        struct code_link link = function->links[i];
        uint64_t variable = code_map_follow(probes->map, link).variable;
        bool whole =
            link.kind != LINK_WRITE && (link.kind == LINK_ADDRESS || variable != link.address);
        if (variable >= probes->map->writable_start && (whole || link.kind == LINK_WRITE))
            must(
                range_table_add(arena, answers, variable, variable + (whole ? ANSWER_SIZE : 4), 0));
    }
}

bool link_asks(const struct cpu_probes *probes, struct code_link link)
{
    struct link_end end = code_map_follow(probes->map, link);
    if (end.function)
        return link.kind != LINK_ADDRESS && role_of(probes, end.function) == ROLE_TELLS;
    if (end.import)
        return map_get(&probes->imports, (uintptr_t)end.import);
    // The address of a struct may lie a little before the field that was stored.
    return link.kind == LINK_CPUID ||
           (end.variable &&
            (range_table_find(&probes->answers, end.variable, NULL) ||
             (link.kind == LINK_ADDRESS && end.variable >= probes->map->writable_start &&
              range_table_find(&probes->answers, end.variable + 12, NULL))));
}

// Most links lead where many others do, so those that were found not to ask are remembered.
static bool function_asks(const struct cpu_probes *probes, const struct code_function *function,
                          struct code_link *not_asking)
{
    for (size_t i = 0; i < function->link_count; i++) {
        struct code_link link = function->links[i];
        struct code_link *known = &not_asking[(link.address ^ link.address >> 4) % CACHED_LINKS];
        if (memcmp(known, &link, sizeof link) == 0)
            continue;
        if (link_asks(probes, link))
            return true;
        *known = link;
    }
    return false;
}

// Each round finds the functions that use what the last round's found out.
static bool spread(struct arena *arena, struct cpu_probes *probes, bool first_round)
{
    bool passes_on = false;
    VECTOR(const struct code_function *) found = {0};
    struct code_link *not_asking = must(arena_array(arena, struct code_link, CACHED_LINKS));
    vector_for_each (function, &probes->map->functions)
        if (role_of(probes, function) == ROLE_PLAIN && function_asks(probes, function, not_asking))
            must_push(arena, &found, function);
    vector_for_each (function, &found) {
        bool tells = (*function)->code.size <= GETTER_SIZE && !(*function)->needs;
        set_role(probes, *function, tells ? ROLE_TELLS : ROLE_ASKS);
        size_t known = probes->answers.count;
        if (tells || first_round)
            add_answers_of(arena, probes, *function, &probes->answers);
        passes_on |= tells || probes->answers.count > known;
    }
    must(range_table_seal(&probes->answers));
    probes->any |= found.count > 0;
    return passes_on;
}

static bool picks_by(const struct code_map *map, const struct code_function *function,
                     const range_table *variables)
{
    bool reads = false, picks = false;
    for (size_t i = 0; i < function->link_count; i++) {
        struct code_link link = function->links[i];
        struct link_end end =
            link.kind == LINK_CALL ? (struct link_end){0} : code_map_follow(map, link);
        reads |= end.variable && range_table_find(variables, end.variable, NULL);
        picks |= link.kind == LINK_ADDRESS && end.function && end.function->needs;
    }
    return reads && picks;
}

// A static glibc asks for its own sake, which says nothing of the program's code.
static void set_aside_static_glibc(struct arena *arena, struct cpu_probes *probes,
                                   const struct code_function *entry)
{
    range_table features = {0};
    mark_start_up(probes, entry, START_UP_DEPTH, &(size_t){100000});
    vector_for_each (function, &probes->map->functions)
        if (function->traits & TRAIT_CPUID && role_of(probes, function) == ROLE_RESOLVES)
            add_answers_of(arena, probes, function, &features);
    must(range_table_seal(&features));
    vector_for_each (function, &probes->map->functions)
        if (role_of(probes, function) == ROLE_PLAIN && picks_by(probes->map, function, &features))
            set_role(probes, function, ROLE_ASKS);
}

struct cpu_probes cpu_probes_find(struct arena *arena, const struct code_map *map)
{
    const struct elf_binary *binary = map->binary;
    struct cpu_probes probes = {map, must(arena_alloc(arena, map->functions.count + 1))};
    mark_resolvers(&probes);
    read_dynamic_symbols(arena, &probes);
    add_cpuinfo_path(arena, &probes);
    const struct code_function *entry = code_map_find(map, binary->elf->entry);
    bool has_glibc = elf_find_note(binary->elf, "GNU", NT_GNU_ABI_TAG).size;
    if (entry && has_glibc && !binary->interpreter && binary_is_program(binary))
        set_aside_static_glibc(arena, &probes, entry);

    vector_for_each (function, &map->functions) {
        if (function->traits & TRAIT_CPUID && role_of(&probes, function) == ROLE_PLAIN &&
            (function->bounded || !(function->traits & TRAIT_NONSENSE))) {
            set_role(&probes, function, ROLE_TELLS);
            add_answers_of(arena, &probes, function, &probes.answers);
            probes.any = true;
        }
    }
    must(range_table_seal(&probes.answers));
    for (int round = 0; round < ROUNDS && spread(arena, &probes, round == 0);)
        round++;
    return probes;
}
