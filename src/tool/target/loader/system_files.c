#include "tool/target/loader/system_files.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { CACHE_HEADER_SIZE = 48, CACHE_ENTRY_SIZE = 24, SMALL_FILE = 64 << 10 };

// The offsets of the glibc-hwcaps folders' names, from the cache's extensions.
static struct bytes hwcaps_table(struct bytes cache, uint32_t extensions_at)
{
    enum { HWCAPS_TAG = 1 };
    struct cursor c = cursor_at(cache, extensions_at);
    uint32_t count = cursor_u32(&c) == 0xeaa42174 ? cursor_u32(&c) : 0;
    for (; count > 0 && !c.failed; count--) {
        uint32_t tag = (uint32_t)cursor_u64(&c), offset = cursor_u32(&c), size = cursor_u32(&c);
        if (tag == HWCAPS_TAG)
            return bytes_clip(cache, offset, size);
    }
    return (struct bytes){0};
}

struct ld_cache ld_cache_open(struct arena *arena, const char *root)
{
    struct bytes bytes;
    if (!file_map(arena, root, "/etc/ld.so.cache", &bytes, NULL))
        return (struct ld_cache){0};
    // Before glibc 2.32, an older table comes first.
    if (bytes_match(bytes, 0, "ld.so-1.7.0"))
        bytes =
            bytes_clip(bytes, align_up(16 + (uint64_t)bytes_u32(bytes, 12) * 12, 8), UINT64_MAX);
    if (!bytes_match(bytes, 0, "glibc-ld.so.cache1.1"))
        return (struct ld_cache){0};
    return (struct ld_cache){.bytes = bytes,
                             .hwcaps = hwcaps_table(bytes, bytes_u32(bytes, 32)),
                             .count = min_u64(bytes_u32(bytes, 20), bytes.size / CACHE_ENTRY_SIZE)};
}

static bool flags_suit(uint32_t flags, const struct architecture *architecture)
{
    unsigned kind = flags >> 8 & 0xff;
    switch (architecture->elf_machine) {
    case EM_X86_64:
        return kind == 3;
    case EM_386:
        return kind == 0;
    case EM_AARCH64:
        return kind == 10;
    default:
        return true;
    }
}

// The string whose offset comes next, or NULL.
static const char *take_text(const struct ld_cache *cache, struct cursor *c)
{
    struct cursor text = cursor_at(cache->bytes, cursor_u32(c));
    const char *string = cursor_string(&text);
    return c->failed || text.failed ? NULL : string;
}

bool ld_cache_entry(const struct ld_cache *cache, size_t index,
                    const struct architecture *architecture, struct cached_library *out)
{
    struct cursor c = cursor_at(cache->bytes, CACHE_HEADER_SIZE + index * CACHE_ENTRY_SIZE);
    uint32_t flags = cursor_u32(&c);
    out->name = take_text(cache, &c);
    out->path = take_text(cache, &c);
    cursor_take(&c, 4); // the least kernel
    uint64_t hwcap = cursor_u64(&c);
    struct cursor folder = cursor_at(cache->hwcaps, (hwcap & UINT32_MAX) * 4);
    out->hwcaps = hwcap >> 62 == 1 ? take_text(cache, &folder) : NULL;
    return !c.failed && out->name && out->path && flags_suit(flags, architecture);
}

size_t ld_cache_find(const struct ld_cache *cache, const char *name, size_t start)
{
    struct bytes wanted = {(const uint8_t *)name, strlen(name) + 1};
    for (; start < cache->count; start++) {
        uint32_t key = bytes_u32(cache->bytes, CACHE_HEADER_SIZE + start * CACHE_ENTRY_SIZE + 4);
        if (bytes_equal(bytes_clip(cache->bytes, key, wanted.size), wanted))
            break;
    }
    return start;
}

static bool is_library_folder(const char *text)
{
    return text && text[0] == '/' && text_ends_with(text, "/") && text_contains(text, "/lib") &&
           !strpbrk(text, " %:");
}

