#include "tool/explain/examine.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/explain.h"
#include "tool/support/mishap.h"
#include "tool/support/must.h"
#include "tool/target/decode/instruction.h"
#include "tool/target/managed/managed.h"
#include "tool/target/symbols/remedy.h"
#include "tool/target/symbols/search.h"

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
        must_push(
            a->arena, &a->process->advice,
            (struct report_advice){
                "exe-not-used",
                message_printf(a->arena, "%s is not the build that ran, so it was not used", exe),
                NULL, NO_MODULE});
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
    if (analysis.process->crash && analysis_fault_frame(&analysis)) {
        explain_instruction(&analysis);
        explain_assertion(&analysis);
        explain_rust_panic(&analysis);
        explain_go_panic(&analysis);
        if (!explain_guard(&analysis))
            explain_heap(&analysis);
        explain_source(&analysis);
    }
    explain_locks(&analysis);
    report_sign(arena, analysis.process);
    name_debug_packages(&analysis, options);
    mention_wrong_exe(&analysis, options->exe);
    return analysis.process;
}

// What seemed to be absent may only have been out of reach, so no advice is given about it.
static void mark_partial(struct arena *arena, struct report_process *process, const char *mishap)
{
    must_push(arena, &process->incomplete, OLD_SENTENCE(mishap));
    size_t kept = 0;
    vector_for_each (advice, &process->advice)
        if (advice->module_index == NO_MODULE)
            process->advice.items[kept++] = *advice;
    process->advice.count = kept;
}

struct report_process *examine(struct arena *arena, const struct snapshot *snapshot,
                               const struct examine_options *options, struct error *err)
{
    mishaps_tolerate();
    struct report_process *process = make_report(arena, snapshot, options, err);
    mishaps_stop_tolerating();
    const char *mishap = mishap_take(arena);
    if (process && mishap)
        mark_partial(arena, process, mishap);
    return process;
}
