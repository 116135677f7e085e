/* code.h: one compiled method or trampoline, whether the JIT made it or an AOT image holds it. */
#pragma once

#include "tool/target/managed/mono/type.h"

struct code {
    uint64_t start;
    struct bytes unwind; // empty if it is not known
    uint64_t epilogue;   // its offset, or 0
    struct sequence_points points;
    struct module *aot_module; // or NULL

    uint64_t info;           // its MonoJitInfo, which AOT code seldom has; or 0
    struct aot_image *image; // or NULL; with it,
    uint32_t index;          // the method's number there
};

// Each is false if the address is not in code of its kind.
bool jit_find(struct mono *mono, uint64_t address, struct code *out);
bool aot_find(struct mono *mono, uint64_t address, struct code *out);

// False if its unwind program is missing or damaged.
bool code_unwind_row(const struct arch *arch, const struct code *code, uint64_t address,
                     struct cfi_row *out);
