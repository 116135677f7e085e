/* arguments.h: the arguments of a managed frame.
 *
 * The runtime does not record where they are. The calling convention says where each arrives, and
 * on x86-64 the method's first instructions say where it is then kept. The JIT reuses a register
 * once its argument is dead, so a value from one is uncertain. */
#pragma once

#include "tool/target/managed/mono/code.h"

void arguments_add(struct mono *mono, const struct code *code, const struct method *method,
                   const struct frame *frame, struct source_frame *out);
