#include "engine/report/gaps.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

static void note(struct analysis *a, const char *text)
{
    vector_push(a->arena, &a->process->incomplete, OLD_SENTENCE(text));
}

static void advise(struct analysis *a, int module_index, const char *id, const char *problem,
                   const char *remedy)
{
    vector_push(
        a->arena, &a->process->advice,
        (struct report_advice){id, OLD_SENTENCE(problem), OLD_SENTENCE(remedy), module_index});
}

static void describe_file(struct analysis *a, int index, bool is_needed)
{
    struct module *module = a->space->modules.items[index];
    const char *name = path_base_name(module->path);
    const char *option = module == a->space->program ? "--exe FILE" : "--debug-dir DIR";
    const char *lost = module->debug_file ? "code" : "names";
    bool differs = module->file_state == FILE_DIFFERS;
    note(a,
         arena_printf(a->arena, "no %s from %s: %s", lost, name,
                      module->file_problem ? OLD_WORDS(module->file_problem) : "it has no file"));
    if (differs)
        advise(a, index, "build-id-mismatch",
               arena_printf(a->arena, "%s is not the build that ran", name),
               arena_printf(a->arena, "give the one that did with %s", option));
    else if (is_needed)
        advise(a, index, "missing-file", arena_printf(a->arena, "%s cannot be read", name),
               arena_printf(a->arena, "give it with %s, or its machine's files with --sysroot DIR",
                            option));
}

static void describe_debug_info(struct analysis *a, int index, bool is_needed)
{
    struct module *module = a->space->modules.items[index];
    const struct dwarf *dwarf = module->dwarf;
    const char *name = path_base_name(module->path);
    if (module->debug_file_problem)
        note(a, arena_strdup(a->arena, OLD_WORDS(module->debug_file_problem)));
    if (dwarf && dwarf->damage)
        note(a, arena_printf(a->arena, "the debug info of %s is damaged: %s", name,
                             OLD_WORDS(dwarf->damage)));
    if (dwarf && dwarf->missing_file)
        advise(a, index, "missing-debug-file",
               arena_printf(a->arena,
                            "part of the debug info of %s is in %s, which is missing or "
                            "from another build",
                            name, dwarf->missing_file),
               "give its folder with --debug-dir DIR");
    if (!dwarf && is_needed && module->file_state == FILE_FOUND && !module->go)
        advise(a, index, "no-debug-info", arena_printf(a->arena, "no debug info for %s", name),
               "install its debug package, or build it with -g");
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

static void mark_needed(const struct report_thread *thread, bool *is_needed)
{
    for (size_t i = frames_that_matter(thread); i > 0; i--) {
        const struct report_frame *frame = &thread->frames.items[i - 1];
        if (frame->module_index != NO_MODULE && !frame->runtime)
            is_needed[frame->module_index] = true;
    }
}

void gaps_describe(struct analysis *a)
{
    const struct report_process *process = a->process;
    vector_for_each (text, &a->space->snapshot->incomplete)
        note(a, arena_strdup(a->arena, OLD_WORDS(*text)));
    vector_for_each (text, &a->space->notes)
        note(a, arena_strdup(a->arena, OLD_WORDS(*text)));

    vector_for_each (advice, &a->space->advice)
        advise(a, NO_MODULE, advice->id, arena_strdup(a->arena, OLD_WORDS(advice->problem)),
               arena_strdup(a->arena, OLD_WORDS(advice->remedy)));

    // After a crash, only what is on the crashed stack is worth the user's trouble.
    bool *is_needed = arena_array(a->space->arena, bool, process->modules.count);
    for (size_t i = 0; is_needed && i < process->threads.count && (i == 0 || !process->crash); i++)
        mark_needed(&process->threads.items[i], is_needed);

    for (int i = 0; is_needed && (size_t)i < process->modules.count; i++) {
        const struct module *module = a->space->modules.items[i];
        if (!process->modules.items[i].symbols || module->path[0] == '[')
            continue;
        if (module->file_state == FILE_MISSING || module->file_state == FILE_DIFFERS)
            describe_file(a, i, is_needed[i]);
        else if (module->file_state == FILE_IN_MEMORY)
            note(a, arena_printf(a->arena, "%s was read from memory: %s",
                                 path_base_name(module->path), OLD_WORDS(module->file_problem)));
        else if (analysis_doubts(a, module))
            note(a, arena_printf(a->arena,
                                 "the core has no build ID for %s, so its frames are right only if "
                                 "that is the build that ran",
                                 path_base_name(module->path)));
        describe_debug_info(a, i, is_needed[i]);
    }
}
