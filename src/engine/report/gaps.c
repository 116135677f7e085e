// What a report lacks, why, and how to get it.
#include "engine/report/analysis.h"

#include "engine/base/text.h"
#include "engine/report/outline.h"

static void describe_file(struct analysis *a, int index, bool is_needed)
{
    struct module *module = a->space->modules.items[index];
    const char *name = path_base_name(module->path);
    const struct message *option = module == a->space->program
                                       ? PHRASE("exe-option", "--exe FILE")
                                       : PHRASE("debug-dir-option", "--debug-dir DIR");
    bool is_in_memory = module->file_state == FILE_IN_MEMORY;
    if (is_in_memory)
        ADD_GAP(a, "module-read-from-memory", "{file} was read from memory: {why:message}", name,
                module->file_problem);
    else
        ADD_GAP(a, "module-file-unusable",
                "no {lost:word} from {file}: {why:message=it has no file}",
                module->debug_file ? "code" : "names", name, module->file_problem);
    if (module->file_state == FILE_DIFFERS || (module->met_other_build && !module->debug_file))
        analysis_advise(
            a, index,
            MESSAGE(a->arena, "build-id-mismatch", "{file} is not the build that ran", name),
            MESSAGE(a->arena, "give-build-that-ran", "give the one that did with {option:message}",
                    option));
    else if (is_needed && !is_in_memory)
        analysis_advise(
            a, index, MESSAGE(a->arena, "missing-file", "{file} cannot be read", name),
            MESSAGE(a->arena, "give-missing-file",
                    "give it with {option:message}, or its machine's files with --sysroot DIR",
                    option));
}

static void describe_debug_info(struct analysis *a, int index, bool is_needed)
{
    struct module *module = a->space->modules.items[index];
    const struct dwarf *dwarf = module->dwarf;
    const char *name = path_base_name(module->path);
    if (module->debug_file_problem)
        analysis_add_gap(a, message_copy(a->arena, module->debug_file_problem));
    if (dwarf && dwarf->damage)
        ADD_GAP(a, "debug-info-damaged", "the debug info of {file} is damaged: {why:message}", name,
                dwarf->damage);
    if (dwarf && dwarf->missing_file)
        analysis_advise(a, index,
                        MESSAGE(a->arena, "missing-debug-file",
                                "part of the debug info of {file} is in {path:text}, which is "
                                "missing or from another build",
                                name, dwarf->missing_file),
                        PHRASE("give-debug-folder", "give its folder with --debug-dir DIR"));
    if (!dwarf && is_needed && module->file_state == FILE_FOUND && !module->go)
        analysis_advise(a, index,
                        MESSAGE(a->arena, "no-debug-info", "no debug info for {file}", name),
                        PHRASE("get-debug-info", "install its debug package, or build it with -g"));
}

// The start-up code matters only if main has lost an argument, which its caller may still know.
static size_t frames_that_matter(const struct report_thread *thread)
{
    const struct report_frame *main = report_main_frame(thread);
    if (!main)
        return thread->frames.count;
    vector_for_each (argument, &main->args)
        if (!argument->value)
            return thread->frames.count;
    return (size_t)(main - thread->frames.items) + 1;
}

// Debug info changes nothing that is read in a frame that is folded, and little in a call to the C
// library that has its name and did not fault.
static void mark_needed(struct analysis *a, const struct report_thread *thread, bool *is_needed)
{
    const struct report_frame *main = report_main_frame(thread);
    size_t count = frames_that_matter(thread),
           end = main ? (size_t)(main - thread->frames.items) + 1 : count;
    struct stack_outline outline = outline_of(a->space->arena, a->process, thread, 0, end);
    for (size_t i = 0; i < count; i++) {
        const struct report_frame *frame = &thread->frames.items[i];
        if (frame->module_index == NO_MODULE || frame->runtime || is_needed[frame->module_index])
            continue;
        // In the user's own module, any frame may have their code inlined into it.
        const char *module = report_frame_module(a->process, frame)->path;
        bool is_shown = !outline_fold_at(&outline, i) && !frame->signal_handler;
        is_needed[frame->module_index] =
            a->full || i >= end ||
            code_owner_of((struct code_names){.module = module}) <= OWNER_LIBRARY ||
            outline_is_fault(a->process, thread, i) ||
            (is_shown &&
             (!frame->function || report_frame_owner(a->process, frame) == OWNER_INTERPRETER));
    }
}

void gaps_describe(struct analysis *a)
{
    const struct report_process *process = a->process;
    vector_for_each (gap, &a->space->snapshot->incomplete)
        analysis_add_gap(a, message_copy(a->arena, *gap));
    vector_for_each (gap, &a->space->notes)
        analysis_add_gap(a, message_copy(a->arena, *gap));

    vector_for_each (advice, &a->space->advice)
        analysis_advise(a, NO_MODULE, message_copy(a->arena, advice->problem),
                        message_copy(a->arena, advice->remedy));

    // After a crash, only what is on the crashed stack is worth the user's trouble.
    bool *is_needed = arena_array(a->space->arena, bool, process->modules.count);
    for (size_t i = 0; is_needed && i < process->threads.count && (i == 0 || !process->crash); i++)
        mark_needed(a, &process->threads.items[i], is_needed);

    for (int i = 0; is_needed && (size_t)i < process->modules.count; i++) {
        const struct module *module = a->space->modules.items[i];
        if (!process->modules.items[i].symbols || module->path[0] == '[')
            continue;
        if (module->file_state == FILE_MISSING || module->file_state == FILE_DIFFERS ||
            module->file_state == FILE_IN_MEMORY)
            describe_file(a, i, is_needed[i]);
        else if (analysis_is_unverified(a, module))
            ADD_GAP(a, "core-lacks-build-id",
                    "the core has no build ID for {file}, so its frames are right only if that is "
                    "the build that ran",
                    path_base_name(module->path));
        describe_debug_info(a, i, is_needed[i]);
    }
}
