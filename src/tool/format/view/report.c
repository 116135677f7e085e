// A report: the answer, the evidence, what to do next, and then what is only for looking up.
#include "engine/report/text_writer.h"

#include "engine/base/text.h"
#include "tool/format/view/view.h"
#include "tool/support/must.h"

// Unless the document is roomy. GitHub takes 65,536 characters.
enum { SHOWN_STACKS = 12, LISTED_IDS = 6 };

struct process_view {
    struct document *d;
    const struct report_process *process;
    struct text_writer page; // for the words that the text report has too
};

static const char *headline_of(struct process_view *s)
{
    struct writer lines = writer_to_arena(s->d->arena);
    lines.escapes = true;
    s->page.out = &lines;
    text_write_headline(&s->page);
    return writer_text(&lines);
}

static void view_cause(struct process_view *s)
{
    const struct report_crash *crash = s->process->crash;
    document_lead(s->d, view_words(s->d, crash->summary));
    vector_for_each (detail, &crash->details)
        document_paragraph(s->d, view_words(s->d, *detail));
    document_source(s->d, s->process);
    document_values(s->d, &crash->variables);
}

static void view_printed(struct process_view *s)
{
    struct document *d = s->d;
    report_values values = {0};
    vector_for_each (printed, &s->process->printed) {
        struct report_value value = printed->value;
        const char *note = text_printed_note(&s->page, printed);
        value.name =
            note ? document_printf(d, "%s (%s)", printed->expression, note) : printed->expression;
        value.value = printed->error ? document_printf(d, "<%s>", view_words(d, printed->error))
                                     : text_or(value.value, HIDDEN);
        must_push(d->arena, &values, value);
    }
    if (values.count)
        document_heading(d, "Printed");
    document_values(d, &values);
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

static const char *thread_ids(struct document *d, const thread_group *group)
{
    struct writer ids = writer_to_arena(d->arena);
    size_t count = document_is_roomy(d) ? group->count : min_u64(group->count, LISTED_IDS);
    for (size_t i = 0; i < count; i++)
        writer_printf(&ids, "%s%d%s%s", i ? ", " : "", group->items[i]->id,
                      group->items[i]->name ? " " : "", text_or(group->items[i]->name, ""));
    writer_puts(&ids, count < group->count ? ", …" : "");
    return writer_text(&ids);
}

static const char *title_of(struct process_view *s, const thread_group *group, bool has_crashed)
{
    const struct report_thread *thread = group->items[0];
    bool is_goroutine = s->page.is_at_goroutines;
    const char *who =
        group->count > 1
            ? view_count(s->d, group->count, "", is_goroutine ? "goroutines" : "threads")
        : thread->name
            ? document_printf(s->d, "Thread %d, %s,", thread->id, thread->name)
            : document_printf(s->d, "%s %d", is_goroutine ? "Goroutine" : "Thread", thread->id);
    if (has_crashed)
        return document_printf(s->d, "%s crashed", who);
    return document_printf(s->d, "%s %s%s", who, text_whereabouts(&s->page, thread),
                           text_activity(&s->page, group));
}

static void view_thread_group(struct process_view *s, const thread_group *group, bool has_crashed,
                              bool open)
{
    struct document *d = s->d;
    const struct report_thread *thread = group->items[0];
    document_fold(d, title_of(s, group, has_crashed), open);
    if (group->count > 1)
        document_paragraph(
            d, document_printf(d, "%s; the arguments are the first one's", thread_ids(d, group)));
    document_stack(d, s->process, thread, has_crashed ? s->process->crash->frame : NO_FRAME);
    view_registers(d, thread);
    view_listed_fields(d, &report_thread_shape, thread, s->process);
    document_end_fold(d);
}

static void view_heap_call(struct process_view *s, const char *verb,
                           const struct report_heap_call *call)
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

static void view_origin(struct process_view *s, const struct report_origin *origin)
{
    static const struct column columns[] = {{"It was"}, {"in"}, {"at"}};
    struct table chain = {.columns = columns, .column_count = COUNT(columns)};
    document_fold(s->d, "Where the bad value came from", true);
    document_lead(s->d, text_origin_headline(&s->page, origin));
    document_paragraph(s->d, view_words(s->d, origin->incomplete));
    struct writer source = writer_to_arena(s->d->arena);
    struct text_writer page = s->page;
    page.out = &source;
    text_write_lines(&page, &origin->source, origin->line);
    document_code(s->d, origin->source.count ? writer_text(&source) : NULL);
    if (origin->thread.frames.count)
        document_stack(s->d, s->process, &origin->thread, NO_FRAME);
    vector_for_each (link, &origin->chain) {
        struct link_text text = text_of_link(&s->page, link);
        table_begin_row(s->d, &chain, text.what);
        table_add(s->d, &chain, text.function);
        table_add(s->d, &chain, text.place);
    }
    document_table(s->d, &chain);
    document_end_fold(s->d);
}

// What is known of the crash besides the stack that it happened on.
static void view_evidence(struct process_view *s)
{
    const struct report_block *block = s->process->crash->block;
    view_heap_call(s, "Thrown", s->process->crash->thrown);
    if (s->process->crash->origin)
        view_origin(s, s->process->crash->origin);
    if (block) {
        view_heap_call(s, "Freed", block->freed);
        view_heap_call(s, "Allocated", block->allocated);
        document_fold(s->d, "The block", false);
        view_listed_fields(s->d, &report_block_shape, block, s->process);
        document_end_fold(s->d);
    }
    vector_for_each (damage, &s->process->crash->heap_damage) {
        document_fold(s->d, "Damage in the heap", false);
        view_listed_fields(s->d, &report_heap_damage_shape, damage, s->process);
        document_end_fold(s->d);
    }
    view_listed_fields(s->d, &report_crash_shape, s->process->crash, s->process);
}

static void view_other_threads(struct process_view *s, size_t first, bool has_crashed)
{
    thread_groups others = text_group_threads(&s->page, first, false);
    const char *noun = text_thread_noun(&s->page);
    size_t left_out = 0, shown = first;
    vector_for_each (group, &others) {
        const struct report_thread *thread = (*group)->items[0];
        bool is_open = !has_crashed &&
                       (shown == 0 || (thread->waits_for && !wait_may_be_idle(thread->wait_kind)));
        if (shown++ < SHOWN_STACKS || s->d->style.all_threads || document_is_roomy(s->d))
            view_thread_group(s, *group, false, is_open);
        else
            left_out += (*group)->count;
    }
    if (left_out)
        document_paragraph(
            s->d, document_printf(s->d, "%'zu more %s%s elsewhere (--all-threads shows them)",
                                  left_out, noun, left_out == 1 ? " is" : "s are"));
}

static void view_threads(struct process_view *s)
{
    const struct report_thread *crashed = s->process->threads.items;
    bool has_crashed = text_has_crashed_thread(s->process);
    if (has_crashed)
        view_thread_group(s, &(thread_group){.items = &crashed, .count = 1}, true, true);
    if (s->process->crash)
        view_evidence(s);
    s->page.is_at_goroutines = true;
    view_other_threads(s, 0, has_crashed);
    s->page.is_at_goroutines = false;
    view_other_threads(s, has_crashed, has_crashed);
}

static void view_modules(struct process_view *s)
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
}

