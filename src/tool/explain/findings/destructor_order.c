// A global that was used after its destructor had run, or that two modules construct and destroy.
#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "tool/explain/exit_handlers.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/used_globals.h"

enum { MOST_TRIED = 64 };

static bool destroys(const struct exit_handler *handler, const struct used_global *global)
{
    return handler->object - global->symbol.address < global->symbol.size;
}

// The entry that another module made for the same object, or NULL.
static const struct exit_handler *twin_of(const exit_handlers *all, const struct exit_handler *one)
{
    vector_for_each (other, all)
        if (other->object == one->object && one->module && other->module &&
            other->module != one->module)
            return other;
    return NULL;
}

// A module that was unloaded and loaded again has two entries for one object.
static bool is_latest(const exit_handlers *all, const struct exit_handler *one)
{
    vector_for_each (other, all)
        if (other->object == one->object && other->module == one->module &&
            other->state < one->state)
            return false;
    return true;
}

static void say_shared(struct analysis *a, const struct used_global *global,
                       const struct exit_handler *one, const struct exit_handler *other,
                       bool is_unsure)
{
    const char *name = global_name(a->space->arena, global);
    root_cause_add(
        a, (struct root_cause){
               .cause = MESSAGE(a->arena, "global-in-two-modules",
                                "`{global:variable}` is defined in both {first:file} and "
                                "{second:file}, so one object is constructed and destroyed "
                                "twice" MAY_BE_THE_CAUSE,
                                name, module_base_name(one->module),
                                module_base_name(other->module), is_unsure),
               .evidence = MESSAGE(a->arena, "destructor-registered-twice",
                                   "  the loader merged their copies, and each registered a "
                                   "destructor for {address}",
                                   one->object),
               .remedy = MESSAGE(a->arena, "define-global-once",
                                 "link the file that defines `{global:variable}` into one shared "
                                 "library only, or give each its own copy with "
                                 "-fvisibility=hidden or -Wl,--exclude-libs,ALL",
                                 name),
               .is_unsure = is_unsure});
}

static bool explain_second_destruction(struct analysis *a, const exit_handlers *handlers)
{
    size_t tried = 0;
    vector_for_each (running, handlers) {
        if (running->state != HANDLER_MAY_BE_RUNNING || ++tried > MOST_TRIED)
            continue;
        const struct exit_handler *twin = twin_of(handlers, running);
        struct used_global global;
        if (twin && twin->state != HANDLER_PENDING &&
            global_symbol_at(a->space, running->object, &global)) {
            say_shared(a, &global, twin, running, false);
            return true;
        }
    }
    return false;
}

static void say_destroyed(struct analysis *a, const struct used_global *global,
                          const struct stack *exiting)
{
    const char *name = global_name(a->space->arena, global);
    bool is_own_exit = exiting == a->stacks;
    root_cause_add(
        a,
        (struct root_cause){
            .cause = MESSAGE(a->arena, "global-used-after-destructor",
                             "{user:message=it} used `{global:variable}` after its destructor had "
                             "run" MAY_BE_THE_CAUSE,
                             call_place(a->arena, frame_written_call(global->frame)), name,
                             global->is_unsure),
            .evidence = is_own_exit
                            ? PHRASE("destroyed-in-reverse",
                                     "  globals are destroyed in the reverse of the order in which "
                                     "they were constructed, and its turn has passed")
                            : MESSAGE(a->arena, "destroyed-by-other-thread",
                                      "  thread {thread:number} is destroying the globals while "
                                      "this one still runs",
                                      exiting->thread->id),
            .remedy =
                is_own_exit
                    ? MESSAGE(a->arena, "outlive-its-users",
                              "construct `{global:variable}` before whatever uses it at exit, "
                              "or never destroy it: `static auto &x = *new T;`",
                              name)
                    : PHRASE("join-before-exit",
                             "stop and join the thread before main returns or exit is called"),
            .is_unsure = global->is_unsure});
}

// Only a variable that its module exports can have been merged with another's.
static bool may_be_shared(const used_globals *globals)
{
    vector_for_each (global, globals)
        if (global->symbol.binding == STB_GLOBAL &&
            module_own_symbol(global->module, SHT_DYNSYM, global->symbol.name))
            return true;
    return false;
}

static bool has_cxx_runtime(const struct space *space)
{
    static const char *const names[] = {"libstdc++.", "libc++.", NULL};
    vector_for_each (module, &space->modules)
        if (text_starts_with_any(module_base_name(*module), names))
            return true;
    return false;
}

static void explain_destructor_order(struct analysis *a)
{
    if (!root_cause_is_wanted(a))
        return;
    const struct stack *exiting = exiting_thread(a);
    const struct stack_frame *frame;
    if (!exiting && (!has_cxx_runtime(a->space) || count_own_modules(a->space) < 2 ||
                     !written_frames(a, &frame, 1) || !place_own_call(frame->place)))
        return;
    used_globals globals = globals_in_use(a);
    if (!exiting && !may_be_shared(&globals))
        return;
    exit_handlers handlers = exit_handlers_read(a);
    if (exiting == a->stacks && explain_second_destruction(a, &handlers))
        return;
    size_t tried = 0;
    vector_for_each (global, &globals)
        vector_for_each (handler, &handlers) {
            if (!destroys(handler, global) || ++tried > MOST_TRIED ||
                !is_latest(&handlers, handler))
                continue;
            const struct exit_handler *twin = twin_of(&handlers, handler);
            bool is_destroyed =
                exiting && (exiting == a->stacks ? handler->state == HANDLER_FINISHED
                                                 : handler->state != HANDLER_PENDING);
            if (twin)
                say_shared(a, global, handler, twin, !is_destroyed || global->is_unsure);
            else if (is_destroyed)
                say_destroyed(a, global, exiting);
            if (twin || is_destroyed)
                return;
        }
}

const struct explainer destructor_order_explainer = {.order = 130,
                                                     .explain = explain_destructor_order};
