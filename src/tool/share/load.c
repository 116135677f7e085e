#include "tool/share/load.h"

#include "engine/base/text.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"

#include <limits.h>

static int field_int(const json_t *object, const char *key)
{
    return (int)min_u64(field_count(object, key), INT_MAX);
}

// -1, which is NO_MODULE and NO_FRAME, unless it is below `count`.
static int field_index(const json_t *object, const char *key, size_t count)
{
    const json_t *value = json_object_get(object, key);
    json_int_t index = json_is_integer(value) ? json_integer_value(value) : -1;
    return index >= 0 && (uint64_t)index < min_u64(count, INT_MAX) ? (int)index : -1;
}

// For a field that renderers count on.
static const char *field_text_or_empty(struct arena *arena, const json_t *object, const char *key)
{
    const char *text = field_text(arena, object, key);
    return text ? text : "";
}

#define load_texts(arena, vector, object, key)                                                     \
    for (struct elements each = field_elements(object, key); elements_next(&each);)                \
        if (json_is_string(each.value))                                                            \
    must_push(arena, vector, element_text(arena, each.value))

static report_values load_values(struct arena *arena, const json_t *object, const char *key)
{
    report_values values = {0};
    for (struct elements each = field_elements(object, key); elements_next(&each);)
        must_push(arena, &values,
                  (struct report_value){field_text_or_empty(arena, each.value, "name"),
                                        field_text(arena, each.value, "value"),
                                        field_flag(each.value, "uncertain")});
    return values;
}

static struct report_frame load_frame(struct arena *arena, const json_t *object,
                                      size_t module_count)
{
    return (struct report_frame){
        .address = field_address(object, "address"),
        .offset = field_address(object, "offset"),
        .module_index = field_index(object, "module_index", module_count),
        .return_address = field_flag(object, "return_address"),
        .lacks_address = !json_object_get(object, "address"),
        .inlined = field_flag(object, "inlined"),
        .signal_handler = field_flag(object, "signal_handler"),
        .unverified = field_flag(object, "unverified"),
        .line_uncertain = field_flag(object, "line_uncertain"),
        .function = field_text(arena, object, "function"),
        .merged_with = field_text(arena, object, "merged_with"),
        .runtime = field_text(arena, object, "runtime"),
        .mode = field_text(arena, object, "mode"),
        .file = field_text(arena, object, "file"),
        .line = (unsigned)field_int(object, "line"),
        .column = (unsigned)field_int(object, "column"),
        .trust = field_text(arena, object, "trust"),
        .args = load_values(arena, object, "args"),
        .locals = load_values(arena, object, "locals"),
    };
}

// Cycles lie within the frames, in order, and do not overlap.
static void load_cycles(struct arena *arena, const json_t *object, struct report_thread *thread)
{
    size_t free_from = 0;
    for (struct elements each = field_elements(object, "cycles"); elements_next(&each);) {
        struct report_cycle cycle = {field_int(each.value, "start"),
                                     field_int(each.value, "length"),
                                     field_int(each.value, "count")};
        if (cycle.start >= free_from && cycle.length > 0 && cycle.count > 0 &&
            cycle.start + cycle.length <= thread->frames.count) {
            must_push(arena, &thread->cycles, cycle);
            free_from = cycle.start + cycle.length;
        }
    }
}

struct report_thread report_load_thread(struct arena *arena, const json_t *object,
                                        size_t module_count)
{
    const json_t *omitted = json_object_get(object, "omitted");
    struct report_thread thread = {
        .id = field_int(object, "id"),
        .name = field_text(arena, object, "name"),
        .stop_reason = field_text(arena, object, "stop_reason"),
        .waits_for = field_text(arena, object, "waits_for"),
        .omitted_count = field_count(omitted, "count"),
        .registers = load_values(arena, object, "registers"),
    };
    for (struct elements each = field_elements(object, "frames"); elements_next(&each);)
        must_push(arena, &thread.frames, load_frame(arena, each.value, module_count));
    thread.omitted_at = min_u64(field_count(omitted, "at"), thread.frames.count);
    load_cycles(arena, object, &thread);
    return thread;
}

