#include "tool/explain/target.h"

#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/printed.h"
#include "tool/explain/root_cause.h"
#include "tool/target/managed/managed.h"
#include "tool/target/symbols/kept_blocks.h"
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

bool target_open(struct open_target *target, struct arena *arena, const struct snapshot *snapshot,
                 const struct examine_options *options, struct error *err)
{
    *target = (struct open_target){.options = options};
    struct space_options space_options = {
        .search = report_search(options->sysroot, options->debug_dirs.items,
                                options->debug_dirs.count, options->no_cache),
        .exe = options->exe,
        .instruction = instruction_plain_size(),
    };
    space_options.search.source_dirs = options->source_dirs;
    if (options->fetch)
        space_options.search.fetch = options->fetch;
    if (options->is_glance)
        space_options.search.fetch = NULL;
    struct space *space = space_open(&target->work, snapshot, &space_options);
    for (size_t i = 0; space && options->is_glance && i < space->modules.count; i++)
        space->modules.items[i]->sought_debug_file |= module_is_system(space->modules.items[i]);
    if (space)
        managed_add_sources(space, &(struct managed_options){.perf_map = options->perf_map});
    return (space && analysis_gather(&target->analysis, arena, space, options->full)) ||
           error_out_of_memory(err);
}

struct report_process *target_report(struct open_target *target)
{
    struct analysis *analysis = &target->analysis;
    analysis->space->searched_bytes = 0; // the arguments of far frames must not use up the budget
    run_explainers(analysis);
    print_expressions(analysis, &target->options->print);
    name_debug_packages(analysis, target->options);
    mention_wrong_exe(analysis, target->options->exe);
    report_sign(analysis->arena, analysis->process);
    return analysis->process;
}

void target_close(struct open_target *target)
{
    const struct space *space = target->analysis.space;
    for (size_t i = 0; space && i < space->modules.count; i++)
        kept_blocks_save(space->modules.items[i]);
    arena_release(&target->work);
}
