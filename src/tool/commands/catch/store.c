#include "tool/commands/catch/store.h"

#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <string.h>
#include <sys/stat.h>

static const uint64_t store_limit = 1 << 30;

struct store_excess store_find_excess(struct arena *arena, const char *store)
{
    struct store_excess excess = {0};
    __typeof__(excess.folders) all = {0};
    text_list names = {0};
    folder_list(arena, store, &names);
    vector_for_each (name, &names) {
        const char *path = path_join(arena, store, *name);
        struct stat status;
        const char *ending = *name + strspn(*name, "0123456789");
        if ((!*ending || text_equal(ending, STORE_ROOTS_ENDING)) && lstat(path, &status) == 0 &&
            S_ISDIR(status.st_mode))
            must_push(arena, &all,
                      (struct users_folder){
                          .size = report_folder_size(path), .path = path, .owner = status.st_uid});
    }
    must(sort_by_key(all.items, all.count, sizeof *all.items));
    uint64_t left = store_limit;
    for (size_t i = 0; i < all.count; i++) {
        if (!excess.folders.count)
            excess.share = left / (all.count - i);
        if (all.items[i].size > excess.share)
            must_push(arena, &excess.folders, all.items[i]);
        else
            left -= all.items[i].size;
    }
    return excess;
}
