#include "library/generated.h"

#include "engine/jit/object.h"
#include "engine/jit/rules.h"
#include "inquest.h"
#include "library/code_list.h"
#include "library/host.h"
#include "library/options.h"
#include "library/pool.h"

_Static_assert(sizeof(struct inquest_line) == sizeof(struct registry_line), "lines are copied");

// What a registration brings, before it is copied.
struct parts {
    struct bytes file, lines, stack_map, eh_frame, object;
    struct bytes object_eh_frame; // lies within `object`
    uint64_t eh_frame_origin;
    range_table sections;
};

static struct registry_span append(uint8_t **at, struct bytes bytes)
{
    struct registry_span span = {(uintptr_t)*at, bytes.size};
    if (bytes.size)
        memcpy(*at, bytes.data, bytes.size);
    *at += align_up(bytes.size, 8);
    return span;
}

static struct bytes bytes_of_table(const range_table *table)
{
    return (struct bytes){(const uint8_t *)table->items, table->count * sizeof *table->items};
}

static range_table append_table(uint8_t **at, const range_table *table)
{
    return (range_table){(struct range *)append(at, bytes_of_table(table)).address, table->count};
}

static struct code_details *copy_details(const struct parts *parts, const range_table *functions)
{
    const struct bytes all[] = {parts->file,
                                parts->lines,
                                parts->stack_map,
                                parts->eh_frame,
                                parts->object,
                                bytes_of_table(functions),
                                bytes_of_table(&parts->sections)};
    size_t size = sizeof(struct code_details);
    for (size_t i = 0; i < COUNT(all); i++)
        size += align_up(all[i].size, 8);
    struct code_details *details = pool_alloc(size);
    if (!details)
        return NULL;
    uint8_t *at = (uint8_t *)(details + 1);
    struct registry_details *shared = &details->shared;
    details->size = size;
    details->functions = append_table(&at, functions);
    details->sections = append_table(&at, &parts->sections);
    shared->file = append(&at, parts->file);
    shared->lines = append(&at, parts->lines);
    shared->stack_map = append(&at, parts->stack_map);
    shared->eh_frame = append(&at, parts->eh_frame);
    shared->object = append(&at, parts->object);
    shared->eh_frame_origin = parts->eh_frame_origin;
    if (parts->object_eh_frame.size)
        shared->eh_frame = (struct registry_span){
            shared->object.address + (uint64_t)(parts->object_eh_frame.data - parts->object.data),
            parts->object_eh_frame.size};
    return details;
}

static const struct code_details *details_of(const struct registry_node *node)
{
    return (const struct code_details *)node->details;
}

static bool is_sound(const struct inquest_code *code)
{
    uint64_t start = (uintptr_t)code->start;
    if (!start || !code->length || code->length > UINT32_MAX || start + code->length < start ||
        (code->line_count && !code->lines) || code->line_count > OBJECT_SIZE_LIMIT / 8 ||
        (code->eh_frame_size && !code->eh_frame) || code->eh_frame_size > OBJECT_SIZE_LIMIT ||
        (code->stack_map_size && !code->stack_map) || code->stack_map_size > OBJECT_SIZE_LIMIT)
        return false;
    for (size_t i = 1; i < code->line_count; i++)
        if (code->lines[i].offset < code->lines[i - 1].offset)
            return false;
    return true;
}

int inquest_register_code(const struct inquest_code *code)
{
    KEEP_ERRNO;
    SCRATCH_ARENA(scratch);
    struct inquest_code copy;
    int error = options_copy(&copy, sizeof copy, code);
    if (error || !is_sound(&copy))
        return error ? error : EINVAL;
    const struct parts parts = {
        .file = {(const uint8_t *)copy.file, copy.file ? strlen(copy.file) : 0},
        .lines = {(const uint8_t *)copy.lines, copy.line_count * sizeof *copy.lines},
        .stack_map = {copy.stack_map, copy.stack_map_size},
        .eh_frame = {copy.eh_frame, copy.eh_frame_size},
        .eh_frame_origin = (uintptr_t)copy.eh_frame,
    };
    struct cfi_table rules = rules_table(&scratch, parts.eh_frame, parts.eh_frame_origin);
    const range_table *functions = cfi_functions(&rules);
    bool has_details = copy.file || copy.line_count || copy.stack_map_size || copy.eh_frame_size;

    code_list_lock();
    struct code_details *details = has_details ? copy_details(&parts, functions) : NULL;
    error = has_details && !details ? ENOMEM
                                    : code_list_insert((uintptr_t)copy.start, (uint32_t)copy.length,
                                                       copy.name, copy.cookie, details);
    if (error && details)
        pool_free(details, details->size);
    code_list_unlock();
    return error;
}

