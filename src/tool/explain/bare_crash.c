#include "tool/explain/bare_crash.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <signal.h>

static enum crash_kind kind_of(const struct fault *fault)
{
    static const enum crash_kind by_signal[] = {
        [0] = CRASH_HANG,
        [SIGKILL] = CRASH_KILLED,
        [SIGABRT] = CRASH_ABORT,
        [SIGBUS] = CRASH_BUS_ERROR,
        [SIGFPE] = CRASH_ARITHMETIC,
        [SIGILL] = CRASH_ILLEGAL_INSTRUCTION,
    };
    if (fault->signal == SIGSEGV && fault->has_address)
        return CRASH_BAD_ACCESS;
    return (size_t)fault->signal < COUNT(by_signal) ? by_signal[fault->signal] : CRASH_OTHER;
}

void bare_crash_add(struct arena *arena, struct report_process *process,
                    const struct bare_crash *bare)
{
    const struct fault *fault = &bare->fault;
    struct report_crash *crash = must(report_crash_new(arena, bare->kind ?: kind_of(fault)));
    crash->signal = fault->signal ? signal_name(arena, fault->signal) : NULL;
    crash->has_address = fault->has_address;
    crash->address = fault->address;
    crash->summary = bare->summary;
    if (!crash->summary && fault->has_address)
        crash->summary = MESSAGE(arena, "signal-at-address", "{signal:word} at {address}",
                                 crash->signal, fault->address);
    else if (!crash->summary)
        crash->summary = MESSAGE(arena, "signal-only", "{signal:word}", crash->signal);
    if (process->threads.count && process->threads.items[0].frames.count)
        crash->frame = 0;
    if (bare->gap)
        must_push(arena, &process->incomplete, message_copy(arena, bare->gap));
    process->crash = crash;
    report_sign(arena, process);
}

struct report_process *bare_crash_report(struct arena *arena, const struct bare_crash *bare)
{
    struct report_process *process = must(arena_new(arena, struct report_process));
    process->pid = bare->pid;
    process->name = bare->name;
    for (const char *const *word = bare->command; *word; word++)
        must_push(arena, &process->command, arena_printf(arena, "%s", *word));
    if (!process->name && process->command.count)
        process->name = path_base_name(process->command.items[0]);
    bare_crash_add(arena, process, bare);
    return process;
}
