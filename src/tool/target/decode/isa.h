/* isa.h: the x86 extensions beyond the x86-64 baseline, and which of them an instruction needs. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

// X(constant, name for people, flag in /proc/cpuinfo, -m option, CPUID word, its bit)
#define ISA_FEATURES(X)                                                                            \
    X(SSE3, "SSE3", "pni", "sse3", 1_ECX, 0)                                                       \
    X(SSSE3, "SSSE3", "ssse3", "ssse3", 1_ECX, 9)                                                  \
    X(SSE41, "SSE4.1", "sse4_1", "sse4.1", 1_ECX, 19)                                              \
    X(SSE42, "SSE4.2", "sse4_2", "sse4.2", 1_ECX, 20)                                              \
    X(POPCNT, "POPCNT", "popcnt", "popcnt", 1_ECX, 23)                                             \
    X(CX16, "CMPXCHG16B", "cx16", "cx16", 1_ECX, 13)                                               \
    X(LAHF, "LAHF", "lahf_lm", "sahf", AMD_ECX, 0)                                                 \
    X(BMI1, "BMI1", "bmi1", "bmi", 7_EBX, 3)                                                       \
    X(BMI2, "BMI2", "bmi2", "bmi2", 7_EBX, 8)                                                      \
    X(LZCNT, "LZCNT", "abm", "lzcnt", AMD_ECX, 5)                                                  \
    X(MOVBE, "MOVBE", "movbe", "movbe", 1_ECX, 22)                                                 \
    X(AVX, "AVX", "avx", "avx", 1_ECX, 28)                                                         \
    X(AVX2, "AVX2", "avx2", "avx2", 7_EBX, 5)                                                      \
    X(F16C, "F16C", "f16c", "f16c", 1_ECX, 29)                                                     \
    X(FMA, "FMA", "fma", "fma", 1_ECX, 12)                                                         \
    X(AVX512F, "AVX-512F", "avx512f", "avx512f", 7_EBX, 16)                                        \
    X(AVX512BW, "AVX-512BW", "avx512bw", "avx512bw", 7_EBX, 30)                                    \
    X(AVX512CD, "AVX-512CD", "avx512cd", "avx512cd", 7_EBX, 28)                                    \
    X(AVX512DQ, "AVX-512DQ", "avx512dq", "avx512dq", 7_EBX, 17)                                    \
    X(AVX512VL, "AVX-512VL", "avx512vl", "avx512vl", 7_EBX, 31)                                    \
    X(AVX512ER, "AVX-512ER", "avx512er", "avx512er", 7_EBX, 27)                                    \
    X(AVX512PF, "AVX-512PF", "avx512pf", "avx512pf", 7_EBX, 26)                                    \
    X(4FMAPS, "AVX-512 4FMAPS", "avx512_4fmaps", "avx5124fmaps", 7_EDX, 3)                         \
    X(4VNNIW, "AVX-512 4VNNIW", "avx512_4vnniw", "avx5124vnniw", 7_EDX, 2)                         \
    X(IFMA, "AVX-512 IFMA", "avx512ifma", "avx512ifma", 7_EBX, 21)                                 \
    X(VBMI, "AVX-512 VBMI", "avx512vbmi", "avx512vbmi", 7_ECX, 1)                                  \
    X(VBMI2, "AVX-512 VBMI2", "avx512_vbmi2", "avx512vbmi2", 7_ECX, 6)                             \
    X(VNNI, "AVX-512 VNNI", "avx512_vnni", "avx512vnni", 7_ECX, 11)                                \
    X(BITALG, "AVX-512 BITALG", "avx512_bitalg", "avx512bitalg", 7_ECX, 12)                        \
    X(VPOPCNTDQ, "AVX-512 VPOPCNTDQ", "avx512_vpopcntdq", "avx512vpopcntdq", 7_ECX, 14)            \
    X(BF16, "AVX-512 BF16", "avx512_bf16", "avx512bf16", 71_EAX, 5)                                \
    X(FP16, "AVX-512 FP16", "avx512_fp16", "avx512fp16", 7_EDX, 23)                                \
    X(VP2INTERSECT, "AVX-512 VP2INTERSECT", "avx512_vp2intersect", "avx512vp2intersect", 7_EDX, 8) \
    X(AVX_VNNI, "AVX-VNNI", "avx_vnni", "avxvnni", 71_EAX, 4)                                      \
    X(VAES, "VAES", "vaes", "vaes", 7_ECX, 9)                                                      \
    X(VPCLMUL, "VPCLMULQDQ", "vpclmulqdq", "vpclmulqdq", 7_ECX, 10)                                \
    X(FMA4, "FMA4", "fma4", "fma4", AMD_ECX, 16)                                                   \
    X(XOP, "XOP", "xop", "xop", AMD_ECX, 11)                                                       \
    X(AES, "AES-NI", "aes", "aes", 1_ECX, 25)                                                      \
    X(PCLMUL, "PCLMULQDQ", "pclmulqdq", "pclmul", 1_ECX, 1)                                        \
    X(SHA, "SHA", "sha_ni", "sha", 7_EBX, 29)                                                      \
    X(GFNI, "GFNI", "gfni", "gfni", 7_ECX, 8)                                                      \
    X(RDRAND, "RDRAND", "rdrand", "rdrnd", 1_ECX, 30)                                              \
    X(RDSEED, "RDSEED", "rdseed", "rdseed", 7_EBX, 18)                                             \
    X(ADX, "ADX", "adx", "adx", 7_EBX, 19)                                                         \
    X(SSE4A, "SSE4a", "sse4a", "sse4a", AMD_ECX, 6)                                                \
    X(TBM, "TBM", "tbm", "tbm", AMD_ECX, 21)                                                       \
    X(3DNOW, "3DNow!", "3dnow", "3dnow", AMD_EDX, 31)                                              \
    X(AMX_TILE, "AMX-TILE", "amx_tile", "amx-tile", 7_EDX, 24)                                     \
    X(AMX_INT8, "AMX-INT8", "amx_int8", "amx-int8", 7_EDX, 25)                                     \
    X(AMX_BF16, "AMX-BF16", "amx_bf16", "amx-bf16", 7_EDX, 22)

enum isa_feature {
#define X(constant, ...) ISA_FEATURE_##constant,
    ISA_FEATURES(X)
#undef X
};

typedef uint64_t isa_set; // one bit a feature

#define ISA(constant) (UINT64_C(1) << ISA_FEATURE_##constant)
#define ISA_SPAN(first, last) (ISA(last) * 2 - ISA(first)) // in the order above
#define ISA_V2 ISA_SPAN(SSE3, LAHF)
#define ISA_V3 ISA_SPAN(SSE3, FMA)
#define ISA_V4 ISA_SPAN(SSE3, AVX512VL)
#define ISA_ANY_AVX512 ISA_SPAN(AVX512F, VP2INTERSECT)
#define ISA_ANY_AVX ISA_SPAN(AVX, XOP) // all that use its registers
// Not a feature: it marks an instruction of some later extension, such as APX.
#define ISA_UNKNOWN (UINT64_C(1) << 62)

enum { ISA_TOP_LEVEL = 4 };

// Levels are 1 (the baseline, "x86-64") to 4 ("x86-64-v4").
const char *isa_level_name(unsigned level);
// The highest level that a processor with these features reaches.
unsigned isa_level_reached(isa_set features);
// The highest level that any of these features belongs to.
unsigned isa_level_touched(isa_set features);

const char *isa_feature_name(enum isa_feature feature);

// Each is 0 for a word that it does not know. An option, given without "-m", brings with it the
// features that compilers take it to imply.
isa_set isa_from_cpuinfo_flag(const char *flag);
isa_set isa_from_compiler_option(const char *option);

// What this processor has and its kernel has enabled; 0 on another architecture.
isa_set isa_of_host(void);

// The extension that the first instruction needs beyond the baseline, as users know it
// ("AVX-512F"). NULL if it needs none, is no instruction, or the build has no Zydis.
const char *isa_extension_needed(struct bytes code, unsigned word_size);
