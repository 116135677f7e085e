#include "tool/commands/reduce/job/advice.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/job/build_folders.h"
#include "tool/commands/reduce/job/difference.h"
#include "tool/commands/reduce/text/language.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"
#include "tool/trial/statistics.h"
#include "tool/trial/tally_view.h"

#include <sys/stat.h>
#include <unistd.h>

enum { FRAMES_NEAR_FAULT = 8 };

#define LAST_LINE "{? (\"{line:text}\")}"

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

static const struct message *why_no_difference(int status)
{
    switch (status) {
    case DIFFERENCE_ABSENT:
        return PHRASE("outputs-are-equal", "the two commands print the same");
    case DIFFERENCE_UNSTABLE:
        return PHRASE("output-is-unstable", "a command prints something else each time");
    case DIFFERENCE_OTHER_FAILS:
        return PHRASE("other-command-fails", "the command of --differs-from fails");
    default:
        return PHRASE("first-command-fails", "the command fails or crashes");
    }
}

static bool explain_miss(const struct runner *runner, const struct input *input, struct error *err)
{
    SCRATCH_ARENA(arena);
    size_t runs = runner->reduction->original.runs;
    if (!runner->miss || runner->stop != RUNNER_GOING)
        return FAIL(err, "stopped-before-crash",
                    "stopped after {runs:count} run{|s}, before the command had crashed", runs);
    const struct try_outcome *miss = &runner->miss->outcome;
    const char *said = miss->last_line ? arena_printf(&arena, "%.160s", miss->last_line) : NULL;
    if (miss->trouble)
        return FAIL(err, "input-never-ran", "{cause:message}" LAST_LINE, miss->trouble, said);
    if (miss->result == TRY_TIMED_OUT)
        return FAIL(err, "input-times-out",
                    "the command did not crash in {runs:count} run{|s}, but ran past --timeout. "
                    "If that is the bug, add --hang",
                    runs);
    const char *lacking = miss->result == TRY_FAILED && runner->bug.kind != BUG_DIFFERENCE
                              ? file_left_behind(runner, input)
                              : NULL;
    if (lacking)
        return FAIL(err, "copy-lacks-file",
                    "the command fails in a copy of the input, which lacks {path:text}" LAST_LINE
                    "; write ./{path:text} to use it where it is",
                    lacking, said);
    if (runner->bug.kind == BUG_HANG)
        return FAIL(err, "input-does-not-hang",
                    "the command did not hang in {runs:count} run{|s}; it exited with "
                    "{status:number}" LAST_LINE,
                    runs, miss->exit_status, said);
    if (runner->bug.kind == BUG_DIFFERENCE)
        return FAIL(err, "input-does-not-differ", "in a copy of the input, {why:message}" LAST_LINE,
                    why_no_difference(miss->exit_status), said);
    if (runner->bug.kind == BUG_TEST)
        return FAIL(err, "input-fails-test",
                    "the test must exit with 0 in a copy of the untouched input, but in "
                    "{runs:count} run{|s} it exited with {status:number}" LAST_LINE,
                    runs, miss->exit_status, said);
    if (runner->options->settings.match)
        return FAIL(err, "input-does-not-match",
                    "the command did not crash as --match describes in {runs:count} run{|s}; it "
                    "exited with {status:number}" LAST_LINE,
                    runs, miss->exit_status, said);
    if (miss->result == TRY_FAILED)
        return FAIL(err, "input-only-fails",
                    "the command did not crash in {runs:count} run{|s}: in a copy of the input it "
                    "exits with {status:number}" LAST_LINE
                    ". If that is the bug, describe it with --match REGEX",
                    runs, miss->exit_status, said);
    return FAIL(
        err, "input-does-not-crash",
        "the command did not crash in {runs:count} run{|s}, so it does so less than {rate:text} of "
        "the time. If a cache hides the crash, try --fresh-cache or --prepare",
        runs, upper_bound_text(&arena, interval_exact(0, runs).high));
}

bool explain_no_crash(const struct runner *runner, const struct input *input, struct error *err)
{
    explain_miss(runner, input, err);
    const struct try_outcome *miss = runner->miss ? &runner->miss->outcome : NULL;
    if (runner->confining.is_on && miss && miss->result != TRY_PASSED && miss->last_line)
        FAIL(err, "input-ran-confined",
             "{cause:message}. It ran confined; see --network, --writable and --unconfined",
             err->cause);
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
        const struct report_module *module = report_frame_module(process, frame);
        const char *path = module ? module->path : NULL;
        // A front end uses LLVM's containers and handlers, but its faults are its own.
        if (text_starts_with(frame->function, "clang::") || text_contains(path, "libclang"))
            return false;
        in_llvm |= text_starts_with(frame->function, "llvm::") || text_contains(path, "libLLVM");
    }
    return in_llvm;
}

