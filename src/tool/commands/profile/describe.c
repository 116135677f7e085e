#include "tool/commands/profile/describe.h"

#include "engine/base/file.h"
#include "engine/base/os_release.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/profile.h"
#include "tool/target/loader/system_files.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

// profile.sh has the same two lists.
static const char loaders[] =
    "/lib64/ld-linux*.so.* /lib64/ld64.so.* /lib/ld-linux*.so.* /lib/ld-musl-*.so.1";

// Each library, and the names of the versions that it defines.
static const char *const versioned[][2] = {
    {"libc.so.6", "GLIBC_([0-9.]+|ABI_[A-Z0-9_]+|PRIVATE)"},
    {"libstdc++.so.6", "(GLIBCXX|CXXABI)_([A-Z0-9]+_)?[0-9.]+|CXXABI_FLOAT128"},
    {"libgcc_s.so.1", "GCC_[0-9.]+"},
    {"libgomp.so.1", "GOMP_[0-9.]+"},
    {"libgfortran.so.5", "GFORTRAN_[0-9.]+"},
    {"libcrypto.so.3", "OPENSSL_[0-9.]+"},
    {"libssl.so.3", "OPENSSL_[0-9.]+"},
    {"libz.so.1", "ZLIB_[0-9.]+"},
};

enum { LINE_WIDTH = 72, CPUINFO_LIMIT = 16 << 10 };

// Writes the words of `value`, wrapped as the script wraps them.
static void put_fact(struct writer *out, const char *key, const char *value)
{
    size_t column = strlen(key);
    writer_puts(out, key);
    while (value && *(value += strspn(value, " \t"))) {
        size_t length = strcspn(value, " \t");
        if (column + length >= LINE_WIDTH) {
            writer_puts(out, "\n ");
            column = 1;
        }
        writer_printf(out, " %.*s", (int)length, value);
        column += 1 + length;
        value += length;
    }
    writer_puts(out, "\n");
}

static void put_list(struct arena *arena, struct writer *out, const char *key, text_list words)
{
    struct writer text = writer_to_arena(arena);
    vector_for_each (word, &words)
        writer_printf(&text, " %s", *word);
    put_fact(out, key, writer_text(&text));
}

static const char *processor_flags(struct arena *arena)
{
    struct bytes file;
    if (!file_read(arena, NULL, "/proc/cpuinfo", CPUINFO_LIMIT, &file, NULL))
        return NULL;
    const char *text = (const char *)file.data, *line = strstr(text, "\nflags");
    line = line ? line : strstr(text, "\nFeatures");
    line = line ? strchr(line, ':') : NULL;
    return line ? must(arena_strndup(arena, line + 1, strcspn(line + 1, "\n"))) : NULL;
}

// The pattern is of a base name. glob() would bring the user database into inquest-static.
static void add_matches(struct arena *arena, text_list *paths, const char *pattern)
{
    const char *folder = arena_printf(arena, "%.*s", path_folder_length(pattern), pattern);
    text_list names;
    list_folder(arena, NULL, folder, &names);
    vector_for_each (name, &names) {
        const char *path = arena_printf(arena, "%s%s", folder, *name);
        if (fnmatch(pattern, path, 0) == 0 && access(path, F_OK) == 0)
            must_push(arena, paths, path);
    }
}

static text_list interpreters(struct arena *arena)
{
    text_list paths = {0}, patterns = split_folders(arena, loaders, " ");
    vector_for_each (pattern, &patterns)
        add_matches(arena, &paths, *pattern);
    return paths;
}

static void add_folders(struct arena *arena, text_list *paths, text_list folders)
{
    vector_for_each (folder, &folders) {
        add_matches(arena, paths, arena_printf(arena, "%s/*.so", *folder));
        add_matches(arena, paths, arena_printf(arena, "%s/*.so.*", *folder));
    }
}

