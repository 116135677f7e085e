#include "tool/target/loader/machines.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/suggest.h"

#include <ctype.h>

enum { LOONGARCH = 258 };

static const struct architecture architectures[] = {
    {"x86_64", EM_X86_64, 8, "x86_64-linux-gnu", "/lib64/ld-linux-x86-64.so.2", "x86_64", "amd64"},
    {"i686", EM_386, 4, "i386-linux-gnu", "/lib/ld-linux.so.2", "i386", "i386"},
    {"aarch64", EM_AARCH64, 8, "aarch64-linux-gnu", "/lib/ld-linux-aarch64.so.1", "aarch64",
     "arm64"},
    {"armv7l", EM_ARM, 4, "arm-linux-gnueabihf", "/lib/ld-linux-armhf.so.3", "armhf", "armhf"},
    {"riscv64", EM_RISCV, 8, "riscv64-linux-gnu", "/lib/ld-linux-riscv64-lp64d.so.1", "riscv64",
     "riscv64"},
    {"ppc64le", EM_PPC64, 8, "powerpc64le-linux-gnu", "/lib64/ld64.so.2", "powerpc64le", "ppc64el"},
    {"loongarch64", LOONGARCH, 8, "loongarch64-linux-gnu", "/lib64/ld-linux-loongarch-lp64d.so.1",
     "loongarch64", "loong64"},
    {"s390x", EM_S390, 8, "s390x-linux-gnu", "/lib/ld64.so.1", "s390x", "s390x"},
};

const struct architecture *architecture_named(const char *name)
{
    if (text_equal(name, "i486") || text_equal(name, "i586"))
        name = "i686";
    if (text_starts_with(name, "armv") && text_ends_with(name, "l"))
        name = "armv7l";
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (text_equal(name, architectures[i].name) ||
            text_equal(name, architectures[i].debian_name))
            return &architectures[i];
    return NULL;
}

const struct architecture *architecture_of(const struct elf *elf)
{
    for (size_t i = 0; i < COUNT(architectures); i++)
        if (architectures[i].elf_machine == elf->machine &&
            architectures[i].word_size == elf->word_size)
            return &architectures[i];
    return NULL;
}

const struct message *architecture_name_of(struct arena *arena, const struct elf *elf)
{
    const struct architecture *known = architecture_of(elf);
    if (known || elf->machine == EM_X86_64)
        return MESSAGE(arena, "known-elf-machine", "{arch:word}", known ? known->name : "x32");
    return MESSAGE(arena, "other-elf-machine", "ELF machine {machine:number} ({bits:number}-bit)",
                   elf->machine, elf->word_size * 8U);
}

bool architecture_runs(const struct architecture *machine, const struct architecture *program)
{
    return machine == program ||
           (program && machine->elf_machine == EM_X86_64 && program->elf_machine == EM_386);
}

bool architecture_is_x86(const struct architecture *architecture)
{
    return architecture &&
           (architecture->elf_machine == EM_X86_64 || architecture->elf_machine == EM_386);
}

