/* aarch64.h: what an AArch64 instruction does, from its assembly.
 *
 * Capstone's records of operands differ between its versions and give no access's size. Arm's
 * syntax is the same in all of them. */
#pragma once

#include "tool/target/decode/capstone.h"
#include "tool/target/decode/instruction.h"

enum { AARCH64_INSTRUCTION_SIZE = 4 };

// False if it uses memory in a way that no struct access can say, as SVE's instructions do.
bool aarch64_interpret(const struct disassembly *assembly, struct instruction *out);