// In the order in which the loader would find them, each name once.
static text_list library_paths(struct arena *arena, const struct architecture *architecture,
                               bool has_glibc)
{
    text_list all = {0}, first = {0}, seen = {0};
    add_folders(arena, &all, split_folders(arena, getenv("LD_LIBRARY_PATH"), ":"));
    struct ld_cache cache = has_glibc ? ld_cache_open(arena, NULL) : (struct ld_cache){0};
    struct cached_library library;
    for (size_t i = 0; i < cache.count; i++)
        if (ld_cache_entry(&cache, i, architecture, &library))
            must_push(arena, &all, library.path);
    if (!cache.count)
        add_folders(arena, &all,
                    has_glibc ? glibc_default_folders(arena, NULL, architecture)
                              : musl_default_folders(arena, NULL, architecture));
    vector_for_each (path, &all) {
        if (!text_list_contains(&seen, path_base_name(*path))) {
            must_push(arena, &seen, path_base_name(*path));
            must_push(arena, &first, *path);
        }
    }
    return first;
}

static void put_versions(struct arena *arena, struct writer *out, const char *path,
                         const char *pattern)
{
    regex_t wanted;
    const struct elf_binary *library = binary_open(arena, NULL, path, NULL);
    if (!library || regcomp(&wanted, arena_printf(arena, "^(%s)$", pattern), REG_EXTENDED) != 0)
        return;
    text_list found = {0}; // with those that it needs of its sister library, as the script has them
    must_push(arena, &found, path_base_name(path));
    vector_for_each (version, &library->versions)
        if (regexec(&wanted, version->name, 0, NULL, 0) == 0)
            names_add(arena, &found, version->name);
    regfree(&wanted);
    put_list(arena, out, "versions:", found);
}

static void put_libraries(struct arena *arena, struct writer *out, text_list paths)
{
    struct writer text = writer_to_arena(arena);
    vector_for_each (path, &paths) {
        const char *release = library_release(arena, *path);
        writer_printf(&text, " %s%s%s", path_base_name(*path), release ? "=" : "",
                      release ? release : "");
    }
    put_fact(out, "libraries:", writer_text(&text));
    vector_for_each (path, &paths)
        for (size_t i = 0; i < COUNT(versioned); i++)
            if (text_equal(path_base_name(*path), versioned[i][0]))
                put_versions(arena, out, *path, versioned[i][1]);
}

void profile_write(struct writer *out)
{
    SCRATCH_ARENA(arena);
    struct utsname system = {0};
    uname(&system);
    const struct architecture *architecture = architecture_named(system.machine);
    const struct elf_binary *loader =
        architecture ? binary_open(&arena, NULL, architecture->glibc_loader, NULL) : NULL;
    const char *id = os_release_value(&arena, NULL, "ID");
    const char *release = os_release_value(&arena, NULL, "VERSION_ID");

    writer_printf(out, "inquest-profile: %d\n", PROFILE_VERSION);
    put_fact(out, "host:", system.nodename);
    put_fact(out, "os:", os_release_value(&arena, NULL, "PRETTY_NAME"));
    put_fact(out, "image:", arena_printf(&arena, "%s %s", id ? id : "", release ? release : ""));
    put_fact(out, "kernel:", system.release);
    put_fact(out, "arch:", system.machine);
    put_fact(out, "page-size:", arena_printf(&arena, "%ld", sysconf(_SC_PAGESIZE)));
    put_fact(out, "level:",
             architecture_is_x86(architecture) ? isa_level_name(isa_level_reached(isa_of_host()))
                                               : NULL);
    put_fact(out, "flags:", processor_flags(&arena));
    put_fact(out, "glibc:", glibc_version_of(&arena, NULL, loader, architecture));
    put_list(&arena, out, "interpreters:", interpreters(&arena));
    if (architecture)
        put_libraries(&arena, out, library_paths(&arena, architecture, loader != NULL));
    put_fact(out, "end:", NULL);
}
