#include "tool/target/loader/library_search.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/loader/identify.h"

#include <errno.h>

enum { EFFORT_LIMIT = 32 << 20 };

static bool is_over(const struct library_search *search)
{
    return !search->copies && (search->found || search->fatal);
}

struct loaded *loaded_new(struct loader *loader, const struct elf_binary *binary,
                          struct load_path place)
{
    struct arena *arena = loader->arena;
    const char *root = loader->target->root && !place.travels ? loader->target->root : "";
    int length = path_folder_length(place.path);
    struct loaded *object = must(arena_new(arena, struct loaded));
    object->binary = binary;
    object->path = arena_printf(arena, "%s%s", root, place.path);
    object->origin = (struct load_path){
        length ? arena_printf(arena, "%.*s", length - 1, place.path) : ".", place.travels};
    if (binary && binary->soname)
        must_push(arena, &object->aliases, binary->soname);
    return object;
}

static bool in_system_folder(const struct loader *loader, struct load_path place)
{
    static const char *const folders[] = {"/lib/",       "/lib64/",     "/lib32/", "/usr/lib/",
                                          "/usr/lib64/", "/usr/lib32/", NULL};
    return !place.travels && text_starts_with_any(place.path, folders);
}

static bool segments_are_whole(const struct elf *elf)
{
    return elf->segment_count && elf_missing_code_bytes(elf) == 0;
}

void library_try_file(struct loader *loader, struct library_search *search, struct load_path place)
{
    struct arena *arena = loader->arena;
    const struct target_machine *target = loader->target;
    place.path = target_whole_path(arena, target, place.path);
    const char *root = place.travels ? NULL : target->root;
    struct error err;
    const struct elf_binary *binary = binary_open(arena, root, place.path, &err);
    if (!binary && err.code && err.code != EISDIR)
        return;
    if (binary && architecture_of(binary->elf) != loader->load.architecture) {
        search->rejected = identify_architecture(arena, place.path, binary->elf);
    } else if (!binary || binary->elf->type != ET_DYN || binary->flags & DF_1_PIE ||
               !segments_are_whole(binary->elf)) {
        search->rejected = identify_file(arena, root, place.path);
        search->fatal = true;
    } else {
        search->found = loaded_new(loader, binary, place);
        search->found->system = in_system_folder(loader, place);
        search->found->stand_in = search->found->system && target_has_other_libraries(target);
        search->found->source = search->source;
        if (search->copies)
            must_push(arena, search->copies, search->found);
    }
}

// What a package installs lies among the target's own files, so either may have the path.
static void try_place(struct loader *loader, struct library_search *search, struct load_path place)
{
    const char *other = place.travels
                            ? target_path_beyond_package(loader->arena, loader->target, place.path)
                            : target_installed_file(loader->arena, loader->target, place.path);
    if (other)
        place = (struct load_path){other, !place.travels};
    if (loader->target->profile && !place.travels)
        search->may_be_there |=
            !in_system_folder(loader, place) ||
            !text_list_contains(&loader->default_folders,
                                arena_printf(loader->arena, "%.*s",
                                             path_folder_length(place.path) - 1, place.path));
    else
        library_try_file(loader, search, place);
}

static void try_folder(struct loader *loader, struct library_search *search,
                       struct load_path folder)
{
    for (size_t i = loader->target->profile && !folder.travels ? loader->subfolders.count - 1 : 0;
         i < loader->subfolders.count && !is_over(search); i++)
        try_place(loader, search,
                  (struct load_path){arena_printf(loader->arena, "%s/%s%s", folder.path,
                                                  loader->subfolders.items[i], search->name),
                                     folder.travels});
}

// Takes "$NAME" or "${NAME}".
static bool take_token(const char **text, const char *name)
{
    bool braced = (*text)[1] == '{';
    const char *start = *text + 1 + braced;
    if (!text_starts_with(start, name) || (braced && start[strlen(name)] != '}'))
        return false;
    *text = start + strlen(name) + braced;
    return true;
}

