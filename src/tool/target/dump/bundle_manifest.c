// A path is any bytes and JSON is Unicode, so the manifest's texts are escaped with %XX.
#include "engine/base/text.h"
#include "tool/format/load.h"
#include "tool/support/encoding.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/target/dump/bundle.h"

enum { DEBUG_DIR_LIMIT = 256 };

const char *const manifest_package_formats[] = {
    [PACKAGE_DEB] = "deb", [PACKAGE_RPM] = "rpm", [PACKAGE_PACMAN] = "pacman", NULL};

static void validate_origin(void *object)
{
    struct bundle_origin *module = object;
    struct package *package = &module->origin.package;
    package->source = package->source ? package->source : package->name;
    for (unsigned i = 0; manifest_package_formats[i]; i++)
        if (text_equal(module->format, manifest_package_formats[i]))
            package->format = i;
    if (!text_is_one_of(module->format, manifest_package_formats))
        *package = (struct package){0};
}

static void validate_manifest(void *object)
{
    struct bundle *bundle = object;
    bundle->core_time =
        bundle->core_time < 0 ? 0 : (int64_t)min_u64(bundle->core_time, UINT64_C(1) << 37);
    bundle->debug_dirs.count = min_u64(bundle->debug_dirs.count, DEBUG_DIR_LIMIT);
    size_t kept = 0;
    vector_for_each (lookup, &bundle->lookups)
        if (lookup->path && (lookup->name || lookup->problem))
            bundle->lookups.items[kept++] = *lookup;
    bundle->lookups.count = kept;
}

// clang-format off
#define R struct bundle_lookup
static const struct shape lookup_shape = SHAPE("lookup", R,
    {"root", AT(R, root)},
    {"path", AT(R, path), .presence = ALWAYS},
    {"entry", AT(R, name)}, // the name of a file in the bundle, so it is escaped already
    {"problem", AT(R, problem)},
    {"errno", AT(R, code)});
#undef R

#define R struct bundle_answer
static const struct shape answer_shape = SHAPE("answer", R,
    {"for", AT(R, question)},
    {"path", AT(R, answer)});
#undef R

#define R struct bundle_origin
static const struct shape origin_shape = {
    .name = "package", .size = sizeof(R), .validate = validate_origin, .fields = FIELDS(
    {"path", AT(R, path)},
    {"debug_repository", AT(R, origin.has_debug_repository), .presence = ALWAYS},
    {"format", AT(R, format)},
    {"name", AT(R, origin.package.name)},
    {"source", AT(R, origin.package.source)},
    {"version", AT(R, origin.package.version)},
    {"arch", AT(R, origin.package.foreign_arch)})};
#undef R

#define R struct bundle
static const struct shape manifest_shape = {
    .name = "bundle", .format = "inquest-bundle", .version = 1, .size = sizeof(R),
    .validate = validate_manifest, .fields = FIELDS(
    {"tool_version", AT(R, tool_version)},
    {"core", GROUP({"name", AT(R, core_name)},
                   {"time", AT(R, core_time), .presence = ALWAYS},
                   {"damage", AT(R, core_damage)})},
    {"machine", GROUP({"os", AT(R, os)}, {"kernel", AT(R, kernel)}, {"cpu", AT(R, cpu)})},
    {"options", GROUP({"exe", AT(R, exe)},
                      {"sysroot", AT(R, sysroot)},
                      {"perf_map", AT(R, perf_map)},
                      {"debug_dirs", LIST(R, debug_dirs), .presence = ALWAYS})},
    {"lookups", OBJECTS(R, lookups, lookup_shape), .presence = ALWAYS},
    {"downloads", OBJECTS(R, downloads, answer_shape), .presence = ALWAYS},
    {"real_paths", OBJECTS(R, real_paths, answer_shape), .presence = ALWAYS},
    {"packages", OBJECTS(R, origins, origin_shape), .presence = ALWAYS})};
// clang-format on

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

// Puts each text of an object through `recode`. Its vectors are copied first.
static void recode_texts(struct arena *arena, const struct shape *shape, void *object,
                         const char *recode(struct arena *arena, const char *text))
{
    shape_for_each (field, shape) {
        char *member = (char *)object + field->offset;
        struct field_vector all = {.items = member, .count = !text_equal(field->key, "entry")};
        if (field->is_vector) {
            memcpy(&all, member, sizeof all);
            all.capacity = all.count;
            all.items =
                all.count ? must(arena_copy(arena, all.items, all.count * field->size)) : NULL;
            memcpy(member, &all, sizeof all);
        }
        for (size_t i = 0; i < all.count; i++) {
            void *value = all.items + i * field->size;
            const struct message **message = value;
            if (field->type == FIELD_OBJECT)
                recode_texts(arena, field->shape, value, recode);
            else if (field->type == FIELD_TEXT)
                *(const char **)value = recode(arena, *(const char **)value);
            else if (field->type == FIELD_MESSAGE && message_is_saved_text(*message))
                *message =
                    message_of_saved_text(arena, recode(arena, message_text(arena, *message)));
        }
    }
}

void manifest_write(struct writer *out, const struct bundle *bundle)
{
    SCRATCH_ARENA(scratch);
    struct bundle escaped = *bundle;
    recode_texts(&scratch, &manifest_shape, &escaped, bundle_escape);
    fields_put(&(struct json){.out = out, .indented_levels = 2}, NULL, &manifest_shape, &escaped);
}

bool manifest_read(struct arena *arena, struct bytes text, struct bundle *out, struct error *err)
{
    json_error_t problem;
    json_t *manifest = json_loadb(text.size ? (const char *)text.data : "", text.size, 0, &problem);
    if (!manifest)
        return FAIL(err, "manifest-damaged",
                    "its manifest is damaged at line {line:number}: {jansson:text}", problem.line,
                    problem.text);
    bool is_later = field_count(manifest, "version") > manifest_shape.version;
    struct bundle *loaded = document_load(arena, &manifest_shape, manifest, err);
    json_decref(manifest);
    if (!loaded)
        return is_later
                   ? FAIL(err, "manifest-later", "{cause:message}; use a newer one", err->cause)
                   : FAIL(err, "manifest-foreign", "its manifest is not that of a bundle");
    recode_texts(arena, &manifest_shape, loaded, percent_decode);
    loaded->files = out->files;
    loaded->core_fd = out->core_fd;
    *out = *loaded;
    return true;
}