enum crash_kind crash_kind_named(const char *id)
{
#define X(constant, name, title)                                                                   \
    if (text_equal(id, name))                                                                      \
        return CRASH_##constant;
    CRASH_KINDS(X)
#undef X
    return CRASH_OTHER;
}

static struct report_heap_call *load_heap_call(struct arena *arena, const json_t *object,
                                               size_t module_count)
{
    if (!json_is_object(object))
        return NULL;
    struct report_heap_call *call = must(arena_new(arena, struct report_heap_call));
    call->function = field_text(arena, object, "function");
    call->thread = report_load_thread(arena, object, module_count);
    call->thread.id = field_int(object, "thread");
    return call;
}

static struct report_block *load_block(struct arena *arena, const json_t *object,
                                       size_t module_count)
{
    if (!json_is_object(object))
        return NULL;
    struct report_block *block = must(arena_new(arena, struct report_block));
    *block = (struct report_block){
        .address = field_address(object, "address"),
        .size = field_count(object, "size"),
        .has_size = json_is_integer(json_object_get(object, "size")),
        .access = field_text(arena, object, "access"),
        .access_size = field_count(object, "access_size"),
        .offset = json_integer_value(json_object_get(object, "offset")),
        .distance = field_count(object, "distance"),
        .found_at = field_text(arena, object, "found_at"),
        .allocated = load_heap_call(arena, json_object_get(object, "allocated"), module_count),
        .freed = load_heap_call(arena, json_object_get(object, "freed"), module_count),
    };
    return block;
}

static report_coverages load_coverage(struct arena *arena, const json_t *object)
{
    report_coverages heaps = {0};
    for (struct elements each = field_elements(object, "guard"); elements_next(&each);)
        must_push(arena, &heaps,
                  (struct report_coverage){
                      .pid = field_int(each.value, "pid"),
                      .name = field_text(arena, each.value, "name"),
                      .allocator = field_text_or_empty(arena, each.value, "allocator"),
                      .method = field_text(arena, each.value, "method"),
                      .blocks = field_count(each.value, "blocks"),
                      .guarded_blocks = field_count(each.value, "guarded_blocks"),
                      .reason = field_text(arena, each.value, "reason"),
                  });
    return heaps;
}

static struct report_heap_block load_heap_block(struct arena *arena, const json_t *object)
{
    struct report_heap_block block = {field_address(object, "address"), field_count(object, "size"),
                                      field_text(arena, object, "state")};
    for (struct elements each = field_elements(object, "pointers"); elements_next(&each);)
        must_push(arena, &block.pointers,
                  (struct report_heap_pointer){field_text_or_empty(arena, each.value, "expression"),
                                               field_text(arena, each.value, "function"),
                                               field_count(each.value, "offset")});
    return block;
}

static struct report_heap_damage load_heap_damage(struct arena *arena, const json_t *object)
{
    return (struct report_heap_damage){
        .kind = crash_kind_named(json_string_value(json_object_get(object, "kind"))),
        .uncertain = field_flag(object, "uncertain"),
        .freed = field_address(object, "freed"),
        .address = field_address(object, "address"),
        .bytes = field_text(arena, object, "bytes"),
        .block = load_heap_block(arena, json_object_get(object, "block")),
        .neighbour = load_heap_block(arena, json_object_get(object, "neighbour")),
    };
}

static struct report_crash *load_crash(struct arena *arena, const json_t *object,
                                       size_t frame_count, size_t module_count)
{
    const json_t *source = json_object_get(object, "source");
    struct report_crash *crash = must(arena_new(arena, struct report_crash));
    *crash = (struct report_crash){
        .signal = field_text(arena, object, "signal"),
        .has_address = json_is_string(json_object_get(object, "address")),
        .address = field_address(object, "address"),
        .kind = crash_kind_named(json_string_value(json_object_get(object, "kind"))),
        .frame = field_index(object, "frame", frame_count),
        .after_start = field_flag(object, "after_start"),
        .summary = field_text(arena, object, "summary"),
        .instruction = field_text(arena, object, "instruction"),
        .signature = field_text(arena, object, "signature"),
        .signature_basis = field_text(arena, object, "signature_basis"),
        .source_frame = field_index(source, "frame", frame_count),
        .block = load_block(arena, json_object_get(object, "block"), module_count),
    };
    load_texts(arena, &crash->details, object, "details");
    for (struct elements each = field_elements(object, "heap_damage"); elements_next(&each);)
        must_push(arena, &crash->heap_damage, load_heap_damage(arena, each.value));
    for (struct elements each =
             field_elements(crash->source_frame == NO_FRAME ? NULL : source, "lines");
         elements_next(&each);)
        must_push(arena, &crash->source,
                  (struct report_source_line){(unsigned)field_int(each.value, "line"),
                                              field_text_or_empty(arena, each.value, "text")});
    return crash;
}

