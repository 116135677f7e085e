// A report: the answer, the evidence, what to do next, and then what is only for looking up.
#include "engine/report/page.h"

#include "engine/base/map.h"
#include "engine/base/text.h"
#include "tool/share/load.h"
#include "tool/share/view/view.h"
#include "tool/support/must.h"

// Unless the document is roomy. GitHub takes 65,536 characters.
enum { SHOWN_STACKS = 12, LISTED_IDS = 6 };

struct subject {
    struct document *d;
    const json_t *saved;
    const struct report_process *process;
    struct page page; // for the words that the text report has too
};

static const char *headline_of(struct subject *s)
{
    struct writer lines = writer_to_arena(s->d->arena);
    lines.escapes = true;
    s->page.out = &lines;
    page_write_headline(&s->page);
    const char *text = writer_text(&lines);
    return must(arena_strndup(s->d->arena, text, strcspn(text, "\n")));
}

static void view_cause(struct subject *s)
{
    const struct report_crash *crash = s->process->crash;
    document_lead(s->d, crash->summary);
    vector_for_each (detail, &crash->details)
        document_paragraph(s->d, *detail);
    document_source(s->d, s->process);
}

static void view_registers(struct document *d, const struct report_thread *thread)
{
    enum { IN_A_ROW = 4 };
    struct writer lines = writer_to_arena(d->arena);
    lines.escapes = true;
    for (size_t i = 0; i < thread->registers.count; i++) {
        const struct report_value *value = &thread->registers.items[i];
        writer_printf(&lines, (i + 1) % IN_A_ROW ? "%-3s %-19s " : "%-3s %s\n", value->name,
                      text_or(value->value, "?"));
    }
    document_code(d, writer_text(&lines));
}

// Threads that have one stack.
struct crowd {
    size_t first, count;
    struct writer ids;
};
typedef VECTOR(struct crowd *) crowds;

static crowds gather_crowds(struct subject *s, bool first_is_apart)
{
    struct arena *arena = s->d->arena;
    crowds all = {0};
    struct map by_stack = {0};
    for (size_t i = 0; i < s->process->threads.count; i++) {
        const struct report_thread *thread = &s->process->threads.items[i];
        uint64_t key = s->d->style.full || (i == 0 && first_is_apart) ? i : page_stack_key(thread);
        struct crowd *crowd = map_get(&by_stack, key);
        if (!crowd) {
            crowd = must(arena_new(arena, struct crowd));
            *crowd = (struct crowd){i, 0, writer_to_arena(arena)};
            must(map_put(arena, &by_stack, key, crowd));
            must_push(arena, &all, crowd);
        }
        if (crowd->count++ < LISTED_IDS || document_is_roomy(s->d))
            writer_printf(&crowd->ids, "%s%d%s%s", crowd->ids.length ? ", " : "", thread->id,
                          thread->name ? " " : "", text_or(thread->name, ""));
        else if (crowd->count == LISTED_IDS + 1)
            writer_puts(&crowd->ids, ", …");
    }
    return all;
}

static const char *title_of(struct subject *s, const struct crowd *crowd, bool has_crashed)
{
    const struct report_thread *thread = &s->process->threads.items[crowd->first];
    const char *who = crowd->count > 1 ? view_count(s->d, crowd->count, "", "threads")
                      : thread->name
                          ? document_printf(s->d, "Thread %d, %s,", thread->id, thread->name)
                          : document_printf(s->d, "Thread %d", thread->id);
    if (has_crashed)
        return document_printf(s->d, "%s crashed", who);
    return document_printf(s->d, "%s %s%s%s", who, page_whereabouts(&s->page, thread),
                           thread->waits_for ? ", waiting for " : "",
                           text_or(thread->waits_for, ""));
}

