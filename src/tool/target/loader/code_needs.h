/* code_needs.h: which extensions a file's code needs, told apart from those it uses where it can.
 *
 * If nothing in a file asks the processor what it has, all the code that can be reached is needed.
 * If something does, code is needed when it runs whichever way the branches go from main, or when
 * the file as a whole was compiled for it. The rest is chosen at run time, or may be needed where a
 * program reaches it without passing anything that asks. So are the variants that a library exports
 * for its callers to choose from. */
#pragma once

#include "tool/target/loader/binary.h"

// A function that holds instructions beyond the baseline.
struct extension_use {
    const char *name;             // its symbol, or where it is
    const char *member;           // of an archive; or NULL
    isa_set needed, maybe_needed; // each may have ISA_UNKNOWN
    isa_set untested, tested;     // it is chosen by a test that seems to be only for the latter
};

struct code_needs {
    isa_set needed, maybe_needed, chosen;
    VECTOR(struct extension_use) uses; // of what is or may be needed
    const struct message *reason;      // why what is needed is not a choice
    const char *flags, *source;        // from DW_AT_producer: "-march=znver3", and a file built so
    bool asks;                         // by a CPUID of its own
    bool whole;                        // it was compiled for what is needed from end to end
    unsigned go_level;                 // from Go's build information; or 0
};

struct code_needs code_needs_of_binary(struct arena *arena, const struct elf_binary *binary,
                                       size_t jobs);

struct object_file {
    const struct elf *elf;
    const char *member; // or NULL
};

// Of relocatable objects that belong together.
struct code_needs code_needs_of_objects(struct arena *arena, const struct object_file *objects,
                                        size_t count);

// How many functions use each kind of vector instruction.
struct vector_census {
    size_t avx, avx512, legacy;
};

void census_count(struct vector_census *census, isa_set needs, unsigned traits);
// The extensions that the counted code as a whole was compiled for; perhaps none.
isa_set census_verdict(const struct vector_census *census);