static struct load_path expand(struct loader *loader, const struct loaded *object, const char *text)
{
    const char *lib = loader->default_folders.count ? loader->default_folders.items[0] : "/lib";
    struct writer path = writer_to_arena(loader->arena);
    bool travels = false;
    while (*text && path.length < PATH_LIMIT) {
        if (*text == '$' && take_token(&text, "ORIGIN")) {
            writer_puts(&path, object->origin.path);
            travels = object->origin.travels;
        } else if (*text == '$' && take_token(&text, "LIB")) {
            writer_puts(&path, lib + strlen(text_starts_with(lib, "/usr/") ? "/usr/" : "/"));
        } else if (*text == '$' && take_token(&text, "PLATFORM")) {
            writer_puts(&path, loader->load.architecture->name);
        } else {
            writer_put(&path, text++, 1);
        }
    }
    return (struct load_path){writer_text(&path), travels};
}

static bool names_origin(const char *text)
{
    return text_contains(text, "$ORIGIN") || text_contains(text, "${ORIGIN}");
}

// As glibc reads it, with no regard to links.
static const char *without_dots(struct arena *arena, const char *path)
{
    struct writer plain = writer_to_arena(arena);
    char *rest = must(arena_strdup(arena, path));
    for (const char *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, ".."))
            plain.length = max_u64(path_folder_length(writer_text(&plain)), 1) - 1;
        else if (*name && !text_equal(name, "."))
            writer_printf(&plain, "/%s", name);
    }
    return writer_text(&plain);
}

// glibc wants $ORIGIN at the start, and in the program's own paths to lead into a folder of the
// system's. musl drops the program's whole list.
static bool is_distrusted(struct loader *loader, const struct loaded *owner, const char *list,
                          const char *text, struct load_path place)
{
    if (!loader->load.is_secure)
        return false;
    if (loader->load.musl)
        return !owner->needed_by && names_origin(list);
    if (!names_origin(text))
        return false;
    if (*text != '$' || names_origin(text + 1))
        return true;
    if (owner->needed_by)
        return false;
    const char *path = without_dots(loader->arena, place.path);
    vector_for_each (folder, &loader->default_folders)
        if (path_within(*folder, path))
            return false;
    return true;
}

static bool spend(struct loader *loader, size_t effort)
{
    loader->effort += effort;
    loader->load.gave_up |= loader->effort > EFFORT_LIMIT;
    return !loader->load.gave_up;
}

static void try_list(struct loader *loader, struct library_search *search,
                     const struct loaded *owner, enum library_list kind)
{
    const char *list = kind == LIST_RPATH     ? owner->binary->rpath
                       : kind == LIST_RUNPATH ? owner->binary->runpath
                                              : loader->target->library_path;
    const char *separators = loader->load.musl ? ":\n" : kind == LIST_LIBRARY_PATH ? ":;" : ":";
    if (!list || is_over(search) || !spend(loader, strlen(list) * 16))
        return;
    search->source = (struct library_source){kind, owner};
    text_list folders = split_folders(loader->arena, list, separators);
    for (size_t i = 0; i < folders.count && !is_over(search) && !loader->load.gave_up; i++) {
        struct load_path folder = expand(loader, owner, folders.items[i]);
        if (spend(loader, (256 + strlen(folder.path) + strlen(search->name)) * 4) &&
            !is_distrusted(loader, owner, list, folders.items[i], folder))
            try_folder(loader, search, folder);
    }
}

static void try_cache(struct loader *loader, struct library_search *search)
{
    const struct ld_cache *cache = &loader->cache;
    const char *best = NULL;
    size_t best_rank = SIZE_MAX;
    for (size_t i = 0; (i = ld_cache_find(cache, search->name, i)) < cache->count; i++) {
        struct cached_library entry;
        if (!ld_cache_entry(cache, i, loader->load.architecture, &entry))
            continue;
        const char *subfolder =
            entry.hwcaps ? arena_printf(loader->arena, "glibc-hwcaps/%s/", entry.hwcaps) : "";
        for (size_t rank = 0; rank < min_u64(loader->subfolders.count, best_rank); rank++) {
            if (text_equal(loader->subfolders.items[rank], subfolder)) {
                best = entry.path;
                best_rank = rank;
            }
        }
        if (!entry.hwcaps) // they come after the others
            break;
    }
    if (best)
        library_try_file(loader, search, (struct load_path){best});
}