static void view_mappings(struct process_view *s)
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
    coverage_lines lines = text_coverage_lines(d->arena, heaps, document_is_roomy(d));
    vector_for_each (line, &lines)
        document_note(d, "Guard", line->text);
}

static void add_origin(struct document *d, struct table *facts, const struct report *report)
{
    table_add_fact(d, facts, "Time", report->time);
    table_add_fact(d, facts, "System", report->os);
    table_add_fact(d, facts, "Kernel", report->kernel);
    table_add_fact(d, facts, "Processor", report->cpu);
    table_add_fact(d, facts, "Inquest", report->tool_version);
}

static void view_particulars(struct process_view *s, const struct report *report)
{
    struct document *d = s->d;
    const struct report_crash *crash = s->process->crash;
    struct table facts = table_of_facts();
    table_add_fact(d, &facts, "Command", view_command(d, &s->process->command));
    table_add_fact(d, &facts, "Signature", crash ? crash->signature : NULL);
    table_add_fact(d, &facts, "Instruction", crash ? crash->instruction : NULL);
    table_add_fact(d, &facts, "Architecture", s->process->arch);
    add_origin(d, &facts, report);
    document_fold(d, "Machine, versions and build IDs", false);
    document_table(d, &facts);
    view_modules(s);
    document_end_fold(d);
    view_mappings(s);
}

static void view_process(struct document *d, const struct report *report,
                         const struct report_process *process)
{
    struct process_view s = {
        .d = d,
        .process = process,
        .page = {.style = &(struct text_style){.full = d->style.full},
                 .process = process,
                 .scratch = d->arena},
    };
    document_headline(d, process->crash ? TONE_BAD : TONE_PLAIN, headline_of(&s));
    if (process->crash)
        view_cause(&s);
    view_printed(&s);
    view_threads(&s);
    view_listed_fields(d, &report_process_shape, process, process);
    view_notes(d, "Incomplete", &process->incomplete);
    vector_for_each (advice, &process->advice)
        if (!next_step_covers(report->next_step, advice))
            view_advice(d, advice, 1, process->crash ? process->crash->summary : NULL);
    if (!report->guard.count)
        view_coverage(d, &process->guard);
    view_particulars(&s, report);
}

void view_inner_report(struct document *d, const struct report *report)
{
    if (!report || d->hidden_in)
        return;
    if (d->form == &text_form) {
        writer_puts(d->out, d->headlines ? "\n" : "");
        report_write_text(d->out, report, &d->style);
        d->ends_in_note = false;
        return;
    }
    vector_for_each (process, &report->processes)
        view_process(d, report, *process);
    if (!report->processes.count) {
        struct table facts = table_of_facts();
        document_headline(d, TONE_GOOD, "No process crashed");
        add_origin(d, &facts, report);
        document_table(d, &facts);
    }
    view_coverage(d, &report->guard);
    view_advice(d, report->advice.items, report->advice.count, NULL);
    view_listed_fields(d, &report_shape, report, NULL);
    view_next_step(d, report->next_step);
}

static void view_report(struct document *d, const void *answer)
{
    const struct report *report = answer;
    view_inner_report(d, report);
    if (d->form == &text_form && !report->processes.count && !report->advice.count &&
        !report->guard.count && !report->next_step) // and so has no text at all
        document_headline(d, TONE_GOOD, "no process crashed");
}

const struct answer_kind report_answer = {
    .shape = &report_shape,
    .title = "A report of run, core, attach, show or the library",
    .indented_levels = REPORT_INDENTED_LEVELS,
    .view = view_report,
};