#define CORE2 (ISA(SSE3) | ISA(SSSE3) | ISA(CX16) | ISA(LAHF))
#define WESTMERE (ISA_V2 | ISA(PCLMUL) | ISA(AES))
#define SILVERMONT (WESTMERE | ISA(MOVBE) | ISA(RDRAND))
#define GOLDMONT (SILVERMONT | ISA(SHA) | ISA(RDSEED))
#define HASWELL (ISA_V3 | WESTMERE | ISA(RDRAND))
#define BROADWELL (HASWELL | ISA(ADX) | ISA(RDSEED))
#define WIDE_CRYPTO (ISA(SHA) | ISA(VAES) | ISA(VPCLMUL))
#define SKYLAKE_SERVER (BROADWELL | ISA_V4)
#define ICELAKE (SKYLAKE_SERVER | WIDE_CRYPTO | ISA(GFNI) | ISA_SPAN(IFMA, VPOPCNTDQ))
#define KNL (BROADWELL | ISA(AVX512F) | ISA(AVX512CD) | ISA(AVX512ER) | ISA(AVX512PF))
#define K10 (ISA(SSE3) | ISA(CX16) | ISA(LAHF) | ISA(POPCNT) | ISA(LZCNT) | ISA(SSE4A))
#define AMD_AVX (WESTMERE | ISA(LZCNT) | ISA(SSE4A) | ISA(AVX))
#define BULLDOZER (AMD_AVX | ISA(FMA4) | ISA(XOP))
#define PILEDRIVER (BULLDOZER | ISA(BMI1) | ISA(F16C) | ISA(FMA) | ISA(TBM))
#define ZEN (BROADWELL | ISA(SSE4A) | ISA(SHA))
#define ZEN4 (ICELAKE | ISA(SSE4A) | ISA(BF16))
#define ZEN5 (ZEN4 | ISA(AVX_VNNI) | ISA(VP2INTERSECT))
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

// What the processors have, which is at times more than compilers assume: they leave out AES-NI
// where a few models lacked it.
static const struct {
    const char *const *names;
    isa_set features;
} x86_processors[] = {
    {NAMES("x86-64", "x86-64-v1", "v1", "baseline", "generic", "amd64", "opteron-g1"), 0},
    {NAMES("x86-64-v2", "v2", "nehalem", "corei7", "core-i7-sse4-2"), ISA_V2},
    {NAMES("x86-64-v3", "v3"), ISA_V3},
    {NAMES("x86-64-v4", "v4"), ISA_V4},
    {NAMES("nocona", "kvm64", "eden-x2"), ISA(SSE3) | ISA(CX16)},
    {NAMES("qemu64", "opteron-g2"), ISA(SSE3) | ISA(CX16) | ISA(LAHF)},
    {NAMES("core2", "core2duo", "conroe", "core-2-duo-ssse3", "nano", "nano-1000", "nano-2000"),
     CORE2},
    {NAMES("penryn", "core-2-duo-sse4-1", "nano-3000", "nano-x2", "nano-x4", "eden-x4"),
     CORE2 | ISA(SSE41)},
    {NAMES("bonnell", "atom"), CORE2 | ISA(MOVBE)},
    {NAMES("silvermont", "slm", "atom-sse4-2"), SILVERMONT},
    {NAMES("goldmont", "goldmont-plus", "denverton", "atom-sse4-2-movbe"), GOLDMONT},
    {NAMES("tremont", "snowridge"), GOLDMONT | ISA(GFNI)},
    {NAMES("westmere", "core-aes-pclmulqdq"), WESTMERE},
    {NAMES("sandybridge", "corei7-avx", "core-2nd-gen-avx"), WESTMERE | ISA(AVX)},
    {NAMES("ivybridge", "core-avx-i", "core-3rd-gen-avx"),
     WESTMERE | ISA(AVX) | ISA(F16C) | ISA(RDRAND)},
    {NAMES("haswell", "core-avx2", "core-4th-gen-avx", "core-4th-gen-avx-tsx"), HASWELL},
    {NAMES("broadwell", "skylake", "skylake-client", "core-5th-gen-avx", "core-5th-gen-avx-tsx"),
     BROADWELL},
    {NAMES("skylake-avx512", "skx", "skylake-server"), SKYLAKE_SERVER},
    {NAMES("cascadelake", "cascadelake-server"), SKYLAKE_SERVER | ISA(VNNI)},
    {NAMES("cooperlake"), SKYLAKE_SERVER | ISA(VNNI) | ISA(BF16)},
    {NAMES("cannonlake"), SKYLAKE_SERVER | ISA(IFMA) | ISA(VBMI) | ISA(SHA)},
    {NAMES("icelake-client", "icelake-server", "rocketlake"), ICELAKE},
    {NAMES("tigerlake"), ICELAKE | ISA(VP2INTERSECT)},
    {NAMES("sapphirerapids", "emeraldrapids", "graniterapids", "graniterapids-d", "diamondrapids"),
     ICELAKE | ISA(BF16) | ISA(FP16) | ISA(AVX_VNNI) | ISA_SPAN(AMX_TILE, AMX_BF16)},
    {NAMES("alderlake", "raptorlake", "meteorlake", "gracemont", "arrowlake", "arrowlake-s",
           "lunarlake", "pantherlake", "wildcatlake", "sierraforest", "grandridge",
           "clearwaterforest"),
     BROADWELL | WIDE_CRYPTO | ISA(GFNI) | ISA(AVX_VNNI)},
    {NAMES("novalake"), ICELAKE | ISA(BF16) | ISA(FP16) | ISA(AVX_VNNI)},
    {NAMES("knl", "mic-avx512"), KNL},
    {NAMES("knm", "knightsmill"), KNL | ISA(4FMAPS) | ISA(4VNNIW) | ISA(VPOPCNTDQ)},
    {NAMES("k8", "opteron", "athlon64", "athlon-fx"), ISA(3DNOW)},
    {NAMES("k8-sse3", "opteron-sse3", "athlon64-sse3"), ISA(3DNOW) | ISA(SSE3)},
    {NAMES("amdfam10", "barcelona", "phenom"), K10 | ISA(3DNOW)},
    {NAMES("btver1"), K10 | ISA(SSSE3)},
    {NAMES("btver2"), AMD_AVX | ISA(BMI1) | ISA(F16C) | ISA(MOVBE)},
    {NAMES("bdver1"), BULLDOZER},
    {NAMES("bdver2", "bdver3"), PILEDRIVER},
    {NAMES("bdver4"), PILEDRIVER | ISA(AVX2) | ISA(BMI2) | ISA(MOVBE) | ISA(RDRAND)},
    {NAMES("znver1", "znver2", "epyc", "epyc-rome", "c86-4g-m4", "c86-4g-m6"), ZEN},
    {NAMES("znver3", "epyc-milan"), ZEN | ISA(VAES) | ISA(VPCLMUL)},
    {NAMES("znver4", "epyc-genoa"), ZEN4},
    {NAMES("znver5", "epyc-turin", "c86-4g-m7", "c86-4g-m8"), ZEN5},
    {NAMES("znver6"), ZEN5 | ISA(FP16)},
    {NAMES("lujiazui"), SILVERMONT | ISA_SPAN(BMI1, LZCNT) | ISA(ADX) | ISA(RDSEED)},
    {NAMES("yongfeng", "shijidadao"), BROADWELL | ISA(SHA)},
};

