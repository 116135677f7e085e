#include "tool/explain/dlopen_failure.h"

#include "engine/base/text.h"
#include "tool/target/loader/remedies.h"

#include <unistd.h>

static bool same_name(const char *a, const char *b)
{
    return text_equal(path_base_name(a), path_base_name(b));
}

static bool bears_out(const struct problem *problem, const struct loader_complaint *complaint)
{
    switch (complaint->kind) {
    case COMPLAINT_VERSION:
        return text_equal(problem->id, "symbol-version") &&
               same_name(problem->file, complaint->object);
    case COMPLAINT_SYMBOL:
        return text_equal(problem->id, "missing-symbol") &&
               text_list_contains(&problem->symbols, complaint->detail);
    case COMPLAINT_STATIC_TLS:
        return text_equal(problem->id, "static-tls") && same_name(problem->file, complaint->object);
    case COMPLAINT_STACK:
        return text_equal(problem->id, "executable-stack");
    default:
        if (text_equal(problem->id, "missing-library"))
            return same_name(problem->culprit, complaint->object);
        return same_name(problem->file, complaint->object) &&
               (text_equal(problem->id, "isa-level")
                    ? text_contains(complaint->detail, "ISA level")
                    : word_is_listed(problem->id, "misaligned-segment page-size") &&
                          text_contains(complaint->detail, "align"));
    }
}

static const struct problem *problem_in(struct checker *checker, const char *path)
{
    const struct message *why;
    const struct diagnosis *diagnosis = check_file(checker, path, &why);
    for (size_t i = 0; diagnosis && i < diagnosis->problems.count; i++) {
        const struct problem *problem = diagnosis->problems.items[i];
        if (problem->verdict == VERDICT_FAILS && bears_out(problem, &checker->complaint))
            return problem;
    }
    return NULL;
}

static const struct problem *problem_of_absence(struct checker *checker,
                                                const struct loaded *caller,
                                                const struct missing_library *missing)
{
    struct arena *arena = checker->arena;
    const char *name = missing->name, *folder = checker->target->folder;
    bool is_path = text_contains(name, "/");
    const char *here = target_whole_path(arena, checker->target, name);
    if (!same_name(name, checker->complaint.object) ||
        (is_path && !missing->rejected && access(here, F_OK) == 0))
        return NULL;
    const struct message *summary =
        missing->rejected ? message_copy(arena, missing->rejected)
        : is_path ? MESSAGE(arena, "no-such-plugin", "there is no such file{? in {folder:text}}",
                            name[0] == '/' ? NULL : folder)
                  : PHRASE("plugin-not-found", "it is in no folder that the loader searches");
    struct problem *problem = diagnosis_add_problem(
        arena, diagnosis_new(arena, name), "missing-library", VERDICT_FAILS, name, summary);
    const char *list = caller->binary->runpath ?: caller->binary->rpath;
    if (!is_path && !missing->rejected && list)
        ADD_EVIDENCE(arena, problem, "caller-search-path",
                     "{file} asked for it, and has the {tag:word} {path:text}", caller->path,
                     caller->binary->runpath ? "RUNPATH" : "RPATH", list);
    if (missing->rejected)
        problem->remedy =
            PHRASE("replace-plugin", "replace that file with a library for this program");
    else if (is_path)
        problem->remedy = PHRASE("correct-plugin-path", "build or install it, or correct the path");
    else if (access(here, F_OK) == 0)
        problem->remedy =
            MESSAGE(arena, "name-plugin-by-path",
                    "the current folder has it, but is not searched: ask for ./{file}", name);
    else
        problem->remedy = MESSAGE(arena, "install-plugin",
                                  "install it ({search:message}), or have its folder in "
                                  "LD_LIBRARY_PATH when the program starts",
                                  remedy_find_package(arena, checker->target, name));
    return problem;
}

static const struct loaded *find_caller(const struct load *host, const char *path)
{
    vector_for_each (object, &host->objects)
        if (path && (*object)->binary && same_name((*object)->path, path))
            return *object;
    return host->objects.items[0];
}

static const struct problem *find_problem(struct arena *arena, const struct dlopen_failure *failure)
{
    SCRATCH_ARENA(scratch);
    const struct message *why;
    struct target_machine target = target_of_host(&scratch, failure->environment, failure->folder);
    struct checker checker = {
        .arena = &scratch, .target = &target, .skip_instructions = true, .link_is_known = true};
    struct load *host =
        target.processor.architecture ? check_load_host(&checker, failure->program, &why) : NULL;
    if (!host)
        return NULL;
    load_follow_process(host, &failure->libraries);
    checker.arena = arena;
    checker.host = host;
    checker.complaint = failure->complaint;
    struct missing_library missing;
    const struct loaded *caller = find_caller(host, failure->caller);
    const struct loaded *library = load_search(host, caller, failure->name, &missing);
    return library ? problem_in(&checker, library->path)
                   : problem_of_absence(&checker, caller, &missing);
}

struct dlopen_cause dlopen_failure_explain(struct arena *arena,
                                           const struct dlopen_failure *failure)
{
    const struct loader_complaint *complaint = &failure->complaint;
    const struct problem *problem = find_problem(arena, failure);
    // A symbol that no file needs was sought by dlsym.
    if (!problem && (complaint->kind == COMPLAINT_SYMBOL || complaint->kind == COMPLAINT_VERSION))
        return (struct dlopen_cause){0};
    const struct message *cause =
        problem ? problem->summary
                : MESSAGE(arena, "loader-says", "of {file}, the loader says \"{words:text}\"",
                          complaint->object, complaint->detail);
    return (struct dlopen_cause){.summary = MESSAGE(arena, "dlopen-failed",
                                                    "{library:file}: {cause:message}",
                                                    failure->name, cause),
                                 .problem = problem};
}
