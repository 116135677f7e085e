// The text report: the answer first, then the evidence, then what to do next.
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/report/page.h"

enum { LISTED_IDS = 6, SUMMARISED_GROUPS = 8, REGISTERS_IN_A_ROW = 4 };

bool page_has_crashed_thread(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    return crash && crash->kind != CRASH_HANG && crash->kind != CRASH_DEADLOCK &&
           process->threads.count;
}

static void new_line_if(struct page *page, bool wanted)
{
    writer_puts(page->out, wanted ? "\n" : "");
}

void page_write_headline(struct page *page)
{
    const struct report_process *process = page->process;
    const struct report_crash *crash = process->crash;
    page_print(page, INK_STRONG, "%s", process->name ? process->name : "a process");
    page_print(page, INK_PLAIN, " (pid %d%s%s)", process->pid,
               process->started_by ? ", started by " : "",
               process->started_by ? process->started_by : "");
    if (!crash) {
        page_print(page, INK_PLAIN, " has %'zu thread%s", process->threads.count,
                   plural(process->threads.count));
        return;
    }
    static const char *const verbs[] = {
        [CRASH_HANG] = "hangs",
        [CRASH_DEADLOCK] = "hangs: deadlock",
        [CRASH_KILLED] = "was killed",
        [CRASH_LOAD_FAILURE] = "did not start",
        [CRASH_MATCHED_OUTPUT] = "failed: its output matched",
    };
    if (crash->kind == CRASH_LOAD_FAILURE && crash->after_start)
        page_print(page, INK_ALARM, " crashed: it called a function that is missing");
    else if (crash->kind < COUNT(verbs) && verbs[crash->kind])
        page_print(page, INK_ALARM, " %s", verbs[crash->kind]);
    else
        page_print(page, INK_ALARM, " crashed: %s", crash_kind_title(crash->kind));
    if (crash->signal)
        page_print(page, INK_FAINT, " (%s)", crash->signal);
}

static void write_findings(struct page *page, const struct report_crash *crash)
{
    if (crash->summary) {
        page_print(page, INK_STRONG, "  %s", page_words(page, crash->summary));
        page_print(page, INK_PLAIN, "\n");
    }
    vector_for_each (detail, &crash->details)
        page_print(page, INK_PLAIN, "  %s\n", page_words(page, *detail));
    if (crash->instruction && (page->style->full || crash->source.count == 0))
        page_print(page, INK_FAINT, "  instruction: %s\n", crash->instruction);
}

void page_write_source(struct page *page, const struct report_crash *crash,
                       const struct report_thread *thread)
{
    if (crash->source.count == 0 || (size_t)crash->source_frame >= thread->frames.count)
        return;
    const struct report_frame *frame = &thread->frames.items[crash->source_frame];
    page_print(page, INK_PLAIN, "\n  ");
    page_print(page, INK_PLACE, "%s", frame->file ? page_path(page, frame->file) : "");
    page_print(page, INK_PLAIN, "\n");
    vector_for_each (line, &crash->source) {
        bool is_it = line->number == frame->line;
        page_print(page, is_it ? INK_ALARM : INK_FAINT, "  %s %5u │", is_it ? ">" : " ",
                   line->number);
        page_print(page, is_it ? INK_STRONG : INK_PLAIN, "%s%s", *line->text ? " " : "",
                   line->text);
        page_print(page, INK_PLAIN, "\n");
    }
}

static void write_registers(struct page *page, const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->registers.count; i++) {
        const struct report_value *r = &thread->registers.items[i];
        bool ends_row = (i + 1) % REGISTERS_IN_A_ROW == 0 || i + 1 == thread->registers.count;
        new_line_if(page, i == 0);
        page_print(page, INK_PLAIN, "  %-3s %-*s", r->name, ends_row ? 0 : 18, r->value);
        new_line_if(page, ends_row);
    }
}