// ldconfig runs when a package is installed.
static void try_installed(struct loader *loader, struct library_search *search)
{
    text_list folders = {0};
    must_push(loader->arena, &folders, "/usr/local/lib");
    vector_for_each (folder, &loader->default_folders)
        must_push(loader->arena, &folders, *folder);
    for (size_t i = 0; i < folders.count && !is_over(search); i++) {
        const char *path =
            target_installed_file(loader->arena, loader->target,
                                  path_join(loader->arena, folders.items[i], search->name));
        if (path)
            library_try_file(loader, search, (struct load_path){path, .travels = true});
    }
}

static void try_system(struct loader *loader, struct library_search *search)
{
    search->source = (struct library_source){0};
    if (loader->target->installed)
        try_installed(loader, search);
    if (is_over(search))
        return;
    const struct profile *profile = loader->target->profile;
    const struct profile_library *listed =
        loader->profile_applies ? profile_find_library(profile, search->name) : NULL;
    if (profile && !listed && !(search->needed_by && search->needed_by->stand_in)) {
        search->may_be_there |= profile->cut_short || !loader->profile_applies;
        return;
    }
    try_cache(loader, search);
    for (size_t i = 0; i < loader->default_folders.count && !is_over(search); i++) {
        const char *folder = loader->default_folders.items[i];
        if (profile)
            library_try_file(
                loader, search,
                (struct load_path){arena_printf(loader->arena, "%s/%s", folder, search->name)});
        else
            try_folder(loader, search, (struct load_path){folder});
    }
    if (!profile && !loader->target->foreign)
        return;
    if (!search->found)
        search->found = loaded_new(loader, NULL, (struct load_path){search->name});
    search->found->listed = listed;
    search->found->system = search->found->stand_in = true;
}

// A plugin inherits the paths of the program, but not those of the library that called dlopen.
static const struct loaded *next_owner(const struct loader *loader, const struct loaded *owner)
{
    const struct load *load = &loader->load;
    return load->host && owner == load->objects.items[0] ? load->host->objects.items[0]
                                                         : owner->needed_by;
}

static void search_as_glibc(struct loader *loader, struct library_search *search)
{
    const struct loaded *asker = search->needed_by;
    const struct load *load = loader->load.host ?: &loader->load;
    const struct loaded *program = load->objects.items[0];
    for (const struct loaded *owner = asker->binary->runpath ? NULL : asker; owner;
         owner = next_owner(loader, owner))
        if (!owner->binary->runpath)
            try_list(loader, search, owner, LIST_RPATH);
    try_list(loader, search, program, LIST_LIBRARY_PATH);
    try_list(loader, search, asker, LIST_RUNPATH);
    if (!is_over(search) && !(asker->binary->flags & DF_1_NODEFLIB))
        try_system(loader, search);
}

static void search_as_musl(struct loader *loader, struct library_search *search)
{
    static const char *const built_in[] = {"libc.",  "libpthread.", "librt.",   "libm.",
                                           "libdl.", "libutil.",    "libxnet.", NULL};
    if (text_starts_with_any(search->name, built_in)) {
        search->found = loader->itself;
        return;
    }
    try_list(loader, search, search->needed_by, LIST_LIBRARY_PATH);
    for (const struct loaded *owner = search->needed_by; owner; owner = next_owner(loader, owner))
        try_list(loader, search, owner, owner->binary->runpath ? LIST_RUNPATH : LIST_RPATH);
    if (!is_over(search))
        try_system(loader, search);
}

void library_search_run(struct loader *loader, struct library_search *search)
{
    if (text_contains(search->name, "/"))
        try_place(loader, search, expand(loader, search->needed_by, search->name));
    else if (text_list_contains(&loader->itself->aliases, search->name))
        search->found = loader->itself;
    else if (loader->load.musl)
        search_as_musl(loader, search);
    else
        search_as_glibc(loader, search);
}
