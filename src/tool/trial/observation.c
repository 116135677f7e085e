#include "tool/trial/observation.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/unwind/snapshot.h"
#include "tool/control/supervise/reexec.h"
#include "tool/support/must.h"
#include "tool/support/reused_arena.h"
#include "tool/target/dump/live_proc.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_KEPT = 2000, MOST_CACHED = 20000, SCRIPT_LIMIT = 256 << 20 };

static bool is_new(struct observing *observer, uint64_t hash)
{
    return !map_get(&observer->seen, hash) &&
           must(map_put(observer->arena, &observer->seen, hash, observer));
}

// A worker sees the same files in try after try, and reads each once.
static struct {
    struct arena arena;
    struct map files; // by stamp
    size_t count;
    struct reused_arena scratch;
    bool has_details;
} known;

void observers_add_details(void)
{
    known.has_details = true;
}

bool observers_have_details(void)
{
    return known.has_details;
}

struct contents {
    struct seen_file file;
    bool is_elf;
};

// Of the other files with code in them, only a script matters: the rest are a JIT's.
static struct contents read_contents(struct arena *arena, const char *source, bool may_be_script)
{
    SCRATCH_ARENA(scratch);
    const struct elf *elf = elf_open(&scratch, NULL, source, NULL);
    struct contents found = {.is_elf = elf != NULL};
    struct bytes bytes = elf ? elf->bytes : (struct bytes){0};
    if (elf && elf_build_id(elf).size) {
        found.file.build_id = arena_hex(arena, elf_build_id(elf));
    } else if (elf ||
               (may_be_script && file_read(&scratch, NULL, source, SCRIPT_LIMIT, &bytes, NULL))) {
        found.file.content_hash = hash_bytes(HASH_START, bytes.data, bytes.size);
    }
    uint64_t soname;
    if (elf && elf_dynamic_value(elf, DT_SONAME, &soname))
        found.file.soname = arena_printf(
            arena, "%.255s", bytes_string(elf_dynamic_bytes(elf, DT_STRTAB), soname) ?: "");
    if (elf && known.has_details)
        found.file.versions = version_strings_find(arena, elf);
    return found;
}

