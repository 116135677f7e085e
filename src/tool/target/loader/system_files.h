/* system_files.h: what a system's own files say about how it loads programs.
 *
 * `root` is as for file_open. Nothing here runs anything. */
#pragma once

#include "tool/target/loader/binary.h"
#include "tool/target/loader/machines.h"

struct cached_library {
    const char *name, *path;
    const char *hwcaps; // the glibc-hwcaps folder that it is in, or NULL
};

// /etc/ld.so.cache. A missing or damaged one is empty.
struct ld_cache {
    struct bytes bytes, hwcaps;
    size_t count;
};

struct ld_cache ld_cache_open(struct arena *arena, const char *root);
// False for an entry of another architecture.
bool ld_cache_entry(const struct ld_cache *cache, size_t index,
                    const struct architecture *architecture, struct cached_library *out);
// The index of the first entry for `name` from `start` on, or the count.
size_t ld_cache_find(const struct ld_cache *cache, const char *name, size_t start);

// The folders that are built into glibc's loader; the usual ones if `loader` is NULL.
text_list glibc_default_folders(struct arena *arena, const struct elf_binary *loader,
                                const struct architecture *architecture);
text_list musl_default_folders(struct arena *arena, const char *root,
                               const struct architecture *architecture);
const char *musl_loader_path(struct arena *arena, const struct architecture *architecture);

// "2.36", or NULL if there is no glibc.
const char *glibc_version_of(struct arena *arena, const char *root, const struct elf_binary *loader,
                             const struct architecture *architecture);

// The "1.2.13" of libz.so.1.2.13, if that is what libz.so.1 at `path` stands for; or NULL.
const char *library_release(struct arena *arena, const char *path);

// Splits a search path. An empty part is the current folder.
text_list split_folders(struct arena *arena, const char *list, const char *separators);
// The sorted names in a folder, without "." and "..". False if it cannot be read.
bool list_folder(struct arena *arena, const char *root, const char *folder, text_list *out);