#define ADVISE(answer, problem, remedy)                                                            \
    must_push(arena, &(answer)->advice, advice_of(problem, remedy))

// As PYTHONPATH may. The shell keeps the others up to date.
static const char *variable_naming(struct arena *arena, const char *root)
{
    static const char *const transient[] = {"PWD=", "OLDPWD=", "_=", NULL};
    for (char **each = environ; *each; each++)
        if (!text_starts_with_any(*each, transient) && holds_path(bytes_of_text(*each), root))
            return arena_printf(arena, "$%.*s", (int)strcspn(*each, "="), *each);
    return NULL;
}

// What the result still takes from this machine.
static void advise_on_ties(const struct runner *runner, const struct file_tree *result,
                           const struct input *input, struct reduce_answer *answer)
{
    struct arena *arena = runner->arena;
    const char *naming = NULL;
    vector_for_each (file, result) {
        if (file_leads_outside(file))
            ADVISE(
                answer,
                MESSAGE(arena, "link-leads-outside",
                        "{link:text} is a link to {target:text}, which is not part of the result",
                        file->path,
                        arena_printf(arena, "%.*s", (int)file->content.size, file->content.data)),
                PHRASE("copy-in-place-of-link",
                       "to share that too, put a copy in the link's place"));
        else if (!naming && file_is_text(file) && holds_path(file->content, input->root))
            naming = file->path;
    }
    naming = naming ?: outside_tie_to(arena, input->root, runner->command);
    naming = naming ?: outside_tie_to(arena, input->root, (const char *[]){answer->prepare, NULL});
    naming = naming ?: variable_naming(arena, input->root);
    if (naming && !input->file)
        ADVISE(
            answer,
            MESSAGE(
                arena, "result-names-input",
                "{path:text} names {input:text}, so in the result the command reaches the original",
                naming, input->root),
            PHRASE("change-path-to-input", "change that path first, or configure the build again"));
}

// Even the same line can come from another place.
static void advise_on_match(const struct runner *runner, struct reduce_answer *answer)
{
    struct arena *arena = runner->arena;
    const struct message *first = runner->first_summary;
    const struct message *last = runner->crash ? runner->crash->outcome.summary : NULL;
    const struct message *reason =
        first && last && !message_equal(first, last)
            ? MESSAGE(
                  arena, "match-differs",
                  "the input gave \"{input:message}\" and the result gives \"{result:message}\"",
                  first, last)
            : PHRASE("match-only-compared", "only a line of output was compared");
    ADVISE(answer,
           MESSAGE(arena, "match-may-be-another-bug",
                   "this may be another bug, as {reason:message}", reason),
           PHRASE("make-match-stricter",
                  "check the result's output, and make --match stricter if need be"));
}

void advise_on_result(const struct runner *runner, const struct input *input,
                      struct reduce_answer *answer)
{
    struct arena *arena = runner->arena;
    const struct file_tree *result = &reduction_best(runner->reduction)->tree;
    advise_on_ties(runner, result, input, answer);
    if (runner->options->settings.match)
        advise_on_match(runner, answer);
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
    if (binary && answer->anonymized)
        ADVISE(answer,
               MESSAGE(arena, "binary-not-anonymized",
                       "{path:text}{? and {more:count} more are binary, so they are}{? is binary, "
                       "so it is{alone:flag}} not anonymized",
                       binary, binaries - 1, binaries == 1),
               PHRASE("build-from-source",
                      "to reduce the source instead, have the command build from it"));
    if (has_bitcode && answer->end == REDUCE_FINISHED)
        ADVISE(
            answer, PHRASE("bitcode-not-reduced", "the bitcode could not be reduced as text"),
            PHRASE(
                "provide-llvm-dis",
                "put the llvm-dis and llvm-as of its LLVM version on the PATH, and add --resume"));
    if (!has_ir && fault_is_in_llvm(answer->report))
        ADVISE(
            answer, PHRASE("reduce-llvm-ir", "the fault is inside LLVM"),
            PHRASE(
                "emit-llvm-ir",
                "have the compiler write its IR (clang -emit-llvm, rustc --emit=llvm-bc, crystal "
                "build --emit llvm-bc), and reduce that file with opt or llc as the command"));
    if (reducible == 0)
        ADVISE(answer, PHRASE("crash-needs-no-input", "it crashes with nothing left of the input"),
               PHRASE("read-from-current-folder",
                      "check that the command reads its files from the current folder"));
}
