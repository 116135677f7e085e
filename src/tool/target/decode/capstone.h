/* capstone.h: one AArch64 instruction in Arm's syntax, from Capstone.
 *
 * The library holds every processor's tables, so it is loaded only when it is first needed.
 *
 * Threads: safe. */
#pragma once

#include "engine/base/cursor.h"

struct disassembly {
    char mnemonic[32], operands[160];
};

bool capstone_is_present(void);

// False without the library, or for an instruction that is later than it.
bool capstone_disassemble(struct bytes code, uint64_t address, struct disassembly *out);
