// Where an exception was thrown, once its stack has been unwound or it has come from another
// thread.
#include "engine/base/text.h"
#include "engine/report/cause.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/support/must.h"
#include "tool/target/dump/recorded_throws.h"

enum { THROWN_FRAMES = 64, TEXT_BYTES = 256 };

// The process as it is, but for one thread's stack as it was.
struct earlier {
    struct snapshot snapshot;
    struct memory memory;
    struct memory *now;
    const struct recorded_throw *throw;
};

uint64_t throw_fingerprint(struct memory *memory, const struct arch *arch, uint64_t object)
{
    char text[TEXT_BYTES + 1] = "";
    uint64_t first, second;
    memory_read_uint(memory, object, 4, &first); // an int has no more
    memory_read_uint(memory, object + arch->word_size, arch->word_size, &second);
    memory->read(memory, second, text, TEXT_BYTES);
    return hash_text(HASH_START + first, text);
}

static size_t read_earlier(struct memory *self, uint64_t address, void *out, size_t size)
{
    const struct earlier *earlier = CONTAINER_OF(self, struct earlier, memory);
    const struct recorded_throw *throw = earlier->throw;
    size_t got = earlier->now->read(earlier->now, address, out, size);
    uint64_t start = max_u64(address, throw->stack_address);
    uint64_t end = min_u64(address + size, throw->stack_address + throw->stack.size);
    if (start >= end || start > address + got)
        return got;
    memcpy((uint8_t *)out + (start - address), throw->stack.data + (start - throw->stack_address),
           end - start);
    return max_u64(got, end - address);
}

static bool is_later(const struct snapshot *snapshot, uint64_t address)
{
    const struct recorded_throw *throw = CONTAINER_OF(snapshot, struct earlier, snapshot)->throw;
    return address - throw->stack_address >= throw->stack.size;
}

static struct report_heap_call *stack_of(struct analysis *a, const struct recorded_throw *throw,
                                         const struct message **place)
{
    SCRATCH_ARENA(work);
    struct earlier earlier = {.snapshot = *a->space->snapshot,
                              .memory.read = read_earlier,
                              .now = a->space->snapshot->memory,
                              .throw = throw};
    earlier.snapshot.memory = &earlier.memory;
    earlier.snapshot.may_be_stale = is_later;
    earlier.snapshot.open_mapping = NULL; // it would look for its process beside this copy
    struct analysis then = *a;
    struct stack stack;
    then.copies = (struct map){0};
    then.space = must(space_open(&work, &earlier.snapshot, &a->space->options));
    then.jit = must(jit_of(then.space, 0));
    must(stack_unwind(then.space, throw->thread, &(size_t){0}, &stack));
    struct report_heap_call *call = must(arena_new(a->arena, struct report_heap_call));
    call->thread.id = throw->thread->id;
    for (size_t i = 0; i < min_u64(stack.frames.count, THROWN_FRAMES); i++) {
        const struct stack_frame *frame = stack.frames.items[i];
        if (frame->frame.trust == TRUST_SCAN ||
            is_later(&earlier.snapshot, frame->frame.registers.value[a->space->arch->sp]))
            break;
        must(analysis_add_frames(&then, frame, &call->thread));
        *place = *place ?: call_place(a->arena, frame_written_call(frame));
    }
    return call;
}

static void say_thrown(struct analysis *a, const struct recorded_throw *throw, bool is_unsure)
{
    const struct message *place = NULL;
    a->process->crash->thrown = stack_of(a, throw, &place);
    analysis_add_detail(
        a, message_uncertain_if(
               a->arena,
               MESSAGE(a->arena, "exception-thrown-at",
                       "it was {?{unsure:flag}probably }thrown in {place:message=code without "
                       "names}{?, by thread {thread:number}}",
                       is_unsure, place,
                       throw->thread->id == a->stacks[0].thread->id ? 0 : throw->thread->id),
               is_unsure));
}

static bool is_throwing(const struct analysis *a)
{
    const struct stack_frame *frame = analysis_fault_frame(a);
    while (frame && !frame_written_call(frame) &&
           !text_equal(stack_frame_function(frame), "__cxa_throw"))
        frame = frame->caller;
    return frame && !frame_written_call(frame);
}

// Another exception may have taken the address unseen, or have been made there without a throw.
static bool explain_recorded(struct analysis *a, const struct recorded_throws *throws,
                             const struct cxx_exception *exception)
{
    vector_for_each (throw, &throws->kept) {
        if (throw->object != exception->object || throw->type != exception->type ||
            (throws->has_gaps &&
             throw->fingerprint !=
                 throw_fingerprint(&a->space->memory, a->space->arch, throw->object)))
            continue;
        bool is_unsure = false;
        vector_for_each (type, &throws->unseen_types)
            is_unsure |= *type == throw->type;
        say_thrown(a, throw, is_unsure);
        return true;
    }
    return false;
}

static void explain_uncaught(struct analysis *a, const struct recorded_throws *throws)
{
    struct cxx_exception exception;
    if (is_throwing(a) || !exception_find_current(a, &exception))
        return;
    uint64_t first = exception_first_header(exception.object);
    if ((exception.header != first && !exception_was_caught(a->space, first)) ||
        (throws && explain_recorded(a, throws, &exception)))
        return;
    if (throws)
        ADD_GAP(a, "throw-not-seen",
                "where the exception was thrown is not known{?{is_frequent:flag}: a place that "
                "throws very often is no longer watched}",
                throws->has_gaps);
    else if (a->space->arch == &arch_x86_64)
        analysis_advise(
            a, NO_MODULE, PHRASE("throw-is-unwound", "the stack that threw the exception is gone"),
            PHRASE("run-to-see-throw", "to see where, give `inquest run` this program alone"));
}

// The commonest way to miss a join is an exception that passes by.
static void explain_passing(struct analysis *a, const struct recorded_throws *throws)
{
    for (size_t i = throws->kept.count; i-- > 0;) {
        const struct recorded_throw *throw = &throws->kept.items[i];
        if (throw->thread->id != a->stacks[0].thread->id ||
            !exception_is_in_flight(a->space, exception_first_header(throw->object)) ||
            throw->fingerprint !=
                throw_fingerprint(&a->space->memory, a->space->arch, throw->object))
            continue;
        ADD_DETAIL(a, "exception-passed-join",
                   "an exception was unwinding the stack, past the join");
        say_thrown(a, throw, throws->has_gaps);
        return;
    }
}

static void explain_throw_site(struct analysis *a)
{
    const struct recorded_throws *throws = a->space->snapshot->throws;
    if (a->process->crash->kind == CRASH_UNCAUGHT_EXCEPTION)
        explain_uncaught(a, throws);
    else if (throws && message_is(a->process->crash->summary, "joinable-thread-destroyed"))
        explain_passing(a, throws);
}

const struct explainer throw_site_explainer = {.order = 95, .explain = explain_throw_site};
