#include "tool/control/pause/holds.h"

#include "tool/control/pause/waiting.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_activity.h"

#include <errno.h>
#include <math.h>

enum { MOST_PAUSED = 4, MOST_RECORDS = 512, MOST_USES = 200, STACK_COPY = 64 << 10 };
enum { FOLLOWED_CALL_STOPS = 400, SLEEPS_OF_A_POLL = 5 };

// In seconds. A handover is measured in its runner's own time, so a busy machine changes nothing.
static const double look_interval = 0.0004, handover_work = 0.002, handover_limit = 0.25;

#define holds_for_each(each, holds)                                                                \
    for (struct hold * (each) = (holds)->all; (each) < (holds)->all + MOST_HOLDS; (each)++)

static const struct pause *pause_of(const struct holds *holds, const struct hold *hold)
{
    return &holds->run->recipe.pauses.items[hold->pause];
}

static struct hold_record *record_of(const struct holds *holds, const struct hold *hold)
{
    return &holds->run->log->holds.items[hold->moments->record];
}

static size_t count_of(const struct holds *holds, enum hold_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_HOLDS; i++)
        count += holds->all[i].kind == kind;
    return count;
}

// Time in which any thread is held is not the command's own.
static double settle_time(struct holds *holds)
{
    double now = recipe_run_time(holds->run);
    if (holds->run->holding) {
        holds->run->log->seconds_paused += now - holds->last_time;
        observer_excuse_time(holds->observer, now - holds->last_time);
    }
    return holds->last_time = now;
}

static struct hold *begin(struct holds *holds, struct task *task, enum hold_kind kind, double limit)
{
    holds_for_each(hold, holds)
    {
        if (hold->kind != HOLD_NONE)
            continue;
        double now = settle_time(holds);
        *hold = (struct hold){
            .kind = kind, .task = task, .began = now, .deadline = now + limit, .watch_index = -1};
        holds->run->holding++;
        holds->last_state = 0;
        holds->next_look = now + look_interval;
        observer_hold(task);
        return hold;
    }
    return NULL;
}

// A thread that stops waiting while the pause lasts has given up on the paused one.
static void note_impatience(struct holds *holds, enum hold_end end)
{
    bool gave_up = end == ENDED_BY_IDLE || end == ENDED_WITH_RUN;
    for (size_t i = 0; i < holds->impatience.capacity; i++) {
        struct map_slot *slot = &holds->impatience.slots[i];
        if ((uintptr_t)slot->value > SLEEPS_OF_A_POLL && gave_up)
            must_push(holds->run->arena, &holds->run->log->impatient, (int)slot->key);
        slot->value = slot->value ? (void *)1 : NULL;
    }
}

static struct task *close_hold(struct holds *holds, struct hold *hold, enum hold_end end)
{
    double now = settle_time(holds);
    if (hold->watch_index >= 0)
        observer_unwatch(hold->task->process, (unsigned)hold->watch_index);
    if (hold->kind == HOLD_PAUSE) {
        record_of(holds, hold)->ended = now;
        record_of(holds, hold)->end = end;
        hold->progress->lapses += end == ENDED_BY_LIMIT;
        note_impatience(holds, end);
    } else if (hold->kind == HOLD_MEETING && end != ENDED_BY_WORD) {
        hold->progress->missed_meetings += end == ENDED_BY_LIMIT ? 2 : 1;
    }
    hold->kind = HOLD_NONE;
    holds->run->holding--;
    holds->last_state = 0;
    return hold->task;
}

static void release(struct holds *holds, struct hold *hold, enum hold_end end)
{
    observer_let_go(holds->observer, close_hold(holds, hold, end));
}

static void hand_over(struct holds *holds, struct task *task, struct hold *pause, enum hold_end end)
{
    struct hold *handover = begin(holds, task, HOLD_HANDOVER, handover_limit);
    if (handover) {
        handover->runner = pause->task->tid;
        handover->runner_seconds = live_usage_read(handover->runner).processor_seconds;
    }
    release(holds, pause, end);
}

static uint64_t value_of(int tid, struct watchpoint word)
{
    uint64_t value = 0;
    live_read(tid, word.address, &value, word.size);
    return value;
}

// They also take up the watchpoint at that stop.
static void follow_calls_of_others(const struct task *paused)
{
    process_for_each_task (task, paused->process) {
        if (task == paused)
            continue;
        task->calls_to_follow = (unsigned)max_u64(task->calls_to_follow, FOLLOWED_CALL_STOPS);
        if (!waiting_is_mid_transfer(task->tid))
            task_interrupt(task);
    }
}

