#include "tool/support/package.h"

#include "engine/base/file.h"
#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/spawn.h"

#include <ctype.h>
#include <dirent.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#define NT_PACKAGE 0xcafe1a7eU

enum { NAME_LIMIT = 255, CHUNK = 64 << 10, LIST_LIMIT = 64 << 20 };
static const double rpm_seconds = 10; // it may wait for an installation's lock

struct package_query {
    struct arena *arena, *scratch;
    const char *root; // "" for this machine
    const char *path;
};

// A database that keeps one list of paths, a line each, for every package.
struct list_format {
    const char *folder;
    const char *entry_suffix; // of the folder's entries that stand for a package
    const char *list_suffix;  // from such an entry to its list
    const char *line_start;   // what stands for the root
};

struct ranked_entry {
    uint64_t rank;
    const char *name;
};

// Lower for a likelier package: one named like the file, as libgc1 is for libgc.so.1; then the
// common ones that are not; then, for a library, those that dpkg names with an architecture.
static uint64_t rank_package(const char *package, const char *file)
{
    static const char *const common[] = {"libc6:", "glibc-",    "coreutils", "util-linux", "libssl",
                                         "zlib",   "binutils-", "openjdk-",  NULL};
    size_t shared = 0, generic = text_starts_with(file, "lib") ? strlen("lib") : 0;
    while (file[shared] && tolower((uint8_t)file[shared]) == package[shared])
        shared++;
    if (strstr(package, "-dev") || strstr(package, "-doc"))
        return NAME_LIMIT + 4;
    if (shared >= generic + 2)
        return NAME_LIMIT - min_u64(shared, NAME_LIMIT);
    if (text_starts_with_any(package, common))
        return NAME_LIMIT + 1;
    return NAME_LIMIT + (text_contains(file, ".so") == text_contains(package, ":") ? 2 : 3);
}

// With /usr merged, a package may list /lib/x for what the kernel calls /usr/lib/x, or the reverse.
static bool list_holds(int fd, const char *const lines[2], char *buffer)
{
    const char *tail = lines[0] + 1; // common to both
    size_t longest = strlen(lines[1]);
    for (uint64_t offset = 0; offset < LIST_LIMIT; offset += CHUNK - longest) {
        buffer[0] = offset ? ' ' : '\n';
        size_t size = file_read_at(fd, offset, buffer + 1, CHUNK);
        buffer[size + 1] = '\0';
        if (strstr(buffer, tail) && (strstr(buffer, lines[0]) || strstr(buffer, lines[1])))
            return true;
        if (size < CHUNK)
            break;
    }
    return false;
}

// The entry of the package that lists the path, or NULL.
static const char *search_lists(const struct package_query *query, const struct list_format *format)
{
    struct arena *scratch = query->scratch;
    DIR *folder = folder_open(query->root, format->folder);
    if (!folder)
        return NULL;
    VECTOR(struct ranked_entry) entries = {0};
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || !text_ends_with(entry->d_name, format->entry_suffix))
            continue;
        struct ranked_entry ranked = {rank_package(entry->d_name, path_base_name(query->path)),
                                      must(arena_strdup(scratch, entry->d_name))};
        must_push(scratch, &entries, ranked);
    }
    must(sort_by_key(entries.items, entries.count, sizeof *entries.items));

    const char *bare = query->path + strlen(text_starts_with(query->path, "/usr/") ? "/usr/" : "/");
    const char *const lines[] = {arena_printf(scratch, "\n%s%s\n", format->line_start, bare),
                                 arena_printf(scratch, "\n%susr/%s\n", format->line_start, bare)};
    char *buffer = must(arena_alloc(scratch, CHUNK + 2));
    const char *owner = NULL;
    for (size_t i = 0; i < entries.count && !owner; i++) {
        const char *list = arena_printf(scratch, "%s/%s%s", format->folder, entries.items[i].name,
                                        format->list_suffix);
        int fd = file_open(query->root, list, NULL);
        if (fd < 0)
            continue;
        owner = list_holds(fd, lines, buffer) ? entries.items[i].name : NULL;
        close(fd);
    }
    closedir(folder);
    return owner;
}

