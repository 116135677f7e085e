/* files.h: the only files that the code under test can see, which are the input's.
 *
 * The linker sends engine/base/file.h's calls here. A part "file:NAME" answers for every path with
 * that base name. A mapped file is a heap block of just its size, so ASan sees a read past its end.
 *
 * The parts "section:INDEX:NAME" after an ELF file are put back into it. One that is not loaded
 * may have any size, and lies between poisoned gaps. */
#pragma once

#include "fuzz/input.h"

// For a program whose first file is the subject, as its name; else "".
const char *files_begin(const struct input *input);
void files_end(void);

// Adds a file, or replaces the one of that name. The bytes are borrowed.
void files_add(const char *name, struct bytes bytes);

// Each lasts until files_end. Empty, or NULL, if there is no such file.
struct bytes files_bytes(const char *name);
const char *files_real_path(const char *name); // for code that opens it by itself
