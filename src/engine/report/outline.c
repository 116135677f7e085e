#include "engine/report/outline.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

enum { KEPT_IN_INTERPRETER = 3 };

bool outline_is_fault(const struct report_process *process, const struct report_thread *thread,
                      size_t index)
{
    static const char *const faults[] = {"SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE",
                                         "SIGTRAP", "SIGSYS", NULL};
    const struct report_crash *crash = process->crash;
    return crash && thread == process->threads.items && index == (size_t)crash->frame &&
           crash->kind != CRASH_PANIC && text_is_one_of(crash->signal, faults);
}

// The report's first lines have said all that these could.
static bool is_way_to_stop(const struct report_frame *frame)
{
    static const char *const ways[] = {"abort",
                                       "raise",
                                       "__assert",
                                       "__cxa_throw",
                                       "__cxa_rethrow",
                                       "__stack_chk",
                                       "std::terminate",
                                       "std::__glibcxx_assert",
                                       "std::panicking::",
                                       "core::panicking::",
                                       "runtime.gopanic",
                                       "runtime.panic",
                                       "runtime.goPanic",
                                       "runtime.sigpanic",
                                       NULL};
    return !frame->runtime && text_starts_with_any(frame->function, ways);
}

// rustc makes a C function `main` that only starts the runtime.
static bool is_rusts_main(const struct report_thread *thread, size_t index)
{
    const struct report_frame *frame = &thread->frames.items[index];
    return index > 0 && text_equal(frame->function, "main") &&
           text_starts_with(frame[-1].function, "std::rt::lang_start");
}

// Marks the frames that their owners alone make dull. False if that leaves none.
static bool mark_dull(const struct stack_outline *outline, size_t first, size_t end, bool *is_dull)
{
    const struct report_thread *thread = outline->thread;
    bool is_managed = false, has_other = false;
    for (size_t i = first; i < end; i++)
        is_managed |= thread->frames.items[i].runtime != NULL;
    enum code_owner owner = OWNER_UNKNOWN;
    for (size_t i = first; i < end; i++) {
        const struct report_frame *frame = &thread->frames.items[i];
        bool recurs = i > first && frame->function && frame->function == frame[-1].function &&
                      frame->file == frame[-1].file &&
                      frame->module_index == frame[-1].module_index;
        owner = recurs ? owner : report_frame_owner(outline->process, frame);
        is_dull[i] =
            owner == OWNER_INTERPRETER
                ? is_managed
                : (owner > OWNER_INTERPRETER && owner != OWNER_UNKNOWN) || is_rusts_main(thread, i);
        has_other |= !is_dull[i] && owner != OWNER_UNKNOWN;
    }
    return has_other;
}

// Where it faulted, and what the code that matters had called.
static void keep_innermost(const struct stack_outline *outline, size_t first, size_t end,
                           bool *is_dull)
{
    const struct report_process *process = outline->process;
    const struct report_thread *thread = outline->thread;
    const struct report_frame *frames = thread->frames.items;
    if (process->crash && thread == process->threads.items && process->crash->frame > (int)first)
        first = (size_t)process->crash->frame;
    size_t caller = first;
    while (caller < end && is_dull[caller])
        caller++;
    for (size_t i = caller; i-- > first;) {
        enum code_owner owner = report_frame_owner(process, &frames[i]);
        if (owner == OWNER_COMPILER || owner == OWNER_INTERPRETER)
            continue;
        bool only_parks = i == first + 1 && text_equal(frames[first].function, "runtime.gopark");
        is_dull[i] = is_way_to_stop(&frames[i]) || !frames[i].function || only_parks;
        break;
    }
    if (first < end && outline_is_fault(process, thread, first))
        is_dull[first] = false;
    // A crash in the interpreter itself is its own, or an extension's.
    for (size_t i = first, kept = 0;
         process->crash && process->crash->signal && thread == process->threads.items &&
         i < caller && kept < KEPT_IN_INTERPRETER && !frames[i].runtime;
         i++) {
        bool is_kept = report_frame_owner(process, &frames[i]) == OWNER_INTERPRETER;
        is_dull[i] &= !is_kept;
        kept += is_kept;
    }
    // One frame says more than a line about it.
    for (size_t i = first; i < caller; i++)
        is_dull[i] &= (i > first && is_dull[i - 1]) || (i + 1 < caller && is_dull[i + 1]);
}

