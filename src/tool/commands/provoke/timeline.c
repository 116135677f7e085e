// The threads of a race side by side, with what each did in the order of time.
#include "engine/base/text.h"
#include "tool/commands/provoke/aim.h"
#include "tool/commands/provoke/answer.h"
#include "tool/commands/provoke/slowed.h"
#include "tool/support/must.h"

#include <math.h>

enum { MOST_SHOWN = 8 };

struct timeline_maker {
    struct document *d;
    const struct report_process *process;
    struct lanes lanes;
    VECTOR(int) threads;
};

// A thread is known by the outermost function that the user wrote.
static size_t lane_of(struct timeline_maker *m, const struct report_thread *thread)
{
    for (size_t i = 0; i < m->threads.count; i++)
        if (m->threads.items[i] == thread->id)
            return i;
    const char *start = NULL;
    vector_for_each (frame, &thread->frames)
        if (frame->function && !report_frame_is_library(m->process, frame))
            start = report_frame_label(m->d->arena, frame, LABEL_SHORT);
    must_push(m->d->arena, &m->threads, thread->id);
    must_push(m->d->arena, &m->lanes.titles,
              start ? document_printf(m->d, "thread %d, in `%s`", thread->id, start)
                    : document_printf(m->d, "thread %d", thread->id));
    return m->threads.count - 1;
}

static void add_step(struct timeline_maker *m, const struct report_thread *thread, double time,
                     enum lane_mark mark, const char *text)
{
    struct lane_step step = {.lane = lane_of(m, thread), .time = time, .mark = mark, .text = text};
    must_push(m->d->arena, &m->lanes.steps, step);
    struct lane_step *at = &m->lanes.steps.items[m->lanes.steps.count - 1];
    for (; at > m->lanes.steps.items && at[-1].time > time; at--)
        *at = at[-1];
    *at = step;
}

static const char *place_text(struct document *d, const char *function, const char *file,
                              unsigned line)
{
    return document_printf(d, "%s%s", function ? document_printf(d, " in `%s`", function) : "",
                           file ? document_printf(d, " at %s:%u", path_base_name(file), line) : "");
}

static const char *racer_place(struct document *d, const struct racer *racer)
{
    return place_text(d, racer->label, racer->file, racer->line);
}

static void add_pause(struct timeline_maker *m, const struct provoked_pause *pause)
{
    struct document *d = m->d;
    const struct racer *waiter = &pause->waiter, *other = pause->other;
    add_step(
        m, &waiter->thread, waiter->time, LANE_WAITS,
        document_printf(d, "waits%s",
                        pause->is_at_exit ? " at the process's exit" : racer_place(d, waiter)));
    if (other)
        add_step(
            m, &other->thread, other->time, LANE_ACTS,
            document_printf(d, "%s %s%s", text_or(other->does, "uses"),
                            other->word ? document_printf(d, "`%s`", other->word) : "its memory",
                            racer_place(d, other)));
    if (pause->end != ENDED_WITH_RUN)
        add_step(m, &waiter->thread, pause->ended, LANE_GOES_ON, "goes on");
}

static void add_failure(struct timeline_maker *m, const struct provoke_answer *answer)
{
    const struct report_process *process = m->process;
    bool hangs = process_hangs(process);
    double time = fmax(answer->failure_time, m->lanes.steps.items[m->lanes.steps.count - 1].time);
    vector_for_each (thread, &process->threads) {
        bool takes_part = hangs
                              ? answer->other_party && answer->other_party->thread.id == thread->id
                              : thread == process->threads.items;
        vector_for_each (id, &m->threads)
            takes_part |= hangs && *id == thread->id;
        if (!takes_part)
            continue;
        const struct report_frame *own = report_first_own_frame(process, thread, 0);
        const char *place =
            own ? place_text(m->d,
                             own->function ? report_frame_label(m->d->arena, own, LABEL_SHORT)
                                           : NULL,
                             own->file, own->line)
                : "";
        add_step(m, thread, time, LANE_FAILS,
                 hangs ? document_printf(m->d, "is stuck%s", place)
                       : document_printf(m->d, "crashes%s: %s", place,
                                         crash_kind_title(process->crash->kind)));
    }
}

void view_timeline(struct document *d, const struct provoke_answer *answer)
{
    struct timeline_maker maker = {.d = d, .process = failed_process(answer->report)};
    if (!maker.process || !answer->pauses.count)
        return;
    for (size_t i = 0; i < min_u64(answer->pauses.count, MOST_SHOWN); i++)
        add_pause(&maker, &answer->pauses.items[i]);
    add_failure(&maker, answer);
    document_lanes(d, &maker.lanes);
}