static void view_crowd(struct subject *s, struct crowd *crowd, bool has_crashed, bool open)
{
    struct document *d = s->d;
    const struct report_thread *thread = &s->process->threads.items[crowd->first];
    const json_t *saved = json_array_get(json_object_get(s->saved, "threads"), crowd->first);
    document_fold(d, title_of(s, crowd, has_crashed), open);
    if (crowd->count > 1)
        document_paragraph(d, document_printf(d, "%s; the arguments are the first one's",
                                              writer_text(&crowd->ids)));
    document_stack(d, s->process, thread, has_crashed ? s->process->crash->frame : NO_FRAME);
    view_registers(d, thread);
    view_other_fields(d, saved, "id name stop_reason waits_for frames cycles omitted registers",
                      s->process);
    view_other_fields_of_each(d, saved, "frames",
                              "address return_address module_index offset function merged_with "
                              "runtime mode file line column inlined signal_handler unverified "
                              "line_uncertain trust args locals");
    document_end_fold(d);
}

static void view_heap_call(struct subject *s, const char *verb, const struct report_heap_call *call)
{
    if (!call || !call->thread.frames.count)
        return;
    struct writer title = writer_to_arena(s->d->arena);
    writer_printf(&title, "%s%s%s", verb, call->function ? " with " : "",
                  text_or(call->function, ""));
    if (call->thread.id)
        writer_printf(&title, " in thread %d", call->thread.id);
    document_fold(s->d, writer_text(&title), true);
    document_stack(s->d, s->process, &call->thread, NO_FRAME);
    document_end_fold(s->d);
}

// What is known of the crash besides the stack that it happened on.
static void view_evidence(struct subject *s)
{
    const struct report_block *block = s->process->crash->block;
    const json_t *saved = json_object_get(s->saved, "crash");
    if (block) {
        view_heap_call(s, "Freed", block->freed);
        view_heap_call(s, "Allocated", block->allocated);
        document_fold(s->d, "The block", false);
        view_other_fields(s->d, json_object_get(saved, "block"), "allocated freed", s->process);
        document_end_fold(s->d);
    }
    for (struct elements each = field_elements(saved, "heap_damage"); elements_next(&each);) {
        document_fold(s->d, "Damage in the heap", false);
        view_other_fields(s->d, each.value, "", s->process);
        document_end_fold(s->d);
    }
    view_other_fields(s->d, saved,
                      "signal address kind frame after_start summary details instruction signature "
                      "signature_basis source block heap_damage",
                      s->process);
}

static void view_threads(struct subject *s)
{
    const struct report_crash *crash = s->process->crash;
    bool has_crashed = crash && crash->kind != CRASH_HANG && crash->kind != CRASH_DEADLOCK &&
                       s->process->threads.count;
    crowds all = gather_crowds(s, has_crashed);
    size_t left_out = 0;
    if (has_crashed)
        view_crowd(s, all.items[0], true, true);
    if (crash)
        view_evidence(s);
    for (size_t i = has_crashed; i < all.count; i++) {
        const struct report_thread *thread = &s->process->threads.items[all.items[i]->first];
        if (i < SHOWN_STACKS || s->d->style.all_threads || document_is_roomy(s->d))
            view_crowd(s, all.items[i], false, !has_crashed && (i == 0 || thread->waits_for));
        else
            left_out += all.items[i]->count;
    }
    if (left_out)
        document_paragraph(s->d, document_printf(s->d, "%s elsewhere (--all-threads shows them)",
                                                 view_count(s->d, left_out, "more thread is",
                                                            "more threads are")));
}

static void view_modules(struct subject *s)
{
    static const struct column columns[] = {
        {"File", CELL_CODE}, {"Build ID", CELL_CODE}, {"Symbols", CELL_PROSE}};
    struct table table = {columns, COUNT(columns)};
    for (int on_stack = 1; on_stack >= !document_is_roomy(s->d); on_stack--) {
        vector_for_each (module, &s->process->modules) {
            if (!!module->symbols != on_stack)
                continue;
            table_add(s->d, &table, module->path);
            table_add(s->d, &table, module->build_id);
            table_add(s->d, &table, module->symbols);
        }
    }
    document_table(s->d, &table);
    view_other_fields_of_each(s->d, s->saved, "modules", "path base build_id symbols");
}

static void view_mappings(struct subject *s)
{
    struct writer lines = writer_to_arena(s->d->arena);
    lines.escapes = true;
    vector_for_each (mapping, &s->process->mappings)
        writer_printf(&lines, "%012lx-%012lx %-3s %8lx  %s\n", mapping->start, mapping->end,
                      text_or(mapping->access, ""), mapping->offset, text_or(mapping->path, ""));
    if (!lines.length)
        return;
    document_fold(s->d, "Mappings", false);
    document_code(s->d, writer_text(&lines));
    document_end_fold(s->d);
}

