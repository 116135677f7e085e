#include "tool/explain/load_failure.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/check/render.h"
#include "tool/support/must.h"
#include "tool/target/loader/check.h"
#include "tool/target/loader/identify.h"

#include <errno.h>
#include <unistd.h>

enum { SCRIPT_DEPTH = 4 };

static void add_problem_to(struct arena *arena, struct report_process *process,
                           const struct problem *problem)
{
    vector_for_each (line, &problem->evidence)
        must_push(arena, &process->crash->details, OLD_SENTENCE(*line));
    must_push(arena, &process->advice,
              (struct report_advice){problem->id, OLD_SENTENCE(problem->summary),
                                     OLD_SENTENCE(problem->remedy), NO_MODULE});
}

static const char *in_folder(struct arena *arena, const char *folder, const char *path)
{
    return folder && path[0] != '/' ? arena_printf(arena, "%s/%s", folder, path) : path;
}

static struct finding *missing_script_interpreter(struct arena *arena, const char *script,
                                                  const char *interpreter)
{
    struct finding *finding = must(arena_new(arena, struct finding));
    struct problem *problem =
        finding_add_problem(arena, finding, "missing-interpreter", VERDICT_FAILS, script,
                            "its interpreter %s is missing", interpreter);
    problem->remedy = text_ends_with(interpreter, "\r")
                          ? arena_printf(arena, "it has Windows line ends: sed -i 's/\\r$//' %s",
                                         shell_quote_path(arena, script))
                          : "install it, or correct the script's first line";
    return finding;
}

// Follows "#!" lines to the file that the kernel would load.
static struct finding *check_program(struct checker *checker, const char *program)
{
    const char *why, *folder = checker->target->folder;
    program = in_folder(checker->arena, folder, program);
    for (int depth = 0; depth < SCRIPT_DEPTH; depth++) {
        SCRATCH_ARENA(scratch);
        struct bytes file = {0};
        file_map(&scratch, NULL, program, &file, NULL);
        const char *interpreter = script_interpreter(checker->arena, file);
        if (!interpreter || !*interpreter)
            break;
        if (access(in_folder(&scratch, folder, interpreter), F_OK) != 0 && errno == ENOENT)
            return missing_script_interpreter(checker->arena, program, interpreter);
        program = in_folder(checker->arena, folder, interpreter);
    }
    return check_file(checker, program, &why);
}

static bool stops_loading(const struct problem *problem)
{
    return problem->verdict == VERDICT_FAILS && !problem->passes_loader &&
           !text_equal(problem->id, "kernel-too-old");
}

// What keeps it from starting comes before what waits for a call.
static const struct problem *first_refusal(const struct finding *finding)
{
    const struct problem *first = NULL;
    for (size_t i = 0; finding && finding->kind == KIND_PROGRAM && i < finding->problems.count;
         i++) {
        const struct problem *problem = finding->problems.items[i];
        if (stops_loading(problem) && (!first || (first->starts_anyway && !problem->starts_anyway)))
            first = problem;
    }
    return first;
}

struct report_process *check_explain_refusal(struct arena *arena, int pid, const char *program,
                                             char *const *environment, const char *folder)
{
    SCRATCH_ARENA(scratch); // most programs that are asked about load well, and must cost little
    struct target target = target_of_host(&scratch, environment, folder);
    struct checker quick = {&scratch, &target, .skip_instructions = true, .link_is_known = true};
    if (!target.processor.architecture || !first_refusal(check_program(&quick, program)))
        return NULL;
    struct checker thorough = {arena, &target, .jobs = 1};
    const struct finding *finding = check_program(&thorough, program);
    const struct problem *first = first_refusal(finding);
    if (!first)
        return NULL;

    struct report_process *process = must(arena_new(arena, struct report_process));
    program = must(arena_strdup(arena, program));
    *process = (struct report_process){.pid = pid,
                                       .name = path_base_name(program),
                                       .arch = finding->least.arch,
                                       .crash = must(report_crash_new(arena, CRASH_LOAD_FAILURE))};
    must_push(arena, &process->command, program);
    process->crash->summary = OLD_SENTENCE(first->summary);
    process->crash->after_start = first->starts_anyway;
    add_problem_to(arena, process, first);
    vector_for_each (problem, &finding->problems) {
        if (*problem != first && (*problem)->verdict == VERDICT_FAILS) {
            must_push(arena, &process->crash->details,
                      OLD_SENTENCE(arena_printf(arena, "also: %s", (*problem)->summary)));
            add_problem_to(arena, process, *problem);
        }
    }
    return process;
}

static const struct problem *instruction_problem(const struct finding *finding)
{
    for (size_t i = 0; finding && i < finding->problems.count; i++) {
        const struct problem *problem = finding->problems.items[i];
        if (problem->lacking && text_equal(problem->file, finding->path))
            return problem;
    }
    return NULL;
}

void check_explain_illegal_instruction(struct arena *arena, struct report_process *process,
                                       const char *module_path)
{
    const char *why;
    struct target target = target_of_host(arena, (char *[]){NULL}, NULL);
    struct checker checker = {arena, &target, .jobs = 1, .link_is_known = true};
    if (!process->crash || !module_path || !architecture_is_x86(target.processor.architecture))
        return;
    const struct finding *finding = check_file(&checker, module_path, &why);
    if (!instruction_problem(finding)) { // so it crashed on some lesser processor
        target.processor.features = 0;
        target.noun = "plain x86-64";
        finding = check_file(&checker, module_path, &why);
    }
    if (!instruction_problem(finding))
        return;
    struct problem problem = *instruction_problem(finding);
    const char *name = path_base_name(finding->path);
    problem.summary = arena_printf(arena, "%s%s", name, problem.summary + strlen("it"));
    must_push(arena, &process->crash->details,
              OLD_SENTENCE(arena_printf(arena, "%s needs at least %s", name,
                                        least_machine_text(arena, &finding->least))));
    add_problem_to(arena, process, &problem);
}
