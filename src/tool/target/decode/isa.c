#include "tool/target/decode/isa.h"

#include "engine/base/text.h"

enum cpuid_word {
    CPUID_1_ECX,
    CPUID_7_EBX,
    CPUID_7_ECX,
    CPUID_7_EDX,
    CPUID_71_EAX,
    CPUID_AMD_ECX,
    CPUID_AMD_EDX,
    CPUID_WORD_COUNT
};

static const struct {
    const char *name, *flag, *option;
    enum cpuid_word word;
    unsigned bit;
} known[] = {
#define X(constant, name, flag, option, word, bit) {name, flag, option, CPUID_##word, bit},
    ISA_FEATURES(X)
#undef X
};

const char *isa_level_name(unsigned level)
{
    static const char *const names[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
    return level > ISA_TOP_LEVEL ? "a level above x86-64-v4" : names[level ? level - 1 : 0];
}

static isa_set isa_level_features(unsigned level)
{
    return level >= 4 ? ISA_V4 : level == 3 ? ISA_V3 : level == 2 ? ISA_V2 : 0;
}

unsigned isa_level_reached(isa_set features)
{
    unsigned level = ISA_TOP_LEVEL;
    while (isa_level_features(level) & ~features)
        level--;
    return level;
}

unsigned isa_level_touched(isa_set features)
{
    unsigned level = 1;
    while (features & ISA_V4 & ~isa_level_features(level))
        level++;
    return level;
}

const char *isa_feature_name(enum isa_feature feature)
{
    return known[feature].name;
}

isa_set isa_from_cpuinfo_flag(const char *flag)
{
    for (size_t i = 0; i < COUNT(known); i++)
        if (text_equal(flag, known[i].flag))
            return UINT64_C(1) << i;
    return 0;
}

static isa_set with_implied(isa_set set)
{
    set |= set & ISA_ANY_AVX512 ? ISA(AVX512F) | ISA(AVX2) : 0;
    set |= set & ISA_ANY_AVX ? ISA(AVX) | ISA(SSE42) : 0;
    set |= set & ISA(SSE42) ? ISA(SSE41) | ISA(POPCNT) : 0;
    set |= set & ISA(SSE41) ? ISA(SSSE3) : 0;
    return set | (set & ISA(SSSE3) ? ISA(SSE3) : 0);
}

isa_set isa_from_compiler_option(const char *option)
{
    if (text_equal(option, "sse4"))
        return with_implied(ISA(SSE42));
    for (size_t i = 0; i < COUNT(known); i++)
        if (text_equal(option, known[i].option))
            return with_implied(UINT64_C(1) << i);
    return 0;
}

#if defined __x86_64__ || defined __i386__
#include <cpuid.h>

// The features whose registers the kernel does not save.
static isa_set disabled_by_kernel(uint32_t leaf1_ecx)
{
    enum { AVX_STATE = 0x6, AVX512_STATE = 0xe0, TILE_STATE = 0x60000 };
    uint32_t saved = 0, high;
    if (leaf1_ecx & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
    return (~saved & AVX_STATE ? ISA_ANY_AVX : 0) | (~saved & AVX512_STATE ? ISA_ANY_AVX512 : 0) |
           (~saved & TILE_STATE ? ISA_SPAN(AMX_TILE, AMX_BF16) : 0);
}

isa_set isa_of_host(void)
{
    unsigned words[CPUID_WORD_COUNT] = {0}, last_subleaf = 0, unused;
    __get_cpuid(1, &unused, &unused, &words[CPUID_1_ECX], &unused);
    __get_cpuid_count(7, 0, &last_subleaf, &words[CPUID_7_EBX], &words[CPUID_7_ECX],
                      &words[CPUID_7_EDX]);
    if (last_subleaf >= 1)
        __cpuid_count(7, 1, words[CPUID_71_EAX], unused, unused, unused);
    __get_cpuid(0x80000001, &unused, &unused, &words[CPUID_AMD_ECX], &words[CPUID_AMD_EDX]);

    isa_set features = 0;
    for (size_t i = 0; i < COUNT(known); i++)
        features |= (isa_set)(words[known[i].word] >> known[i].bit & 1) << i;
    return features & ~disabled_by_kernel(words[CPUID_1_ECX]);
}
#else
isa_set isa_of_host(void)
{
    return 0;
}
#endif
