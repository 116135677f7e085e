/* search.h: where the command looks for debug info: the user's folders, then debuginfod. */
#pragma once

#include "engine/module/module.h"

// `root` may be NULL. The strings are borrowed.
struct file_search usual_search(const char *root, const char *const *debug_dirs, size_t count);

// The same, for a crash report, which then gains from the cache unless `no_cache` is set.
struct file_search report_search(const char *root, const char *const *debug_dirs, size_t count,
                                 bool no_cache);
