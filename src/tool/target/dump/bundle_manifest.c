// A path is any bytes and JSON is Unicode, so every text in the manifest is escaped with %XX.
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/target/dump/bundle.h"

#include <ctype.h>
#include <stdlib.h>

#define FORMAT "inquest-bundle"
enum { VERSION = 1, DEBUG_DIR_LIMIT = 256 };

static const char *const package_formats[] = {
    [PACKAGE_DEB] = "deb", [PACKAGE_RPM] = "rpm", [PACKAGE_PACMAN] = "pacman"};

const char *bundle_escape(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    struct writer out = writer_to_arena(arena);
    for (; *text; text++) {
        if (*text < ' ' || *text > '~' || *text == '%')
            writer_printf(&out, "%%%02x", (unsigned char)*text);
        else
            writer_put(&out, text, 1);
    }
    must(!out.error);
    return writer_text(&out);
}

static const char *unescape(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    char *plain = must(arena_alloc(arena, strlen(text) + 1)), *end = plain;
    for (; *text; text++) {
        *end++ = *text;
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            end[-1] = (char)strtol((char[]){text[1], text[2], 0}, NULL, 16);
            text += 2;
        }
    }
    return plain;
}

static void put(struct json *json, const char *key, const char *text)
{
    SCRATCH_ARENA(scratch);
    json_put_string(json, key, bundle_escape(&scratch, text));
}

static const char *get(struct arena *arena, const json_t *object, const char *key)
{
    return unescape(arena, json_string_value(json_object_get(object, key)));
}

static void put_answers(struct json *json, const char *key, const bundle_answers *answers)
{
    json_begin_array(json, key);
    vector_for_each (answer, answers) {
        json_begin_object(json, NULL);
        put(json, "for", answer->question);
        put(json, "path", answer->answer);
        json_end_object(json);
    }
    json_end_array(json);
}

static bundle_answers get_answers(struct arena *arena, const json_t *object, const char *key)
{
    bundle_answers answers = {0};
    for (struct elements each = field_elements(object, key); elements_next(&each);)
        must_push(
            arena, &answers,
            (struct bundle_answer){get(arena, each.value, "for"), get(arena, each.value, "path")});
    return answers;
}

static void put_lookup(struct json *json, const struct bundle_lookup *lookup)
{
    json_begin_object(json, NULL);
    put(json, "root", lookup->root);
    put(json, "path", lookup->path);
    json_put_string(json, "entry", lookup->name);
    put(json, "problem", lookup->problem);
    if (lookup->code)
        json_put_integer(json, "errno", lookup->code);
    json_end_object(json);
}

static void get_lookup(struct arena *arena, const json_t *object, struct bundle *bundle)
{
    struct bundle_lookup lookup = {
        .root = get(arena, object, "root"),
        .path = get(arena, object, "path"),
        .name = field_text(arena, object, "entry"),
        .problem = get(arena, object, "problem"),
        .code = (int)min_u64(field_count(object, "errno"), INT16_MAX),
    };
    if (lookup.path && (lookup.name || lookup.problem))
        must_push(arena, &bundle->lookups, lookup);
}

static void put_origin(struct json *json, const struct bundle_origin *module)
{
    const struct package *package = &module->origin.package;
    json_begin_object(json, NULL);
    put(json, "path", module->path);
    json_put_bool(json, "debug_repository", module->origin.has_debug_repository);
    if (package->name) {
        put(json, "format", package_formats[package->format]);
        put(json, "name", package->name);
        put(json, "source", package->source);
        put(json, "version", package->version);
        put(json, "arch", package->foreign_arch);
    }
    json_end_object(json);
}

static void get_origin(struct arena *arena, const json_t *object, struct bundle *bundle)
{
    struct bundle_origin module = {.path = get(arena, object, "path")};
    module.origin.has_debug_repository = field_flag(object, "debug_repository");
    const char *name = get(arena, object, "name"), *source = get(arena, object, "source");
    for (size_t i = 0; i < COUNT(package_formats); i++)
        if (text_equal(get(arena, object, "format"), package_formats[i]))
            module.origin.package = (struct package){
                .format = (enum package_format)i,
                .name = name,
                .source = source ? source : name,
                .version = get(arena, object, "version"),
                .foreign_arch = get(arena, object, "arch"),
            };
    must_push(arena, &bundle->origins, module);
}

