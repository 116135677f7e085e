#include "tool/target/loader/profile.h"

#include "engine/base/file.h"
#include "engine/base/os_release.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/system_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOADERS "/lib64/ld-linux*.so.* /lib64/ld64.so.* /lib/ld-linux*.so.* /lib/ld-musl-*.so.1"

// X(library, the names of the versions that it defines)
#define VERSIONED_LIBRARIES(X)                                                                     \
    X("libc.so.6", "GLIBC_([0-9.]+|ABI_[A-Z0-9_]+|PRIVATE)")                                       \
    X("libstdc++.so.6", "(GLIBCXX|CXXABI)_([A-Z0-9]+_)?[0-9.]+|CXXABI_FLOAT128")                   \
    X("libgcc_s.so.1", "GCC_[0-9.]+")                                                              \
    X("libgomp.so.1", "GOMP_[0-9.]+")                                                              \
    X("libgfortran.so.5", "GFORTRAN_[0-9.]+")                                                      \
    X("libcrypto.so.3", "OPENSSL_[0-9.]+")                                                         \
    X("libssl.so.3", "OPENSSL_[0-9.]+")                                                            \
    X("libz.so.1", "ZLIB_[0-9.]+")

#define SCRIPT_CASE(library, pattern) "    " library ") pattern='" pattern "' ;;\n"

const char profile_script[] =
    "#!/bin/sh\n"
    "# Prints a profile of this machine for 'inquest check --on'. It changes nothing, and needs "
    "only\n"
    "# the shell. With ldconfig it is quicker, and with tr and grep it adds symbol versions.\n"
    "# shellcheck disable=SC2046,SC2086 # lists are split into words on purpose\n"
    "LC_ALL=C; export LC_ALL\n"
    "put() { # a fact, in lines that no terminal will wrap\n"
    "    line=$1; shift\n"
    "    for word do\n"
    "        if [ $((${#line} + ${#word})) -ge 72 ]; then printf '%s\\n' \"$line\"; line=' '; fi\n"
    "        line=\"$line $word\"\n"
    "    done\n"
    "    printf '%s\\n' \"$line\"\n"
    "}\n"
    "first() { value=; read -r value <\"$1\"; echo \"$value\"; } 2>/dev/null\n"
    "release() {\n"
    "    while IFS='=' read -r key value; do\n"
    "        value=${value#[\\\"\\']}\n"
    "        if [ \"$key\" = \"$1\" ]; then echo \"${value%[\\\"\\']}\"; fi\n"
    "    done </etc/os-release\n"
    "} 2>/dev/null\n"
    "add() { # a library, with the release that its file's name tells\n"
    "    name=${1##*/}\n"
    "    case \"$seen \" in *\" $name \"*) return ;; esac\n"
    "    seen=\"$seen $name\" entry=$name\n"
    "    for real in \"$1\".*; do\n"
    "        # shellcheck disable=SC3013\n"
    "        if [ ! -h \"$real\" ] && [ \"$real\" -ef \"$1\" ]; then entry=$name=${real##*.so.}; "
    "fi\n"
    "    done\n"
    "    libraries=\"$libraries $entry\" paths=\"$paths $1\"\n"
    "}\n"
    "add_folders() {\n"
    "    for folder do\n"
    "        for file in \"$folder\"/*.so \"$folder\"/*.so.*; do\n"
    "            if [ -f \"$file\" ]; then add \"$file\"; fi\n"
    "        done\n"
    "    done\n"
    "}\n"
    "versions() {\n"
    "    case ${1##*/} in\n" VERSIONED_LIBRARIES(
        SCRIPT_CASE) "    *) return ;;\n"
                     "    esac\n"
                     "    found=$(tr '\\000' '\\n' <\"$1\" | grep -E -x \"$pattern\") && put "
                     "versions: \"${1##*/}\" $found\n"
                     "} 2>/dev/null\n"
                     "\n"
                     "seen='' libraries='' paths='' loaders='' glibc='' level='' flags='' page='' "
                     "folders='' cache=''\n"
                     "arch=$(first /proc/sys/kernel/arch)\n"
                     "[ -n \"$arch\" ] || arch=$(uname -m 2>/dev/null)\n"
                     "for loader in " LOADERS "; do\n"
                     "    [ -x \"$loader\" ] || continue\n"
                     "    loaders=\"$loaders $loader\"\n"
                     "    case $arch:$loader in :*x86?64*) arch=x86_64 ;; :*aarch64*) arch=aarch64 "
                     ";; esac\n"
                     "    case $glibc:$loader in ?*:* | *musl*) continue ;; esac\n"
                     "    banner=$(\"$loader\" --version 2>/dev/null) # before 2.33, only the "
                     "library has one\n"
                     "    for libc in /lib64/libc.so.6 /lib/\"$arch\"-*/libc.so.6 /lib/libc.so.6; "
                     "do\n"
                     "        [ -n \"$banner\" ] || banner=$(\"$loader\" \"$libc\" 2>/dev/null)\n"
                     "    done\n"
                     "    case $banner in *' version 2.'*) glibc=${banner#* version 2.} "
                     "glibc=2.${glibc%%[!0-9]*} ;; esac\n"
                     "    help=$(\"$loader\" --help 2>/dev/null)\n"
                     "    case $help in *x86-64-v2*) level=x86-64 ;; esac\n"
                     "    for v in 2 3 4; do\n"
                     "        case $help in *\"x86-64-v$v (supported\"*) level=x86-64-v$v ;; esac\n"
                     "    done\n"
                     "done\n"
                     "while IFS=: read -r key value; do\n"
                     "    case $key in flags* | Features*) flags=$value && break ;; esac\n"
                     "done 2>/dev/null </proc/cpuinfo\n"
                     "while read -r key value _; do\n"
                     "    if [ \"$key\" = KernelPageSize: ]; then page=$((value * 1024)) && break; "
                     "fi\n"
                     "done 2>/dev/null </proc/self/smaps\n"
                     "\n"
                     "IFS=:; add_folders ${LD_LIBRARY_PATH-}; unset IFS\n"
                     "case $arch in x86_64) abi=x86-64 ;; aarch64) abi=AArch64 ;; *) abi= ;; esac\n"
                     "[ -z \"$glibc\" ] || cache=$({ /sbin/ldconfig -p || /usr/sbin/ldconfig -p; } "
                     "2>/dev/null |\n"
                     "    while read -r _ rest; do\n"
                     "        case $rest in *\"$abi\"*'=> '*) echo \"${rest##*=> }\" ;; esac\n"
                     "    done)\n"
                     "if [ -n \"$cache\" ]; then\n"
                     "    for file in $cache; do add \"$file\"; done\n"
                     "elif [ -n \"$glibc\" ]; then\n"
                     "    add_folders /lib/\"$arch\"-linux-gnu /usr/lib/\"$arch\"-linux-gnu /lib64 "
                     "/usr/lib64 /lib /usr/lib\n"
                     "else\n"
                     "    for list in /etc/ld-musl-*.path; do\n"
                     "        while read -r value || [ -n \"$value\" ]; do "
                     "folders=$folders$value:; done 2>/dev/null <\"$list\"\n"
                     "    done\n"
                     "    IFS=:; add_folders ${folders:-/lib:/usr/local/lib:/usr/lib}; unset IFS\n"
                     "fi\n"
                     "\n"
                     "set -f\n"
                     "put inquest-profile: 1\n"
                     "put host: $(first /proc/sys/kernel/hostname)\n"
                     "put os: $(release PRETTY_NAME)\n"
                     "put image: $(release ID) $(release VERSION_ID)\n"
                     "put kernel: $(first /proc/sys/kernel/osrelease)\n"
                     "put arch: $arch\n"
                     "put page-size: $page\n"
                     "put level: $level\n"
                     "put flags: $flags\n"
                     "put glibc: $glibc\n"
                     "put interpreters: $loaders\n"
                     "put libraries: $libraries\n"
                     "for file in $paths; do versions \"$file\"; done\n"
                     "put end:\n";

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
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *path = arena_printf(arena, "%s%s", folder, entries[i]->d_name);
        if (fnmatch(pattern, path, 0) == 0 && access(path, F_OK) == 0)
            names_push(arena, paths, path, SIZE_MAX);
        free(entries[i]);
    }
    free(entries);
}

