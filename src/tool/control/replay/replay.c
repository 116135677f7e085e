#include "tool/control/replay/replay.h"

#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    LONGEST_CODE = 15,
    FEW_LANDMARKS = 8, // to pass them costs less than a fork
};

const struct dataflow *history_decode(struct replay_history *history, int pid, uint64_t address)
{
    uint8_t code[LONGEST_CODE];
    size_t size = live_read(pid, address, code, sizeof code);
    uint64_t key = hash_bytes(address, code, size);
    struct dataflow flow, *known = map_get(&history->flows, key);
    if (known || !dataflow_decode((struct bytes){code, size}, address, &flow))
        return known;
    known = must(arena_copy(&history->arena, &flow, sizeof flow));
    must(map_put(&history->arena, &history->flows, key, known));
    return known;
}

static const struct run_stretch *stretch_of(const struct replay *replay)
{
    return replay->history->stretches.items[replay->stretch];
}

// Counts begin afresh at each landmark and stretch.
static void aim(struct replay *replay)
{
    const struct landmark *next = replay->from->next;
    bool has_goal = next && next->kind == AT_TRAP && next->stretch == replay->stretch;
    for (size_t i = 0; i < replay->spy_count; i++)
        replay->spies[i].count = 0;
    if (!has_goal && !replay->goal.trap.address)
        return;
    replay_unpatch(replay);
    replay->is_watching = false;
    replay->goal =
        has_goal ? (struct spy){.trap = next->trap, .stop_at = next->count} : (struct spy){0};
    if (has_goal && !next->count) {
        replay->goal.tests = &replay->goal_tests;
        for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
            replay->goal_tests.all[i] =
                (struct tripwire_test){.number = i, .value = cpu_register(&next->cpu, i)};
        replay->goal_tests.count = GENERAL_REGISTERS;
    }
}

bool replay_open(struct replay *replay, struct replay_history *history, struct landmark *from,
                 struct spy *spies, size_t spy_count)
{
    *replay = (struct replay){.history = history, .spies = spies, .spy_count = spy_count};
    if (!from || !landmark_replica(history, from))
        return false;
    if (history->is_called_off(history, from))
        return history_fail(history, HISTORY_CALLED_OFF);
    double start = monotonic_seconds();
    replay->replica = replica_fork(from->frozen);
    replay->busy_since = monotonic_seconds();
    history->fork_seconds = (3 * history->fork_seconds + replay->busy_since - start) / 4;
    history->replay_count++;
    if (!replay->replica.pid)
        return history_fail(history, HISTORY_NO_REPLICA);
    replay->memory_fd = open(proc_path(replay->replica.pid, "mem").text, O_RDWR | O_CLOEXEC);
    replay->from = from;
    replay->stretch = from->stretch;
    replay->cpu = from->cpu;
    replay->is_at_end = from->kind == AT_END;
    for (size_t i = 0; i < spy_count; i++)
        spies[i].total = 0;
    aim(replay);
    return replay->memory_fd >= 0 || history_fail(history, HISTORY_NO_REPLICA);
}

void replay_close(struct replay *replay)
{
    if (replay->replica.pid && replay->memory_fd >= 0)
        close(replay->memory_fd);
    replica_end(&replay->replica);
    arena_release(&replay->arena);
}

// The words that told the replay from its goal may differ for another reason, such as a read() that
// another thread had pending.
static enum replay_event diverge(struct replay *replay)
{
    struct landmark *next = replay->from->next;
    uint64_t learnt = replay->goal.tests && replay->goal_tests.count > GENERAL_REGISTERS
                          ? replay->goal_tests.all[replay->goal_tests.count - 1].address
                          : 0;
    for (size_t i = 0; learnt && !replay->history->failure && i < COUNT(next->ignored_pages); i++) {
        if (!next->ignored_pages[i]) {
            next->ignored_pages[i] = align_down(learnt, PAGE);
            replay->history->may_mend = true;
            break;
        }
    }
    history_fail(replay->history, HISTORY_DIVERGED);
    return REPLAY_FAILED;
}

