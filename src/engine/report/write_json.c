#include "engine/report/render.h"

enum { LEVELS_DOWN_TO_FRAMES = 6 };

static void put_values(struct json *json, const char *key, const report_values *values)
{
    if (values->count == 0)
        return;
    json_begin_array(json, key);
    vector_for_each (value, values) {
        json_begin_object(json, NULL);
        json_put_string(json, "name", value->name);
        json_put_string(json, "value", value->value);
        if (value->uncertain)
            json_put_bool(json, "uncertain", true);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_frame(struct json *json, const struct report_frame *frame)
{
    json_begin_object(json, NULL);
    json_put_address(json, "address", frame->address);
    json_put_bool(json, "return_address", frame->return_address);
    if (frame->module_index != NO_MODULE) {
        json_put_integer(json, "module_index", frame->module_index);
        json_put_address(json, "offset", frame->offset);
    }
    json_put_string(json, "function", frame->function);
    json_put_string(json, "merged_with", frame->merged_with);
    json_put_string(json, "runtime", frame->runtime);
    json_put_string(json, "mode", frame->mode);
    json_put_string(json, "file", frame->file);
    if (frame->line)
        json_put_integer(json, "line", frame->line);
    if (frame->column)
        json_put_integer(json, "column", frame->column);
    json_put_bool(json, "inlined", frame->inlined);
    if (frame->signal_handler)
        json_put_bool(json, "signal_handler", true);
    if (frame->unverified)
        json_put_bool(json, "unverified", true);
    if (frame->line_uncertain)
        json_put_bool(json, "line_uncertain", true);
    json_put_string(json, "trust", frame->trust);
    put_values(json, "args", &frame->args);
    put_values(json, "locals", &frame->locals);
    json_end_object(json);
}

static void put_frames(struct json *json, const struct report_thread *thread)
{
    json_begin_array(json, "frames");
    vector_for_each (frame, &thread->frames)
        put_frame(json, frame);
    json_end_array(json);
}

static void put_thread(struct json *json, const struct report_thread *thread)
{
    json_begin_object(json, NULL);
    json_put_integer(json, "id", thread->id);
    json_put_string(json, "name", thread->name);
    json_put_string(json, "stop_reason", thread->stop_reason);
    json_put_string(json, "waits_for", thread->waits_for);
    put_frames(json, thread);
    json_begin_array(json, "cycles");
    vector_for_each (cycle, &thread->cycles) {
        json_begin_object(json, NULL);
        json_put_integer(json, "start", (int64_t)cycle->start);
        json_put_integer(json, "length", (int64_t)cycle->length);
        json_put_integer(json, "count", (int64_t)cycle->count);
        json_end_object(json);
    }
    json_end_array(json);
    if (thread->omitted_count) {
        json_begin_object(json, "omitted");
        json_put_integer(json, "at", (int64_t)thread->omitted_at);
        json_put_integer(json, "count", (int64_t)thread->omitted_count);
        json_end_object(json);
    }
    put_values(json, "registers", &thread->registers);
    json_end_object(json);
}

static void put_source(struct json *json, const struct report_crash *crash)
{
    json_begin_object(json, "source");
    json_put_integer(json, "frame", crash->source_frame);
    json_begin_array(json, "lines");
    vector_for_each (line, &crash->source) {
        json_begin_object(json, NULL);
        json_put_integer(json, "line", line->number);
        json_put_string(json, "text", line->text);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_heap_call(struct json *json, const char *key, const struct report_heap_call *call)
{
    if (!call)
        return;
    json_begin_object(json, key);
    json_put_string(json, "function", call->function);
    if (call->thread.id)
        json_put_integer(json, "thread", call->thread.id);
    put_frames(json, &call->thread);
    json_end_object(json);
}

static void put_block(struct json *json, const struct report_block *block)
{
    json_begin_object(json, "block");
    json_put_address(json, "address", block->address);
    if (block->has_size)
        json_put_integer(json, "size", (int64_t)block->size);
    json_put_string(json, "access", block->access);
    if (block->access_size)
        json_put_integer(json, "access_size", (int64_t)block->access_size);
    json_put_integer(json, "offset", block->offset);
    json_put_integer(json, "distance", (int64_t)block->distance);
    json_put_string(json, "found_at", block->found_at);
    put_heap_call(json, "allocated", block->allocated);
    put_heap_call(json, "freed", block->freed);
    json_end_object(json);
}

static void put_coverage(struct json *json, const report_coverages *heaps)
{
    if (heaps->count == 0)
        return;
    json_begin_array(json, "guard");
    vector_for_each (heap, heaps) {
        json_begin_object(json, NULL);
        json_put_integer(json, "pid", heap->pid);
        json_put_string(json, "name", heap->name);
        json_put_string(json, "allocator", heap->allocator);
        json_put_bool(json, "guarded", heap->method != NULL);
        json_put_string(json, "method", heap->method);
        if (heap->method) {
            json_put_integer(json, "blocks", (int64_t)heap->blocks);
            json_put_integer(json, "guarded_blocks", (int64_t)heap->guarded_blocks);
        }
        json_put_string(json, "reason", heap->reason);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_heap_block(struct json *json, const char *key,
                           const struct report_heap_block *block)
{
    if (!block->address && !block->size)
        return;
    json_begin_object(json, key);
    if (block->address)
        json_put_address(json, "address", block->address);
    if (block->size)
        json_put_integer(json, "size", (int64_t)block->size);
    json_put_string(json, "state", block->state);
    json_begin_array(json, "pointers");
    vector_for_each (pointer, &block->pointers) {
        json_begin_object(json, NULL);
        json_put_string(json, "expression", pointer->expression);
        json_put_string(json, "function", pointer->function);
        json_put_integer(json, "offset", (int64_t)pointer->offset);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_heap_damage(struct json *json, const struct report_crash *crash)
{
    json_begin_array(json, "heap_damage");
    vector_for_each (damage, &crash->heap_damage) {
        json_begin_object(json, NULL);
        json_put_string(json, "kind", crash_kind_id(damage->kind));
        if (damage->uncertain)
            json_put_bool(json, "uncertain", true);
        if (damage->freed)
            json_put_address(json, "freed", damage->freed);
        if (damage->address)
            json_put_address(json, "address", damage->address);
        json_put_string(json, "bytes", damage->bytes);
        put_heap_block(json, "block", &damage->block);
        put_heap_block(json, "neighbour", &damage->neighbour);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_crash(struct json *json, const struct report_crash *crash)
{
    json_begin_object(json, "crash");
    json_put_string(json, "signal", crash->signal);
    if (crash->has_address)
        json_put_address(json, "address", crash->address);
    json_put_string(json, "kind", crash_kind_id(crash->kind));
    if (crash->frame != NO_FRAME)
        json_put_integer(json, "frame", crash->frame);
    if (crash->after_start)
        json_put_bool(json, "after_start", true);
    json_put_string(json, "summary", crash->summary);
    if (crash->details.count)
        json_put_strings(json, "details", crash->details.items, crash->details.count);
    json_put_string(json, "instruction", crash->instruction);
    json_put_string(json, "signature", crash->signature);
    json_put_string(json, "signature_basis", crash->signature_basis);
    if (crash->source.count)
        put_source(json, crash);
    if (crash->block)
        put_block(json, crash->block);
    if (crash->heap_damage.count)
        put_heap_damage(json, crash);
    json_end_object(json);
}

static void put_modules(struct json *json, const struct report_process *process)
{
    json_begin_array(json, "modules");
    vector_for_each (module, &process->modules) {
        json_begin_object(json, NULL);
        json_put_string(json, "path", module->path);
        json_put_address(json, "base", module->base);
        json_put_string(json, "build_id", module->build_id);
        json_put_string(json, "symbols", module->symbols);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_mappings(struct json *json, const struct report_process *process)
{
    json_begin_array(json, "mappings");
    vector_for_each (mapping, &process->mappings) {
        json_begin_object(json, NULL);
        json_put_address(json, "start", mapping->start);
        json_put_address(json, "end", mapping->end);
        json_put_address(json, "offset", mapping->offset);
        json_put_string(json, "access", mapping->access);
        json_put_string(json, "path", mapping->path);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_advice(struct json *json, const struct report_advice *all, size_t count)
{
    json_begin_array(json, "advice");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "id", all[i].id);
        json_put_string(json, "problem", all[i].problem);
        json_put_string(json, "remedy", all[i].remedy);
        if (all[i].module_index != NO_MODULE)
            json_put_integer(json, "module_index", all[i].module_index);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_process(struct json *json, const struct report_process *process)
{
    json_begin_object(json, NULL);
    json_put_integer(json, "pid", process->pid);
    json_put_string(json, "name", process->name);
    json_put_string(json, "started_by", process->started_by);
    json_put_strings(json, "command", process->command.items, process->command.count);
    json_put_string(json, "arch", process->arch);
    if (process->crash)
        put_crash(json, process->crash);
    json_begin_array(json, "threads");
    vector_for_each (thread, &process->threads)
        put_thread(json, thread);
    json_end_array(json);
    put_modules(json, process);
    if (process->mappings.count)
        put_mappings(json, process);
    json_put_strings(json, "incomplete", process->incomplete.items, process->incomplete.count);
    put_advice(json, process->advice.items, process->advice.count);
    put_coverage(json, &process->guard);
    json_end_object(json);
}

void report_put_json(struct json *json, const char *key, const struct report *report)
{
    json_begin_object(json, key);
    json_put_string(json, "format", "inquest-report");
    json_put_integer(json, "version", REPORT_VERSION);
    json_put_string(json, "tool_version", report->tool_version);
    json_put_string(json, "time", report->time);
    json_begin_object(json, "machine");
    json_put_string(json, "os", report->os);
    json_put_string(json, "kernel", report->kernel);
    json_put_string(json, "cpu", report->cpu);
    json_end_object(json);
    json_begin_array(json, "processes");
    vector_for_each (process, &report->processes)
        put_process(json, *process);
    json_end_array(json);
    if (report->advice.count)
        put_advice(json, report->advice.items, report->advice.count);
    put_coverage(json, &report->guard);
    json_end_object(json);
}

void report_write_json(struct writer *out, const struct report *report, bool one_line)
{
    struct json json = {.out = out, .indented_levels = one_line ? 0 : LEVELS_DOWN_TO_FRAMES};
    report_put_json(&json, NULL, report);
}
