#include "tool/target/symbols/search.h"

#include "tool/target/symbols/debuginfod.h"
#include "tool/target/symbols/index.h"

struct file_search usual_search(const char *root, const char *const *debug_dirs, size_t count)
{
    return (struct file_search){.root = root,
                                .debug_dirs = debug_dirs,
                                .debug_dir_count = count,
                                .fetch = debuginfod_fetch};
}

struct file_search report_search(const char *root, const char *const *debug_dirs, size_t count,
                                 bool no_cache)
{
    struct file_search search = usual_search(root, debug_dirs, count);
    search.opened = no_cache ? NULL : index_lend_checkpoints;
    return search;
}
