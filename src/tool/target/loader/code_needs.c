#include "tool/target/loader/code_needs.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/target/loader/build_info.h"
#include "tool/target/loader/code_flow.h"
#include "tool/target/loader/cpu_probes.h"
#include "tool/target/loader/feature_tests.h"

enum { WRAPPER_SIZE = 96, ALWAYS_LIMIT = 4096 };

struct verdicts {
    bool reached; // with nothing on the way that asks
    bool always;  // whichever way the branches go
    bool variant; // for the callers of a library to choose
    isa_set needed;
};

struct needs_analysis {
    struct arena *scratch;
    const struct code_map *map;
    struct cpu_probes probes;
    struct verdicts *verdicts;
    const uint8_t *tiers; // from feature_tests_before; or NULL
    VECTOR(const struct code_function *) pending;
    struct code_needs *result;
    struct build_info info; // opened only when there is something to name
    isa_set deliberate;     // what is taken to be chosen, unless it is plainly needed
    isa_set common_features;
    bool knows_common_features;
};

void census_count(struct vector_census *census, isa_set needs, unsigned traits)
{
    bool legacy = traits & TRAIT_LEGACY_SSE;
    census->avx += needs & ISA_ANY_AVX && !legacy;
    census->avx512 += needs & ISA_ANY_AVX512 && !legacy;
    census->legacy += legacy && !(traits & TRAIT_CPUID);
}

// A compiler that may use AVX emits no legacy SSE at all, while code that chooses has a fallback,
// and the rest of its program besides.
isa_set census_verdict(const struct vector_census *census)
{
    if (census->avx < 12 || census->avx < 6 * census->legacy)
        return 0;
    return census->avx512 * 8 >= census->avx ? ISA_V4 : ISA_V3;
}

static struct verdicts *verdicts_of(const struct needs_analysis *a,
                                    const struct code_function *function)
{
    return &a->verdicts[function - a->map->functions.items];
}

static isa_set needs_of(const struct code_function *function)
{
    return function->traits & TRAIT_NONSENSE && !function->bounded ? function->needs & ISA_UNKNOWN
                                                                   : function->needs;
}

// Compilers do not mix targets within a function.
static bool is_compiled_for_avx(const struct code_function *function)
{
    return function->needs & ISA_ANY_AVX &&
           !(function->traits & (TRAIT_LEGACY_SSE | TRAIT_NONSENSE));
}

// Whether a function's own instructions may run on any processor, as opposed to behind its
// question.
static bool is_unguarded(const struct needs_analysis *a, const struct code_function *function)
{
    return verdicts_of(a, function)->reached &&
           (role_of(&a->probes, function) == ROLE_PLAIN || is_compiled_for_avx(function));
}

static bool is_call(struct code_link link)
{
    return link.kind == LINK_CALL || link.kind == LINK_CALL_THROUGH;
}

static void reach(struct needs_analysis *a, const struct code_function *function)
{
    if (function && !verdicts_of(a, function)->reached &&
        role_of(&a->probes, function) != ROLE_RESOLVES) {
        verdicts_of(a, function)->reached = true;
        must_push(a->scratch, &a->pending, function);
    }
}

// Of a function that asks, only the calls that come before the question are followed.
static void reach_onwards(struct needs_analysis *a)
{
    while (a->pending.count) {
        const struct code_function *function = a->pending.items[--a->pending.count];
        bool asks = role_of(&a->probes, function) != ROLE_PLAIN;
        for (size_t i = 0; i < function->link_count; i++) {
            struct code_link link = function->links[i];
            if (asks && link_asks(&a->probes, link))
                break;
            if (!asks || is_call(link))
                reach(a, code_map_follow(a->map, link).function);
        }
    }
}

static struct vector_census census_of(const struct code_map *map)
{
    struct vector_census census = {0};
    vector_for_each (function, &map->functions)
        census_count(&census, needs_of(function), function->traits);
    return census;
}

// Reaches the exported functions that look like one variant among several: by their name, by using
// only what no -march brings in, or by going beyond the baseline in a library that mixes AVX and
// SSE.
static void reach_variants(struct needs_analysis *a)
{
    struct vector_census census = census_of(a->map);
    bool mixed = census.avx && census.legacy >= 4 && !census_verdict(&census);
    const struct elf_symbols *symbols = &a->map->binary->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol symbol = elf_symbol_at(symbols, i);
        const struct code_function *function =
            symbol.type == STT_FUNC && symbol.section != SHN_UNDEF
                ? code_map_find(a->map, symbol.address)
                : NULL;
        isa_set needs = function ? function->needs : 0;
        if ((function && symbol_names_extension(symbol.name)) || (needs && !(needs & ISA_V4)) ||
            (mixed && needs))
            reach(a, function);
    }
}

