// How large the stack was that overflowed, and where its size came from.
#include "engine/base/text.h"
#include "engine/unwind/probe.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"

enum {
    KIB = 1024,
    USUAL_SIZE = 8 << 20,
    MUSL_SIZE = 128 << 10,
    THREAD_BLOCK = 2048, // glibc's struct pthread is a little larger, and ends at the stack's top
    DEEP = 64,           // frames; more may be a recursion without an end
    ABSURD_FRAME = 1 << 30,
};

struct thread_stack {
    uint64_t bottom, top;
    uint64_t first_frame; // above it lie the thread's own data, or the arguments
    bool is_main, is_musl;
};

// Its control block begins with a pointer to itself; glibc's has another two words on.
static bool is_musl(struct space *space, uint64_t thread_pointer)
{
    vector_for_each (module, &space->modules)
        if (text_contains((*module)->path, "musl"))
            return true;
    uint64_t self;
    return space->arch != &arch_aarch64 &&
           space_read_word(space, thread_pointer + 2ULL * space->arch->word_size, &self) &&
           self != thread_pointer;
}

// False for a stack that the program made for a fiber or a signal handler.
static bool find_stack(const struct analysis *a, struct thread_stack *out)
{
    const struct snapshot *snapshot = a->space->snapshot;
    const struct stack *stack = &a->stacks[0];
    uint64_t pointer = stack->thread->thread_pointer;
    const struct frame *last = &stack->frames.items[stack->frames.count - 1]->frame;
    *out = (struct thread_stack){.first_frame =
                                     max_u64(last->registers.value[a->space->arch->sp], last->cfa),
                                 .is_musl = is_musl(a->space, pointer)};
    const struct mapping *mapping = snapshot_mapping_at(snapshot, out->first_frame);
    if (!mapping || stack->stop == STOP_LIMIT)
        return false;
    out->is_main = mapping == snapshot_mapping_at(snapshot, snapshot_auxv(snapshot, AT_RANDOM));
    if (!out->is_main && (pointer < out->first_frame || pointer >= mapping->end))
        return false;
    // The kernel joins neighbouring mappings, and a guard may be a part of one.
    out->top = out->is_main   ? mapping->end
               : out->is_musl ? pointer
                              : min_u64(align_up(pointer + THREAD_BLOCK, PAGE), mapping->end);
    bool has_inner_guard = a->fault.has_address && a->fault.address >= mapping->start &&
                           a->fault.address < out->first_frame;
    out->bottom = has_inner_guard ? align_up(a->fault.address + 1, PAGE) : mapping->start;
    return true;
}

static const struct message *remedy_for(struct arena *arena, const struct thread_stack *stack)
{
    if (stack->is_main)
        return PHRASE("raise-stack-limit", "raise the limit with `ulimit -s`, or keep large "
                                           "variables on the heap");
    return MESSAGE(arena, "enlarge-thread-stack",
                   "give the thread more with pthread_attr_setstacksize{?{is_musl:flag}, or every "
                   "thread by linking with -Wl,-z,stack-size=8388608}, or keep large variables on "
                   "the heap",
                   stack->is_musl);
}

static void say_size(struct analysis *a, const struct thread_stack *stack, bool is_recursion)
{
    uint64_t size = align_down(stack->top - stack->bottom, PAGE);
    uint64_t reserved = a->stacks[0].stop == STOP_OUTERMOST ? stack->top - stack->first_frame : 0;
    const struct message *why =
        stack->is_main ? NULL
        : stack->is_musl && size - MUSL_SIZE <= PAGE
            ? PHRASE("musl-default-stack", "which is musl's default; glibc's is 8 MiB")
        : reserved > size / 4 && reserved > 4 * PAGE
            ? MESSAGE(a->arena, "stack-holds-thread-locals",
                      "of which thread-local variables take {kib:count} KiB", reserved / KIB)
            : NULL;
    size = message_is(why, "musl-default-stack") ? MUSL_SIZE : size;
    const struct message *finding = message_uncertain_if(
        a->arena,
        MESSAGE(
            a->arena, "stack-too-small",
            "the {?{is_main:flag}main }thread's stack has only {kib:count} KiB{?, "
            "{why:message}}{?{unsure:flag}; that may be the cause, if the recursion has an end}",
            stack->is_main, size / KIB, why, is_recursion),
        is_recursion);
    analysis_add_detail(a, finding);
    analysis_advise(a, NO_MODULE, PHRASE("for-more-stack", "if it needs that much stack"),
                    remedy_for(a->arena, stack));
}

static void explain_thread_stack(struct analysis *a)
{
    struct thread_stack stack;
    if (a->process->crash->kind != CRASH_STACK_OVERFLOW || !find_stack(a, &stack))
        return;
    uint64_t sp = probe_final_sp(a->space, &analysis_fault_frame(a)->frame);
    if (sp < stack.bottom && stack.bottom - sp >= ABSURD_FRAME) {
        analysis_advise(a, NO_MODULE, PHRASE("absurd-frame", "hardly any stack is that large"),
                        PHRASE("check-the-length",
                               "look for a length of an array or of alloca that is "
                               "negative or was never set; or keep that data on the heap"));
        return;
    }
    bool is_recursion = a->stacks[0].depth > DEEP || a->stacks[0].cycles.count;
    // The main stack grows on demand, so its limit shows only once it is full.
    if (stack.is_main && (!a->fault.has_address || stack.bottom - a->fault.address > 4 * PAGE))
        return;
    if (!is_recursion || stack.top - stack.bottom <= USUAL_SIZE / 8)
        say_size(a, &stack, is_recursion);
}

const struct explainer thread_stack_explainer = {.order = 100, .explain = explain_thread_stack};