// A field in a package's paragraph of dpkg's status file, or NULL.
static char *status_line(struct arena *arena, struct bytes status, const char *package,
                         const char *field)
{
    const char *heading = arena_printf(arena, "\nPackage: %s\n", package);
    const char *label = arena_printf(arena, "\n%s: ", field);
    size_t length = strlen(heading);
    if (status.size < length)
        return NULL;
    const uint8_t *start = memcmp(status.data, heading + 1, length - 1) == 0
                               ? status.data
                               : memmem(status.data, status.size, heading, length);
    if (!start)
        return NULL;
    size_t rest = status.size - (size_t)(start - status.data);
    const uint8_t *end = memmem(start, rest, "\n\n", 2);
    end = end ? end : start + rest;
    const uint8_t *value = memmem(start, (size_t)(end - start), label, strlen(label));
    if (!value)
        return NULL;
    value += strlen(label);
    char *word = must(arena_strndup(arena, (const char *)value, min_u64(end - value, NAME_LIMIT)));
    word[strcspn(word, "\n")] = '\0';
    return word;
}

// Its first word.
static const char *status_field(struct arena *arena, struct bytes status, const char *package,
                                const char *field)
{
    char *line = status_line(arena, status, package, field);
    return strsep(&line, " ");
}

// `maker` is a maintainer's name and address, or an rpm's vendor.
static bool is_a_distribution(const char *maker)
{
    static const char *const domains[] = {"debian.org>", "debian.net>", "ubuntu.com>",
                                          "archlinux.org>", "manjaro.org>"};
    static const char *const vendors[] = {
        "Fedora Project", "Red Hat, Inc.",  "CentOS",   "Rocky",    "AlmaLinux",
        "Amazon Linux",   "Oracle America", "SUSE LLC", "openSUSE", NULL};
    for (size_t i = 0; maker && i < COUNT(domains); i++) {
        const char *domain = strstr(maker, domains[i]);
        if (domain && domain > maker && strchr("@.", domain[-1]))
            return true;
    }
    return maker && text_starts_with_any(maker, vendors) && !strchr(maker, '@');
}

static bool ask_dpkg(const struct package_query *query, struct package *out)
{
    static const struct list_format dpkg = {.folder = "/var/lib/dpkg/info",
                                            .entry_suffix = ".list",
                                            .list_suffix = "",
                                            .line_start = "/"};
    const char *entry = search_lists(query, &dpkg); // NAME.list or NAME:ARCH.list
    if (!entry)
        return false;
    char *name = must(arena_strndup(query->arena, entry, strlen(entry) - strlen(".list")));
    char *arch = strchr(name, ':');
    if (arch)
        *arch++ = '\0';
    struct bytes status = {0};
    file_map(query->scratch, query->root, "/var/lib/dpkg/status", &status, NULL);
    const char *source = status_field(query->arena, status, name, "Source");
    const char *own_arch = status_field(query->scratch, status, "dpkg", "Architecture");
    *out = (struct package){
        .format = PACKAGE_DEB,
        .name = name,
        .source = source ? source : name,
        .is_distributions =
            is_a_distribution(status_line(query->scratch, status, name, "Maintainer")),
        .foreign_arch = own_arch && !text_equal(arch, own_arch) ? arch : NULL,
    };
    return true;
}

static const char *pacman_field(struct arena *arena, struct bytes description, const char *heading)
{
    const char *value = strstr((const char *)description.data, heading);
    value = value ? value + strlen(heading) : NULL;
    return value ? must(arena_strndup(arena, value, strcspn(value, "\n"))) : NULL;
}

static bool ask_pacman(const struct package_query *query, struct package *out)
{
    static const struct list_format pacman = {.folder = "/var/lib/pacman/local",
                                              .entry_suffix = "",
                                              .list_suffix = "/files",
                                              .line_start = ""};
    const char *entry = search_lists(query, &pacman); // NAME-VERSION-RELEASE
    if (!entry)
        return false;
    char *name = must(arena_strdup(query->arena, entry));
    for (int i = 0; i < 2 && strchr(name, '-'); i++)
        *strrchr(name, '-') = '\0';
    *out = (struct package){.format = PACKAGE_PACMAN, .name = name};

    struct bytes description;
    const char *path = arena_printf(query->scratch, "%s/%s/desc", pacman.folder, entry);
    if (file_read(query->scratch, query->root, path, CHUNK, &description, NULL)) {
        out->source = pacman_field(query->arena, description, "%BASE%\n");
        out->is_distributions =
            is_a_distribution(pacman_field(query->scratch, description, "%PACKAGER%\n"));
    }
    return true;
}

