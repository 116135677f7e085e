#include "tool/target/loader/loader.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/system_files.h"

#include <errno.h>

enum { OBJECT_LIMIT = 2048, EFFORT_LIMIT = 32 << 20 };

struct loader {
    struct arena *arena;
    const struct target_machine *target;
    struct load load;
    struct ld_cache cache;
    text_list default_folders, subfolders;
    struct loaded *itself;
    size_t effort;        // in bytes of the paths and lists gone through
    bool profile_applies; // it lists the libraries for this kind of loader
};

// The search for one name.
struct library_search {
    const char *name;
    const struct loaded *needed_by;
    struct loaded *found;
    const struct message *rejected;
    bool fatal, may_be_there;
};

static bool is_over(const struct library_search *search)
{
    return search->found || search->fatal;
}

bool load_glibc_since(const struct load *load, const char *version)
{
    return load->dynamic && !load->musl && (!load->glibc || strverscmp(load->glibc, version) >= 0);
}

const struct loaded *load_find(const struct load *load, const char *name)
{
    vector_for_each (object, &load->objects)
        if (names_contain(&(*object)->aliases, name))
            return *object;
    return NULL;
}

static struct loaded *new_object(struct loader *loader, const struct elf_binary *binary,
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

static void try_file(struct loader *loader, struct library_search *search, struct load_path place)
{
    struct arena *arena = loader->arena;
    const struct target_machine *target = loader->target;
    if (place.path[0] != '/' && target->folder)
        place.path = arena_printf(arena, "%s/%s", target->folder, place.path);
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
        search->found = new_object(loader, binary, place);
        search->found->system = in_system_folder(loader, place);
        search->found->stand_in = search->found->system && target_has_other_libraries(target);
    }
}

static void try_place(struct loader *loader, struct library_search *search, struct load_path place)
{
    if (loader->target->profile && !place.travels)
        search->may_be_there |=
            !in_system_folder(loader, place) ||
            !names_contain(&loader->default_folders,
                           arena_printf(loader->arena, "%.*s", path_folder_length(place.path) - 1,
                                        place.path));
    else
        try_file(loader, search, place);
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
                     const struct loaded *owner, const char *list, const char *separators)
{
    if (!list || is_over(search) || !spend(loader, strlen(list) * 16))
        return;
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
        try_file(loader, search, (struct load_path){best});
}

static void try_system(struct loader *loader, struct library_search *search)
{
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
            try_file(
                loader, search,
                (struct load_path){arena_printf(loader->arena, "%s/%s", folder, search->name)});
        else
            try_folder(loader, search, (struct load_path){folder});
    }
    if (!profile && !loader->target->foreign)
        return;
    if (!search->found)
        search->found = new_object(loader, NULL, (struct load_path){search->name});
    search->found->listed = listed;
    search->found->system = search->found->stand_in = true;
}

static void search_as_glibc(struct loader *loader, struct library_search *search)
{
    const struct loaded *asker = search->needed_by;
    for (const struct loaded *owner = asker; owner && !asker->binary->runpath;
         owner = owner->needed_by)
        if (!owner->binary->runpath)
            try_list(loader, search, owner, owner->binary->rpath, ":");
    try_list(loader, search, loader->load.objects.items[0], loader->target->library_path, ":;");
    try_list(loader, search, asker, asker->binary->runpath, ":");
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
    try_list(loader, search, search->needed_by, loader->target->library_path, ":\n");
    for (const struct loaded *owner = search->needed_by; owner; owner = owner->needed_by)
        try_list(loader, search, owner,
                 owner->binary->runpath ? owner->binary->runpath : owner->binary->rpath, ":\n");
    if (!is_over(search))
        try_system(loader, search);
}

static struct loaded *same_file(const struct load *load, struct loaded *found)
{
    vector_for_each (object, &load->objects)
        if (*object == found || (found->binary && (*object)->binary &&
                                 (*object)->binary->identity == found->binary->identity))
            return *object;
    return NULL;
}

static bool is_known_missing(const struct load *load, const char *name)
{
    vector_for_each (missing, &load->missing)
        if (text_equal(missing->name, name))
            return true;
    return false;
}

static void load_library(struct loader *loader, const struct loaded *needed_by, const char *name,
                         bool optional)
{
    struct load *load = &loader->load;
    const struct loaded *known = load_find(load, name);
    // One that came in only with a stand-in says nothing about the target.
    bool unlisted = known && known != loader->itself && loader->target->profile &&
                    known->stand_in && !known->listed;
    load->gave_up |= load->objects.count + load->missing.count >= OBJECT_LIMIT;
    if ((known && !unlisted) || is_known_missing(load, name) || load->gave_up)
        return;
    struct library_search search = {.name = name, .needed_by = needed_by};
    if (text_contains(name, "/"))
        try_place(loader, &search, expand(loader, needed_by, name));
    else if (names_contain(&loader->itself->aliases, name))
        search.found = loader->itself;
    else if (load->musl)
        search_as_musl(loader, &search);
    else
        search_as_glibc(loader, &search);

    if (!search.found) {
        if (!optional && !needed_by->stand_in && !load->gave_up)
            must_push(loader->arena, &load->missing,
                      (struct missing_library){.name = name,
                                               .needed_by = needed_by,
                                               .rejected = search.rejected,
                                               .may_be_there = search.may_be_there && !search.fatal,
                                               .damaged = search.fatal});
        return;
    }
    struct loaded *object = same_file(load, search.found);
    if (!object) {
        object = search.found;
        object->needed_by = needed_by;
        must_push(loader->arena, &load->objects, object);
    }
    must_push(loader->arena, &object->aliases, name);
}

