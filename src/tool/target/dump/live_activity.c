#include "tool/target/dump/live_activity.h"

#include "tool/support/clock.h"
#include "tool/target/dump/live_proc.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { STAT_FLAGS = 9, STAT_USER_TIME = 14, STAT_SYSTEM_TIME };
static const double shortest_interval = 0.02; // seconds; the kernel counts at each tick

// Fields are numbered as in proc(5).
static uint64_t stat_field(int tid, int number)
{
    SCRATCH_ARENA(scratch);
    const char *text = (const char *)proc_read(&scratch, tid, proc_own_file(tid, "stat").text).data;
    const char *at = strrchr(text, ')'); // the second is a name, which may hold anything
    for (int i = 2; at && i < number; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

bool live_is_forked(int pid)
{
    return stat_field(pid, STAT_FLAGS) & TASK_FORKED_WITHOUT_EXEC;
}

bool live_sleep_read(int tid, struct live_sleep *out)
{
    struct live_registers registers;
    if (live_registers_read(tid, &registers)) {
        out->arch = registers.arch;
        out->number = live_slot(&registers, registers.arch->syscalls.number_slot);
        for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
            out->arguments[i] = live_argument(&registers, i);
        int64_t result = (int64_t)live_slot(&registers, registers.arch->syscalls.result_slot);
        return live_was_waiting(&registers) || live_write_was_cut_short(out, result);
    }
    struct proc_call call;
    if (proc_state(tid) != 'S' || !proc_system_call(tid, &call) || call.number < 0)
        return false;
    out->arch = proc_arch(tid);
    out->number = (uint64_t)call.number;
    memcpy(out->arguments, call.arguments, sizeof out->arguments);
    return true;
}

struct live_usage live_usage_read(int tid)
{
    SCRATCH_ARENA(scratch);
    const char *exact = (const char *)proc_read(&scratch, tid, "schedstat").data;
    struct live_usage usage = {
        .time = monotonic_seconds(),
        .processor_seconds = (double)strtoull(exact, NULL, 10) / 1e9,
        .sleeps = proc_status_number(tid, "voluntary_ctxt_switches"),
    };
    if (usage.processor_seconds == 0) // not every kernel keeps that file
        usage.processor_seconds =
            (double)(stat_field(tid, STAT_USER_TIME) + stat_field(tid, STAT_SYSTEM_TIME)) /
            (double)sysconf(_SC_CLK_TCK);
    return usage;
}

unsigned live_activity_share(int tid, struct live_activity *activity)
{
    const struct live_usage *first = &activity->first, *last = &activity->last;
    if (first->time == 0)
        return 0;
    if (last->time == 0) {
        usleep((useconds_t)(fmax(0, first->time + shortest_interval - monotonic_seconds()) * 1e6));
        activity->last = live_usage_read(tid);
    }
    double used = last->processor_seconds - first->processor_seconds;
    if (last->sleeps != first->sleeps || used <= 0)
        return 0;
    return (unsigned)fmax(1, fmin(100, round(100 * used / (last->time - first->time))));
}