static void write_crashed_thread(struct page *page)
{
    const struct report_crash *crash = page->process->crash;
    const struct report_thread *thread = &page->process->threads.items[0];
    size_t first = crash->frame > 0 && !page->style->full ? (size_t)crash->frame : 0;
    page_write_source(page, crash, thread);
    page_print(page, INK_PLAIN, "\n");
    if (page->process->threads.count > 1)
        page_print(page, INK_FAINT, "  thread %d%s%s\n", thread->id, thread->name ? ", " : "",
                   thread->name ? thread->name : "");
    page_write_stack(page, thread, min_u64(first, thread->frames.count));
    if (first)
        page_print(page, INK_FAINT, "  (--full also shows the %s frames, above #%zu)\n",
                   page->process->guard.count ? "innermost" : "handler's",
                   report_frame_number(thread, first));
    write_registers(page, thread);
    page_write_block(page, crash->block);
}

const char *page_whereabouts(struct page *page, const struct report_thread *thread)
{
    const char *called = NULL, *caller = NULL;
    vector_for_each (frame, &thread->frames) {
        if (!report_frame_is_system(page->process, frame)) {
            caller = frame->function;
            break;
        }
        called = frame->function ? frame->function + strspn(frame->function, "_") : called;
    }
    called = text_starts_with(called, "libc_") ? called + strlen("libc_") : called;
    if (called && caller)
        return arena_printf(page->scratch, "in %s, called by %s", called, caller);
    return called || caller ? arena_printf(page->scratch, "in %s", called ? called : caller)
                            : "in code without names";
}

static uint64_t stack_key(const struct report_thread *thread)
{
    uint64_t key = message_hash(HASH_START, thread->waits_for);
    vector_for_each (frame, &thread->frames) {
        key = hash_bytes(key, &frame->address, sizeof frame->address);
        if (frame->runtime) // an interpreter's frames share their address
            key = hash_bytes(hash_text(key, frame->function ? frame->function : ""), &frame->line,
                             sizeof frame->line);
    }
    vector_for_each (cycle, &thread->cycles)
        key = hash_bytes(key, cycle, sizeof *cycle);
    return key;
}

thread_groups page_group_threads(struct page *page, size_t first, bool by_whereabouts)
{
    thread_groups all = {0};
    struct map by_key = {0};
    for (size_t i = first; i < page->process->threads.count; i++) {
        const struct report_thread *thread = &page->process->threads.items[i];
        uint64_t key = page->style->full ? i
                       : by_whereabouts  ? hash_text(HASH_START, page_whereabouts(page, thread))
                                         : stack_key(thread);
        thread_group *group = map_get(&by_key, key);
        if (!group) {
            group = arena_new(page->scratch, thread_group);
            if (!group || !vector_push(page->scratch, group, thread) ||
                !map_put(page->scratch, &by_key, key, group) ||
                !vector_push(page->scratch, &all, group))
                break;
        } else {
            vector_push(page->scratch, group, thread);
        }
    }
    return all;
}

static void write_group(struct page *page, const thread_group *group)
{
    const struct report_thread *thread = group->items[0];
    page_print(page, INK_PLAIN, "  ");
    if (group->count == 1) {
        page_print(page, INK_STRONG, "thread %d%s%s", thread->id, thread->name ? ", " : "",
                   thread->name ? thread->name : "");
    } else {
        page_print(page, INK_STRONG, "%'zu threads", group->count);
        for (size_t i = 0; i < min_u64(group->count, LISTED_IDS); i++)
            page_print(page, INK_FAINT, "%s%d", i ? ", " : " (", group->items[i]->id);
        page_print(page, INK_FAINT, "%s; the arguments are the first one's)",
                   group->count > LISTED_IDS ? ", …" : "");
    }
    if (thread->waits_for)
        page_print(page, INK_PLAIN, ", waiting for %s", page_words(page, thread->waits_for));
    page_print(page, INK_PLAIN, "\n");
    page_write_stack(page, thread, 0);
    write_registers(page, thread);
}

