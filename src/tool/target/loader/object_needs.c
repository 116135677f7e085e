#include "tool/target/loader/code_needs.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/cpu_probes.h"

// The calls between objects are not bound yet, so they are judged by their functions alone.
struct object_scan {
    struct arena *arena;
    struct isa_sweeper *sweepers[2]; // for 32 and 64 bits
    struct code_needs result;
    struct vector_census census;
    bool asks;
};

static void read_function(struct object_scan *scan, const struct object_file *object,
                          const char *name, struct bytes code)
{
    struct isa_sweeper *sweeper = scan->sweepers[object->elf->word_size == 8];
    isa_set needs = 0;
    unsigned traits = 0;
    for (struct isa_instruction in; code.size; code = bytes_clip(code, in.length, UINT64_MAX)) {
        isa_sweep(sweeper, code, 0, &in);
        needs |= traits & TRAIT_NONSENSE ? in.needs & ~ISA_UNKNOWN : in.needs;
        traits |= in.traits;
    }
    scan->asks |= traits & TRAIT_CPUID;
    if (traits & TRAIT_NONSENSE)
        needs &= ISA_UNKNOWN;
    else
        census_count(&scan->census, needs, traits);
    if (needs) {
        name = must(arena_strdup(scan->arena, name));
        must_push(scan->arena, &scan->result.uses,
                  (struct extension_use){.name = name, .member = object->member, .needed = needs});
    }
}

static void read_object(struct object_scan *scan, const struct object_file *object)
{
    const struct elf *elf = object->elf;
    SCRATCH_ARENA(scratch);
    bool *has_functions = must(arena_array(&scratch, bool, elf->section_count + 1));
    uint64_t budget = 8 * elf->bytes.size; // aliases are read again, but not without end
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        scan->asks |= symbol.type == STT_GNU_IFUNC ||
                      (symbol.section == SHN_UNDEF && symbol_tells_of_processor(symbol.name));
        if (symbol.type != STT_FUNC || symbol.section >= elf->section_count || !symbol.size)
            continue;
        struct bytes section = elf_section_bytes(elf, &elf->sections[symbol.section]);
        struct bytes code = bytes_clip(section, symbol.address, min_u64(symbol.size, budget));
        read_function(scan, object, symbol.name, code);
        budget -= code.size;
        has_functions[symbol.section] = true;
    }
    for (size_t i = 0; i < elf->section_count; i++) {
        struct bytes code = bytes_clip(elf_section_bytes(elf, &elf->sections[i]), 0, budget);
        if (elf->sections[i].flags & SHF_EXECINSTR && !has_functions[i]) {
            read_function(scan, object, elf->sections[i].name, code);
            budget -= code.size;
        }
    }
}

struct code_needs code_needs_of_objects(struct arena *arena, const struct object_file *objects,
                                        size_t count)
{
    SCRATCH_ARENA(scratch);
    struct object_scan scan = {arena, {isa_sweeper_new(&scratch, 4), isa_sweeper_new(&scratch, 8)}};
    for (size_t i = 0; i < count; i++)
        if (objects[i].elf->machine == EM_X86_64 || objects[i].elf->machine == EM_386)
            read_object(&scan, &objects[i]);

    struct code_needs result = scan.result;
    isa_set compiled_for = scan.asks ? census_verdict(&scan.census) : UINT64_MAX;
    result.reason = scan.asks ? PHRASE("objects-compiled-so", "it was compiled so")
                              : PHRASE("no-cpu-probe", "nothing asks the processor first");
    vector_for_each (use, &result.uses) {
        result.chosen |= use->needed;
        if (!(text_equal(use->name, "main") && use->needed & (ISA_ANY_AVX | ISA_UNKNOWN)))
            use->needed &= compiled_for;
        if (symbol_names_extension(use->name)) { // another object may do the asking
            use->maybe_needed = use->needed;
            use->needed = 0;
        }
        result.needed |= use->needed;
        result.maybe_needed |= use->maybe_needed;
    }
    result.maybe_needed &= ~result.needed;
    result.chosen &= ~(result.needed | result.maybe_needed);
    return result;
}
