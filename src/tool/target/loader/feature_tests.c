#include "tool/target/loader/feature_tests.h"

#include "tool/support/must.h"
#include "tool/target/decode/tested_bits.h"

#define BIT(number) (UINT32_C(1) << (number))

enum { MODEL_SIZE = 16, NEAR_MODEL = 64, TELLER_DEPTH = 4, ASKER_SIZE_LIMIT = 1 << 20 };

struct test_scan {
    struct arena *arena;
    const struct cpu_probes *probes;
    const struct code_map *map;
    // libgcc and compiler-rt have one function that asks about everything, and stores the answers
    // in __cpu_model.
    const struct code_function *model_filler;
    uint64_t model;
    uint8_t *own;     // the tier that a function asks about, plus 1; or 0
    uint8_t *granted; // likewise, with those of all that lead to it
    VECTOR(const struct code_function *) listeners; // that ask by calling others
    VECTOR(const struct code_function *) pending;
};

isa_set tier_excess(enum vector_tier tier)
{
    static const isa_set excess[TIER_UNASKED + 1] = {
        [TIER_SSE] = ISA(AVX) | ISA(AVX2) | ISA_ANY_AVX512,
        [TIER_AVX] = ISA(AVX2) | ISA_ANY_AVX512,
        [TIER_AVX2] = ISA_ANY_AVX512,
    };
    return excess[tier];
}

isa_set tier_features(enum vector_tier tier)
{
    return tier == TIER_AVX2 ? ISA(AVX2) : tier == TIER_AVX ? ISA(AVX) : 0;
}

// The bits of the first word of features in __cpu_model. No known bit means another question.
static enum vector_tier tier_of_model_bits(uint32_t bits)
{
    const uint32_t avx512 = BIT(15) | ~(BIT(20) - 1), avx2 = BIT(10) | BIT(17);
    const uint32_t avx = BIT(9) | BIT(12) | BIT(13) | BIT(14);
    return bits & avx512 || !bits ? TIER_AVX512
           : bits & avx2          ? TIER_AVX2
           : bits & avx           ? TIER_AVX
                                  : TIER_SSE;
}

// Of CPUID's leaves 1 and 7, and of XCR0. Code that tests none of them may keep its masks in data.
static enum vector_tier tier_of_cpuid_bits(uint32_t bits)
{
    const uint32_t avx512 = BIT(16) | BIT(17) | BIT(30) | BIT(7), avx2 = BIT(5) | BIT(8);
    const uint32_t avx = BIT(28), sse4 = BIT(19) | BIT(20);
    return bits & avx512 ? TIER_AVX512
           : bits & avx2 ? TIER_AVX2
           : bits & avx  ? TIER_AVX
           : bits & sse4 ? TIER_SSE
                         : TIER_AVX512;
}

static size_t index_of(const struct test_scan *s, const struct code_function *function)
{
    return (size_t)(function - s->map->functions.items);
}

static uint32_t bits_of(const struct test_scan *s, const struct code_function *function)
{
    return function->code.size > ASKER_SIZE_LIMIT
               ? UINT32_MAX
               : isa_tested_bits(function->code, function->start, s->map->binary->elf->word_size);
}

// It begins by reading the model's first field, to see whether it has run, and then compares the
// vendors' names. Another function that does so only makes the file's questions unknown.
static void find_model(struct test_scan *s)
{
    vector_for_each (function, &s->map->functions) {
        if (!(function->traits & TRAIT_CPUID) || !bytes_contain(function->code, "Genu") ||
            !bytes_contain(function->code, "Auth"))
            continue;
        for (size_t i = 0; i < function->link_count && function->links[i].kind != LINK_CPUID; i++) {
            uint64_t variable = code_map_follow(s->map, function->links[i]).variable;
            if (variable >= s->map->writable_start) {
                s->model_filler = function;
                s->model = variable;
                return;
            }
        }
    }
}

// Only the filler calls or jumps to the functions that compilers split off it.
static bool is_part_of_filler(const struct test_scan *s, const struct code_function *function)
{
    const struct code_function *filler = s->model_filler;
    for (size_t i = 0; filler && i < filler->link_count; i++)
        if (filler->links[i].kind == LINK_CALL &&
            code_map_follow(s->map, filler->links[i]).function == function)
            return true;
    return function == filler;
}

// Later extensions are in a variable of their own, __cpu_features2.
static bool is_filled_in(const struct test_scan *s, uint64_t variable)
{
    const struct code_function *filler = s->model_filler;
    for (size_t i = 0; filler && variable >= s->map->writable_start && i < filler->link_count; i++)
        if (variable - code_map_follow(s->map, filler->links[i]).variable < MODEL_SIZE)
            return true;
    return false;
}

struct sources {
    bool model, tellers, stored, own_cpuid, unknown;
};

static struct sources sources_of(const struct test_scan *s, const struct code_function *function)
{
    struct sources from = {0};
    for (size_t i = 0; i < function->link_count; i++) {
        struct code_link link = function->links[i];
        struct link_end end = code_map_follow(s->map, link);
        bool is_beside_model = end.variable - s->model + NEAR_MODEL < 2 * (uint64_t)NEAR_MODEL &&
                               is_filled_in(s, end.variable);
        if (!is_beside_model &&
            (!link_asks(s->probes, link) || (end.function && end.function == s->model_filler)))
            continue;
        if (is_beside_model && end.variable - s->model < MODEL_SIZE)
            from.model = true;
        else if (link.kind == LINK_CPUID)
            from.own_cpuid = true;
        else if (is_beside_model || end.import ||
                 (end.variable && end.variable < s->map->writable_start))
            from.unknown = true;
        else if (end.function)
            from.tellers = true;
        else
            from.stored = true;
    }
    return from;
}