static const char *interpreters(struct arena *arena)
{
    text_list paths = {0}, patterns = split_folders(arena, LOADERS, " ");
    vector_for_each (pattern, &patterns)
        add_matches(arena, &paths, *pattern);
    struct writer text = writer_to_arena(arena);
    vector_for_each (path, &paths)
        writer_printf(&text, " %s", *path);
    return writer_text(&text);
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
        if (!names_contain(&seen, path_base_name(*path))) {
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
    const struct binary *library = binary_open(arena, NULL, path, NULL);
    if (!library || regcomp(&wanted, arena_printf(arena, "^(%s)$", pattern), REG_EXTENDED) != 0)
        return;
    struct writer text = writer_to_arena(arena);
    writer_puts(&text, path_base_name(path));
    text_list found = {0}; // with those that it needs of its sister library, as the script has them
    vector_for_each (version, &library->versions)
        if (regexec(&wanted, version->name, 0, NULL, 0) == 0)
            names_add(arena, &found, version->name);
    vector_for_each (name, &found)
        writer_printf(&text, " %s", *name);
    regfree(&wanted);
    put_fact(out, "versions:", writer_text(&text));
}

static void put_libraries(struct arena *arena, struct writer *out, text_list paths)
{
#define TABLE_ROW(library, pattern) {library, pattern},
    static const char *const versioned[][2] = {VERSIONED_LIBRARIES(TABLE_ROW)};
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
    const struct binary *loader =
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
    put_fact(out, "interpreters:", interpreters(&arena));
    if (architecture)
        put_libraries(&arena, out, library_paths(&arena, architecture, loader != NULL));
    put_fact(out, "end:", NULL);
}
