#include "tool/reduce/job/advice.h"

#include "engine/base/text.h"
#include "tool/reduce/text/language.h"
#include "tool/support/must.h"
#include "tool/trial/tally_render.h"

enum { FRAMES_NEAR_FAULT = 8 };

bool explain_no_crash(const struct runner *runner, struct error *err)
{
    SCRATCH_ARENA(arena);
    size_t runs = runner->session->original.runs;
    const char *times = arena_printf(&arena, "%zu run%s", runs, plural(runs));
    if (!runner->miss || runner->stop != RUNNER_GOING)
        return error_set(err, "stopped after %s, before the command had crashed", times);
    const struct try_outcome *miss = &runner->miss->outcome;
    const char *said =
        miss->last_line ? arena_printf(&arena, " (\"%.160s\")", miss->last_line) : "";
    if (miss->trouble)
        return error_set(err, "%s%s", miss->trouble, said);
    if (miss->result == TRY_TIMED_OUT)
        return error_set(err, "the command did not crash in %s, but ran past --timeout", times);
    if (runner->is_test)
        return error_set(err,
                         "the test must exit with 0 in a copy of the untouched input, but in "
                         "%s it exited with %d%s",
                         times, miss->exit_status, said);
    if (runner->options->settings.match)
        return error_set(err,
                         "the command did not crash as --match describes in %s; it exited "
                         "with %d%s",
                         times, miss->exit_status, said);
    if (miss->result == TRY_FAILED)
        return error_set(err,
                         "the command did not crash in %s: in a copy of the input it exits "
                         "with %d%s. If that is the bug, describe it with --match REGEX",
                         times, miss->exit_status, said);
    return error_set(err,
                     "the command did not crash in %s, so it does so less than %s of the "
                     "time. If a cache hides the crash, try --fresh-cache or --prepare",
                     times, upper_bound_text(&arena, interval_exact(0, runs).high));
}

// By the first frame near the fault that is neither libc's nor without a name.
static bool fault_is_in_llvm(const struct report *report)
{
    const struct report_process *process =
        report && report->processes.count > 0 ? report->processes.items[0] : NULL;
    if (!process || !process->crash || process->threads.count == 0)
        return false;
    const struct report_thread *thread = &process->threads.items[0];
    size_t first = process->crash->frame > 0 ? process->crash->frame : 0;
    bool in_llvm = false;
    for (size_t i = first; i < min_u64(thread->frames.count, first + FRAMES_NEAR_FAULT); i++) {
        const struct report_frame *frame = &thread->frames.items[i];
        const char *module = (size_t)frame->module_index < process->modules.count
                                 ? process->modules.items[frame->module_index].path
                                 : NULL;
        // A front end uses LLVM's containers and handlers, but its faults are its own.
        if (text_starts_with(frame->function, "clang::") || text_contains(module, "libclang"))
            return false;
        in_llvm |= text_starts_with(frame->function, "llvm::") || text_contains(module, "libLLVM");
    }
    return in_llvm;
}

static void advise(struct arena *arena, struct summary *summary, const char *id,
                   const char *problem, const char *remedy)
{
    must_push(arena, &summary->advice, (struct report_advice){id, problem, remedy, NO_MODULE});
}

void advise_on_result(struct arena *arena, const struct file_tree *result, struct summary *summary)
{
    bool has_ir = false, has_bitcode = false;
    size_t reducible = 0;
    vector_for_each (file, result) {
        has_ir |= language_of(file) == &language_llvm;
        has_bitcode |= file_is_bitcode(file) && !file->kept;
        reducible += file->kept ? 0 : file->content.size;
    }
    if (has_bitcode && summary->end == REDUCE_FINISHED)
        advise(arena, summary, "bitcode-not-reduced", "the bitcode could not be reduced as text",
               "put the llvm-dis and llvm-as of its LLVM version on the PATH, and add --resume");
    if (!has_ir && fault_is_in_llvm(summary->report))
        advise(arena, summary, "reduce-llvm-ir", "the fault is inside LLVM",
               "have the compiler write its IR (clang -emit-llvm, rustc --emit=llvm-bc, crystal "
               "build --emit llvm-bc), and reduce that file with opt or llc as the command");
    if (reducible == 0)
        advise(arena, summary, "crash-needs-no-input", "it crashes with nothing left of the input",
               "check that the command reads its files from the current folder");
}
