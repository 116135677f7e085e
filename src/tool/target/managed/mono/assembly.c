#include "tool/target/managed/mono/assembly.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <strings.h>
#include <unistd.h>

enum {
    NAME_LIMIT = 1024,
    IN_MEMORY_LIMIT = 256 << 20,
    ASSEMBLY_WORDS = 24,
    LOADED_LIMIT = 8192,
};

// The places for a file in turn: where the process had it, then the folders that the user gave.
// False when there are no more; the bytes are empty where there is no file.
static bool map_candidate(struct mono *mono, const char *path, size_t index, struct bytes *out)
{
    const struct file_search *search = &mono->space->options.search;
    *out = (struct bytes){0};
    if (index == 0)
        file_map(mono->arena, search->root, path, out, NULL);
    else if (index <= search->debug_dir_count)
        file_map(
            mono->arena, NULL,
            arena_printf(mono->arena, "%s/%s", search->debug_dirs[index - 1], path_base_name(path)),
            out, NULL);
    else if (index == search->debug_dir_count + 1 && search->root)
        file_map(mono->arena, NULL, path, out, NULL);
    else
        return false;
    return true;
}

static const char *guid_text(struct arena *arena, struct bytes guid)
{
    struct cursor c = cursor_over(guid);
    unsigned first = cursor_u32(&c), second = cursor_u16(&c), third = cursor_u16(&c);
    uint64_t rest = __builtin_bswap64(cursor_u64(&c));
    return arena_printf(arena, "%08x-%04x-%04x-%04lx-%012lx", first, second, third, rest >> 48,
                        zero_extend(rest, 6));
}

// Takes the bytes if they are the assembly that was loaded. Else sets *problem if it is unset.
static bool offer(struct mono *mono, struct assembly *assembly, struct bytes bytes,
                  const struct message **problem)
{
    struct metadata metadata;
    if (!bytes.size)
        return false;
    bool is_assembly = metadata_parse(bytes, &metadata);
    const char *guid = guid_text(mono->arena, metadata_mvid(&metadata));
    if (is_assembly && strcasecmp(guid, assembly->guid) == 0 && bytes.size == assembly->size) {
        assembly->bytes = bytes;
        assembly->metadata = metadata;
        return true;
    }
    if (*problem)
        return false;
    if (!is_assembly)
        *problem = PHRASE("assembly-damaged", "is damaged, or no assembly");
    else if (strcasecmp(guid, assembly->guid) == 0)
        *problem = PHRASE("assembly-rewritten",
                          "has been rewritten: its size is not that of the one loaded");
    else
        *problem = MESSAGE(
            mono->arena, "assembly-mvid-differs",
            "is another build: its MVID is {found:text}, and the process loaded {loaded:text}",
            guid, assembly->guid);
    return false;
}

static struct bytes mapped_file(struct mono *mono, const struct assembly *assembly)
{
    const struct snapshot *snapshot = mono->space->snapshot;
    const struct mapping *mapping = snapshot_mapping_at(snapshot, assembly->address);
    struct bytes bytes = {0};
    int fd =
        mapping && mapping->path && mapping->start == assembly->address && snapshot->open_mapping
            ? snapshot->open_mapping(snapshot, mapping)
            : -1;
    if (fd >= 0) {
        file_map_fd(mono->arena, fd, assembly->path, &bytes, NULL);
        close(fd);
    }
    return bytes;
}

static struct bytes copy_in_memory(struct mono *mono, const struct assembly *assembly)
{
    struct memory *memory = &mono->space->memory;
    if (assembly->size > IN_MEMORY_LIMIT ||
        !memory_read(memory, assembly->address + assembly->size - 1, &(uint8_t){0}, 1))
        return (struct bytes){0};
    uint8_t *copy = arena_alloc(mono->arena, assembly->size);
    bool is_whole = copy && memory_read(memory, assembly->address, copy, assembly->size);
    return is_whole ? (struct bytes){copy, assembly->size} : (struct bytes){0};
}

static void find_file(struct mono *mono, struct assembly *assembly)
{
    const struct message *problem = NULL;
    struct bytes bytes;
    if (offer(mono, assembly, mapped_file(mono, assembly), &problem))
        return;
    for (size_t i = 0; map_candidate(mono, assembly->path, i, &bytes); i++)
        if (offer(mono, assembly, bytes, &problem))
            return;
    if (offer(mono, assembly, copy_in_memory(mono, assembly), &problem))
        return;
    const char *name = path_base_name(assembly->path);
    SPACE_NOTE(mono->space, "assembly-not-read",
               "no names from {file}: {path:file} {problem:message=cannot be read}", name,
               assembly->path, problem);
    space_advise(mono->space,
                 problem ? MESSAGE(mono->arena, "assembly-mismatch",
                                   "{file} is not the build that ran", name)
                         : MESSAGE(mono->arena, "missing-file", "{file} cannot be read", name),
                 PHRASE("give-assembly", "give the folder of the one that ran with --debug-dir "
                                         "DIR, or its machine's files with --sysroot DIR"));
}

static const char *image_path(struct mono *mono, uint64_t image)
{
    return memory_read_string(&mono->space->memory, mono->arena,
                              mono_word(mono, image + mono->layout.image_path), PATH_LIMIT);
}

