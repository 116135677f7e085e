// The fields of a process whose safety depends on others: on a frame's module, or a crash's kind.
#include "engine/base/text.h"
#include "engine/module/label.h"
#include "tool/format/load.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"

enum { BUILD_ID_DIGITS = 8 };

static const json_t *module_of(const struct redactor *r, const json_t *frame)
{
    const json_t *index = json_object_get(frame, "module_index");
    const json_t *modules = json_object_get(r->process, "modules");
    return json_is_integer(index) ? json_array_get(modules, json_integer_value(index)) : NULL;
}

static const char *module_name(struct redactor *r, const json_t *module)
{
    const char *path = field_string(module, "path"), *id = field_string(module, "build_id");
    if (path && (r->level != REDACT_NAMES || file_is_public(r, path)))
        return path_base_name(path);
    if (id && strspn(id, "0123456789abcdef") >= BUILD_ID_DIGITS)
        return arena_printf(r->arena, "module-%.*s", BUILD_ID_DIGITS, id);
    return "module";
}

// A runtime's frame is the user's code, whichever file it runs in.
static bool frame_is_visible(struct redactor *r, const json_t *frame)
{
    return r->level != REDACT_NAMES ||
           (!json_object_get(frame, "runtime") &&
            file_is_public(r, field_string(module_of(r, frame), "path")));
}

static const char *frame_function(struct redactor *r, const json_t *frame, const char *name)
{
    if (!name || !frame_is_visible(r, frame))
        return NULL;
    return (json_object_get(frame, "runtime") ? bare_label : bare_name)(r->arena, name);
}

static void list_visible(struct redactor *r, const json_t *value)
{
    for (struct elements each = field_elements(value, "frames"); elements_next(&each);) {
        const char *name = field_string(each.value, "function");
        if (!name)
            continue;
        dom_set(r->visible, name, dom_text(frame_function(r, each.value, name)));
        // A finding names a function as the stack does.
        name = field_string(each.value, "label") ?: name;
        const char *kept = frame_function(r, each.value, name);
        if (kept)
            dom_set(r->visible, label_of_name(r->arena, name, LABEL_SHORT),
                    dom_text(label_of_name(r->arena, kept, LABEL_SHORT)));
    }
    for (struct members each = {value}; members_next(&each);)
        if (!text_equal(each.key, "frames"))
            list_visible(r, each.value);
    for (struct elements each = {value}; elements_next(&each);)
        list_visible(r, each.value);
}

json_t *keep_process(struct redactor *r, const json_t *value, const struct field *field)
{
    r->process = value;
    r->visible = must(json_object());
    list_visible(r, value);
    for (struct elements each = field_elements(value, "modules"); elements_next(&each);) {
        const char *path = field_string(each.value, "path");
        if (path)
            dom_set(r->visible, path_base_name(path), dom_text(module_name(r, each.value)));
    }
    json_t *kept = keep_by_type(r, value, field);
    dom_sign(r->arena, kept);
    json_decref(r->visible);
    r->process = r->visible = NULL;
    return kept;
}

// A process can call itself anything, so it goes by its program's file.
static const char *program_name(struct redactor *r)
{
    const char *name = field_string(r->process, "name");
    const json_t *program = NULL;
    for (struct elements each = field_elements(r->process, "modules"); elements_next(&each);) {
        const char *path = field_string(each.value, "path"),
                   *file = path ? path_base_name(path) : "[";
        if (text_equal(name, file))
            return module_name(r, each.value);
        if (!program && file[0] != '[' && !strstr(file, ".so"))
            program = each.value;
    }
    if (program)
        return module_name(r, program);
    const char *kind = field_string(json_object_get(r->process, "crash"), "kind");
    bool never_ran = text_equal(kind, crash_kind_id(CRASH_LOAD_FAILURE));
    return name && never_ran && r->level != REDACT_NAMES ? path_base_name(name) : NULL;
}

json_t *keep_program_name(struct redactor *r, const json_t *value, const struct field *field)
{
    return dom_text(program_name(r));
}

json_t *keep_program_command(struct redactor *r, const json_t *value, const struct field *field)
{
    json_t *words = must(json_array());
    const char *program = program_name(r);
    dom_append(words, dom_text(program));
    if (program && json_array_size(value) > 1)
        dom_append(words, dom_text(HIDDEN));
    return words;
}

// A larger address may be data that was taken for a pointer.
json_t *keep_null_address(struct redactor *r, const json_t *value, const struct field *field)
{
    return field_address(r->object, "address") < PAGE ? keep_hex(r, value, field) : NULL;
}

bool is_about_public_module(struct redactor *r)
{
    return file_is_public(r, field_string(module_of(r, r->object), "path"));
}

json_t *keep_module_path(struct redactor *r, const json_t *value, const struct field *field)
{
    return dom_text(module_name(r, r->object));
}

// Where a module was loaded tells the layout of a process that may still run, and of its siblings.
json_t *keep_module_base(struct redactor *r, const json_t *value, const struct field *field)
{
    return dom_text("0x0");
}

// So it is the offset. Outside any module, it may be what overwrote a return address.
json_t *keep_frame_address(struct redactor *r, const json_t *value, const struct field *field)
{
    if (text_equal(json_string_value(value), "0x0"))
        return keep_hex(r, value, field);
    return module_of(r, r->object) ? keep_hex(r, json_object_get(r->object, "offset"), field)
                                   : NULL;
}

json_t *keep_frame_function(struct redactor *r, const json_t *value, const struct field *field)
{
    return dom_text(frame_function(r, r->object, json_string_value(value)));
}

json_t *keep_frame_file(struct redactor *r, const json_t *value, const struct field *field)
{
    const char *path = json_string_value(value);
    return path && frame_is_visible(r, r->object) ? dom_text(source_name(r->arena, path)) : NULL;
}

json_t *keep_frame_detail(struct redactor *r, const json_t *value, const struct field *field)
{
    return frame_is_visible(r, r->object) ? keep_by_type(r, value, field) : NULL;
}

static const json_t *example_process(const struct redactor *r)
{
    return json_array_get(json_object_get(r->example, "processes"), 0);
}

json_t *keep_group_program(struct redactor *r, const json_t *value, const struct field *field)
{
    return dom_text(field_string(example_process(r), "name"));
}

static const struct report_frame *example_frame(struct redactor *r, struct arena *arena)
{
    static const struct report_frame none;
    return report_own_frame(fields_load(arena, &report_process_shape, example_process(r))) ?: &none;
}

json_t *keep_group_function(struct redactor *r, const json_t *value, const struct field *field)
{
    SCRATCH_ARENA(scratch);
    return dom_text(example_frame(r, &scratch)->function);
}

json_t *keep_group_label(struct redactor *r, const json_t *value, const struct field *field)
{
    SCRATCH_ARENA(scratch);
    return dom_text(example_frame(r, &scratch)->label);
}