bool holds_begin_pause(struct holds *holds, struct task *task,
                       const struct live_registers *registers, size_t index,
                       struct pause_progress *progress, struct hold_moments moments)
{
    struct recipe_run *run = holds->run;
    const struct pause *pause = &run->recipe.pauses.items[index];
    if (count_of(holds, HOLD_PAUSE) >= (pause->overlaps ? MOST_PAUSED : 1) ||
        run->log->holds.count == MOST_RECORDS ||
        (run->recipe.budget > 0 && run->log->seconds_paused > run->recipe.budget))
        return false;
    struct hold *hold = begin(holds, task, HOLD_PAUSE, pause->limit);
    if (!hold)
        return false;
    moments.record = run->log->holds.count;
    moments.pid = task->process->pid;
    moments.waiter = fault_record_take(registers, STACK_COPY);
    hold->pause = index;
    hold->progress = progress;
    hold->moments = must(arena_copy(&run->scratch, &moments, sizeof moments));
    must_push(&run->scratch, &holds->moments, hold->moments);
    must_push(
        run->arena, &run->log->holds,
        (struct hold_record){
            .pause = index, .arrival = progress->arrivals, .tid = task->tid, .began = hold->began});
    run->log->pauses.items[index].holds++;
    follow_calls_of_others(task);
    if (moments.word.size) {
        hold->value = value_of(task->tid, moments.word);
        hold->watch_index = observer_watch(holds->observer, task->process, moments.word);
    }
    holds_for_each(other, holds) if ((other->kind == HOLD_MEETING && other->progress == progress) ||
                                     (other->kind == HOLD_HANDOVER && other->runner == task->tid))
        release(holds, other, ENDED_BY_WORD);
    return true;
}

void holds_begin_meeting(struct holds *holds, struct task *task, size_t pause,
                         struct pause_progress *progress)
{
    holds_for_each(hold, holds) if (hold->kind != HOLD_NONE && hold->progress == progress) return;
    struct hold *hold =
        begin(holds, task, HOLD_MEETING, holds->run->recipe.pauses.items[pause].limit);
    if (hold) {
        hold->pause = pause;
        hold->progress = progress;
    }
}

void holds_at_exit(struct holds *holds, struct task *task)
{
    holds_for_each(hold, holds) if (hold->kind == HOLD_PAUSE &&
                                    hold->task->process == task->process && hold->task != task)
        hand_over(holds, task, hold, ENDED_BY_IDLE);
}

void holds_at_watchpoint(struct holds *holds, struct task *task,
                         const struct live_registers *registers, unsigned index)
{
    holds_for_each(hold, holds)
    {
        if (hold->kind != HOLD_PAUSE || hold->task->process != task->process ||
            hold->watch_index != (int)index || hold->task == task)
            continue;
        struct hold_moments *moments = hold->moments;
        const struct pause *pause = pause_of(holds, hold);
        uint64_t value = value_of(task->tid, moments->word);
        unsigned uses = ++record_of(holds, hold)->uses;
        bool is_awaited = pause->until != UNTIL_IDLE && uses >= pause->times;
        if (is_awaited || value != hold->value || !moments->word_changed) {
            fault_record_free(moments->other);
            moments->other = fault_record_take(registers, STACK_COPY);
            moments->word_changed = value != hold->value;
        }
        hold->value = value;
        if (is_awaited) {
            hand_over(holds, task, hold, ENDED_BY_WORD);
        } else if (uses >= MOST_USES && pause->until == UNTIL_IDLE) {
            observer_unwatch(task->process, index);
            hold->watch_index = -1;
        }
        return;
    }
}

// Several short pauses can use up a deadline between them. A thread whose waits expire more than
// once, or that goes back to sleep, has no deadline but a clock.
enum expiry { NEVER_EXPIRED, JUST_EXPIRED, WENT_ON };

static enum expiry expiry_of(const struct holds *holds, const struct task *task)
{
    return (uintptr_t)map_get(&holds->expiries, (uint64_t)task->tid);
}

static void set_expiry(struct holds *holds, const struct task *task, enum expiry expiry)
{
    must(map_put(&holds->run->scratch, &holds->expiries, (uint64_t)task->tid,
                 (void *)(uintptr_t)expiry));
}

