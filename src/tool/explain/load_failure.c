#include "tool/explain/load_failure.h"

#include "engine/base/text.h"
#include "tool/explain/bare_crash.h"
#include "tool/support/must.h"
#include "tool/target/loader/check.h"

void load_failure_add_problem(struct arena *arena, struct report_process *process,
                              const struct problem *problem)
{
    vector_for_each (line, &problem->evidence)
        must_push(arena, &process->crash->details, *line);
    must_push(arena, &process->advice,
              (struct report_advice){.id = problem->id,
                                     .problem = problem->summary,
                                     .remedy = problem->remedy,
                                     .module_index = NO_MODULE});
}

static struct diagnosis *check_program(struct checker *checker, const char *program)
{
    const struct message *why;
    return check_file(checker, target_whole_path(checker->arena, checker->target, program), &why);
}

static bool stops_loading(const struct problem *problem)
{
    return problem->verdict == VERDICT_FAILS && !problem->passes_loader &&
           !text_equal(problem->id, "kernel-too-old");
}

// What keeps it from starting comes before what waits for a call.
static const struct problem *first_refusal(const struct diagnosis *diagnosis)
{
    const struct problem *first = NULL;
    for (size_t i = 0;
         diagnosis && diagnosis->kind != KIND_LIBRARY && i < diagnosis->problems.count; i++) {
        const struct problem *problem = diagnosis->problems.items[i];
        if (stops_loading(problem) && (!first || (first->after_start && !problem->after_start)))
            first = problem;
    }
    return first;
}

struct report_process *check_explain_refusal(struct arena *arena, int pid, const char *program,
                                             char *const *environment, const char *folder)
{
    SCRATCH_ARENA(scratch); // most programs that are asked about load well, and must cost little
    struct target_machine target = target_of_host(&scratch, environment, folder);
    struct checker quick = {
        .arena = &scratch, .target = &target, .skip_instructions = true, .link_is_known = true};
    if (!target.processor.architecture || !first_refusal(check_program(&quick, program)))
        return NULL;
    struct checker thorough = {.arena = arena, .target = &target, .jobs = 1};
    const struct diagnosis *diagnosis = check_program(&thorough, program);
    const struct problem *first = first_refusal(diagnosis);
    if (!first)
        return NULL;

    struct report_process *process =
        bare_crash_report(arena, &(struct bare_crash){.pid = pid,
                                                      .command = (const char *[]){program, NULL},
                                                      .kind = CRASH_LOAD_FAILURE,
                                                      .summary = first->summary});
    process->arch = diagnosis->least.arch;
    process->crash->after_start = first->after_start;
    load_failure_add_problem(arena, process, first);
    vector_for_each (problem, &diagnosis->problems) {
        if (*problem != first && (*problem)->verdict == VERDICT_FAILS) {
            must_push(arena, &process->crash->details, (*problem)->summary);
            load_failure_add_problem(arena, process, *problem);
        }
    }
    return process;
}

static const struct problem *instruction_problem(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; diagnosis && i < diagnosis->problems.count; i++) {
        const struct problem *problem = diagnosis->problems.items[i];
        if (problem->lacking && text_equal(problem->file, diagnosis->path))
            return problem;
    }
    return NULL;
}

void check_explain_illegal_instruction(struct arena *arena, struct report_process *process,
                                       const char *module_path)
{
    const struct message *why;
    struct target_machine target = target_of_host(arena, (char *[]){NULL}, NULL);
    struct checker checker = {.arena = arena, .target = &target, .jobs = 1, .link_is_known = true};
    if (!process->crash || !module_path || !architecture_is_x86(target.processor.architecture))
        return;
    checker.file_name = path_base_name(module_path);
    const struct diagnosis *diagnosis = check_file(&checker, module_path, &why);
    if (!instruction_problem(diagnosis)) { // so it crashed on some lesser processor
        target.processor.features = 0;
        target.noun = PHRASE("target-is-baseline", "plain x86-64");
        diagnosis = check_file(&checker, module_path, &why);
    }
    if (!instruction_problem(diagnosis))
        return;
    must_push(arena, &process->crash->details,
              MESSAGE(arena, "module-needs-at-least", "{file} needs at least {machine:message}",
                      checker.file_name, least_machine_message(arena, &diagnosis->least)));
    load_failure_add_problem(arena, process, instruction_problem(diagnosis));
}