static void write_other_threads(struct page *page, size_t first, bool in_full)
{
    thread_groups all = page_group_threads(page, first, !in_full);
    size_t rest = page->process->threads.count - first;
    for (size_t i = 0; i < all.count && (in_full || i < SUMMARISED_GROUPS); i++) {
        const thread_group *group = all.items[i];
        rest -= group->count;
        new_line_if(page, in_full || i == 0);
        if (in_full)
            write_group(page, group);
        else
            page_print(page, INK_PLAIN, "  %'zu other thread%s %s%s\n", group->count,
                       group->count == 1 ? " is" : "s are", page_whereabouts(page, group->items[0]),
                       rest ? "" : " (--all-threads shows them)");
    }
    if (rest)
        page_print(page, INK_PLAIN, "  %'zu more are elsewhere (--all-threads shows them)\n", rest);
}

// An offset is of use only with the build that it is in.
static void write_nameless_modules(struct page *page, size_t shown_threads)
{
    const struct report_process *process = page->process;
    bool *listed = arena_array(page->scratch, bool, process->modules.count), any = false;
    for (size_t i = 0; listed && i < shown_threads; i++) {
        const struct report_thread *thread = &process->threads.items[i];
        for (size_t k = 0, end = page_stack_end(page, thread, 0); k < end; k++) {
            const struct report_frame *frame = &thread->frames.items[k];
            const struct report_module *module = report_frame_module(process, frame);
            if (frame->function || !module || listed[frame->module_index])
                continue;
            new_line_if(page, !any);
            page_print(page, INK_FAINT, "  %s has %s%s\n", module->path,
                       module->build_id ? "build ID " : "no build ID",
                       module->build_id ? module->build_id : "");
            any = listed[frame->module_index] = true;
        }
    }
}

static void write_advice(struct page *page, const struct report_advice *all, size_t count)
{
    const struct report_crash *crash = page->process ? page->process->crash : NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_said = crash && message_equal(all[i].problem, crash->summary);
        const char *problem = is_said ? NULL : page_words(page, all[i].problem);
        const char *remedy = page_words(page, all[i].remedy);
        if (!problem && !remedy)
            continue;
        page_print(page, INK_STRONG, remedy ? "next:" : "note:");
        page_print(page, INK_PLAIN, " %s%s%s\n", problem ? problem : "",
                   problem && remedy ? ": " : "", remedy ? remedy : "");
    }
}

static void write_process(struct page *page)
{
    const struct report_process *process = page->process;
    bool has_crashed_thread = page_has_crashed_thread(process);
    bool all_threads = page->style->all_threads || !has_crashed_thread;
    if (!page->style->no_headline)
        page_write_headline(page);
    new_line_if(page, !page->style->no_headline);
    if (process->crash)
        write_findings(page, process->crash);
    if (has_crashed_thread)
        write_crashed_thread(page);
    write_other_threads(page, has_crashed_thread, all_threads);
    write_nameless_modules(page, all_threads ? process->threads.count : 1);

    new_line_if(page, process->mappings.count);
    vector_for_each (mapping, &process->mappings)
        page_print(page, INK_PLAIN, "  %012lx-%012lx %s %8lx%s%s\n", mapping->start, mapping->end,
                   mapping->access ? mapping->access : "   ", mapping->offset,
                   mapping->path ? "  " : "", mapping->path ? mapping->path : "");
    new_line_if(page, process->incomplete.count || process->advice.count);
    vector_for_each (gap, &process->incomplete) {
        page_print(page, INK_STRONG, "incomplete:");
        page_print(page, INK_PLAIN, " %s\n", page_words(page, *gap));
    }
    write_advice(page, process->advice.items, process->advice.count);
}

void report_write_text(struct writer *out, const struct report *report,
                       const struct text_style *style)
{
    SCRATCH_ARENA(scratch);
    struct page page = {.out = out, .style = style, .scratch = &scratch};
    for (size_t i = 0; i < report->processes.count; i++) {
        page.process = report->processes.items[i];
        new_line_if(&page, i > 0);
        write_process(&page);
        if (!report->guard.count && page.process->guard.count) {
            new_line_if(&page, true);
            page_write_coverage(&page, &page.process->guard);
        }
    }
    new_line_if(&page, report->processes.count && (report->advice.count || report->guard.count));
    page_write_coverage(&page, &report->guard);
    write_advice(&page, report->advice.items, report->advice.count);
}