static void note_expiry(struct holds *holds, const struct task *task, bool has_expired,
                        enum call_kind kind)
{
    if (expiry_of(holds, task) == JUST_EXPIRED && (has_expired || kind == CALL_SLEEP)) {
        set_expiry(holds, task, WENT_ON);
    } else if (expiry_of(holds, task) == NEVER_EXPIRED && has_expired &&
               holds->run->log->holds.count) {
        set_expiry(holds, task, JUST_EXPIRED);
        holds->expiry_time = recipe_run_time(holds->run);
    }
}

void holds_at_fault(struct holds *holds, const struct task *task)
{
    bool has_raced = false; // so what it met was no mere delay
    vector_for_each (hold, &holds->run->log->holds)
        has_raced |= hold->end == ENDED_BY_WORD && hold->ended >= holds->expiry_time;
    if (expiry_of(holds, task) == JUST_EXPIRED && !has_raced)
        must_push(holds->run->arena, &holds->run->log->impatient, task->tid);
}

void holds_at_call(struct holds *holds, struct task *task, const struct live_registers *registers)
{
    if (live_call_is_ahead(registers))
        return;
    const struct arch *arch = registers->arch;
    int64_t result = sign_extend(live_slot(registers, arch->syscalls.result_slot), arch->word_size);
    enum call_kind kind = live_call(registers);
    bool has_expired =
        result == -ETIMEDOUT || (result == 0 && (kind == CALL_POLL || kind == CALL_PPOLL ||
                                                 kind == CALL_SELECT || kind == CALL_EPOLL_WAIT));
    bool has_slept = result == 0 && (kind == CALL_SLEEP || kind == CALL_RESTART);
    note_expiry(holds, task, has_expired, kind);
    if (!count_of(holds, HOLD_PAUSE))
        return;
    uintptr_t count = (uintptr_t)map_get(&holds->impatience, (uint64_t)task->tid) ?: 1;
    count += has_expired ? SLEEPS_OF_A_POLL : has_slept;
    must(map_put(&holds->run->scratch, &holds->impatience, (uint64_t)task->tid, (void *)count));
}

void holds_at_end(struct holds *holds, struct task *task)
{
    holds_for_each(hold, holds) if (hold->kind != HOLD_NONE && hold->task == task)
        close_hold(holds, hold, ENDED_WITH_RUN);
}

static bool runner_has_had_its_go(const struct holds *holds, const struct hold *handover)
{
    const struct task *runner = tree_find(&holds->observer->session->tree, handover->runner);
    return !runner || runner->holds || proc_state(runner->tid) == 'S' ||
           live_usage_read(runner->tid).processor_seconds >
               handover->runner_seconds + handover_work;
}

// A meeting is only an aid, so it gives way first.
static struct hold *longest_waiting(struct holds *holds)
{
    struct hold *first = NULL;
    holds_for_each(hold, holds) if (hold->kind != HOLD_NONE &&
                                    (!first || (hold->kind == first->kind
                                                    ? hold->began < first->began
                                                    : hold->kind > first->kind))) first = hold;
    return first;
}

static void look(struct holds *holds, double now)
{
    holds_for_each(hold, holds)
    {
        if (hold->kind != HOLD_NONE && now > hold->deadline)
            release(holds, hold, ENDED_BY_LIMIT);
        else if (hold->kind == HOLD_HANDOVER && runner_has_had_its_go(holds, hold))
            release(holds, hold, ENDED_BY_IDLE);
    }
    struct hold *first = longest_waiting(holds);
    if (!first || first->kind == HOLD_HANDOVER)
        return;
    const struct process *scope =
        pause_of(holds, first)->is_between_processes ? NULL : first->task->process;
    uint64_t state = waiting_state(&holds->observer->session->tree, scope);
    if (state && state == holds->last_state)
        release(holds, first, ENDED_BY_IDLE);
    else
        holds->last_state = state;
}

double holds_at_time(struct holds *holds)
{
    if (!holds->run->holding)
        return INFINITY;
    double now = settle_time(holds);
    if (now >= holds->next_look) {
        look(holds, now);
        const struct hold *first = longest_waiting(holds);
        double later = recipe_run_time(holds->run), waited = first ? now - first->began : 0;
        holds->next_look = later + fmax(look_interval + waited / 10, (later - now) * 4);
        now = later;
    }
    return holds->next_look - now;
}
