/* features.h: what this build of the command has, of the libraries that it can do without. */
#pragma once

#include "engine/base/writer.h"

// inquest-static links libarchive if it can, and inquest loads it.
#if defined(INQUEST_STATIC) && !defined(HAVE_ARCHIVE) // which is defined only as 0
#define LINKS_LIBARCHIVE 1
#else
#define LINKS_LIBARCHIVE 0
#endif

// Whether this is inquest-static, which loads no library at all.
bool build_is_static(void);

// For --version: a line for each optional library. Capstone's own file knows how to find it.
void features_write(struct writer *out, bool has_capstone);
