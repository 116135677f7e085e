/* features.h: what this build of the command has, of the libraries that it can do without. */
#pragma once

#include "engine/base/writer.h"

// Whether this is inquest-static, which loads no library at all.
bool build_is_static(void);

// For --version: a line for each optional library.
void features_write(struct writer *out);
