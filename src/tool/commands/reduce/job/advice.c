#include "tool/commands/reduce/job/advice.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/job/invocation.h"
#include "tool/commands/reduce/text/language.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"
#include "tool/trial/tally_render.h"

#include <sys/stat.h>
#include <unistd.h>

enum { FRAMES_NEAR_FAULT = 8 };

// A word of the command that names a file in the current folder, which the copy lacks. Or NULL.
static const char *file_left_behind(const struct runner *runner, const struct input *input)
{
    SCRATCH_ARENA(arena);
    for (const char *const *word = runner->command + 1; *word; word++) {
        struct stat status;
        bool is_copied = input->file ? text_equal(*word, input->file)
                                     : access(path_join(&arena, input->root, *word), F_OK) == 0;
        if (!is_copied && !strchr(*word, '/') && stat(*word, &status) == 0 &&
            text_contains(runner->miss->outcome.output, *word))
            return *word;
    }
    return NULL;
}

static bool explain_miss(const struct runner *runner, const struct input *input, struct error *err)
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
        return error_set(err, "%s%s", OLD_WORDS(miss->trouble), said);
    if (miss->result == TRY_TIMED_OUT)
        return error_set(err, "the command did not crash in %s, but ran past --timeout", times);
    const char *lacking = miss->result == TRY_FAILED ? file_left_behind(runner, input) : NULL;
    if (lacking)
        return error_set(err,
                         "the command fails in a copy of the input, which lacks %s%s; write ./%s "
                         "to use it where it is",
                         lacking, said, lacking);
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

bool explain_no_crash(const struct runner *runner, const struct input *input, struct error *err)
{
    explain_miss(runner, input, err);
    const struct try_outcome *miss = runner->miss ? &runner->miss->outcome : NULL;
    if (runner->confining.is_on && miss && miss->result != TRY_PASSED && miss->last_line)
        error_set(err, "%s. It ran confined; see --network, --writable and --unconfined",
                  err->message);
    return false;
}

static bool holds_path(struct bytes content, const char *path)
{
    const char *at = (const char *)content.data, *end = at + content.size;
    while (at < end && (at = memmem(at, (size_t)(end - at), path, strlen(path)))) {
        at += strlen(path);
        if (at == end || *at == '/' || strchr(word_separators, *at))
            return true;
    }
    return false;
}

void warn_of_paths_to_original(struct runner *runner, const struct input *input)
{
    if (input->file || runner->opened.paths.count == 0)
        return;
    vector_for_each (file, &input->tree) {
        if (file_is_text(file) && opened_holds(&runner->opened, file->path) &&
            holds_path(file->content, input->root)) {
            progress_clear(&runner->progress);
            say("warning: %s names %s, so the command may read or write the original and not its "
                "copy; make that path relative, or have the command generate the file",
                file->path, input->root);
            return;
        }
    }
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
    must_push(arena, &summary->advice,
              (struct report_advice){id, OLD_SENTENCE(problem), OLD_SENTENCE(remedy), NO_MODULE});
}

// What the result still takes from this machine.
static void advise_on_ties(struct arena *arena, const struct file_tree *result,
                           const struct input *input, struct summary *summary)
{
    const char *naming = NULL;
    vector_for_each (file, result) {
        if (file_leads_outside(file))
            advise(arena, summary, "link-leads-outside",
                   arena_printf(arena, "%s is a link to %.*s, which is not part of the result",
                                file->path, (int)file->content.size, file->content.data),
                   "to share that too, put a copy in the link's place");
        else if (!naming && !input->file && file_is_text(file) &&
                 holds_path(file->content, input->root))
            naming = file->path;
    }
    if (naming)
        advise(arena, summary, "result-names-input",
               arena_printf(arena, "%s names %s, so in the result the command reaches the original",
                            naming, input->root),
               "change that path first, or configure the build again");
}

// Even the same line can come from another place.
static void advise_on_match(const struct runner *runner, struct summary *summary)
{
    const char *first = runner->first_summary;
    const char *last = OLD_WORDS(runner->crash ? runner->crash->outcome.summary : NULL);
    advise(runner->arena, summary, "match-may-be-another-bug",
           first && last && !text_equal(first, last)
               ? arena_printf(runner->arena,
                              "this may be another bug, as the input gave \"%s\" and the result "
                              "gives \"%s\"",
                              first, last)
               : "this may be another bug, as only a line of output was compared",
           "check the result's output, and make --match stricter if need be");
}

void advise_on_result(const struct runner *runner, const struct input *input,
                      struct summary *summary)
{
    struct arena *arena = runner->arena;
    const struct file_tree *result = &session_best(runner->session)->tree;
    advise_on_ties(arena, result, input, summary);
    if (runner->options->settings.match)
        advise_on_match(runner, summary);
    bool has_ir = false, has_bitcode = false;
    size_t reducible = 0, binaries = 0;
    const char *binary = NULL;
    vector_for_each (file, result) {
        has_ir |= language_of(file) == &language_llvm;
        has_bitcode |= file_is_bitcode(file) && !file->kept;
        bool is_program = file->named && file->kind == FILE_BINARY && file->mode & S_IXUSR;
        reducible += file->kept || is_program ? 0 : file->content.size;
        if (file->kind == FILE_BINARY && binaries++ == 0)
            binary = file->path;
    }
    if (binary && summary->anonymized)
        advise(arena, summary, "binary-not-anonymized",
               binaries == 1
                   ? arena_printf(arena, "%s is binary, so it is not anonymized", binary)
                   : arena_printf(arena, "%s and %'zu more are binary, so they are not anonymized",
                                  binary, binaries - 1),
               "to reduce the source instead, have the command build from it");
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
