// How a replay's spies are put into its replica, and how the replica is moved.
#include "engine/base/file.h"
#include "tool/control/probe/watchpoints.h"
#include "tool/control/replay/replay.h"
#include "tool/control/supervise/relay.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_thread.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// These stop before a system call, and never make it.
enum { RUN_WITHOUT_CALLS = 31, STEP_WITHOUT_CALLS = 32 };
enum { FEW_HITS = 8 };
static const double poll_interval = 0.05; // seconds

static struct spy *spy_at(struct replay *replay, size_t index)
{
    return index < replay->spy_count ? &replay->spies[index] : &replay->goal;
}

#define for_each_code_spy(spy, replay)                                                             \
    for (size_t i_ = 0; i_ <= (replay)->spy_count; i_++)                                           \
        for (struct spy * (spy) = spy_at(replay, i_);                                              \
             (spy) && (spy)->trap.address && !(spy)->trap.size; (spy) = NULL)

static struct replay_patch *patch_at(struct replay *replay, uint64_t address)
{
    vector_for_each (patch, &replay->patches)
        if (patch->address == address)
            return patch;
    return NULL;
}

static void write_byte(const struct replay *replay, uint64_t address, uint8_t byte)
{
    (void)!pwrite(replay->memory_fd, &byte, 1, (off_t)address);
}

// Only where none of its spies wants every hit, and no other lies in the bytes that it would move.
static struct tripwire *try_tripwire(struct replay *replay, const struct spy *wanted)
{
    uint64_t site = wanted->trap.address;
    const struct tripwire_tests *tests = NULL;
    bool is_worth_it = false;
    for_each_code_spy(spy, replay)
    {
        uint64_t address = spy->trap.address;
        if (address == site ? (!spy->stop_at && !spy->tests) || (tests && spy->tests)
                            : address > site && address < site + JUMP_SIZE)
            return NULL;
        if (address == site) {
            tests = spy->tests ? spy->tests : tests;
            is_worth_it |= spy->tests || spy->stop_at - spy->total > FEW_HITS;
        }
    }
    struct tripwire *wire = is_worth_it ? must(arena_new(&replay->arena, struct tripwire)) : NULL;
    return wire && tripwire_set(wire, replay->replica, replay->memory_fd, site, tests) ? wire
                                                                                       : NULL;
}

void replay_patch(struct replay *replay)
{
    if (replay->is_patched)
        return;
    replay->is_patched = true;
    for_each_code_spy(spy, replay)
    {
        struct replay_patch patch = {.address = spy->trap.address};
        if (patch_at(replay, patch.address) ||
            !file_read_at(replay->memory_fd, patch.address, &patch.original, 1))
            continue;
        patch.wire = spy->stop_at || spy->tests ? try_tripwire(replay, spy) : NULL;
        must_push(&replay->arena, &replay->patches, patch);
    }
    vector_for_each (patch, &replay->patches) // last, since a tripwire may have copied those bytes
        if (!patch->wire)
            write_byte(replay, patch->address, TRAP_INSTRUCTION);
}

void replay_unpatch(struct replay *replay)
{
    vector_for_each (patch, &replay->patches) {
        if (patch->wire)
            tripwire_remove(patch->wire, replay->replica, replay->memory_fd);
        else
            write_byte(replay, patch->address, patch->original);
    }
    replay->patches.count = 0;
    replay->is_patched = false;
}

// Bytes that are not aligned take two debug registers: one for each end.
static void watch_ends(struct replay_trap trap, struct watchpoint out[2])
{
    if (!trap.size)
        return;
    out[0] = watchpoint_within(trap.address, trap.size);
    uint64_t end = trap.address + trap.size, left = trap.size - out[0].size;
    for (uint8_t size = 1; size <= left && end % size == 0; size *= 2)
        out[1] = (struct watchpoint){.address = end - size, .size = size};
}

bool replay_watch(struct replay *replay)
{
    if (replay->is_watching)
        return true;
    struct watchpoint watchpoints[WATCHPOINTS] = {0};
    watch_ends(replay->goal.trap, watchpoints);
    for (size_t i = 0; i < replay->spy_count; i++)
        watch_ends(replay->spies[i].trap, watchpoints + 2);
    bool wants_any = watchpoints[0].size || watchpoints[2].size;
    replay->is_watching = true;
    if (!wants_any && !replay->has_watchpoints)
        return true;
    replay->has_watchpoints = wants_any;
    return watchpoints_write(replay->replica.pid, watchpoints) ||
           history_fail(replay->history, HISTORY_NO_WATCHPOINTS);
}