static enum replay_event reach_landmark(struct replay *replay)
{
    struct landmark *next = replay->from->next;
    if (next->cpu.pc && cpu_hash(&next->cpu) != cpu_hash(&replay->cpu))
        return diverge(replay);
    if (!next->cpu.pc)
        next->cpu = replay->cpu;
    replay->from = next;
    replay->busy_since = monotonic_seconds();
    aim(replay);
    return REPLAY_AT_LANDMARK;
}

static bool next_is(const struct replay *replay, enum landmark_kind kind)
{
    const struct landmark *next = replay->from->next;
    return next->kind == kind && next->stretch == replay->stretch;
}

static bool overlaps(struct replay_trap trap, uint64_t start, uint64_t end)
{
    return trap.address < end && start < trap.address + trap.size;
}

static void note_kernel_write(struct replay *replay, const struct kernel_write *write)
{
    for (struct spy *spy = replay->spies; spy < replay->spies + replay->spy_count; spy++) {
        if (!spy->trap.size ||
            !overlaps(spy->trap, write->address, write->address + write->bytes.size))
            continue;
        uint64_t start = max_u64(spy->trap.address, write->address), old = 0;
        struct bytes new = bytes_clip(write->bytes, start - write->address,
                                      spy->trap.address + spy->trap.size - start);
        live_read(replay->replica.pid, start, &old, new.size);
        spy->is_hit |= write->is_exact || memcmp(&old, new.data, new.size) != 0;
    }
}

static bool change_mappings(struct replay *replay, const struct mapping_call *call)
{
    vector_for_each (patch, &replay->patches)
        if (patch->wire && patch->wire->pages < call->end + PAGE &&
            call->start < patch->wire->pages + TRIPWIRE_SIZE)
            replay_unpatch(replay);
    for (struct spy *spy = replay->spies; spy < replay->spies + replay->spy_count; spy++)
        spy->is_hit |= spy->trap.size &&
                       overlaps(spy->trap, call->moved_from ? call->result : call->fresh_start,
                                call->fresh_end);
    return replica_call(replay->replica, call->number, call->arguments) == (int64_t)call->result;
}

static enum replay_event begin_next_stretch(struct replay *replay)
{
    if (replay->from->next->stretch <= replay->stretch)
        return diverge(replay);
    replay->stretch++;
    const struct run_stretch *stretch = stretch_of(replay);
    if (stretch->mapping_call && !change_mappings(replay, stretch->mapping_call))
        return diverge(replay);
    for (const struct kernel_write *write = stretch->writes; write; write = write->next) {
        note_kernel_write(replay, write);
        (void)!pwrite(replay->memory_fd, write->bytes.data, write->bytes.size,
                      (off_t)write->address);
    }
    if (stretch->cpu) {
        replay->cpu = *stretch->cpu;
    } else {
        replay->cpu.rcx = replay->cpu.pc = stretch->start_pc;
        replay->cpu.rax = stretch->result;
        replay->cpu.r11 = stretch->r11;
    }
    if (stretch->extended.size)
        cpu_write_extended(replay->replica.pid, stretch->extended);
    replay->is_at_end = false;
    if (next_is(replay, AT_START))
        return reach_landmark(replay);
    aim(replay);
    return REPLAY_NEW_STRETCH;
}

static enum replay_event end_stretch(struct replay *replay, int stop)
{
    const struct run_stretch *stretch = stretch_of(replay);
    bool is_call = stop == STOP_AT_CALL;
    if (stretch->end != (is_call ? END_AT_CALL : END_AT_FAULT) ||
        stretch->end_hash != cpu_hash(&replay->cpu) || next_is(replay, AT_TRAP))
        return diverge(replay);
    replay->is_at_end = true;
    return next_is(replay, AT_END) ? reach_landmark(replay) : begin_next_stretch(replay);
}

