#include "tool/trial/observation.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/unwind/snapshot.h"
#include "tool/dump/live_proc.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"

#include <unistd.h>

enum { MOST_KEPT = 2000 };

static bool is_new(struct observer *observer, uint64_t hash)
{
    return !map_get(&observer->seen, hash) &&
           must(map_put(observer->arena, &observer->seen, hash, observer));
}

// `source` is the path by which we can open what the process calls `path`.
static void add_file(struct observer *observer, const char *path, const char *source,
                     bool is_program)
{
    struct arena *arena = observer->arena;
    if (observer->observation->files.count == MOST_KEPT ||
        !is_new(observer, hash_text(HASH_START, path)))
        return;
    SCRATCH_ARENA(scratch);
    struct seen_file file = {.path = must(arena_strdup(arena, path)), .is_program = is_program};
    const struct elf *elf = elf_open(&scratch, NULL, source, NULL);
    if (elf) {
        struct writer id = writer_to_arena(arena);
        writer_hex(&id, elf_build_id(elf));
        if (id.length)
            file.build_id = writer_text(&id);
        else
            file.content_hash = hash_bytes(HASH_START, elf->bytes.data, elf->bytes.size);
        file.versions = version_strings_find(arena, elf);
    }
    if (elf || is_program) // other files with code in them are a JIT's
        must_push(arena, &observer->observation->files, file);
}

// `entry` is NAME=VALUE.
static void add_variable(struct observer *observer, const char *entry, bool unset)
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

static void add_environment_changes(struct observer *observer, struct arena *scratch,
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

void observer_after_exec(struct observer *observer, int pid)
{
    SCRATCH_ARENA(scratch);
    char path[PATH_LIMIT];
    struct mapping program = {0};
    const char *link = arena_printf(&scratch, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, path, sizeof path);
    if (length > 0 && mapping_set_path(&scratch, &program, path, (size_t)length))
        add_file(observer, program.path, link, true);
    struct bytes environment = proc_read(&scratch, pid, "environ");
    if (length > 0) // or else we may not look, and it only seems empty
        add_environment_changes(observer, &scratch, environment);
}

void observer_before_exit(struct observer *observer, int pid)
{
    SCRATCH_ARENA(scratch);
    struct bytes maps = proc_read(&scratch, pid, "maps");
    struct snapshot process = {0};
    if (maps.size == 0 || !snapshot_add_proc_maps(&scratch, &process, (const char *)maps.data))
        return;
    vector_for_each (mapping, &process.mappings) {
        if (!(mapping->access & MAY_EXECUTE) || !text_starts_with(mapping->path, "/"))
            continue;
        const char *source = mapping->deleted
                                 ? arena_printf(&scratch, "/proc/%d/map_files/%lx-%lx", pid,
                                                mapping->start, mapping->end)
                                 : arena_printf(&scratch, "/proc/%d/root%s", pid, mapping->path);
        add_file(observer, mapping->path, source, false);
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
    struct observer known = {.arena = &scratch};
    vector_for_each (file, &observation->files)
        is_new(&known, file_key(file));
    vector_for_each (variable, &observation->variables)
        is_new(&known, variable_key(variable));
    vector_for_each (file, &more->files)
        if (observation->files.count < MOST_KEPT && is_new(&known, file_key(file)))
            must_push(arena, &observation->files, *file);
    vector_for_each (variable, &more->variables)
        if (observation->variables.count < MOST_KEPT && is_new(&known, variable_key(variable)))
            must_push(arena, &observation->variables, *variable);
}

static void put_file(struct json *json, const struct seen_file *file)
{
    json_begin_object(json, NULL);
    json_put_string(json, "path", file->path);
    json_put_bool(json, "program", file->is_program);
    json_put_string(json, "build_id", file->build_id);
    json_put_address(json, "content_hash", file->content_hash);
    json_put_strings(json, "versions", file->versions.items, file->versions.count);
    json_end_object(json);
}

void observation_put(struct json *json, const char *key, const struct observation *observation)
{
    json_begin_object(json, key);
    json_begin_array(json, "files");
    vector_for_each (file, &observation->files)
        put_file(json, file);
    json_end_array(json);
    json_begin_array(json, "variables");
    vector_for_each (variable, &observation->variables) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", variable->name);
        json_put_bool(json, "unset", variable->unset);
        json_put_address(json, "value_hash", variable->value_hash);
        json_put_string(json, "value", variable->value);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static struct seen_file load_file(struct arena *arena, const json_t *object)
{
    struct seen_file file = {
        .path = field_text(arena, object, "path"),
        .is_program = field_flag(object, "program"),
        .build_id = field_text(arena, object, "build_id"),
        .content_hash = field_address(object, "content_hash"),
    };
    for (struct elements each = field_elements(object, "versions"); elements_next(&each);)
        if (json_is_string(each.value))
            must_push(arena, &file.versions, element_text(arena, each.value));
    return file;
}

struct observation *observation_load(struct arena *arena, const json_t *object)
{
    struct observation *observation = must(arena_new(arena, struct observation));
    for (struct elements each = field_elements(object, "files"); elements_next(&each);) {
        struct seen_file file = load_file(arena, each.value);
        if (file.path)
            must_push(arena, &observation->files, file);
    }
    for (struct elements each = field_elements(object, "variables"); elements_next(&each);) {
        struct seen_variable variable = {
            .name = field_text(arena, each.value, "name"),
            .unset = field_flag(each.value, "unset"),
            .value_hash = field_address(each.value, "value_hash"),
            .value = field_text(arena, each.value, "value"),
        };
        if (variable.name)
            must_push(arena, &observation->variables, variable);
    }
    return observation;
}