static struct contents contents_of(struct arena *arena, const char *source, bool may_be_script)
{
    struct stat status;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (stat(source, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct contents){0};
    uint64_t changed = timespec_nanoseconds(status.st_ctim);
    const uint64_t stamp[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size, changed,
                              may_be_script};
    uint64_t key = hash_bytes(HASH_START, stamp, sizeof stamp);
    const struct contents *cached = map_get(&known.files, key);
    if (cached)
        return *cached;
    // A file that was written in this tick can be written again and keep its stamp.
    bool keeps = known.count < MOST_CACHED && changed < timespec_nanoseconds(now);
    struct contents found = read_contents(keeps ? &known.arena : arena, source, may_be_script);
    found.file.changed = changed;
    if (keeps) {
        known.count++;
        struct contents *kept = must(arena_copy(&known.arena, &found, sizeof found));
        must(map_put(&known.arena, &known.files, key, kept));
    }
    return found;
}

uint64_t seen_file_identity(const struct seen_file *file)
{
    return file->build_id ? hash_text(HASH_START, file->build_id) : file->content_hash;
}

uint64_t file_identity(const char *path)
{
    SCRATCH_ARENA(scratch);
    struct contents found = contents_of(&scratch, path, true);
    return seen_file_identity(&found.file);
}

enum file_usage { AS_PROGRAM, AS_LIBRARY, AS_NAMED };

// `source` is the path by which we can open what the process calls `path`.
static void add_file(struct observing *observer, const char *path, const char *source,
                     enum file_usage role)
{
    struct observation *observation = observer->observation;
    seen_files *files = role == AS_NAMED ? &observation->named : &observation->files;
    if (files->count == MOST_KEPT || !is_new(observer, hash_text(HASH_START, path)))
        return;
    struct contents found = contents_of(observer->arena, source, role == AS_NAMED);
    found.file.path = must(arena_strdup(observer->arena, path));
    found.file.is_program = role == AS_PROGRAM;
    if (found.is_elf || role == AS_PROGRAM || found.file.content_hash)
        must_push(observer->arena, files, found.file);
}

// The latest ctime of the symbolic links that an absolute path under `root` leads through.
static uint64_t links_changed(struct arena *scratch, const char *root, const char *path)
{
    uint64_t latest = 0;
    for (size_t start = 1, links = 0; path[start - 1] && links < MAX_LINKS;) {
        size_t end = start + strcspn(path + start, "/");
        const char *part = arena_printf(scratch, "%s%.*s", root, (int)end, path);
        char target[PATH_LIMIT];
        struct stat status;
        ssize_t size = readlink(part, target, sizeof target);
        if (size <= 0 || lstat(part, &status) != 0) {
            start = end + 1;
            continue;
        }
        latest = max_u64(latest, timespec_nanoseconds(status.st_ctim));
        int kept = target[0] == '/' ? 0 : (int)start;
        path = arena_printf(scratch, "%.*s%.*s%s", kept, path, (int)size, target, path + end);
        start = kept ? start : 1;
        links++;
    }
    return latest;
}

// `name` is as the process gave it.
static void add_named(struct observing *observer, struct arena *scratch, int pid, const char *name)
{
    static const char *const streams[] = {"/dev/fd/", "/dev/std", "/proc/", NULL};
    if (!name || text_starts_with_any(name, streams))
        return;
    const char *folder = name[0] == '/' ? NULL : proc_link(scratch, pid, "cwd");
    while (text_starts_with(name, "./"))
        name += strlen("./");
    const char *path = folder ? arena_printf(scratch, "%s/%s", folder, name) : name;
    const char *root = arena_printf(scratch, "/proc/%d/root", pid);
    seen_files *named = &observer->observation->named;
    size_t at = named->count;
    if (path[0] == '/')
        add_file(observer, path, arena_printf(scratch, "%s%s", root, path), AS_NAMED);
    if (named->count > at)
        named->items[at].changed =
            max_u64(named->items[at].changed, links_changed(scratch, root, path));
}

// The file that an interpreter was given to run, or NULL.
static const char *script_of(struct arena *arena, int pid, const char *program)
{
    static const char *const interpreters[] = {
        "sh",  "dash", "bash",   "zsh",   "ksh",  "python", "pypy",      "perl",   "ruby",  "node",
        "php", "lua",  "luajit", "tclsh", "java", "mono",   "mono-sgen", "dotnet", "julia", NULL};
    static const char *const with_value[] = {"-o", "-W", "-X", "-cp", "-classpath", NULL};
    static const char *const without_file[] = {"-", "-c", "-m", "-s", NULL};
    const char *name = path_base_name(program);
    if (!text_is_one_of(arena_strndup(arena, name, strcspn(name, "0123456789")), interpreters))
        return NULL;
    word_list words = proc_words(arena, pid, "cmdline");
    for (size_t i = 1; i < words.count && !text_is_one_of(words.items[i], without_file); i++) {
        if (words.items[i][0] != '-')
            return words.items[i];
        i += text_is_one_of(words.items[i], with_value);
    }
    return NULL;
}

// `entry` is NAME=VALUE.
static void add_variable(struct observing *observer, const char *entry, bool unset)
{
    static const char *const shells_own[] = {"_=", "OLDPWD=", "PWD=", "SHLVL=", NULL};
    struct arena *arena = observer->arena;
    size_t name_length = strcspn(entry, "=");
    if (!entry[name_length] || text_starts_with_any(entry, shells_own) ||
        observer->observation->variables.count == MOST_KEPT ||
        !is_new(observer, hash_text(unset, entry)))
        return;
    struct seen_variable variable = {.name = must(arena_strndup(arena, entry, name_length)),
                                     .unset = unset};
    if (!unset) {
        const char *value = entry + name_length + 1;
        variable.value_hash = hash_text(HASH_START, value);
        variable.value = observer->keeps_values ? must(arena_strdup(arena, value)) : NULL;
    }
    must_push(arena, &observer->observation->variables, variable);
}

static uint64_t hash_name(const char *entry)
{
    return hash_bytes(HASH_START, entry, strcspn(entry, "="));
}

static void add_environment_changes(struct observing *observer, struct arena *scratch,
                                    struct bytes entries)
{
    struct map inherited = {0}, present = {0};
    for (char *const *entry = observer->environment; *entry; entry++)
        must(map_put(scratch, &inherited, hash_name(*entry), *entry));
    for (struct cursor c = cursor_over(entries); cursor_left(&c);) {
        const char *entry = cursor_string(&c);
        must(map_put(scratch, &present, hash_name(entry), observer));
        if (!text_equal(entry, map_get(&inherited, hash_name(entry))))
            add_variable(observer, entry, false);
    }
    for (char *const *entry = observer->environment; *entry; entry++)
        if (!map_get(&present, hash_name(*entry)))
            add_variable(observer, *entry, true);
}

void observer_after_exec(struct observing *observer, int pid)
{
    struct arena *scratch = reused_arena_begin(&known.scratch);
    char path[PATH_LIMIT];
    struct mapping program = {0};
    const char *link = arena_printf(scratch, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, path, sizeof path);
    if (length <= 0 || !mapping_set_path(scratch, &program, path, (size_t)length))
        return; // we may not look, and its environment would only seem empty
    add_file(observer, program.path, link, AS_PROGRAM);
    add_named(observer, scratch, pid, exec_path_of(scratch, pid));
    add_named(observer, scratch, pid, script_of(scratch, pid, program.path));
    if (known.has_details)
        add_environment_changes(observer, scratch, proc_read(scratch, pid, "environ"));
}

void observer_before_exit(struct observing *observer, int pid)
{
    struct arena *scratch = reused_arena_begin(&known.scratch);
    struct bytes maps = proc_read(scratch, pid, "maps");
    struct snapshot process = {0};
    if (maps.size == 0 || !snapshot_add_proc_maps(scratch, &process, (const char *)maps.data))
        return;
    vector_for_each (mapping, &process.mappings) {
        if (!(mapping->access & MAY_EXECUTE) || !text_starts_with(mapping->path, "/"))
            continue;
        const char *source = mapping->deleted
                                 ? arena_printf(scratch, "/proc/%d/map_files/%lx-%lx", pid,
                                                mapping->start, mapping->end)
                                 : arena_printf(scratch, "/proc/%d/root%s", pid, mapping->path);
        add_file(observer, mapping->path, source, AS_LIBRARY);
    }
}

static uint64_t file_key(const struct seen_file *file)
{
    return hash_text(hash_text(file->content_hash, file->path),
                     file->build_id ? file->build_id : "");
}

static uint64_t variable_key(const struct seen_variable *variable)
{
    return hash_text(variable->value_hash, variable->name);
}

void observation_add(struct arena *arena, struct observation *observation,
                     const struct observation *more)
{
    SCRATCH_ARENA(scratch);
    struct observing had = {.arena = &scratch};
    vector_for_each (file, &observation->files)
        is_new(&had, file_key(file));
    vector_for_each (variable, &observation->variables)
        is_new(&had, variable_key(variable));
    vector_for_each (file, &more->files)
        if (observation->files.count < MOST_KEPT && is_new(&had, file_key(file)))
            must_push(arena, &observation->files, *file);
    vector_for_each (file, &more->named)
        if (observation->named.count < MOST_KEPT)
            must_push(arena, &observation->named, *file);
    vector_for_each (variable, &more->variables)
        if (observation->variables.count < MOST_KEPT && is_new(&had, variable_key(variable)))
            must_push(arena, &observation->variables, *variable);
}

// clang-format off
#define R struct seen_file
static const struct shape file_shape = SHAPE("seen_file", R,
    {"path", AT(R, path), .presence = REQUIRED},
    {"program", AT(R, is_program)},
    {"build_id", AT(R, build_id)},
    {"content_hash", AS(R, content_hash, FIELD_ADDRESS)},
    {"soname", AT(R, soname)},
    {"versions", LIST(R, versions)},
    {"changed", AS(R, changed, FIELD_ADDRESS)},
    {"image", AT(R, image)});
#undef R

#define R struct seen_variable
static const struct shape variable_shape = SHAPE("seen_variable", R,
    {"name", AT(R, name), .presence = REQUIRED},
    {"unset", AT(R, unset)},
    {"value_hash", AS(R, value_hash, FIELD_ADDRESS)},
    {"value", AT(R, value)});
#undef R

#define R struct observation
const struct shape observation_shape = SHAPE("observation", R,
    {"files", OBJECTS(R, files, file_shape)},
    {"named", OBJECTS(R, named, file_shape)},
    {"variables", OBJECTS(R, variables, variable_shape)});