static void find_interpreter(struct loader *loader)
{
    struct arena *arena = loader->arena;
    const struct target_machine *target = loader->target;
    struct load *load = &loader->load;
    const char *path = load->interpreter;
    if (path[0] != '/' && target->folder)
        path = arena_printf(arena, "%s/%s", target->folder, path);
    struct error err;
    const struct elf_binary *binary = binary_open(arena, target->root, path, &err);
    bool unseen = target->profile || target->foreign;
    if (unseen ? !target_has_interpreter(target, path) : !binary && err.code)
        load->interpreter_fault = identify_missing_interpreter(arena, path);
    else if (!unseen && (!binary || architecture_of(binary->elf) != load->architecture))
        load->interpreter_fault = MESSAGE(arena, "interpreter-not-a-loader",
                                          "its interpreter {file} is not a loader for {arch:word}",
                                          path, load->architecture->name);

    load->musl = text_contains(path_base_name(path), "musl");
    if (!binary && !load->musl) // go on with the usual one, to find the other problems too
        binary = binary_open(arena, target->root, load->architecture->glibc_loader, NULL);
    loader->itself = new_object(loader, binary, (struct load_path){path});
    loader->itself->system = true;
    loader->itself->stand_in = target_has_other_libraries(target);
    must_push(arena, &loader->itself->aliases, path_base_name(path));
}

static void learn_rules(struct loader *loader)
{
    struct arena *arena = loader->arena;
    const struct target_machine *target = loader->target;
    struct load *load = &loader->load;
    const struct elf_binary *itself = loader->itself->binary;
    loader->profile_applies = target->profile &&
                              load->architecture == target->processor.architecture &&
                              load->musl == !target->profile->glibc;
    if (load->musl) {
        loader->default_folders = musl_default_folders(arena, target->root, load->architecture);
    } else {
        loader->default_folders = glibc_default_folders(arena, itself, load->architecture);
        loader->cache = ld_cache_open(arena, target->root);
        load->glibc = target_has_other_libraries(target)
                          ? target->glibc
                          : glibc_version_of(arena, target->root, itself, load->architecture);
    }
    if (load->architecture->elf_machine == EM_X86_64 && load_glibc_since(load, "2.33"))
        for (unsigned level = isa_level_reached(target->processor.features); level > 1; level--)
            must_push(arena, &loader->subfolders,
                      arena_printf(arena, "glibc-hwcaps/%s/", isa_level_name(level)));
    if (!load->musl && !load_glibc_since(load, "2.37")) { // the forerunners of glibc-hwcaps
        must_push(arena, &loader->subfolders, "tls/");
        must_push(arena, &loader->subfolders, arena_printf(arena, "%s/", load->architecture->name));
    }
    must_push(arena, &loader->subfolders, "");
}

static void load_preloads(struct loader *loader, const struct loaded *file)
{
    const struct target_machine *target = loader->target;
    struct bytes listed = {(const uint8_t *)""};
    if (!loader->load.musl && !target->profile)
        file_read(loader->arena, target->root, "/etc/ld.so.preload", PATH_LIMIT, &listed, NULL);
    const char *all = arena_printf(loader->arena, "%s %s", target->preload ? target->preload : "",
                                   (const char *)listed.data);
    text_list preloads = split_folders(loader->arena, all, ": \t\n");
    vector_for_each (name, &preloads)
        if (strcmp(*name, ".") != 0)
            load_library(loader, file, *name, true);
}

struct load load_on_target(struct arena *arena, const struct target_machine *target,
                           const struct elf_binary *binary, const char *path, struct load_path real,
                           bool is_secure)
{
    struct loader loader = {.arena = arena, .target = target, .load.is_secure = is_secure};
    struct target_machine distrusted = *target;
    distrusted.library_path = distrusted.preload = NULL;
    loader.target = is_secure ? &distrusted : target;
    struct load *load = &loader.load;
    struct loaded *file = new_object(&loader, binary, real);
    file->path = path;
    must_push(arena, &load->objects, file);
    load->architecture = architecture_of(binary->elf);
    load->dynamic = load->architecture && (binary->interpreter || !binary_is_program(binary));
    if (!load->dynamic)
        return *load;

    load->interpreter = target_interpreter_for(arena, target, binary, load->architecture);
    find_interpreter(&loader);
    learn_rules(&loader);
    load_preloads(&loader, file);
    for (size_t i = 0; i < load->objects.count; i++) { // breadth first, as the list grows
        const struct loaded *object = load->objects.items[i];
        for (size_t j = 0; object->binary && j < object->binary->needed.count; j++)
            load_library(&loader, object, object->binary->needed.items[j], false);
    }
    return *load;
}
