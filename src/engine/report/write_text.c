// The text report: the answer first, then the evidence, then what to do next.
#include "engine/base/map.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "engine/report/text_writer.h"

enum { LISTED_IDS = 6, SUMMARISED_GROUPS = 8, REGISTERS_IN_A_ROW = 4 };

bool text_has_crashed_thread(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    return crash && crash->kind != CRASH_HANG && crash->kind != CRASH_DEADLOCK &&
           process->threads.count;
}

static void new_line_if(struct text_writer *page, bool wanted)
{
    writer_puts(page->out, wanted ? "\n" : "");
}

void text_write_headline(struct text_writer *page)
{
    const struct report_process *process = page->process;
    const struct report_crash *crash = process->crash;
    text_print(page, TEXT_STRONG, "%s", process->name ? process->name : "a process");
    text_print(page, TEXT_PLAIN, " (pid %d%s%s)", process->pid,
               process->started_by ? ", started by " : "",
               process->started_by ? process->started_by : "");
    if (!crash) {
        text_print(page, TEXT_PLAIN, " has %'zu thread%s", process->threads.count,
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
        text_print(page, TEXT_ALARM, " crashed: it called a function that is missing");
    else if (crash->kind == CRASH_LOAD_FAILURE && crash->in_dlopen)
        text_print(page, TEXT_ALARM, " could not load a library");
    else if (crash->kind < COUNT(verbs) && verbs[crash->kind])
        text_print(page, TEXT_ALARM, " %s", verbs[crash->kind]);
    else
        text_print(page, TEXT_ALARM, " crashed: %s", crash_kind_title(crash->kind));
    if (crash->signal)
        text_print(page, TEXT_FAINT, " (%s)", crash->signal);
}

static void write_findings(struct text_writer *page, const struct report_crash *crash)
{
    if (crash->summary) {
        text_print(page, TEXT_STRONG, "  %s", text_words(page, crash->summary));
        text_print(page, TEXT_PLAIN, "\n");
    }
    vector_for_each (detail, &crash->details)
        text_print(page, TEXT_PLAIN, "  %s\n", text_words(page, *detail));
    if (crash->instruction && (page->style->full || crash->source.count == 0))
        text_print(page, TEXT_FAINT, "  instruction: %s\n", crash->instruction);
}

// A line that is too long is cut, but the marked one goes on in another row.
static void write_line(struct text_writer *page, const char *text, bool is_marked)
{
    enum { ROOM = 107 };
    for (;; text_print(page, TEXT_ALARM, "\n%10s│", "")) {
        bool fits = page->style->full || text_width_of(text) <= ROOM + 1;
        size_t size = fits ? strlen(text) : text_fitting_size(text, ROOM, " ");
        text_print(page, is_marked ? TEXT_STRONG : TEXT_PLAIN, "%s%.*s%s", size ? " " : "",
                   (int)size, text, fits || is_marked ? "" : "…");
        if (fits || !is_marked)
            return;
        text += size;
    }
}

void text_write_lines(struct text_writer *page, const report_source_lines *lines, unsigned marked)
{
    vector_for_each (line, lines) {
        bool is_it = line->number == marked;
        text_print(page, is_it ? TEXT_ALARM : TEXT_FAINT, "  %s %5u │", is_it ? ">" : " ",
                   line->number);
        write_line(page, line->text, is_it);
        text_print(page, TEXT_PLAIN, "\n");
    }
}

void text_write_source(struct text_writer *page, const struct report_crash *crash,
                       const struct report_thread *thread)
{
    if (crash->source.count == 0 || (size_t)crash->source_frame >= thread->frames.count)
        return;
    const struct report_frame *frame = &thread->frames.items[crash->source_frame];
    text_print(page, TEXT_PLAIN, "\n  ");
    text_print(page, TEXT_PLACE, "%s", text_path(page, crash->source_path ?: frame->file ?: ""));
    text_print(page, TEXT_PLAIN, "\n");
    text_write_lines(page, &crash->source, frame->line);
}

static void write_registers(struct text_writer *page, const struct report_thread *thread)
{
    for (size_t i = 0; i < thread->registers.count; i++) {
        const struct report_value *r = &thread->registers.items[i];
        bool ends_row = (i + 1) % REGISTERS_IN_A_ROW == 0 || i + 1 == thread->registers.count;
        new_line_if(page, i == 0);
        text_print(page, TEXT_PLAIN, "  %-3s %-*s", r->name, ends_row ? 0 : 18, r->value);
        new_line_if(page, ends_row);
    }
}

static void write_crashed_thread(struct text_writer *page)
{
    const struct report_crash *crash = page->process->crash;
    const struct report_thread *thread = &page->process->threads.items[0];
    size_t first = crash->frame > 0 && !page->style->full ? (size_t)crash->frame : 0;
    text_write_source(page, crash, thread);
    text_write_variables(page, &crash->variables);
    text_print(page, TEXT_PLAIN, "\n");
    if (page->process->threads.count > 1)
        text_print(page, TEXT_FAINT, "  thread %d%s%s\n", thread->id, thread->name ? ", " : "",
                   thread->name ? thread->name : "");
    text_write_stack(page, thread, min_u64(first, thread->frames.count));
    if (first)
        text_print(page, TEXT_FAINT, "  (--full also shows the %s frames, above #%zu)\n",
                   page->process->guard.count ? "innermost" : "handler's",
                   report_frame_number(thread, first));
    write_registers(page, thread);
    text_write_earlier_calls(page, crash);
}

// The outermost named frame inside `end`, which is the call that was made there.
static const char *function_called(struct text_writer *page, const struct report_thread *thread,
                                   size_t end)
{
    while (end-- > 0) {
        const struct report_frame *frame = &thread->frames.items[end];
        enum code_owner owner = report_frame_owner(page->process, frame);
        if (!frame->function || owner == OWNER_INTERPRETER || owner == OWNER_COMPILER)
            continue;
        const char *name = report_frame_label(page->scratch, frame, LABEL_BARE);
        name += owner == OWNER_RUNTIME ? strspn(name, "_") : 0;
        return text_starts_with(name, "libc_") ? name + strlen("libc_") : name;
    }
    return NULL;
}

const char *text_whereabouts(struct text_writer *page, const struct report_thread *thread)
{
    const struct report_frame *own = report_first_own_frame(page->process, thread, 0);
    // With no code of anyone else's, the outermost frames only started the thread.
    size_t end = own ? (size_t)(own - thread->frames.items) : min_u64(thread->frames.count, 1);
    const char *called = function_called(page, thread, end);
    const char *caller = own ? report_frame_label(page->scratch, own, LABEL_BARE) : NULL;
    if (caller && own->file && own->line)
        caller = arena_printf(page->scratch, "%s at %s:%u", caller, path_base_name(own->file),
                              own->line);
    if (called && caller)
        return arena_printf(page->scratch, "in %s, called by %s", called, caller);
    return called || caller ? arena_printf(page->scratch, "in %s", called ? called : caller)
                            : "in code without names";
}

static uint64_t stack_key(const struct report_thread *thread)
{
    uint64_t key = HASH_START + thread->state;
    if (!wait_may_be_idle(thread->wait_kind)) // a pool's threads each have their own
        key = message_hash(key, thread->waits_for);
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

static const report_threads *listed_threads(const struct text_writer *page)
{
    return page->is_at_goroutines ? &page->process->goroutines : &page->process->threads;
}

const char *text_thread_noun(const struct text_writer *page)
{
    return page->is_at_goroutines ? "goroutine" : "thread";
}

const char *text_activity(struct text_writer *page, const thread_group *group)
{
    const struct report_thread *thread = group->items[0];
    bool are_alike = true;
    vector_for_each (other, group)
        are_alike &= message_equal((*other)->waits_for, thread->waits_for);
    const char *words = NULL;
    if (thread->waits_for)
        words = arena_printf(page->scratch, ", %swaiting for %s", are_alike ? "" : "the first ",
                             text_words(page, thread->waits_for));
    else if (thread->cpu_percent)
        words =
            arena_printf(page->scratch, ", running on %u%% of a processor", thread->cpu_percent);
    else if (thread->state == THREAD_RUNNING)
        words = page->is_at_goroutines ? ", ready to run" : ", running";
    else if (thread->state == THREAD_SLEEPING)
        words = ", sleeping";
    return words ? words : "";
}

thread_groups text_group_threads(struct text_writer *page, size_t first, bool by_whereabouts)
{
    thread_groups all = {0};
    struct map by_key = {0};
    for (size_t i = first; i < listed_threads(page)->count; i++) {
        const struct report_thread *thread = &listed_threads(page)->items[i];
        uint64_t key = page->style->full ? i
                       : by_whereabouts  ? hash_text(HASH_START, text_whereabouts(page, thread))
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

static void write_group(struct text_writer *page, const thread_group *group)
{
    const struct report_thread *thread = group->items[0];
    text_print(page, TEXT_PLAIN, "  ");
    if (group->count == 1) {
        text_print(page, TEXT_STRONG, "%s %d%s%s", text_thread_noun(page), thread->id,
                   thread->name ? ", " : "", thread->name ? thread->name : "");
    } else {
        text_print(page, TEXT_STRONG, "%'zu %ss", group->count, text_thread_noun(page));
        for (size_t i = 0; i < min_u64(group->count, LISTED_IDS); i++)
            text_print(page, TEXT_FAINT, "%s%d", i ? ", " : " (", group->items[i]->id);
        text_print(page, TEXT_FAINT, "%s; the arguments are the first one's)",
                   group->count > LISTED_IDS ? ", …" : "");
    }
    text_print(page, TEXT_PLAIN, "%s\n", text_activity(page, group));
    text_write_stack(page, thread, 0);
    write_registers(page, thread);
}

// Beside goroutines, the threads that have none to run say nothing.
static bool is_idle_scheduler(const struct text_writer *page, const struct report_thread *thread)
{
    return page->process->goroutines.count && !page->is_at_goroutines && !page->style->full &&
           thread->state != THREAD_RUNNING && !thread->waits_for &&
           !report_first_own_frame(page->process, thread, 0);
}

static void write_other_threads(struct text_writer *page, size_t first, bool in_full)
{
    thread_groups all = text_group_threads(page, first, !in_full);
    size_t rest = listed_threads(page)->count - first;
    for (size_t i = 0; i < all.count && (in_full || i < SUMMARISED_GROUPS); i++) {
        const thread_group *group = all.items[i];
        if (in_full && is_idle_scheduler(page, group->items[0]))
            continue;
        rest -= group->count;
        new_line_if(page, in_full || i == 0);
        if (in_full)
            write_group(page, group);
        else
            text_print(page, TEXT_PLAIN, "  %'zu other %s%s %s%s\n", group->count,
                       text_thread_noun(page), group->count == 1 ? " is" : "s are",
                       text_whereabouts(page, group->items[0]),
                       rest ? "" : " (--all-threads shows them)");
    }
    if (rest && in_full)
        text_print(page, TEXT_PLAIN, "\n  %'zu thread%s idle in Go's runtime (--full shows them)\n",
                   rest, rest == 1 ? " is" : "s are");
    else if (rest)
        text_print(page, TEXT_PLAIN, "  %'zu more are elsewhere (--all-threads shows them)\n",
                   rest);
}

// An offset is of use only with the build that it is in.
static void write_nameless_modules(struct text_writer *page, size_t shown_threads)
{
    const struct report_process *process = page->process;
    bool *listed = arena_array(page->scratch, bool, process->modules.count), any = false;
    for (size_t i = 0; listed && i < shown_threads; i++) {
        const struct report_thread *thread = &process->threads.items[i];
        struct stack_outline outline = text_outline(page, thread, 0);
        for (size_t k = 0, end = text_stack_end(page, thread, 0); k < end; k++) {
            const struct report_frame *frame = &thread->frames.items[k];
            const struct report_module *module = report_frame_module(process, frame);
            if (frame->function || !module || listed[frame->module_index] ||
                outline_fold_at(&outline, k))
                continue;
            new_line_if(page, !any);
            text_print(page, TEXT_FAINT, "  %s has %s%s\n", module->path,
                       module->build_id ? "build ID " : "no build ID",
                       module->build_id ? module->build_id : "");
            any = listed[frame->module_index] = true;
        }
    }
}

// Returns whether the last paragraph is one of notes, given whether it was.
static bool write_advice(struct text_writer *page, const struct report_advice *all, size_t count,
                         const struct next_step *step, bool is_in_notes)
{
    const struct report_crash *crash = page->process ? page->process->crash : NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_said = crash && message_equal(all[i].problem, crash->summary);
        const char *problem = is_said ? NULL : text_words(page, all[i].problem);
        const char *remedy = text_words(page, all[i].remedy);
        if ((!problem && !remedy) || next_step_covers(step, &all[i]))
            continue;
        new_line_if(page, !is_in_notes);
        is_in_notes = true;
        text_print(page, TEXT_STRONG, remedy ? "next:" : "note:");
        text_print(page, TEXT_PLAIN, " %s%s%s\n", problem ? problem : "",
                   problem && remedy ? ": " : "", remedy ? remedy : "");
    }
    return is_in_notes;
}

// One of a suite's many runs of a program is known by its arguments.
static void write_command(struct text_writer *page)
{
    size_t longest = page->style->full ? SIZE_MAX / 2 : 200;
    const text_list *words = &page->process->command;
    size_t length = 0;
    if (words->count < 2 || text_equal(words->items[1], HIDDEN))
        return;
    text_print(page, TEXT_FAINT, "  command:");
    for (size_t i = 0; i < words->count && length <= longest; i++) {
        const char *word =
            shell_quote(page->scratch, i ? words->items[i] : path_base_name(words->items[0]));
        length += word ? strlen(word) + 1 : longest + 1;
        text_print(page, TEXT_FAINT, " %s", length <= longest ? word : "…");
    }
    text_print(page, TEXT_PLAIN, "\n");
}

// Returns whether it ends in notes, which the next step joins so that a report fits a screen.
static bool write_process(struct text_writer *page, const struct next_step *step)
{
    const struct report_process *process = page->process;
    bool has_crashed_thread = text_has_crashed_thread(process);
    bool all_threads = page->style->all_threads || !has_crashed_thread;
    if (!page->style->no_headline)
        text_write_headline(page);
    new_line_if(page, !page->style->no_headline);
    if (process->crash)
        write_findings(page, process->crash);
    write_command(page);
    if (has_crashed_thread)
        write_crashed_thread(page);
    else if (process->crash && process->threads.count)
        text_write_source(page, process->crash, process->threads.items);
    page->is_at_goroutines = true;
    write_other_threads(page, 0, all_threads);
    page->is_at_goroutines = false;
    if (process->crash)
        text_write_origin(page, process->crash->origin);
    write_other_threads(page, has_crashed_thread, all_threads);
    write_nameless_modules(page, all_threads ? process->threads.count : 1);
    text_write_printed(page);

    new_line_if(page, process->mappings.count);
    vector_for_each (mapping, &process->mappings)
        text_print(page, TEXT_PLAIN, "  %012lx-%012lx %s %8lx%s%s\n", mapping->start, mapping->end,
                   mapping->access ? mapping->access : "   ", mapping->offset,
                   mapping->path ? "  " : "", mapping->path ? mapping->path : "");
    new_line_if(page, process->incomplete.count);
    vector_for_each (gap, &process->incomplete) {
        text_print(page, TEXT_STRONG, "incomplete:");
        text_print(page, TEXT_PLAIN, " %s\n", text_words(page, *gap));
    }
    bool ends_in_other_threads = !all_threads && process->threads.count > 1 &&
                                 !process->printed.count && !process->mappings.count;
    return write_advice(page, process->advice.items, process->advice.count, step,
                        process->incomplete.count) ||
           ends_in_other_threads;
}

void report_write_text(struct writer *out, const struct report *report,
                       const struct text_style *style)
{
    SCRATCH_ARENA(scratch);
    struct text_writer page = {.out = out, .style = style, .scratch = &scratch};
    const struct next_step *step = report->next_step;
    bool is_in_notes = true; // so that the text does not start with an empty line
    for (size_t i = 0; i < report->processes.count; i++) {
        page.process = report->processes.items[i];
        page.project_folder = NULL;
        new_line_if(&page, i > 0);
        is_in_notes = write_process(&page, step);
        if (!report->guard.count && page.process->guard.count) {
            new_line_if(&page, true);
            text_write_coverage(&page, &page.process->guard);
            is_in_notes = true;
        }
    }
    new_line_if(&page, report->processes.count && (report->advice.count || report->guard.count));
    text_write_coverage(&page, &report->guard);
    write_advice(&page, report->advice.items, report->advice.count, step, true);
    if (!step || !step->command)
        return;
    new_line_if(&page, !is_in_notes && !report->advice.count && !report->guard.count);
    text_print(&page, TEXT_STRONG, "next:");
    text_print(&page, TEXT_PLAIN, " %s:\n  %s\n", text_words(&page, step->purpose) ?: "",
               step->command);
}