static void view_coverage(struct document *d, const report_coverages *heaps)
{
    struct writer lines = writer_to_arena(d->arena);
    lines.escapes = true;
    struct text_style style = {.full = document_is_roomy(d)};
    page_write_coverage(&(struct page){&lines, &style, NULL, d->arena}, heaps);
    char *rest = must(arena_strdup(d->arena, writer_text(&lines)));
    for (char *line; (line = strsep(&rest, "\n"));)
        if (text_starts_with(line, "guard: "))
            document_note(d, "Guard", line + strlen("guard: "));
}

static void add_origin(struct document *d, struct table *facts, const json_t *report)
{
    const json_t *machine = json_object_get(report, "machine");
    table_add_fact(d, facts, "Time", field_string(report, "time"));
    table_add_fact(d, facts, "System", field_string(machine, "os"));
    table_add_fact(d, facts, "Kernel", field_string(machine, "kernel"));
    table_add_fact(d, facts, "Processor", field_string(machine, "cpu"));
    table_add_fact(d, facts, "Inquest", field_string(report, "tool_version"));
}

static void view_particulars(struct subject *s, const json_t *report)
{
    struct document *d = s->d;
    const struct report_crash *crash = s->process->crash;
    struct table facts = table_of_facts();
    table_add_fact(d, &facts, "Command", view_command(d, json_object_get(s->saved, "command")));
    table_add_fact(d, &facts, "Signature", crash ? crash->signature : NULL);
    table_add_fact(d, &facts, "Instruction", crash ? crash->instruction : NULL);
    table_add_fact(d, &facts, "Architecture", s->process->arch);
    add_origin(d, &facts, report);
    document_fold(d, "Machine, versions and build IDs", false);
    document_table(d, &facts);
    view_other_fields(d, json_object_get(report, "machine"), "os kernel cpu", NULL);
    view_modules(s);
    document_end_fold(d);
    view_mappings(s);
}

static void view_process(struct document *d, const json_t *report, const json_t *saved,
                         const struct report_process *process)
{
    struct subject s = {d, saved, process, {NULL, &(struct text_style){0}, process, d->arena}};
    document_headline(d, process->crash ? TONE_BAD : TONE_PLAIN, headline_of(&s));
    if (process->crash)
        view_cause(&s);
    view_threads(&s);
    view_other_fields(d, saved,
                      "pid name started_by command arch crash threads modules mappings incomplete "
                      "advice guard",
                      process);
    view_notes(d, "Incomplete", saved, "incomplete");
    view_advice(d, saved);
    if (!json_object_get(report, "guard"))
        view_coverage(d, &process->guard);
    view_particulars(&s, report);
}

void view_inner_report(struct document *d, const json_t *saved)
{
    const struct report *report = d->hidden_in ? NULL : report_load(d->arena, saved, NULL);
    if (!report)
        return;
    if (d->form == &text_form) {
        writer_puts(d->out, d->headlines ? "\n" : "");
        report_write_text(d->out, report, &d->style);
        d->ends_in_note = false;
        return;
    }
    size_t shown = 0;
    for (struct elements each = field_elements(saved, "processes"); elements_next(&each);)
        if (json_is_object(each.value))
            view_process(d, saved, each.value, report->processes.items[shown++]);
    if (!shown) {
        struct table facts = table_of_facts();
        document_headline(d, TONE_GOOD, "No process crashed");
        add_origin(d, &facts, saved);
        document_table(d, &facts);
    }
    view_coverage(d, &report->guard);
    view_advice(d, saved);
    view_other_fields(
        d, saved, "format version tool_version time machine processes advice guard redacted", NULL);
}

void view_report(struct document *d, const json_t *saved)
{
    view_inner_report(d, saved);
    if (d->form == &text_form && !json_array_size(json_object_get(saved, "processes")))
        document_headline(d, TONE_GOOD, "no process crashed");
    view_redaction(d, saved);
}
