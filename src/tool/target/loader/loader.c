#include "tool/target/loader/loader.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/library_search.h"

enum { OBJECT_LIMIT = 2048 };

bool load_glibc_since(const struct load *load, const char *version)
{
    return load->dynamic && !load->musl && (!load->glibc || strverscmp(load->glibc, version) >= 0);
}

const struct loaded *load_find(const struct load *load, const char *name)
{
    vector_for_each (object, &load->objects)
        if (text_list_contains(&(*object)->aliases, name))
            return *object;
    return NULL;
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

static struct missing_library missing_of(const struct library_search *search)
{
    return (struct missing_library){.name = search->name,
                                    .needed_by = search->needed_by,
                                    .rejected = search->rejected,
                                    .may_be_there = search->may_be_there && !search->fatal,
                                    .damaged = search->fatal};
}

static struct loaded *borrow_resident(struct loader *loader, const struct loaded *resident)
{
    struct loaded *object = must(arena_copy(loader->arena, resident, sizeof *resident));
    object->resident = resident;
    object->aliases = (text_list){0};
    vector_for_each (alias, &resident->aliases)
        must_push(loader->arena, &object->aliases, *alias);
    return object;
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
    const struct loaded *resident = load->host ? load_find(load->host, name) : NULL;
    if (!resident)
        library_search_run(loader, &search);
    if (!resident && load->host && search.found)
        resident = same_file(load->host, search.found);
    if (resident)
        search.found = borrow_resident(loader, resident);

    if (!search.found) {
        if (!optional && !needed_by->stand_in && !load->gave_up)
            must_push(loader->arena, &load->missing, missing_of(&search));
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
    const char *path = target_whole_path(arena, target, load->interpreter);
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
    loader->itself = loaded_new(loader, binary, (struct load_path){path});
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
    for (size_t i = 1; i < loader->load.objects.count; i++)
        loader->load.objects.items[i]->source = (struct library_source){LIST_PRELOAD};
}

static struct loader *loader_new(struct arena *arena, const struct target_machine *target,
                                 const struct elf_binary *binary, const char *path,
                                 struct load_path real)
{
    struct loader *loader = must(arena_new(arena, struct loader));
    *loader =
        (struct loader){.arena = arena,
                        .target = target,
                        .load = {.architecture = architecture_of(binary->elf), .loader = loader}};
    struct loaded *file = loaded_new(loader, binary, real);
    file->path = path;
    must_push(arena, &loader->load.objects, file);
    return loader;
}

static struct load load_all(struct loader *loader, const char *interpreter)
{
    struct load *load = &loader->load;
    load->dynamic = true;
    load->interpreter = interpreter;
    find_interpreter(loader);
    learn_rules(loader);
    if (!load->host)
        load_preloads(loader, load->objects.items[0]);
    for (size_t i = 0; i < load->objects.count; i++) { // breadth first, as the list grows
        const struct loaded *object = load->objects.items[i];
        for (size_t j = 0; object->binary && j < object->binary->needed.count; j++)
            load_library(loader, object, object->binary->needed.items[j], object->resident);
    }
    return *load;
}

struct load load_on_target(struct arena *arena, const struct target_machine *target,
                           const struct elf_binary *binary, const char *path, struct load_path real,
                           bool is_secure)
{
    if (is_secure) {
        struct target_machine *distrusted = must(arena_copy(arena, target, sizeof *target));
        distrusted->library_path = distrusted->preload = NULL;
        target = distrusted;
    }
    struct loader *loader = loader_new(arena, target, binary, path, real);
    const struct architecture *architecture = loader->load.architecture;
    loader->load.is_secure = is_secure;
    if (!architecture || (!binary->interpreter && binary_is_program(binary)))
        return loader->load;
    return load_all(loader, target_interpreter_for(arena, target, binary, architecture));
}

struct load load_into_host(struct arena *arena, const struct target_machine *target,
                           const struct load *host, const struct elf_binary *binary,
                           const char *path, struct load_path real)
{
    struct loader *loader = loader_new(arena, target, binary, path, real);
    loader->load.host = host;
    return load_all(loader, host->interpreter);
}

static const struct loaded *first_to_need(const struct load *load, const char *name)
{
    vector_for_each (object, &load->objects)
        if ((*object)->binary && text_list_contains(&(*object)->binary->needed, name))
            return *object;
    return NULL;
}

void load_follow_process(struct load *load, const text_list *paths)
{
    struct loader *loader = load->loader;
    const struct load at_start = *load;
    load->objects = (loaded_list){0};
    must_push(loader->arena, &load->objects, at_start.objects.items[0]);
    for (size_t i = 0; i < min_u64(paths->count, OBJECT_LIMIT); i++) {
        struct library_search search = {0};
        library_try_file(loader, &search, (struct load_path){paths->items[i]});
        if (!search.found)
            continue;
        struct loaded *object = same_file(&at_start, search.found);
        if (!object) {
            const char *name = path_base_name(paths->items[i]);
            object = search.found;
            object->is_opened = true;
            object->needed_by = first_to_need(load, name);
            if (object->needed_by)
                must_push(loader->arena, &object->aliases, name);
        }
        must_push(loader->arena, &load->objects, object);
    }
}

const struct loaded *load_search(const struct load *load, const struct loaded *asker,
                                 const char *name, struct missing_library *missing)
{
    struct library_search search = {.name = name, .needed_by = asker};
    library_search_run(load->loader, &search);
    *missing = missing_of(&search);
    return search.found;
}

loaded_list load_copies(const struct load *load, const struct loaded *asker, const char *name)
{
    loaded_list copies = {0};
    struct library_search search = {.name = name, .needed_by = asker, .copies = &copies};
    library_search_run(load->loader, &search);
    return copies;
}
