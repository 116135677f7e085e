/* isa_sweep.h: reads x86 code by the megabyte: what each instruction needs and what it points at.
 *
 * All but an instruction's displacement and immediate is its "shape", and a program has few
 * shapes. Zydis decodes each once; after that a trie of their bytes answers.
 *
 * Threads: one per sweeper. */
#pragma once

#include "tool/target/decode/isa.h"

enum isa_flow { FLOW_NEXT, FLOW_CALL, FLOW_JUMP, FLOW_BRANCH, FLOW_RETURN, FLOW_TRAP };
enum isa_access { ACCESS_READ, ACCESS_WRITE, ACCESS_ADDRESS };

enum isa_trait {
    TRAIT_CPUID = 1,
    TRAIT_LEGACY_SSE = 2, // which a compiler that may use AVX never emits
    TRAIT_PADDING = 4,
    TRAIT_NONSENSE = 8, // no instruction, or none that a program would hold: this may be data
};

struct isa_instruction {
    // What a compiler's flags or intrinsics bring in. Compilers also emit two for the baseline,
    // which so count as nothing: TZCNT, which runs as BSF there, and LAHF. Nonsense that begins as
    // new instructions do has ISA_UNKNOWN.
    isa_set needs;
    uint64_t target;   // of a direct call, jump or branch; or 0
    uint64_t memory;   // an operand's address, where the instruction alone tells it; or 0
    uint32_t constant; // a 32-bit immediate, which in fixed-address code may be an address; or 0
    uint8_t length;    // at least 1
    uint8_t flow, access, traits;
};

struct isa_sweeper;

// False in a build without Zydis, where all code reads as nonsense.
bool isa_can_sweep(void);

struct isa_sweeper *isa_sweeper_new(struct arena *arena, unsigned word_size);

// Reads the instruction that begins `code`, which is not empty and lies at `address`.
void isa_sweep(struct isa_sweeper *sweeper, struct bytes code, uint64_t address,
               struct isa_instruction *out);