static bool ask_rpm(const struct package_query *query, struct package *out)
{
    static const char *const folders[] = {"/usr/lib/sysimage/rpm", "/var/lib/rpm"};
    static const char *const files[] = {"rpmdb.sqlite", "Packages.db", "Packages"};
    for (size_t i = 0; i < COUNT(folders) * COUNT(files); i++) {
        const char *file = arena_printf(query->scratch, "%s/%s", folders[i / COUNT(files)],
                                        files[i % COUNT(files)]);
        char inside[PATH_LIMIT], database[PATH_LIMIT];
        int fd = file_open(query->root, file, NULL);
        if (fd < 0 || close(fd) != 0 || !path_resolve_in_root(query->root, file, inside) ||
            !realpath(inside, database))
            continue;
        if (strchr(database, '%') || strchr(query->path, '%')) // rpm would expand it as a macro
            return false;
        database[path_folder_length(database)] = '\0';
        const char *const command[] = {
            "rpm",       "--dbpath", database,
            "-qf",       "--qf",     "%{NAME} %{VERSION}-%{RELEASE}.%{ARCH} %{VENDOR}\\n",
            query->path, NULL};
        struct spawn_result rpm = spawn_capture(query->arena, (struct spawn){.argv = command},
                                                (struct capture_options){.seconds = rpm_seconds});
        char *name = strsep(&rpm.output, "\n");
        char *version = rpm.succeeded ? strchr(name, ' ') : NULL;
        if (!version)
            return false;
        *version++ = '\0';
        char *vendor = version;
        strsep(&vendor, " ");
        *out = (struct package){.format = PACKAGE_RPM,
                                .name = name,
                                .version = version,
                                .is_distributions = is_a_distribution(vendor)};
        return true;
    }
    return false;
}

bool package_owning(struct arena *arena, const char *root, const char *path, struct package *out)
{
    static const char *const packaged[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/opt/", NULL};
    if (!text_starts_with_any(path, packaged) || text_starts_with(path, "/usr/local/") ||
        strlen(path) >= PATH_LIMIT)
        return false;
    SCRATCH_ARENA(scratch);
    struct package_query query = {
        .arena = arena, .scratch = &scratch, .root = root ? root : "", .path = path};
    return ask_dpkg(&query, out) || ask_pacman(&query, out) || ask_rpm(&query, out);
}

static const char *note_field(struct arena *arena, const json_t *note, const char *key)
{
    const char *value = json_string_value(json_object_get(note, key));
    return value && *value ? must(arena_strndup(arena, value, NAME_LIMIT)) : NULL;
}

bool package_from_note(struct arena *arena, const struct elf *elf, struct package *out)
{
    const char *text = bytes_string(elf_find_note(elf, "FDO", NT_PACKAGE), 0);
    json_t *note = text && strlen(text) < CHUNK ? json_loads(text, 0, NULL) : NULL;
    const char *type = note_field(arena, note, "type"), *name = note_field(arena, note, "name");
    const char *version = note_field(arena, note, "version");
    const char *arch = note_field(arena, note, "architecture");
    *out = (struct package){
        .format = text_equal(type, "deb")   ? PACKAGE_DEB
                  : text_equal(type, "rpm") ? PACKAGE_RPM
                                            : PACKAGE_PACMAN,
        .name = name,
        .source = name,
        .version = version && arch ? arena_printf(arena, "%s.%s", version, arch) : version,
        .os = note_field(arena, note, "os"),
        .named_by_source = true,
    };
    json_decref(note);
    return name &&
           text_is_one_of(type, (const char *const[]){"deb", "rpm", "pacman", "alpm", NULL});
}