static void reach_everything(struct needs_analysis *a)
{
    const struct elf *elf = a->map->binary->elf;
    reach(a, code_map_find(a->map, elf->entry));
    function_list pointed_at = code_map_pointed_at(a->scratch, a->map);
    vector_for_each (function, &pointed_at)
        reach(a, *function);
    bool hides_addresses = elf->word_size == 4; // behind a register that points at the GOT
    vector_for_each (function, &a->map->functions)
        hides_addresses &= role_of(&a->probes, function) != ROLE_RESOLVES;
    vector_for_each (function, &a->map->functions)
        if (hides_addresses)
            reach(a, function);
    reach_onwards(a);
}

static void judge_without_askers(struct needs_analysis *a)
{
    if (!binary_is_program(a->map->binary))
        reach_variants(a);
    reach_onwards(a);
    vector_for_each (function, &a->map->functions)
        verdicts_of(a, function)->variant = verdicts_of(a, function)->reached;
    reach_everything(a);
    vector_for_each (function, &a->map->functions) {
        struct verdicts *verdicts = verdicts_of(a, function);
        bool may_be_data =
            function->traits & TRAIT_NONSENSE || (!function->bounded && function->lone_use);
        if (verdicts->reached && !verdicts->variant && !may_be_data)
            verdicts->needed = function->needs;
    }
    a->result->reason = PHRASE("no-cpu-probe", "nothing asks the processor first");
}

static void run_always(struct needs_analysis *a, const struct code_function *function)
{
    if (function && !verdicts_of(a, function)->always &&
        role_of(&a->probes, function) != ROLE_RESOLVES && a->pending.count < ALWAYS_LIMIT) {
        verdicts_of(a, function)->always = true;
        must_push(a->scratch, &a->pending, function);
    }
}

static void run_constructors(struct needs_analysis *a)
{
    const struct elf *elf = a->map->binary->elf;
    const struct elf_section *table = elf_find_section(elf, ".init_array");
    for (struct cursor c = cursor_over(elf_section_bytes(elf, table)); cursor_left(&c);)
        run_always(a, code_map_find(a->map, cursor_uint(&c, elf->word_size)));
    struct relocations all = binary_relocations(a->map->binary, false);
    for (struct relocation one; table && relocations_next(&all, &one);)
        if (one.address - table->address < table->size && !one.symbol)
            run_always(a, code_map_find(a->map, one.addend));
}

// A short function at the start hands the next one to a runtime, as _start does main.
static void follow_what_always_runs(struct needs_analysis *a)
{
    for (size_t i = 0; i < a->pending.count; i++) {
        const struct code_function *function = a->pending.items[i];
        struct unavoidable always = code_flow_unavoidable(a->scratch, a->map, function);
        bool plain = role_of(&a->probes, function) == ROLE_PLAIN;
        bool whole = is_compiled_for_avx(function) && (plain || always.needs & ISA_ANY_AVX);
        verdicts_of(a, function)->needed = whole ? function->needs : always.needs;
        bool wrapper = plain && function->code.size <= WRAPPER_SIZE && i < 4 &&
                       binary_is_program(a->map->binary);
        vector_for_each (link, &always.links)
            if (is_call(*link) || wrapper)
                run_always(a, code_map_follow(a->map, *link).function);
    }
}

static void reach_from_exports(struct needs_analysis *a)
{
    const struct elf_symbols *symbols = &a->map->binary->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        struct symbol symbol = elf_symbol_at(symbols, i);
        if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF)
            reach(a, code_map_find(a->map, symbol.address));
    }
}

// Where the file, or what always runs of it, was compiled for a level, so was what that calls.
static void judge_by_level(struct needs_analysis *a)
{
    struct vector_census census = census_of(a->map);
    isa_set compiled_for = census_verdict(&census);
    if (compiled_for)
        a->result->reason = PHRASE("mostly-compiled-so", "nearly all of it was compiled so");
    vector_for_each (function, &a->map->functions) {
        isa_set needed = verdicts_of(a, function)->needed;
        compiled_for |= needed & ISA_ANY_AVX512 ? ISA_V4 : needed & ISA_ANY_AVX ? ISA_V3 : 0;
    }
    vector_for_each (function, &a->map->functions)
        if (is_unguarded(a, function))
            verdicts_of(a, function)->needed |= needs_of(function) & compiled_for;
}

// Only intrinsics bring in AES-NI and the like. An option would spread BMI over many functions.
static isa_set deliberate_features(const struct code_map *map)
{
    const isa_set bit_tricks = ISA(BMI1) | ISA(BMI2) | ISA(LZCNT);
    size_t users = 0;
    vector_for_each (function, &map->functions)
        users += (needs_of(function) & bit_tricks) != 0;
    return ~(ISA_V4 | ISA_ANY_AVX | ISA_UNKNOWN) |
           (users * 12 < map->functions.count ? bit_tricks : 0);
}