static void put_setting(struct json *json, const struct bundle *bundle)
{
    json_begin_object(json, "core");
    put(json, "name", bundle->core_name);
    json_put_integer(json, "time", bundle->core_time);
    put(json, "damage", bundle->core_damage);
    json_end_object(json);
    json_begin_object(json, "machine");
    put(json, "os", bundle->os);
    put(json, "kernel", bundle->kernel);
    put(json, "cpu", bundle->cpu);
    json_end_object(json);
    json_begin_object(json, "options");
    put(json, "exe", bundle->exe);
    put(json, "sysroot", bundle->sysroot);
    put(json, "perf_map", bundle->perf_map);
    json_begin_array(json, "debug_dirs");
    vector_for_each (folder, &bundle->debug_dirs)
        put(json, NULL, *folder);
    json_end_array(json);
    json_end_object(json);
}

static void get_setting(struct arena *arena, const json_t *manifest, struct bundle *bundle)
{
    const json_t *core = json_object_get(manifest, "core");
    const json_t *machine = json_object_get(manifest, "machine");
    const json_t *options = json_object_get(manifest, "options");
    bundle->core_name = get(arena, core, "name");
    bundle->core_time = (int64_t)min_u64(field_count(core, "time"), UINT64_C(1) << 37);
    bundle->core_damage = get(arena, core, "damage");
    bundle->os = get(arena, machine, "os");
    bundle->kernel = get(arena, machine, "kernel");
    bundle->cpu = get(arena, machine, "cpu");
    bundle->exe = get(arena, options, "exe");
    bundle->sysroot = get(arena, options, "sysroot");
    bundle->perf_map = get(arena, options, "perf_map");
    for (struct elements each = field_elements(options, "debug_dirs"); elements_next(&each);)
        if (json_is_string(each.value) && bundle->debug_dirs.count < DEBUG_DIR_LIMIT)
            must_push(arena, &bundle->debug_dirs, unescape(arena, json_string_value(each.value)));
}

void manifest_write(struct writer *out, const struct bundle *bundle)
{
    struct json json = {.out = out, .indented_levels = 2};
    json_begin_object(&json, NULL);
    put(&json, "format", FORMAT);
    json_put_integer(&json, "version", VERSION);
    put(&json, "tool_version", INQUEST_VERSION);
    put_setting(&json, bundle);
    json_begin_array(&json, "lookups");
    vector_for_each (lookup, &bundle->lookups)
        put_lookup(&json, lookup);
    json_end_array(&json);
    put_answers(&json, "downloads", &bundle->downloads);
    put_answers(&json, "real_paths", &bundle->real_paths);
    json_begin_array(&json, "packages");
    vector_for_each (module, &bundle->origins)
        put_origin(&json, module);
    json_end_array(&json);
    json_end_object(&json);
}

static bool read_document(struct arena *arena, const json_t *manifest, struct bundle *out,
                          struct error *err)
{
    uint64_t version = field_count(manifest, "version");
    if (!text_equal(get(arena, manifest, "format"), FORMAT) || version == 0)
        return error_set(err, "its manifest is not that of a bundle");
    if (version > VERSION)
        return error_set(err, "it is of version %lu, and this inquest reads %d; use a newer one",
                         version, VERSION);
    get_setting(arena, manifest, out);
    for (struct elements each = field_elements(manifest, "lookups"); elements_next(&each);)
        get_lookup(arena, each.value, out);
    out->downloads = get_answers(arena, manifest, "downloads");
    out->real_paths = get_answers(arena, manifest, "real_paths");
    for (struct elements each = field_elements(manifest, "packages"); elements_next(&each);)
        get_origin(arena, each.value, out);
    return true;
}

bool manifest_read(struct arena *arena, struct bytes text, struct bundle *out, struct error *err)
{
    json_error_t problem;
    json_t *manifest = json_loadb(text.size ? (const char *)text.data : "", text.size, 0, &problem);
    if (!manifest)
        return error_set(err, "its manifest is damaged at line %d: %s", problem.line, problem.text);
    bool is_read = read_document(arena, manifest, out, err);
    json_decref(manifest);
    return is_read;
}
