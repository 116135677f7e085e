#include "tool/target/symbols/search.h"

#include "tool/target/symbols/debuginfod.h"
#include "tool/target/symbols/index.h"
#include "tool/target/symbols/kept_blocks.h"
#include "tool/target/symbols/midway.h"

struct file_search usual_search(const char *root, const char *const *debug_dirs, size_t count)
{
    return (struct file_search){.root = root,
                                .debug_dirs = debug_dirs,
                                .debug_dir_count = count,
                                .fetch = debuginfod_fetch};
}

static void take_shortcuts(struct module *module)
{
    index_lend_checkpoints(module);
    kept_blocks_lend(module);
    midway_offer(module->dwarf);
}

static void take_shortcuts_without_cache(struct module *module)
{
    midway_offer(module->dwarf);
}

struct file_search report_search(const char *root, const char *const *debug_dirs, size_t count,
                                 bool no_cache)
{
    struct file_search search = usual_search(root, debug_dirs, count);
    search.opened = no_cache ? take_shortcuts_without_cache : take_shortcuts;
    return search;
}
