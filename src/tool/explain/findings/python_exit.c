// A destructor or an exit handler that uses Python after the interpreter has been finalized.
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/target/managed/python/layout.h"
#include "tool/target/managed/runtime.h"

enum { SEARCHED_FRAMES = 64 };

// Finalizing ends by deleting the last interpreter. Before 3.11, Py_IsInitialized reads one word.
static bool is_finalized(struct space *space, struct module *python)
{
    struct python_layout layout;
    struct instruction in;
    uint64_t value, at = runtime_symbol(python, "Py_IsInitialized");
    if (runtime_symbol(python, "Py_Version") && python_layout_find(space, &layout))
        return space_read_word(space, layout.runtime + layout.first_interpreter, &value) && !value;
    while (explain_decode(space, at, &in) && in.does == DOES_OTHER && !in.access_count &&
           !in.written && at - runtime_symbol(python, "Py_IsInitialized") < LONGEST_INSTRUCTION)
        at += in.length;
    return explain_decode(space, at, &in) && in.access_count == 1 &&
           in.accesses[0].base == NO_REGISTER && in.accesses[0].size == 4 &&
           memory_read_uint(&space->memory, in.accesses[0].displacement, 4, &value) && !value;
}

// The global that a destructor was called on, or NULL.
static const char *destroyed_global(struct space *space, const struct stack_frame *frame)
{
    uint64_t object;
    struct symbol symbol;
    const struct source_call *call = &frame->place->calls.items[frame->place->calls.count - 1];
    return explain_parameter(space, frame, call, "this", &object) &&
                   module_symbol_at(frame->place->module, object, &symbol) &&
                   symbol.type == STT_OBJECT
               ? name_of_symbol(space->arena, symbol.name)
               : NULL;
}

static void explain_python_exit(struct analysis *analysis)
{
    static const char *const exits[] = {"exit", "__run_exit_handlers", NULL};
    struct space *space = analysis->space;
    const struct stack_frame *exit = analysis_fault_frame(analysis);
    for (int depth = 0; exit && !text_is_one_of(stack_frame_function(exit), exits); depth++)
        exit = depth < SEARCHED_FRAMES ? exit->caller : NULL;
    struct module *python = exit && root_cause_is_wanted(analysis)
                                ? runtime_find(space, "libpython", "Py_GetVersion")
                                : NULL;
    if (!python)
        return;
    // The handler is the outermost frame that is neither glibc's nor Python's. Where Python is part
    // of the program, or the handler has jumped there, none may be left.
    const struct stack_frame *handler = NULL;
    bool is_in_python = false;
    for (const struct stack_frame *frame = analysis_fault_frame(analysis); frame != exit;
         frame = frame->caller) {
        if (frame->place && frame->place->module == python)
            is_in_python = true;
        else if (frame->place && !module_is_system(frame->place->module))
            handler = frame;
    }
    if (!is_in_python || !is_finalized(space, python))
        return;
    root_cause_add(
        analysis,
        (struct root_cause){
            .cause = MESSAGE(analysis->arena, "python-used-after-finalize",
                             "{function:name=a destructor or an exit handler}{? in {file}} used "
                             "Python after the interpreter had been finalized{?, as exit destroyed "
                             "`{global:variable}`}",
                             handler ? stack_frame_function(handler) : NULL,
                             handler ? path_base_name(handler->place->module->path) : NULL,
                             handler ? destroyed_global(space, handler) : NULL),
            .remedy = PHRASE("release-before-finalize",
                             "release the object earlier, in the module's m_free or from Python's "
                             "atexit; or leave it alone once Py_IsInitialized() is false"),
        });
}

const struct explainer python_exit_explainer = {.order = 125, .explain = explain_python_exit};