struct assembly *assembly_of(struct mono *mono, uint64_t image)
{
    struct assembly *assembly = map_get(&mono->assemblies, image);
    char guid[GUID_TEXT_SIZE];
    if (assembly || !mono_image_guid(mono, image, guid))
        return assembly;
    assembly = must(arena_new(mono->arena, struct assembly));
    must(map_put(mono->arena, &mono->assemblies, image, assembly));
    memcpy(assembly->guid, guid, sizeof guid);
    assembly->path = image_path(mono, image);
    assembly->address = mono_word(mono, image + mono->layout.image_data);
    assembly->size = mono_uint(mono, image + mono->layout.image_data + mono->word, 4);
    if (assembly->path && assembly->address && assembly->size)
        find_file(mono, assembly);
    return assembly;
}

// The image that a MonoAssembly has among its first fields, or 0.
static uint64_t image_in(const struct mono *mono, uint64_t loaded)
{
    char guid[GUID_TEXT_SIZE];
    for (unsigned i = 0; loaded && i < ASSEMBLY_WORDS; i++) {
        uint64_t image = mono_word(mono, loaded + i * mono->word);
        if (mono_image_guid(mono, image, guid))
            return image;
    }
    return 0;
}

// Each domain has a linked list of its assemblies.
static void list_images(struct mono *mono)
{
    mono->listed_images = true;
    vector_for_each (domain, &mono->domains) {
        for (unsigned i = 0; i < DOMAIN_WORDS; i++) {
            uint64_t node = mono_word(mono, *domain + i * mono->word), image;
            while (mono->loaded_images.count < LOADED_LIMIT &&
                   (image = image_in(mono, mono_word(mono, node)))) {
                must_push(mono->arena, &mono->loaded_images, image);
                node = mono_word(mono, node + mono->word);
            }
        }
    }
}

static bool is_called(struct mono *mono, uint64_t image, const char *name)
{
    const char *path = image_path(mono, image), *file = path ? path_base_name(path) : NULL;
    return text_starts_with(file, name) &&
           text_is_one_of(file + strlen(name), (const char *const[]){".dll", ".exe", NULL});
}

struct assembly *assembly_named(struct mono *mono, const char *name, const char *guid)
{
    uint64_t key = hash_text(hash_text(HASH_START, name), guid ? guid : "");
    uint64_t *known = map_get(&mono->named_images, key);
    if (known)
        return assembly_of(mono, *known);
    if (!mono->listed_images)
        list_images(mono);
    known = must(arena_new(mono->arena, uint64_t));
    must(map_put(mono->arena, &mono->named_images, key, known));
    vector_for_each (image, &mono->loaded_images) {
        char loaded[GUID_TEXT_SIZE];
        if (guid ? mono_image_guid(mono, *image, loaded) && strcasecmp(guid, loaded) == 0
                 : is_called(mono, *image, name))
            return assembly_of(mono, *known = *image);
    }
    return NULL;
}

const char *assembly_string(struct mono *mono, const struct assembly *assembly, uint64_t address)
{
    if (assembly && address - assembly->address < assembly->size)
        return bytes_string(assembly->bytes, address - assembly->address);
    return address ? memory_read_string(&mono->space->memory, mono->arena, address, NAME_LIMIT)
                   : NULL;
}

static bool offer_lines(struct mono *mono, struct assembly *assembly, struct bytes bytes)
{
    struct metadata pdb;
    if (!bytes.size)
        return false;
    if (bytes_equal(mdb_mvid(bytes), metadata_mvid(&assembly->metadata)))
        assembly->mdb = bytes;
    else if (metadata_parse(bytes, &pdb) && pdb.pdb_id.size &&
             bytes_equal(pdb.pdb_id, assembly->metadata.pdb_id))
        assembly->pdb = must(arena_copy(mono->arena, &pdb, sizeof pdb));
    return assembly->mdb.size || assembly->pdb;
}

static void find_lines(struct mono *mono, struct assembly *assembly)
{
    const char *path = assembly->path, *dot = strrchr(path_base_name(path), '.'), *unfit = NULL;
    const char *paths[] = {
        arena_printf(mono->arena, "%s.mdb", path),
        arena_printf(mono->arena, "%.*s.pdb", (int)(dot ? (size_t)(dot - path) : strlen(path)),
                     path),
    };
    assembly->sought_lines = true;
    if (offer_lines(mono, assembly, pdb_unpack(mono->arena, assembly->metadata.packed_pdb)))
        return;
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct bytes bytes;
        for (size_t j = 0; map_candidate(mono, paths[i], j, &bytes); j++) {
            if (offer_lines(mono, assembly, bytes))
                return;
            unfit = bytes.size ? paths[i] : unfit;
        }
    }
    assembly->lacks_lines = true;
    if (unfit)
        SPACE_NOTE(mono->space, "managed-lines-unfit",
                   "no lines from {file}: it is from another build, damaged, or a Windows PDB",
                   unfit);
}

struct source_line assembly_line(struct mono *mono, struct assembly *assembly, uint32_t method_row,
                                 uint32_t il_offset)
{
    if (!assembly->sought_lines && assembly->bytes.size)
        find_lines(mono, assembly);
    return assembly->pdb ? pdb_find_line(mono->arena, assembly->pdb, method_row, il_offset)
                         : mdb_find_line(mono->arena, assembly->mdb, method_row, il_offset);
}
