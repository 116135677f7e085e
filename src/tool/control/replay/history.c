#include "tool/control/replay/history.h"

#include "tool/support/must.h"

enum { MOST_FROZEN = 48 };

static struct landmark *link_after(struct replay_history *history, struct landmark *after,
                                   struct landmark landmark)
{
    struct landmark *added = must(arena_copy(&history->arena, &landmark, sizeof landmark));
    added->previous = after;
    added->next = after ? after->next : NULL;
    added->time = added->is_checkpoint || !after ? added->time : after->time;
    *(after ? &after->next : &history->first) = added;
    *(added->next ? &added->next->previous : &history->last) = added;
    return added;
}

struct landmark *history_insert(struct replay_history *history, struct landmark *after,
                                struct landmark landmark)
{
    struct landmark *added = link_after(history, after, landmark);
    for (struct landmark *each = added; each; each = each->next)
        each->order = each->previous ? each->previous->order + 1 : 0;
    return added;
}

// `reference` has the memory as it was at the end, or nearly.
static void add_end(struct replay_history *history, size_t index, struct replica reference)
{
    const struct run_stretch *stretch = history->stretches.items[index];
    struct landmark end = {.stretch = index, .kind = AT_END};
    if (!history->last || (stretch->end == END_AT_ONCE && history->last->stretch == index))
        return;
    if (stretch->end == END_AT_ONCE || stretch->end == END_NOT_YET) {
        end.kind = AT_START;
    } else if (stretch->end == END_INTERRUPTED) {
        end.kind = AT_TRAP;
        end.trap.address = stretch->end_pc;
        end.cpu = *stretch->end_cpu;
        end.reference = reference;
    }
    if (end.kind != AT_START || history->last->stretch != index)
        history_insert(history, history->last, end);
}

static void add_recording(struct replay_history *history, const struct recording *recording,
                          size_t count)
{
    if (recording->parent && !recording->has_lost_start)
        add_recording(history, recording->parent, recording->parent_stretches);
    history->has_lost_start |= recording->has_lost_start;
    size_t base = history->stretches.count;
    for (size_t i = 0; i < count; i++)
        must_push(&history->arena, &history->stretches, recording->stretches.items[i]);
    vector_for_each (checkpoint, &recording->checkpoints) {
        size_t index = base + checkpoint->stretch;
        if (checkpoint->stretch >= count)
            break;
        if (checkpoint->is_barrier && index)
            add_end(history, index - 1, checkpoint->replica);
        history_insert(history, history->last,
                       (struct landmark){.stretch = index,
                                         .kind = checkpoint->is_at_start ? AT_START : AT_TRAP,
                                         .trap.address = checkpoint->cpu.pc,
                                         .reference = checkpoint->replica,
                                         .cpu = checkpoint->cpu,
                                         .frozen = checkpoint->replica,
                                         .is_checkpoint = true,
                                         .is_barrier = checkpoint->is_barrier,
                                         .time = checkpoint->time});
    }
}

bool history_open(struct replay_history *history, const struct recording *recording, size_t last)
{
    *history = (struct replay_history){0};
    add_recording(history, recording, last + 1);
    add_end(history, history->stretches.count - 1, (struct replica){0});
    return history->first != NULL;
}

void history_close(struct replay_history *history)
{
    for (struct landmark *each = history->first; each; each = each->next)
        if (!each->is_checkpoint)
            replica_end(&each->frozen);
    arena_release(&history->arena);
}

bool history_fail(struct replay_history *history, enum history_failure failure)
{
    if (!history->failure)
        history->failure = failure;
    return false;
}

struct landmark *landmark_base(struct landmark *landmark)
{
    while (!landmark->frozen.pid && !landmark->is_barrier && landmark->previous)
        landmark = landmark->previous;
    return landmark;
}

void landmark_freeze(struct replay_history *history, struct landmark *landmark,
                     struct replica replica)
{
    struct landmark *oldest = NULL;
    for (struct landmark *each = history->first; history->frozen_count == MOST_FROZEN && each;
         each = each->next)
        if (each->frozen.pid && !each->is_checkpoint &&
            (!oldest || each->last_use < oldest->last_use))
            oldest = each;
    if (oldest)
        replica_end(&oldest->frozen);
    else
        history->frozen_count += replica.pid != 0;
    landmark->frozen = replica;
    landmark->last_use = ++history->uses;
}
