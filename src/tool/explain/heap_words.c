#include "tool/explain/heap_words.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "guard/layout.h"
#include "tool/explain/heap_call.h"
#include "tool/support/must.h"

void heap_describe_holders(struct analysis *analysis, const struct held_block *held)
{
    message_list pointers = {0};
    vector_for_each (holder, &held->holders)
        must_push(analysis->arena, &pointers,
                  MESSAGE(analysis->arena, "heap-pointer",
                          "`{pointer:variable}`{? in {function:name}}{?{is_global:flag} (a "
                          "global)}{? ({offset:count} bytes in)}",
                          holder->expression, holder->function, !holder->function, holder->offset));
    if (pointers.count)
        ADD_DETAIL(analysis, "heap-pointed-to", "  {address} is pointed to by {pointers:message}",
                   held->address, &pointers);
}

void heap_advise_guard(struct analysis *analysis, enum crash_kind kind,
                       const struct message *purpose)
{
    struct report_process *process = analysis->process;
    struct space *space = analysis->space;
    vector_for_each (module, &process->modules)
        if (text_starts_with(path_base_name(module->path), GUARD_LIBRARY))
            return;
    if (space->arch->word_size != 8)
        return;
    const char *command =
        process->command.count
            ? shell_join(analysis->arena, process->command.items, process->command.count)
            : NULL;
    bool is_static = heap_question_start(space, &(struct heap_question){0}) == space->program;
    analysis_advise(analysis, NO_MODULE,
                    MESSAGE(analysis->arena, "use-guard", "{purpose:message}", purpose),
                    MESSAGE(analysis->arena, "run-with-guard",
                            "{?{is_static:flag}link it without -static, then }inquest run "
                            "--guard{?={mode:word}} -- {command:text=COMMAND}",
                            is_static, kind == CRASH_HEAP_UNDERFLOW ? "before" : NULL, command));
}