int inquest_unregister_code(const void *start)
{
    KEEP_ERRNO;
    code_list_lock();
    const struct registry_node *node = code_list_find((uintptr_t)start);
    const struct code_details *details = node ? details_of(node) : NULL;
    bool found = node && node->start == (uintptr_t)start && !(details && details->sections.count);
    if (found)
        code_list_remove(node);
    if (found && details)
        code_list_retire(details, details->size);
    code_list_unlock();
    return found ? 0 : ENOENT;
}

static int take_apart(struct arena *scratch, const void *given, size_t size, struct parts *out)
{
    uint8_t *copy = arena_copy(scratch, given, size);
    const struct elf *elf = copy ? object_link(scratch, copy, size) : NULL;
    if (!elf || elf->machine != arch_of_host()->elf_machine)
        return copy ? ENOEXEC : ENOMEM;
    const struct elf_section *eh_frame = elf_find_section(elf, ".eh_frame");
    *out = (struct parts){
        .object = elf->bytes,
        .object_eh_frame = elf_section_bytes(elf, eh_frame),
        .eh_frame_origin = eh_frame ? eh_frame->address : 0,
    };
    for (const struct elf_section *s = elf->sections; s < elf->sections + elf->section_count; s++)
        if (object_section_is_code(s->flags, s->address, s->size) && s->size <= UINT32_MAX &&
            !range_table_add(scratch, &out->sections, s->address, s->address + s->size, 0))
            return ENOMEM;
    return out->sections.count ? 0 : ENOEXEC;
}

static void remove_object(const struct code_details *details)
{
    vector_for_each (section, &details->sections) {
        const struct registry_node *node = code_list_find(section->start);
        if (node && details_of(node) == details)
            code_list_remove(node);
    }
    code_list_retire(details, details->size);
}

int inquest_register_object(const void *elf, size_t size, void *cookie)
{
    KEEP_ERRNO;
    SCRATCH_ARENA(scratch);
    struct parts parts;
    int error = !elf || size > OBJECT_SIZE_LIMIT ? EINVAL : take_apart(&scratch, elf, size, &parts);
    if (error)
        return error;
    struct cfi_table rules = rules_table(&scratch, parts.object_eh_frame, parts.eh_frame_origin);
    const range_table *functions = cfi_functions(&rules);

    code_list_lock();
    const struct code_details *details = copy_details(&parts, functions);
    error = details ? 0 : ENOMEM;
    vector_for_each (section, &parts.sections)
        if (!error)
            error = code_list_insert(section->start, (uint32_t)(section->end - section->start),
                                     NULL, cookie, details);
    if (error && details)
        remove_object(details);
    code_list_unlock();
    return error;
}

int inquest_unregister_object(const void *code)
{
    KEEP_ERRNO;
    code_list_lock();
    const struct registry_node *node = code_list_find((uintptr_t)code);
    bool found = node && node->details && details_of(node)->sections.count;
    if (found)
        remove_object(details_of(node));
    code_list_unlock();
    return found ? 0 : ENOENT;
}

static bool find_row(const struct registry_node *node, struct memory *memory,
                     const struct frame *frame, struct cfi_row *out)
{
    const struct code_details *details = details_of(node);
    if (details) {
        struct registry_span span = details->shared.eh_frame;
        struct cfi_table rules =
            rules_table(NULL, (struct bytes){(const uint8_t *)span.address, span.size},
                        details->shared.eh_frame_origin);
        rules.index = details->functions;
        rules.indexed = true;
        if (cfi_find_row(&rules, frame_lookup_address(frame), out))
            return true;
    }
    return !(details && details->sections.count) &&
           rules_from_prologue(arch_of_host(), memory, node->start, frame->pc, NULL, out);
}

enum stop_reason generated_step(struct memory *memory, struct frame *frame, struct frame *caller,
                                union packed_rule *rule)
{
    struct cfi_row row;
    enum stop_reason stop = STOP_NO_RULES;
    unsigned ticket = code_list_enter();
    const struct registry_node *node = code_list_find(frame_lookup_address(frame));
    if (node && find_row(node, memory, frame, &row)) {
        stop = walk_step_by_row(arch_of_host(), memory, &row, frame, caller);
        *rule = packed_rule_from_row(&row);
    }
    code_list_leave(ticket);
    return stop;
}
