#include "tool/explain/examine.h"

#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"
#include "tool/support/resource_error.h"
#include "tool/target/managed/managed.h"
#include "tool/target/symbols/remedy.h"
#include "tool/target/symbols/search.h"

#include <explainer_list.h>
#include <stdlib.h>

#define X(name) extern const struct explainer name##_explainer;
INQUEST_EXPLAINERS(X)
#undef X

static int compare_orders(const void *a, const void *b)
{
    return ((const struct explainer *)a)->order - ((const struct explainer *)b)->order;
}

static void run_explainers(struct analysis *analysis)
{
#define X(name) name##_explainer,
    struct explainer all[] = {INQUEST_EXPLAINERS(X)};
#undef X
    bool has_fault = analysis->process->crash && analysis_fault_frame(analysis);
    qsort(all, COUNT(all), sizeof *all, compare_orders);
    for (size_t i = 0; i < COUNT(all); i++)
        if (has_fault || all[i].needs_no_fault)
            all[i].explain(analysis);
}

static void name_debug_packages(struct analysis *analysis, const struct examine_options *options)
{
    vector_for_each (advice, &analysis->process->advice) {
        if (text_equal(advice->id, "no-debug-info")) {
            const struct module *module = analysis->space->modules.items[advice->module_index];
            const char *root = module->search->root;
            struct package_origin origin =
                (options->find_origin ? options->find_origin
                                      : package_origin_of)(analysis->arena, root, module->path);
            advice->remedy = debug_info_remedy_from(analysis->arena, root, origin, module->file);
        }
    }
}

// The right program was found without it, so nothing else would say that it was passed over.
static void mention_wrong_exe(struct analysis *a, const char *exe)
{
    const struct module *program = a->space->program;
    if (!exe || !program || program->file_state != FILE_FOUND || !program->build_id.size)
        return;
    const struct elf *given = elf_open(a->space->arena, NULL, exe, NULL);
    if (given && !bytes_equal(elf_build_id(given), program->build_id))
        analysis_advise(a, NO_MODULE,
                        MESSAGE(a->arena, "exe-not-used",
                                "{file} is not the build that ran, so it was not used", exe),
                        NULL);
}

static struct report_process *make_report(struct arena *arena, const struct snapshot *snapshot,
                                          const struct examine_options *options, struct error *err)
{
    SCRATCH_ARENA(work);
    struct space_options space_options = {
        .search = report_search(options->sysroot, options->debug_dirs.items,
                                options->debug_dirs.count, options->no_cache),
        .exe = options->exe,
        .instruction = instruction_plain_size(),
    };
    space_options.search.source_dirs = options->source_dirs;
    if (options->fetch)
        space_options.search.fetch = options->fetch;
    struct space *space = space_open(&work, snapshot, &space_options);
    if (space)
        managed_add_sources(space, &(struct managed_options){.perf_map = options->perf_map});
    struct analysis analysis;
    if (!space || !analysis_gather(&analysis, arena, space, options->full)) {
        error_out_of_memory(err);
        return NULL;
    }
    run_explainers(&analysis);
    name_debug_packages(&analysis, options);
    mention_wrong_exe(&analysis, options->exe);
    report_sign(arena, analysis.process);
    return analysis.process;
}

// After ENOMEM or EMFILE a file may only look missing: drop the advice about modules.
static void mark_partial(struct arena *arena, struct report_process *process,
                         const struct message *gap)
{
    must_push(arena, &process->incomplete, gap);
    size_t kept = 0;
    vector_for_each (advice, &process->advice)
        if (advice->module_index == NO_MODULE)
            process->advice.items[kept++] = *advice;
    process->advice.count = kept;
}

struct report_process *examine(struct arena *arena, const struct snapshot *snapshot,
                               const struct examine_options *options, struct error *err)
{
    resource_errors_defer();
    struct report_process *process = make_report(arena, snapshot, options, err);
    resource_errors_stop_deferring();
    const struct message *gap = resource_error_take(arena);
    if (process && gap)
        mark_partial(arena, process, gap);
    return process;
}
