// The fields of a process whose safety depends on others: on a frame's module, or a crash's kind.
#include "engine/base/text.h"
#include "tool/share/load.h"
#include "tool/share/redact/redactor.h"
#include "tool/support/must.h"

// A larger address may be data that was taken for a pointer.
enum { NULL_PAGE = 4096, BUILD_ID_DIGITS = 8 };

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
        if (name)
            tree_set(r->visible, name, tree_text(frame_function(r, each.value, name)));
    }
    for (struct members each = {value}; members_next(&each);)
        if (!text_equal(each.key, "frames"))
            list_visible(r, each.value);
    for (struct elements each = {value}; elements_next(&each);)
        list_visible(r, each.value);
}

json_t *keep_process(struct redactor *r, const json_t *value, const struct rule *rule)
{
    r->process = value;
    r->visible = must(json_object());
    list_visible(r, value);
    for (struct elements each = field_elements(value, "modules"); elements_next(&each);) {
        const char *path = field_string(each.value, "path");
        if (path)
            tree_set(r->visible, path_base_name(path), tree_text(module_name(r, each.value)));
    }
    json_t *kept = keep_object(r, value, rule);
    tree_sign(r->arena, kept);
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
    bool never_ran = crash_kind_named(kind) == CRASH_LOAD_FAILURE;
    return name && never_ran && r->level != REDACT_NAMES ? path_base_name(name) : NULL;
}

json_t *keep_program_name(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return tree_text(program_name(r));
}

json_t *keep_program_command(struct redactor *r, const json_t *value, const struct rule *rule)
{
    json_t *words = must(json_array());
    const char *program = program_name(r);
    tree_append(words, tree_text(program));
    if (program && json_array_size(value) > 1)
        tree_append(words, tree_text(HIDDEN));
    return words;
}

json_t *keep_fault_address(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return field_address(r->object, "address") < NULL_PAGE ? keep_hex(r, value, rule) : NULL;
}

// "std::out_of_range: its message" or "Oops, which holds the text ...".
static const char *exception_type(struct redactor *r, const char *summary)
{
    const char *colon = strstr(summary, ": "), *text = strstr(summary, ", which holds");
    const char *end = colon && (!text || colon < text) ? colon : text;
    const char *type =
        must(arena_strndup(r->arena, summary, end ? (size_t)(end - summary) : SIZE_MAX));
    static const char standard[] =
        "std::@(logic|domain|length|runtime|range|overflow|underflow|system|future|regex|format)_"
        "error "
        "std::@(exception|invalid_argument|out_of_range|filesystem::__cxx11::filesystem_error)"
        " std::bad_@(alloc|array_new_length|cast|typeid|exception|function_call|weak_ptr|any_cast|"
        "optional_access|variant_access)";
    type = strchr(type, '/') ? type : bare_name(r->arena, type);
    bool is_name =
        !strpbrk(type, " \"'/") && (r->level != REDACT_NAMES || text_is_like(type, standard));
    return !is_name ? NULL : end ? arena_printf(r->arena, "%s: " HIDDEN, type) : type;
}

// The program wrote some kinds' summaries itself, and those could look like anything.
json_t *keep_crash_summary(struct redactor *r, const json_t *value, const struct rule *rule)
{
    enum crash_kind kind = crash_kind_named(field_string(r->object, "kind"));
    const char *summary = json_string_value(value);
    const char *safe = !summary                           ? NULL
                       : kind == CRASH_ASSERTION          ? "an assertion failed"
                       : kind == CRASH_PANIC              ? "it panicked"
                       : kind == CRASH_MATCHED_OUTPUT     ? NULL
                       : kind == CRASH_UNCAUGHT_EXCEPTION ? exception_type(r, summary)
                                                          : safe_sentence(r, summary);
    return tree_text(safe ? safe : crash_kind_title(kind));
}

json_t *keep_remedy(struct redactor *r, const json_t *value, const struct rule *rule)
{
    r->may_name_package = file_is_public(r, field_string(module_of(r, r->object), "path"));
    json_t *kept = keep_sentence(r, value, rule);
    r->may_name_package = false;
    return kept;
}

json_t *keep_module_path(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return tree_text(module_name(r, r->object));
}

// Where a module was loaded tells the layout of a process that may still run, and of its siblings.
json_t *keep_module_base(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return tree_text("0x0");
}

// So it is the offset. Outside any module, it may be what overwrote a return address.
json_t *keep_frame_address(struct redactor *r, const json_t *value, const struct rule *rule)
{
    if (text_equal(json_string_value(value), "0x0"))
        return keep_hex(r, value, rule);
    return module_of(r, r->object) ? keep_hex(r, json_object_get(r->object, "offset"), rule) : NULL;
}

json_t *keep_frame_function(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return tree_text(frame_function(r, r->object, json_string_value(value)));
}

json_t *keep_frame_file(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *path = json_string_value(value);
    return path && frame_is_visible(r, r->object) ? tree_text(source_name(r->arena, path)) : NULL;
}

json_t *keep_frame_number(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return frame_is_visible(r, r->object) ? keep_number(r, value, rule) : NULL;
}

json_t *keep_frame_arguments(struct redactor *r, const json_t *value, const struct rule *rule)
{
    json_t *kept = frame_is_visible(r, r->object) ? must(json_array()) : NULL;
    for (struct elements each = {kept ? value : NULL}; elements_next(&each);) {
        json_t *argument = must(json_object());
        tree_set(argument, "name", tree_text(field_string(each.value, "name")));
        tree_append(kept, argument);
    }
    return kept;
}

json_t *keep_group_summary(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *summary = json_object_get(r->object, "result") // tries that did not crash
                              ? safe_sentence(r, json_string_value(value))
                              : field_string(tree_first_crash(r->example), "summary");
    return tree_text(summary ? summary : HIDDEN);
}

static const json_t *example_process(const struct redactor *r)
{
    return json_array_get(json_object_get(r->example, "processes"), 0);
}

json_t *keep_group_program(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return tree_text(field_string(example_process(r), "name"));
}

json_t *keep_group_function(struct redactor *r, const json_t *value, const struct rule *rule)
{
    SCRATCH_ARENA(scratch);
    const struct report_frame *own =
        report_own_frame(report_load_process(&scratch, example_process(r)));
    return own ? tree_text(own->function) : NULL;
}