static struct report_advice load_advice(struct arena *arena, const json_t *object,
                                        size_t module_count)
{
    return (struct report_advice){
        .id = field_text_or_empty(arena, object, "id"),
        .problem = field_text_or_empty(arena, object, "problem"),
        .remedy = field_text(arena, object, "remedy"),
        .module_index = field_index(object, "module_index", module_count),
    };
}

static void load_layout(struct arena *arena, const json_t *object, struct report_process *process)
{
    for (struct elements each = field_elements(object, "modules"); elements_next(&each);)
        must_push(arena, &process->modules,
                  (struct report_module){field_text_or_empty(arena, each.value, "path"),
                                         field_address(each.value, "base"),
                                         field_text(arena, each.value, "build_id"),
                                         field_text(arena, each.value, "symbols")});
    for (struct elements each = field_elements(object, "mappings"); elements_next(&each);)
        must_push(arena, &process->mappings,
                  (struct report_mapping){
                      field_address(each.value, "start"), field_address(each.value, "end"),
                      field_address(each.value, "offset"), field_text(arena, each.value, "access"),
                      field_text(arena, each.value, "path")});
}

struct report_process *report_load_process(struct arena *arena, const json_t *object)
{
    struct report_process *process = must(arena_new(arena, struct report_process));
    process->pid = field_int(object, "pid");
    process->name = field_text(arena, object, "name");
    process->started_by = field_text(arena, object, "started_by");
    process->arch = field_text(arena, object, "arch");
    load_texts(arena, &process->command, object, "command");
    load_texts(arena, &process->incomplete, object, "incomplete");
    load_layout(arena, object, process);
    for (struct elements each = field_elements(object, "threads"); elements_next(&each);)
        must_push(arena, &process->threads,
                  report_load_thread(arena, each.value, process->modules.count));
    for (struct elements each = field_elements(object, "advice"); elements_next(&each);)
        must_push(arena, &process->advice, load_advice(arena, each.value, process->modules.count));
    const json_t *crash = json_object_get(object, "crash");
    size_t frame_count = process->threads.count ? process->threads.items[0].frames.count : 0;
    if (json_is_object(crash))
        process->crash = load_crash(arena, crash, frame_count, process->modules.count);
    process->guard = load_coverage(arena, object);
    return process;
}

struct report *report_load(struct arena *arena, const json_t *object, struct error *err)
{
    uint64_t version = field_count(object, "version");
    if (!text_equal(json_string_value(json_object_get(object, "format")), "inquest-report")) {
        error_set(err, "it is not an Inquest report");
        return NULL;
    }
    if (version == 0 || version > REPORT_VERSION) {
        error_set(err, "it is a report of version %lu, and this inquest reads up to %d", version,
                  REPORT_VERSION);
        return NULL;
    }
    const json_t *machine = json_object_get(object, "machine");
    struct report *report = must(arena_new(arena, struct report));
    report->tool_version = field_text(arena, object, "tool_version");
    report->time = field_text(arena, object, "time");
    report->os = field_text(arena, machine, "os");
    report->kernel = field_text(arena, machine, "kernel");
    report->cpu = field_text(arena, machine, "cpu");
    for (struct elements each = field_elements(object, "processes"); elements_next(&each);)
        if (json_is_object(each.value))
            must_push(arena, &report->processes, report_load_process(arena, each.value));
    for (struct elements each = field_elements(object, "advice"); elements_next(&each);)
        must_push(arena, &report->advice, load_advice(arena, each.value, 0));
    report->guard = load_coverage(arena, object);
    return report;
}
