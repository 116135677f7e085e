/* markup.h: a stack as raw addresses, in LLVM's symbolizer markup, which `inquest symbolize` reads.
 *
 * It opens no file and reads no debug info, so it is the part of a report least likely to fail.
 *
 * Signals: safe. */
#pragma once

#include "engine/arch/arch.h"

void markup_write(int fd, const struct registers *registers);