static bool count_hit(struct replay *replay, struct spy *spy, bool is_written)
{
    if (spy->trap.size ? !is_written : spy->trap.address != replay->cpu.pc)
        return false;
    spy->count++;
    spy->total++;
    spy->is_hit = spy->tests ? tripwire_tests_hold(spy->tests, replay->replica.pid, &replay->cpu)
                             : !spy->stop_at || spy->total == spy->stop_at;
    return spy->is_hit;
}

static enum replay_event advance(struct replay *replay, bool steps)
{
    for (size_t i = 0; i < replay->spy_count; i++)
        replay->spies[i].is_hit = false;
    if (replay->history->failure || !replay->from)
        return REPLAY_FAILED;
    if (!replay->from->next || replay->from->next->is_barrier)
        return diverge(replay);
    if (replay->is_at_end)
        return begin_next_stretch(replay);
    for (;;) {
        if (!steps)
            replay_patch(replay);
        unsigned written = 0;
        int stop = replay_watch(replay) ? replay_resume(replay, steps, &written) : -1;
        if (stop < 0)
            return diverge(replay);
        if (stop != SIGTRAP)
            return end_stretch(replay, stop);
        bool is_hit = false;
        for (size_t i = 0; i < replay->spy_count; i++)
            is_hit |= count_hit(replay, &replay->spies[i], written & 2);
        if (count_hit(replay, &replay->goal, written & 1) &&
            (!replay->goal.tests || replay_is_like_reference(replay))) {
            replay->from->next->count = replay->goal.count;
            return reach_landmark(replay);
        }
        if (is_hit || steps)
            return is_hit ? REPLAY_HIT : REPLAY_STEPPED;
    }
}

enum replay_event replay_run(struct replay *replay)
{
    return advance(replay, false);
}

enum replay_event replay_step(struct replay *replay)
{
    return advance(replay, true);
}

static bool freeze(struct replay *replay)
{
    replay_unpatch(replay);
    landmark_freeze(replay->history, replay->from, replica_fork(replay->replica));
    return replay->from->frozen.pid || history_fail(replay->history, HISTORY_NO_REPLICA);
}

struct landmark *replay_leave_landmark(struct replay *replay, const struct spy *spy)
{
    struct landmark *next = replay->from->next;
    struct landmark here = {.stretch = replay->stretch, .kind = AT_START, .cpu = replay->cpu};
    if (spy) {
        here.kind = AT_TRAP;
        here.trap = spy->trap;
        here.count = spy->count;
    }
    if (replay->goal.trap.address && next->count)
        next->count -= replay->goal.count;
    replay->from = history_insert(replay->history, replay->from, here);
    bool is_frozen = freeze(replay);
    aim(replay);
    replay->busy_since = monotonic_seconds();
    return is_frozen ? replay->from : NULL;
}

struct landmark *replay_leave_landmark_at_pc(struct replay *replay, uint64_t count)
{
    return replay_leave_landmark(replay,
                                 &(struct spy){.trap.address = replay->cpu.pc, .count = count});
}

int landmark_replica(struct replay_history *history, struct landmark *landmark)
{
    if (history->failure)
        return 0;
    landmark->last_use = ++history->uses;
    if (landmark->frozen.pid)
        return landmark->frozen.pid;
    struct landmark *from = landmark_base(landmark);
    if (!from->frozen.pid)
        return history_fail(history, HISTORY_NO_REPLICA);
    SCOPED_REPLAY(replay);
    if (!replay_open(&replay, history, from, NULL, 0))
        return 0;
    // Landmarks are mostly wanted latest first. With a replica at each half of the way that is
    // left, the next does not need it all run again.
    for (size_t left = landmark->order - from->order; replay.from != landmark;) {
        enum replay_event event = replay_run(&replay);
        if (event == REPLAY_FAILED)
            return 0;
        size_t now_left = landmark->order - replay.from->order;
        if (event != REPLAY_AT_LANDMARK || now_left > left / 2 || now_left < FEW_LANDMARKS ||
            replay.from->is_checkpoint)
            continue;
        if (!freeze(&replay))
            return 0;
        left = now_left;
    }
    return freeze(&replay) ? landmark->frozen.pid : 0;
}