// They are the only run of strings in it that look like "/usr/lib64/".
static text_list folders_built_into(struct arena *arena, struct bytes loader)
{
    text_list folders = {0};
    const uint8_t *end = loader.data + loader.size;
    for (const uint8_t *at = loader.data;
         !folders.count && (at = memmem(at, (size_t)(end - at), "\0/", 2)); at++) {
        size_t offset = (size_t)(at + 1 - loader.data);
        for (const char *text;
             folders.count < 16 &&
             is_library_folder(text = bytes_string(bytes_clip(loader, offset, PATH_LIMIT), 0));
             offset += strlen(text) + 1)
            names_push(arena, &folders, text, strlen(text) - 1);
    }
    return folders;
}

static struct bytes constants_of(const struct elf_binary *binary)
{
    const struct elf_section *section = elf_find_section(binary->elf, ".rodata");
    return section && section->size ? elf_section_bytes(binary->elf, section) : binary->elf->bytes;
}

text_list glibc_default_folders(struct arena *arena, const struct elf_binary *loader,
                                const struct architecture *architecture)
{
    text_list folders = {0};
    if (loader && constants_of(loader).size)
        folders = folders_built_into(arena, constants_of(loader));
    if (folders.count)
        return folders;
    const char *triplet = architecture->triplet;
    return split_folders(arena,
                         arena_printf(arena, "/lib/%s:/usr/lib/%s:/lib64:/usr/lib64:/lib:/usr/lib",
                                      triplet, triplet),
                         ":");
}

text_list musl_default_folders(struct arena *arena, const char *root,
                               const struct architecture *architecture)
{
    const char *path = arena_printf(arena, "/etc/ld-musl-%s.path", architecture->musl_name);
    struct bytes list;
    if (!file_read(arena, root, path, SMALL_FILE, &list, NULL))
        return split_folders(arena, "/lib:/usr/local/lib:/usr/lib", ":");
    text_list folders = {0}, parts = split_folders(arena, (const char *)list.data, ":\n");
    vector_for_each (part, &parts)
        if (**part == '/')
            must_push(arena, &folders, *part);
    return folders;
}

const char *musl_loader_path(struct arena *arena, const struct architecture *architecture)
{
    return arena_printf(arena, "/lib/ld-musl-%s.so.1", architecture->musl_name);
}

static const char *version_in_banner(struct arena *arena, const struct elf_binary *binary)
{
    static const char words[] = " release version ";
    struct bytes text = binary ? constants_of(binary) : (struct bytes){0};
    const char *rest = bytes_string(bytes_find(text, words), strlen(words));
    if (!text_starts_with(rest, "2."))
        return NULL;
    return must(arena_strndup(arena, rest, 2 + strspn(rest + 2, "0123456789")));
}

const char *glibc_version_of(struct arena *arena, const char *root, const struct elf_binary *loader,
                             const struct architecture *architecture)
{
    const char *version = version_in_banner(arena, loader); // there since 2.33
    if (version || !loader)
        return version;
    text_list folders = glibc_default_folders(arena, loader, architecture);
    for (size_t i = 0; i < folders.count && !version; i++)
        version = version_in_banner(
            arena,
            binary_open(arena, root, arena_printf(arena, "%s/libc.so.6", folders.items[i]), NULL));
    return version;
}

const char *library_release(struct arena *arena, const char *path)
{
    char resolved[PATH_LIMIT];
    const char *name = path_base_name(path), *real = realpath(path, resolved);
    if (!real || !text_starts_with(path_base_name(real), arena_printf(arena, "%s.", name)))
        return NULL;
    const char *suffix = strstr(path_base_name(real), ".so.");
    const char *sibling =
        arena_printf(arena, "%.*s%s", path_folder_length(path), path, path_base_name(real));
    struct stat status; // a shell can find it only beside the link
    return suffix && lstat(sibling, &status) == 0 && S_ISREG(status.st_mode)
               ? must(arena_strdup(arena, suffix + strlen(".so.")))
               : NULL;
}

text_list split_folders(struct arena *arena, const char *list, const char *separators)
{
    text_list folders = {0};
    for (char *rest = list && *list ? must(arena_strdup(arena, list)) : NULL; rest;) {
        const char *folder = strsep(&rest, separators);
        must_push(arena, &folders, *folder ? folder : ".");
    }
    return folders;
}

bool list_folder(struct arena *arena, const char *root, const char *folder, text_list *out)
{
    *out = (text_list){0};
    DIR *listing = folder_open(root, folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            names_push(arena, out, entry->d_name, SIZE_MAX);
    closedir(listing);
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, text_compare_elements);
    return true;
}