// A recursion is the answer wherever it is, and what is uncertain must stay in sight.
static void keep_telling(const struct stack_outline *outline, bool *is_dull)
{
    const struct report_thread *thread = outline->thread;
    const struct report_crash *crash = outline->process->crash;
    vector_for_each (cycle, &thread->cycles)
        if (!memchr(is_dull + cycle->start, false, cycle->length))
            memset(is_dull + cycle->start, false, cycle->length);
    for (size_t i = 0; i < thread->frames.count; i++)
        is_dull[i] &=
            !thread->frames.items[i].signal_handler && thread->frames.items[i].trust != TRUST_SCAN;
    for (size_t i = 1; i < thread->frames.count; i++) // it names the native function that was meant
        is_dull[i] &= is_dull[i - 1] || !text_starts_with(thread->frames.items[i].function,
                                                          "(wrapper managed-to-native)");
    if (crash && crash->source.count && thread == outline->process->threads.items &&
        (size_t)crash->source_frame < thread->frames.count)
        is_dull[crash->source_frame] = false;
}

struct stack_outline outline_of(struct arena *arena, const struct report_process *process,
                                const struct report_thread *thread, size_t first, size_t end)
{
    struct stack_outline outline = {.arena = arena, .process = process, .thread = thread};
    size_t count = thread->frames.count;
    bool *is_dull = arena_array(arena, bool, count + 1),
         *is_edge = arena_array(arena, bool, count + 1);
    if (!is_dull || !is_edge || !mark_dull(&outline, first, end, is_dull))
        return outline;
    keep_innermost(&outline, first, end, is_dull);
    keep_telling(&outline, is_dull);
    vector_for_each (cycle, &thread->cycles)
        is_edge[cycle->start] = is_edge[cycle->start + cycle->length] = true;
    is_edge[min_u64(thread->omitted_at, count)] |= thread->omitted_count > 0;

    outline.fold_of = arena_array(arena, const struct fold *, count);
    struct fold *open = NULL;
    for (size_t i = first; outline.fold_of && i < end; i++) {
        if (!is_dull[i] || is_edge[i])
            open = NULL;
        if (is_dull[i] && !open && (open = arena_new(arena, struct fold)))
            open->start = i;
        if (open)
            open->end = i + 1;
        outline.fold_of[i] = open;
    }
    return outline;
}

// That the user's code ran at such a time may be the whole explanation.
static const char *occasion_of(const struct report_thread *thread, struct fold fold)
{
    static const struct {
        const char *functions[5], *words;
    } occasions[] = {
        {{"exit", "__run_exit_handlers", "_dl_fini", "Py_FinalizeEx"}, "exit"},
        {{"__call_tls_dtors", "__nptl_deallocate_tsd"}, "the thread's end"},
        {{"dlopen", "___dlopen", "_dl_open"}, "dlopen"},
        {{"call_init", "_dl_init", "__libc_csu_init"}, "start-up, before main"},
    };
    for (size_t k = 0; k < COUNT(occasions); k++)
        for (size_t i = fold.start; i < fold.end; i++)
            if (!thread->frames.items[i].runtime &&
                text_is_one_of(thread->frames.items[i].function, occasions[k].functions))
                return occasions[k].words;
    const struct report_frame *main = report_main_frame(thread);
    // A stack that was recorded earlier does not say why it ends.
    bool is_whole = text_equal(thread->stop_reason, "outermost") ||
                    word_is_listed(thread->frames.items[fold.end - 1].function ?: "",
                                   "clone clone3 __clone __clone3");
    bool is_outermost = main ? fold.end > (size_t)(main - thread->frames.items)
                             : fold.end == thread->frames.count && is_whole;
    return is_outermost ? "start-up" : NULL;
}

// The outermost function is the one that the reader's code called, and so the one that they know.
static const char *subject_of(const struct stack_outline *outline, struct fold fold)
{
    const struct report_frame *frames = outline->thread->frames.items, *named = NULL;
    const struct report_module *module = NULL;
    for (size_t i = fold.end; i-- > fold.start && !(named && named->runtime);) {
        enum code_owner owner = report_frame_owner(outline->process, &frames[i]);
        if (owner == OWNER_COMPILER)
            continue;
        if (frames[i].function && owner != OWNER_INTERPRETER &&
            (frames[i].runtime || !(named || module)))
            named = &frames[i];
        module = module ?: report_frame_module(outline->process, &frames[i]);
    }
    if (!named)
        return module && module->path ? path_base_name(module->path) : "the compiler's making";
    const char *name = report_frame_label(outline->arena, named, LABEL_BARE);
    if (text_ends_with(name, "::operator()"))
        return arena_printf(outline->arena, "%.*s", (int)(strlen(name) - strlen("::operator()")),
                            name);
    return name;
}

const char *outline_fold_text(const struct stack_outline *outline, struct fold fold)
{
    size_t count = fold.end - fold.start;
    const char *subject = occasion_of(outline->thread, fold) ?: subject_of(outline, fold);
    for (size_t i = fold.start; i + 1 < fold.end && !text_equal(subject, "abort"); i++)
        if (text_equal(outline->thread->frames.items[i].function, "abort"))
            return arena_printf(outline->arena, "%'zu frames from %s to abort", count, subject);
    return arena_printf(outline->arena, "%'zu frame%s of %s", count, plural(count), subject);
}