static void judge_with_askers(struct needs_analysis *a)
{
    const struct elf_binary *binary = a->map->binary;
    if (binary_is_program(binary))
        run_always(a, code_map_find(a->map, binary->elf->entry));
    follow_what_always_runs(a);
    run_constructors(a);
    follow_what_always_runs(a);
    vector_for_each (function, &a->pending)
        verdicts_of(a, *function)->reached = true;
    if (!binary_is_program(binary))
        reach_from_exports(a);
    reach_onwards(a);
    a->result->reason =
        PHRASE("cpu-probe-elsewhere", "it asks the processor elsewhere, but not for this");
    a->deliberate = deliberate_features(a->map);
    judge_by_level(a);
    if (!a->result->go_level)
        a->tiers = feature_tests_before(a->scratch, &a->probes);
}

static isa_set maybe_needed_in(const struct needs_analysis *a, const struct code_function *function)
{
    isa_set settled = verdicts_of(a, function)->needed | a->deliberate;
    return is_unguarded(a, function) ? needs_of(function) & ~settled : 0;
}

// The options of its unit settle what may be needed: either they are those of the whole file, or
// the function went beyond them by an attribute, as code to choose from does.
static void settle_by_flags(struct needs_analysis *a, struct extension_use *use, uint64_t address)
{
    const struct compile_flags *flags = build_info_flags_at(&a->info, address);
    if (!flags->recorded || !a->probes.any)
        return;
    if (!a->knows_common_features)
        a->common_features = build_info_common_features(&a->info);
    a->knows_common_features = true;
    if (use->maybe_needed & ~ISA_UNKNOWN & ~flags->features)
        use->maybe_needed &= ISA_UNKNOWN;
    use->needed |= use->maybe_needed & a->common_features;
    use->maybe_needed &= ~use->needed;
}

static void add_holder(struct arena *arena, struct needs_analysis *a, struct extension_use use,
                       uint64_t address)
{
    struct code_needs *result = a->result;
    if (!a->info.module)
        a->info = build_info_open(a->scratch, a->map->binary);
    if (use.maybe_needed)
        settle_by_flags(a, &use, address);
    const struct compile_flags *flags = build_info_flags_at(&a->info, address);
    if (use.needed & flags->features & ~result->needed && flags->text && flags->source) {
        result->flags = must(arena_strdup(arena, flags->text));
        result->source = must(arena_strdup(arena, flags->source));
    }
    const char *name = build_info_function_at(&a->info, address);
    if (a->probes.any && symbol_names_extension(name))
        use.maybe_needed = 0;
    use.name = name ? must(arena_strdup(arena, name))
                    : arena_printf(arena, "0x%llx", (unsigned long long)address);
    result->needed |= use.needed;
    result->maybe_needed |= use.maybe_needed;
    must_push(arena, &result->uses, use);
}

static void collect(struct arena *arena, struct needs_analysis *a)
{
    struct code_needs *result = a->result;
    vector_for_each (function, &a->map->functions) {
        struct extension_use use = {.needed = verdicts_of(a, function)->needed,
                                    .maybe_needed = maybe_needed_in(a, function)};
        if (a->tiers && !(function->traits & TRAIT_NONSENSE)) {
            enum vector_tier tier = a->tiers[function - a->map->functions.items];
            use.untested = function->needs & tier_excess(tier) & ~use.needed;
            use.tested = tier_features(tier);
        }
        result->chosen |= needs_of(function);
        if (use.needed || use.maybe_needed || use.untested)
            add_holder(arena, a, use, function->start);
    }
    result->maybe_needed &= ~result->needed;
    result->chosen &= ~(result->needed | result->maybe_needed);
}

struct code_needs code_needs_of_binary(struct arena *arena, const struct elf_binary *binary,
                                       size_t jobs)
{
    struct code_needs result = {.go_level = go_build_level(binary->elf)};
    struct code_map map __attribute__((cleanup(code_map_release)));
    code_map_build(&map, binary, jobs, result.go_level); // Go's own code goes by its level
    isa_set all = 0;
    vector_for_each (function, &map.functions) {
        all |= needs_of(function);
        result.asks |= function->traits & TRAIT_CPUID;
    }
    if (!all)
        return result;

    code_map_index(&map);
    struct needs_analysis a = {
        .scratch = &map.arena,
        .map = &map,
        .probes = cpu_probes_find(&map.arena, &map),
        .verdicts = must(arena_array(&map.arena, struct verdicts, map.functions.count)),
        .result = &result};
    if (a.probes.any || result.go_level)
        judge_with_askers(&a);
    else
        judge_without_askers(&a);
    collect(arena, &a);
    struct vector_census census = census_of(&map);
    result.whole = census_verdict(&census);
    return result;
}
