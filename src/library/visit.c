// Frames for a visitor: inquest_backtrace and inquest_name. Unlike a report's, they are not folded.
#include "engine/unwind/calls.h"
#include "library/host.h"
#include "library/inspection.h"
#include "library/side_stack.h"

enum { VISITED_FRAME_LIMIT = 1000000 };

struct visit {
    struct self_inspection inspection;
    size_t skip;
    const uintptr_t *addresses;
    size_t address_count;
    bool from_context;
    VECTOR(struct inquest_frame) frames; // one for each of the report's
};

static struct visit *visit_of(struct self_inspection *inspection)
{
    return CONTAINER_OF(inspection, struct visit, inspection);
}

static struct report_thread *begin_analysis(struct self_inspection *inspection)
{
    struct self *self = &inspection->self;
    if (!analysis_begin(&inspection->analysis, &self->arena, self->space, false) ||
        !vector_push(&self->arena, &inspection->analysis.process->threads,
                     (struct report_thread){0}))
        return NULL;
    return inspection->analysis.process->threads.items;
}

static struct stack_frame *keep_frame(struct self *self, const struct frame *frame)
{
    struct stack_frame *kept =
        arena_copy(&self->arena, &(struct stack_frame){*frame}, sizeof *kept);
    if (kept && !frame->is_broken)
        kept->place = space_place(self->space, frame_lookup_address(frame));
    if (kept)
        jit_find_place(self->jit, kept);
    return kept;
}

static bool add_frame(struct visit *visit, struct report_thread *thread, struct stack_frame *frame)
{
    struct self_inspection *inspection = &visit->inspection;
    struct self *self = &inspection->self;
    const struct frame *machine = &frame->frame;
    if (machine->source && machine->source->name)
        machine->source->name(machine->source, self->snapshot.threads.items, machine,
                              &frame->named);
    if (inspection->hooks.runtime.expand && machine->trust != TRUST_CALL_SITE)
        inspection->interpreter.expand(&inspection->interpreter, self->snapshot.threads.items,
                                       machine, &frame->interpreted);
    size_t first = thread->frames.count;
    if (!analysis_add_frames(&inspection->analysis, frame, thread))
        return false;
    const struct inquest_frame described = inspection_describe(inspection, machine);
    for (size_t i = first; i < thread->frames.count; i++) {
        const struct report_frame *call = &thread->frames.items[i];
        struct inquest_frame out = described;
        out.function = call->function;
        out.file = call->file;
        out.line = call->line;
        out.column = call->column;
        out.flags |= (call->inlined ? INQUEST_FRAME_INLINED : 0) |
                     (i - first < frame->interpreted.count ? INQUEST_FRAME_INTERPRETED : 0);
        if (!vector_push(&self->arena, &visit->frames, out))
            return false;
    }
    return true;
}

static bool gather_stack(struct self_inspection *inspection)
{
    struct self *self = &inspection->self;
    struct report_thread *thread = begin_analysis(inspection);
    VECTOR(struct stack_frame *) kept = {0};
    struct walk walk;
    walk_start(&walk, self->space, self->snapshot.threads.items);
    for (const struct frame *frame;
         walk.count < VISITED_FRAME_LIMIT && (frame = walk_next(&walk));) {
        if (walk.count <= visit_of(inspection)->skip)
            continue;
        struct stack_frame *next = keep_frame(self, frame);
        if (!next || !vector_push(&self->arena, &kept, next))
            return false;
        if (kept.count > 1)
            kept.items[kept.count - 2]->caller = next;
    }
    for (size_t i = kept.count; i-- > 0;)
        calls_link_to_caller(self->space, kept.items[i]);
    for (struct stack_frame *frame = kept.count ? kept.items[0] : NULL; frame;
         frame = frame->caller)
        if (!thread || !add_frame(visit_of(inspection), thread, frame))
            return false;
    return thread != NULL;
}

static bool add_arguments(struct visit *visit)
{
    struct self_inspection *inspection = &visit->inspection;
    struct arena *arena = &inspection->self.arena;
    const uintptr_t *word = inspection->words;
    for (size_t f = 0; f < visit->frames.count; f++) {
        const report_values *values =
            &inspection->analysis.process->threads.items[0].frames.items[f].args;
        struct inquest_argument *all = arena_array(arena, struct inquest_argument, values->count);
        const struct inquest_argument **pointers =
            arena_array(arena, const struct inquest_argument *, values->count);
        if (!all || !pointers)
            return false;
        for (size_t i = 0; i < values->count; i++) {
            const struct report_value *value = &values->items[i];
            all[i] = (struct inquest_argument){sizeof *all, value->name, value->value,
                                               value->has_word ? word++ : NULL};
            pointers[i] = &all[i];
        }
        visit->frames.items[f].arguments = pointers;
        visit->frames.items[f].argument_count = values->count;
    }
    return true;
}

static int finish(struct visit *visit, bool is_ready, inquest_visitor *visitor, void *data)
{
    for (size_t i = 0; is_ready && i < visit->frames.count; i++)
        if (visitor(&visit->frames.items[i], data))
            break;
    inspection_end(&visit->inspection);
    return is_ready ? 0 : ENOMEM;
}

__attribute__((noinline)) int inquest_backtrace(const void *context, inquest_visitor *visitor,
                                                void *data)
{
    KEEP_ERRNO;
    if (!visitor)
        return EINVAL;
    struct visit visit = {.inspection.gather = gather_stack, .skip = !context};
    struct vectors vectors;
    if (context)
        thread_from_context(context, &visit.inspection.thread, &vectors);
    else
        registers_here(&visit.inspection.thread.registers);
    return finish(&visit, inspection_run(&visit.inspection) && add_arguments(&visit), visitor,
                  data);
}

static void name_addresses(void *data)
{
    struct visit *visit = data;
    struct self_inspection *inspection = &visit->inspection;
    struct self *self = &inspection->self;
    struct report_thread *thread =
        self_open(self, &inspection->thread, false) ? begin_analysis(inspection) : NULL;
    bool was_interrupted = visit->from_context;
    inspection->is_going_well = thread != NULL;
    inspection->analysis.names_only = true;
    for (size_t i = 0; inspection->is_going_well && i < visit->address_count; i++) {
        struct frame frame = {.pc = visit->addresses[i]};
        frame.trampoline = signal_trampoline_at(self->space, frame.pc);
        frame.is_return_address = !was_interrupted && !frame.trampoline;
        was_interrupted = frame.trampoline != NULL;
        vector_for_each (source, &self->space->sources)
            if (!frame.source && (*source)->find(*source, frame_lookup_address(&frame)))
                frame.source = *source;
        struct stack_frame *kept = keep_frame(self, &frame);
        inspection->is_going_well = kept && add_frame(visit, thread, kept);
    }
}

int inquest_name(const uintptr_t *addresses, size_t count, int from_context,
                 inquest_visitor *visitor, void *data)
{
    KEEP_ERRNO;
    if (!visitor || (count && !addresses))
        return EINVAL;
    struct visit visit = {
        .addresses = addresses, .address_count = count, .from_context = from_context};
    return finish(&visit, side_stack_run(name_addresses, &visit) && visit.inspection.is_going_well,
                  visitor, data);
}
