// A Go program that hangs has its work in parked goroutines, and on its threads only the scheduler.
#include "tool/target/managed/go/goroutines.h"
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"

enum { WITH_ARGUMENTS = 500, SEARCHED_FRAMES = 12, DESCRIBED_GROUPS = 6 };

// What the outermost of these calls waits for. The runtime's own codes for it change each release.
static void find_wait(struct report_thread *goroutine)
{
    const struct {
        const char *function;
        enum wait_kind kind;
        const struct message *what;
    } waits[] = {
        {"sync.(*Mutex).", WAIT_MUTEX, PHRASE("go-mutex", "a sync.Mutex")},
        {"sync.(*RWMutex).", WAIT_RWLOCK, PHRASE("go-rwmutex", "a sync.RWMutex")},
        {"sync.(*Once).doSlow", WAIT_ONCE, PHRASE("go-once", "a sync.Once")},
        {"sync.(*WaitGroup).Wait", WAIT_CONDITION, PHRASE("go-wait-group", "a sync.WaitGroup")},
        {"sync.(*Cond).Wait", WAIT_CONDITION, PHRASE("go-cond", "a sync.Cond")},
        {"runtime.chanrecv", WAIT_CONDITION, PHRASE("go-receive", "a value from a channel")},
        {"runtime.chansend", WAIT_CONDITION, PHRASE("go-send", "a channel to take its value")},
        {"runtime.selectgo", WAIT_CONDITION, PHRASE("go-select", "a case of its select")},
        {"runtime.block", WAIT_CONDITION, PHRASE("go-empty-select", "ever, in an empty select")},
        {"runtime.netpollblock", WAIT_DESCRIPTOR, PHRASE("go-descriptor", "a descriptor")},
    };
    static const char *const runtime[] = {"runtime.", "sync.", "internal/", NULL};
    for (size_t i = 0; i < min_u64(goroutine->frames.count, SEARCHED_FRAMES); i++) {
        const char *function = goroutine->frames.items[i].function;
        if (text_equal(function, "time.Sleep"))
            goroutine->state = THREAD_SLEEPING;
        if (!text_starts_with_any(function, runtime))
            return;
        for (size_t k = 0; k < COUNT(waits); k++) {
            if (text_starts_with(function, waits[k].function)) {
                goroutine->waits_for = waits[k].what;
                goroutine->wait_kind = waits[k].kind;
            }
        }
    }
}

// As Go's own traces do, this leaves out the collector's and their like.
static bool is_the_runtimes(const struct stack *stack)
{
    vector_for_each (frame, &stack->frames) {
        const char *function = stack_frame_function(*frame);
        if (!text_starts_with(function, "runtime.") && !text_starts_with(function, "unique."))
            return false;
    }
    return true;
}

static void add_goroutines(struct analysis *a, const struct goroutine_list *all)
{
    struct report_process *process = a->process;
    struct analysis plain = *a;
    size_t effort = 0;
    vector_for_each (each, &all->parked) {
        struct stack stack;
        struct report_thread goroutine;
        must(stack_unwind(a->space, &each->state, &effort, &stack));
        if (is_the_runtimes(&stack))
            continue;
        plain.names_only = process->goroutines.count >= WITH_ARGUMENTS;
        must(analysis_describe_stack(&plain, &stack, &goroutine));
        goroutine.state = each->is_runnable ? THREAD_RUNNING : THREAD_BLOCKED;
        if (!each->is_runnable)
            find_wait(&goroutine);
        must_push(a->arena, &process->goroutines, goroutine);
    }
    a->copies = plain.copies;
}

static bool wait_alike(const struct report_process *process, const struct report_thread *a,
                       const struct report_thread *b)
{
    const struct report_frame *first = report_first_own_frame(process, a, 0);
    const struct report_frame *second = report_first_own_frame(process, b, 0);
    return a->waits_for == b->waits_for && first && second && first->address == second->address;
}

// Locks come first, since a healthy program also has many that wait on channels.
static void describe_waits(struct analysis *a)
{
    const struct report_process *process = a->process;
    const struct report_thread *told[DESCRIBED_GROUPS];
    size_t count = 0;
    for (int is_lock = 1; is_lock >= 0; is_lock--) {
        vector_for_each (goroutine, &process->goroutines) {
            bool is_new = count < COUNT(told) && goroutine->waits_for &&
                          wait_is_for_lock(goroutine->wait_kind) == is_lock;
            for (size_t i = 0; is_new && i < count; i++)
                is_new = !wait_alike(process, goroutine, told[i]);
            const struct report_frame *own =
                is_new ? report_first_own_frame(process, goroutine, 0) : NULL;
            if (!own)
                continue;
            size_t alike = 0;
            vector_for_each (other, &process->goroutines)
                alike += wait_alike(process, goroutine, other);
            told[count++] = goroutine;
            ADD_DETAIL(
                a, "goroutines-wait",
                "{count} goroutine{ waits|s wait} for {what:message}{? in {function:name}}{? "
                "({file}:{line})}",
                alike, goroutine->waits_for, own->function,
                own->file ? path_base_name(own->file) : NULL, own->line);
        }
    }
}

static void explain_goroutines(struct analysis *a)
{
    const struct report_crash *crash = a->process->crash;
    bool may_hang = !crash || crash->kind == CRASH_HANG || crash->kind == CRASH_DEADLOCK ||
                    crash->kind == CRASH_KILLED || message_is(crash->summary, "go-fatal-error") ||
                    (crash->kind != CRASH_PANIC && wait_interrupted_frame(a));
    struct goroutine_list all;
    if (!(may_hang || a->full) || !goroutines_read(a->space, &all))
        return;
    add_goroutines(a, &all);
    if (!all.is_known)
        ADD_GAP(a, "goroutines-unknown",
                "goroutines that are on no thread are not shown, as the runtime's list of them "
                "could not be read; SIGQUIT has Go print them");
    if (all.left_out)
        ADD_GAP(a, "goroutines-left-out", "up to {count} more goroutines are not shown",
                all.left_out);
    if (crash && may_hang)
        describe_waits(a);
}

const struct explainer goroutines_explainer = {
    .order = 1010, .needs_no_fault = true, .explain = explain_goroutines};
