#include "tool/explain/root_cause.h"

#include "engine/base/text.h"
#include "engine/module/label.h"
#include "engine/module/owner.h"
#include "tool/support/must.h"

enum { SEARCHED_FRAMES = 48 };

static void insert_detail(struct analysis *analysis, const struct message *detail)
{
    message_list *details = &analysis->process->crash->details;
    if (!detail)
        return;
    must_push(analysis->arena, details, detail);
    memmove(details->items + 1, details->items, (details->count - 1) * sizeof *details->items);
    details->items[0] = detail;
}

void root_cause_add(struct analysis *analysis, struct root_cause found)
{
    struct report_crash *crash = analysis->process->crash;
    const struct message *cause =
        message_uncertain_if(analysis->arena, found.cause, found.is_unsure);
    if (found.is_unsure) {
        analysis_add_detail(analysis, cause);
        if (found.evidence)
            analysis_add_detail(analysis, found.evidence);
    } else {
        insert_detail(analysis, crash->summary);
        insert_detail(analysis, found.evidence);
        crash->summary = cause;
    }
    analysis_advise(analysis, NO_MODULE,
                    found.is_unsure ? PHRASE("if-that-is-the-cause", "if that is the cause")
                                    : cause,
                    found.remedy);
}

bool root_cause_is_wanted(const struct analysis *analysis)
{
    enum crash_kind kind = analysis->process->crash->kind;
    return kind != CRASH_KILLED && kind != CRASH_HANG && kind != CRASH_DEADLOCK &&
           kind != CRASH_PANIC && !analysis->process->crash->block;
}

bool module_is_system(const struct module *module)
{
    return code_owner_of((struct code_names){.module = module->path}) == OWNER_RUNTIME;
}

size_t count_own_modules(const struct space *space)
{
    size_t count = 0;
    vector_for_each (module, &space->modules)
        count += !module_is_system(*module);
    return count;
}

bool module_is_loader(const struct module *module)
{
    static const char *const names[] = {"ld-linux", "ld-2.", NULL};
    return text_starts_with_any(module_base_name(module), names);
}

const char *module_base_name(const struct module *module)
{
    return path_base_name(module->path);
}

bool call_is_written(const struct place *place, const struct source_call *call)
{
    return place_call_owner(place, call) <= OWNER_INTERPRETER;
}

const struct source_call *frame_written_call(const struct stack_frame *frame)
{
    if (frame->place && frame->frame.trust != TRUST_SCAN)
        vector_for_each (call, &frame->place->calls)
            if (call_is_written(frame->place, call))
                return call;
    return NULL;
}

size_t written_frames(const struct analysis *analysis, const struct stack_frame **out, size_t limit)
{
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    size_t count = 0;
    for (int depth = 0; frame && depth < SEARCHED_FRAMES && count < limit;
         depth++, frame = frame->caller)
        if (frame_written_call(frame))
            out[count++] = frame;
    return count;
}

const struct message *call_place(struct arena *arena, const struct source_call *call)
{
    if (!call || !call->function)
        return NULL;
    const char *file = call->position.file;
    return MESSAGE(arena, "function-and-line", "{function:name}{? ({file}:{line})}",
                   label_of_name(arena, label_of_call(arena, call) ?: call->function, LABEL_SHORT),
                   file ? path_base_name(file) : NULL, call->position.line);
}