static double cpu_seconds(int pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

// One that has left the recorded path may never stop.
static int await_stop(struct replay *replay, bool is_brief)
{
    struct replay_history *history = replay->history;
    int status = 0, pid = replay->replica.pid, got;
    for (double start = -1; !(got = waitpid(pid, &status, __WALL | (is_brief ? 0 : WNOHANG)));) {
        if (signal_take(SIGNAL_BIT(SIGCHLD), poll_interval).si_signo)
            continue;
        if (history->is_called_off(history, replay->from))
            return history_fail(history, HISTORY_CALLED_OFF) - 1;
        start = start < 0 ? cpu_seconds(pid) : start;
        if (cpu_seconds(pid) - start > 2 + 10 * history->seconds)
            return -1;
    }
    if (got == pid && WIFSTOPPED(status))
        return status >> 8;
    return history_fail(history, HISTORY_NO_REPLICA) - 1;
}

static int move(struct replay *replay, int request, unsigned *written)
{
    int pid = replay->replica.pid, stop;
    cpu_write(pid, &replay->cpu);
    do { // signals from outside are none of its history
        live_request(request, pid, 0);
        stop = await_stop(replay, request == STEP_WITHOUT_CALLS);
    } while (stop > 0 && stop != STOP_AT_CALL && stop != SIGTRAP && stop != SIGSEGV &&
             stop != SIGBUS && stop != SIGILL && stop != SIGFPE);
    if (stop < 0 || !cpu_read(pid, &replay->cpu))
        return -1;
    if (stop == STOP_AT_CALL)
        cpu_rewind_call(&replay->cpu);
    unsigned hits = stop == SIGTRAP && replay->has_watchpoints ? watchpoints_take_hits(pid) : 0;
    *written |= (hits & 3 ? 1 : 0) | (hits & 12 ? 2 : 0);
    return stop;
}

// A step, or a watchpoint, stops a string instruction half way.
static int finish_string(struct replay *replay, unsigned *written)
{
    uint64_t pc = replay->cpu.pc;
    const struct dataflow *flow = history_decode(replay->history, replay->replica.pid, pc);
    uint8_t original;
    if (!flow || !flow->is_repeated ||
        !file_read_at(replay->memory_fd, pc + flow->length, &original, 1))
        return SIGTRAP;
    int stop = SIGTRAP;
    write_byte(replay, pc + flow->length, TRAP_INSTRUCTION);
    while (stop == SIGTRAP && replay->cpu.pc <= pc + flow->length)
        stop = move(replay, RUN_WITHOUT_CALLS, written);
    write_byte(replay, pc + flow->length, original);
    replay->cpu.pc -= stop == SIGTRAP;
    return stop;
}

static int step(struct replay *replay, unsigned *written)
{
    uint64_t pc = replay->cpu.pc;
    int stop = move(replay, STEP_WITHOUT_CALLS, written);
    return stop == SIGTRAP && replay->cpu.pc == pc ? finish_string(replay, written) : stop;
}

static void load_counters(struct replay *replay)
{
    vector_for_each (patch, &replay->patches) {
        if (!patch->wire)
            continue;
        uint64_t left = INT64_MAX;
        for_each_code_spy(spy, replay) if (spy->trap.address == patch->address &&
                                           spy->stop_at > spy->total) left =
            min_u64(left, spy->stop_at - spy->total);
        patch->counter = -left;
        (void)!pwrite(replay->memory_fd, &patch->counter, sizeof left, (off_t)patch->wire->counter);
        uint64_t copy = tripwire_copy_of(patch->wire, replay->cpu.pc);
        replay->cpu.pc = copy ? copy : replay->cpu.pc;
    }
}

// Takes the counts, and puts the pc where the program would have it. Returns whether the stop was
// only that of a jump into a tripwire's midst.
static bool leave_tripwires(struct replay *replay, int stop, bool was_written)
{
    bool is_spurious = false;
    uint64_t pc = replay->cpu.pc;
    vector_for_each (patch, &replay->patches) {
        const struct tripwire *wire = patch->wire;
        uint64_t counter = patch->counter;
        if (!wire)
            continue;
        file_read_at(replay->memory_fd, wire->counter, &counter, sizeof counter);
        bool has_trapped = stop == SIGTRAP && !was_written;
        uint64_t original = tripwire_original_of(wire, pc), met = pc - has_trapped;
        if (has_trapped && pc == wire->trap) {
            counter--; // the caller counts this one
            replay->cpu.pc = wire->site;
        } else if (original) {
            replay->cpu.pc = original;
        } else if ((has_trapped || stop == SIGILL) && met != wire->site &&
                   tripwire_copy_of(wire, met)) {
            replay->cpu.pc = met;
            is_spurious = true;
        }
        for_each_code_spy(spy, replay)
        {
            if (spy->trap.address == wire->site) {
                spy->count += counter - patch->counter;
                spy->total += counter - patch->counter;
            }
        }
    }
    return is_spurious;
}

int replay_resume(struct replay *replay, bool steps, unsigned *written)
{
    const struct replay_patch *under = patch_at(replay, replay->cpu.pc);
    if (steps) {
        replay_unpatch(replay);
        return step(replay, written);
    }
    if (under && !under->wire) {
        write_byte(replay, under->address, under->original);
        int stop = step(replay, written);
        write_byte(replay, under->address, TRAP_INSTRUCTION);
        return stop;
    }
    int stop;
    uint64_t stopped_at;
    do {
        load_counters(replay);
        stop = move(replay, RUN_WITHOUT_CALLS, written);
        stopped_at = replay->cpu.pc;
        if (stop > 0 && replay->history->is_called_off(replay->history, replay->from))
            return history_fail(replay->history, HISTORY_CALLED_OFF) - 1;
    } while (stop > 0 && leave_tripwires(replay, stop, *written));
    if (stop != SIGTRAP || stopped_at != replay->cpu.pc)
        return stop;
    if (*written)
        return patch_at(replay, stopped_at) ? stop : finish_string(replay, written);
    return patch_at(replay, --replay->cpu.pc) ? stop : -1;
}