static bool arm_processor_named(const char *name, struct processor *out)
{
    *out = (struct processor){architecture_named("aarch64")};
    return text_starts_with_any(name, NAMES("armv8", "armv9", "neoverse-", "cortex-a5", "cortex-a7",
                                            "cortex-x", "apple-m", "ampere", "aarch64", "arm64"));
}

bool processor_named(const char *name, struct processor *out, struct error *err)
{
    char plain[64];
    buffer_printf(plain, sizeof plain, "%s", name);
    for (char *c = plain; *c; c++)
        *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
    if (arm_processor_named(plain, out))
        return true;

    struct suggestion near = {.typed = plain};
    for (size_t i = 0; i < COUNT(x86_processors); i++) {
        for (const char *const *known = x86_processors[i].names; *known; known++) {
            *out = (struct processor){architecture_named("x86_64"), x86_processors[i].features};
            if (text_equal(plain, *known))
                return true;
            suggestion_offer(&near, *known);
        }
    }
    if (near.best)
        return FAIL(err, "processor-misspelt",
                    "unknown processor '{name:text}'; did you mean {near:word}?", name, near.best);
    return FAIL(err, "processor-unknown",
                "unknown processor '{name:text}'; give a level such as x86-64-v3, or a 64-bit name "
                "from 'gcc -march' such as haswell or znver3",
                name);
}