// Gives each function its own tier, or the file's if it asks more than the model. Returns that.
static enum vector_tier read_questions(struct test_scan *s)
{
    enum vector_tier widest = TIER_SSE;
    uint32_t cpuid_bits = 0;
    bool has_cpuid = false, has_model = false;
    VECTOR(const struct code_function *) others = {0};
    vector_for_each (function, &s->map->functions) {
        if (role_of(s->probes, function) == ROLE_PLAIN || is_part_of_filler(s, function))
            continue;
        struct sources from = sources_of(s, function);
        has_cpuid |= from.own_cpuid;
        has_model |= from.model;
        bool is_blind = !from.model && !from.own_cpuid && !from.tellers && !from.stored;
        if (from.unknown || is_blind)
            widest = TIER_AVX512;
        enum vector_tier tier = from.model ? tier_of_model_bits(bits_of(s, function)) : TIER_SSE;
        widest = max_u64(widest, tier);
        s->own[index_of(s, function)] = tier + 1;
        if (from.stored || from.own_cpuid || from.unknown || is_blind)
            must_push(s->arena, &others, function);
        else if (from.tellers)
            must_push(s->arena, &s->listeners, function);
    }
    for (size_t i = 0; i < others.count && has_cpuid && widest < TIER_AVX512; i++)
        cpuid_bits |= bits_of(s, others.items[i]);
    for (size_t i = 0; i < s->listeners.count && has_cpuid && widest < TIER_AVX512; i++)
        cpuid_bits |= bits_of(s, s->listeners.items[i]);
    if (has_cpuid || !has_model)
        widest = max_u64(widest, tier_of_cpuid_bits(cpuid_bits));
    vector_for_each (function, &others)
        s->own[index_of(s, *function)] = widest + 1;
    return widest;
}

static void hear_tellers(struct test_scan *s)
{
    for (int round = 0; round < TELLER_DEPTH; round++) {
        vector_for_each (listener, &s->listeners) {
            uint8_t *own = &s->own[index_of(s, *listener)];
            for (size_t i = 0; i < (*listener)->link_count; i++) {
                const struct code_function *callee =
                    code_map_follow(s->map, (*listener)->links[i]).function;
                if (callee && role_of(s->probes, callee) == ROLE_TELLS)
                    *own = max_u64(*own, s->own[index_of(s, callee)]);
            }
        }
    }
}

static void grant(struct test_scan *s, const struct code_function *function, uint8_t tier)
{
    // Nothing comes before the entry, though a static C library takes its address.
    if (function && function->start != s->map->binary->elf->entry &&
        s->granted[index_of(s, function)] < tier) {
        s->granted[index_of(s, function)] = tier;
        must_push(s->arena, &s->pending, function);
    }
}

static void spread_grants(struct test_scan *s, enum vector_tier widest)
{
    // A choice may be an index into a table. With no question of AVX-512 anywhere, it cannot have
    // been made by one.
    function_list in_tables =
        widest == TIER_AVX2 ? code_map_pointed_at(s->arena, s->map) : (function_list){0};
    vector_for_each (function, &in_tables)
        if ((*function)->needs & ISA_ANY_AVX512)
            grant(s, *function, widest + 1);
    vector_for_each (function, &s->map->functions)
        grant(s, function, s->own[index_of(s, function)]);
    while (s->pending.count) {
        const struct code_function *function = s->pending.items[--s->pending.count];
        for (size_t i = 0; i < function->link_count; i++)
            grant(s, code_map_follow(s->map, function->links[i]).function,
                  s->granted[index_of(s, function)]);
    }
}

const uint8_t *feature_tests_before(struct arena *arena, const struct cpu_probes *probes)
{
    const struct code_map *map = probes->map;
    size_t count = map->functions.count;
    struct test_scan s = {.arena = arena,
                          .probes = probes,
                          .map = map,
                          .own = must(arena_alloc(arena, count + 1)),
                          .granted = must(arena_alloc(arena, count + 1))};
    uint8_t *tiers = memset(must(arena_alloc(arena, count + 1)), TIER_UNASKED, count);
    find_model(&s);
    enum vector_tier widest = read_questions(&s);
    hear_tellers(&s);
    bool has_narrow_question = false;
    for (size_t i = 0; i < count; i++)
        has_narrow_question |= s.own[i] && s.own[i] <= TIER_AVX512;
    if (!has_narrow_question)
        return tiers;
    spread_grants(&s, widest);
    // Further on, a choice may rest on an answer that was stored, so on any of the file's.
    for (size_t i = 0; i < count; i++)
        tiers[i] = s.granted[i] ? widest : TIER_UNASKED;
    vector_for_each (function, &map->functions) {
        for (size_t i = 0; s.own[index_of(&s, function)] && i < function->link_count; i++) {
            const struct code_function *chosen = code_map_follow(map, function->links[i]).function;
            if (chosen && s.granted[index_of(&s, chosen)])
                tiers[index_of(&s, chosen)] = s.granted[index_of(&s, chosen)] - 1;
        }
    }
    return tiers;
}
