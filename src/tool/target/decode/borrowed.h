/* borrowed.h: lets a build that lacks a decoder explain a fault with that of one that has it. */
#pragma once

#include "tool/target/decode/dataflow.h"
#include "tool/target/decode/instruction.h"

// All that is asked about one instruction, with no pointer in it.
struct decoding {
    bool is_valid;
    struct instruction instruction;
    struct dataflow dataflow; // of x86-64 code
    char text[160];
    char extension[32]; // as isa_extension_needed names it, or empty
};

// For the lender. `out` must be zeroed.
bool decoding_make(const struct arch *arch, struct bytes code, uint64_t address,
                   struct decoding *out);

// NULL if the code is no instruction. The result lasts until the next call.
typedef const struct decoding *decoding_source(const struct arch *arch, struct bytes code,
                                               uint64_t address);

// From now on, a build that lacks a decoder asks `source`. Threads: only one may then decode.
void decoding_borrow(decoding_source *source);
bool decoding_is_borrowed(void);
const struct decoding *decoding_borrowed(const struct arch *arch, struct bytes code,
                                         uint64_t address);
