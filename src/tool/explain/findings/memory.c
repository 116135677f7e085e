// For a failed allocation, or the kill of a large process: its size, its limit, and what fills it.
#include "engine/base/text.h"
#include "engine/unwind/thread_local.h"
#include "engine/value/dynamic.h"
#include "tool/explain/explain.h"
#include "tool/explain/heap_call.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_memory.h"
#include "tool/target/heap/census.h"
#include "tool/target/heap/holders.h"

#include <errno.h>
#include <signal.h>

enum {
    LARGE_PROCESS = 64 << 20,
    SHOWN_GROUPS = 4,
    LEAST_SHOWN_PERCENT = 3,
    LEAST_CENSUS = 1 << 20,
    SEARCHED_FRAMES = 24,
    SEARCHED_INSTRUCTIONS = 48,
    COLD_CODE_REACH = 128,
};
#define ABSURD_REQUEST (UINT64_C(1) << 40)

struct shortage {
    struct analysis *analysis;
    struct space *space;
    struct memory_use use;
    bool was_refused; // rather than killed
    uint64_t request; // or 0
};

static const struct message *amount(struct arena *arena, uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    while (unit + 1 < COUNT(units) && bytes >> 10 * (unit + 1) >= 10 << 10)
        unit++;
    uint64_t halves = bytes >> (10 * (unit + 1) - 1);
    return bytes ? MESSAGE(arena, "amount-of-memory", "{amount:count} {unit:word}",
                           max_u64((halves + 1) / 2, 1), units[unit])
                 : NULL;
}

// operator new tries again after a handler has run, so it keeps the size in a register that calls
// leave alone. Its throw may lie apart, in code that has no symbol.
static bool size_given_to_new(struct space *space, const struct stack_frame *frame, uint64_t *out)
{
    struct symbol new;
    struct instruction in;
    if (!frame->place || space->arch != &arch_x86_64 ||
        !module_symbol_named(frame->place->module, "_Znwm", &new))
        return false;
    uint64_t pc = frame->frame.pc, at = new.address;
    bool is_its_frame = pc - new.address <= new.size, has_called = false;
    unsigned kept_in = NO_REGISTER;
    for (int i = 0;
         i < SEARCHED_INSTRUCTIONS && at - new.address < new.size &&explain_decode(space, at, &in);
         i++, at += in.length) {
        has_called |= in.does == DOES_CALL;
        is_its_frame |= in.does == DOES_BRANCH && pc - in.target < COLD_CODE_REACH;
        if (!has_called && in.does == DOES_COPY && in.destination == X86_64_FIRST_ARGUMENT)
            kept_in = in.source;
    }
    return is_its_frame && kept_in < MAX_REGISTERS && space->arch->callee_saved >> kept_in & 1 &&
           registers_get(&frame->frame.registers, kept_in, out);
}

static bool is_bad_alloc(const struct message *summary)
{
    return message_is(summary, "uncaught-exception") &&
           text_equal(summary->args[0].text, "std::bad_alloc");
}

// A program may also throw bad_alloc by itself, with no lack of memory.
static bool find_refusal(struct shortage *s)
{
    static const char *const rust[] = {"alloc::alloc::handle_alloc_error", "std::alloc::rust_oom",
                                       NULL};
    const struct report_crash *crash = s->analysis->process->crash;
    if (crash->kind != CRASH_UNCAUGHT_EXCEPTION)
        return crash->kind == CRASH_ABORT && analysis_pass_through(s->analysis, rust);
    if (!is_bad_alloc(crash->summary))
        return false;
    const struct stack_frame *frame = analysis_fault_frame(s->analysis);
    for (int i = 0; frame && frame->caller && i < SEARCHED_FRAMES; i++, frame = frame->caller)
        if (text_equal(stack_frame_function(frame), "__cxa_throw") &&
            size_given_to_new(s->space, frame->caller, &s->request))
            break;
    return true;
}

// A NULL that malloc returned leaves errno behind. To find that costs a search of libc's symbols,
// so most crashes are ruled out by a look at the thread's storage.
static bool errno_is_enomem(struct shortage *s)
{
    const struct thread_state *thread = s->analysis->stacks[0].thread;
    bool lies_above = s->space->arch->link_register != NO_REGISTER;
    uint32_t storage[PAGE / 4];
    uint64_t start = thread->thread_pointer - (lies_above ? 0 : sizeof storage), address, code;
    // The main thread's may begin less than a page below.
    const struct mapping *mapping = snapshot_mapping_at(s->space->snapshot, thread->thread_pointer);
    size_t size = mapping ? s->space->memory.read(&s->space->memory, max_u64(start, mapping->start),
                                                  storage, sizeof storage)
                          : 0;
    bool may_be = false;
    for (size_t i = 0; i < size / 4; i++)
        may_be |= storage[i] == ENOMEM;
    struct module *libc = may_be ? heap_question_start(s->space, &(struct heap_question){0}) : NULL;
    uint64_t symbol = libc ? module_own_symbol(libc, SHT_DYNSYM, "errno") : 0;
    return symbol && thread_local_address(s->space, thread, libc, symbol - libc->bias, &address) &&
           memory_read_uint(&s->space->memory, address, 4, &code) && code == ENOMEM;
}

static struct memory_use use_of(const struct snapshot *snapshot)
{
    if (!snapshot->is_saved)
        return live_memory_use(snapshot->threads.items[0].id);
    struct memory_use use = {0};
    vector_for_each (mapping, &snapshot->mappings)
        use.address_space += mapping->end - mapping->start;
    return use;
}

static bool passes(uint64_t used, uint64_t request, uint64_t limit)
{
    // malloc asks the system for a little more than it needs, or for 1 MiB where sbrk has failed.
    return limit && (request > limit || used + request + (2 << 20) > limit);
}

static void describe_refusal(const struct shortage *s)
{
    struct analysis *a = s->analysis;
    const struct memory_use *use = &s->use;
    bool by_data = passes(use->data, s->request, use->data_limit);
    bool by_space = passes(use->address_space, s->request, use->address_space_limit);
    if (s->request)
        ADD_DETAIL(a, "allocation-refused",
                   "it asked for {bytes:count} byte{|s}{? ({amount:message})}", s->request,
                   s->request >= 1 << 20 ? amount(a->arena, s->request) : NULL);
    if (s->request >= ABSURD_REQUEST)
        return;
    bool names_data = by_data || (!by_space && use->data_limit);
    uint64_t limit = names_data ? use->data_limit : use->address_space_limit;
    ADD_DETAIL(
        a, "memory-mapped",
        "it had {size:message} of {sort:word}{? ({resident:message} resident)}{?, and ulimit "
        "{option:word} allows {limit:message}}{?; no ulimit is set, and the machine has "
        "{machine:message}}",
        amount(a->arena, names_data ? use->data : use->address_space),
        names_data ? "data" : "address space", amount(a->arena, use->resident),
        names_data ? "-d" : "-v", amount(a->arena, limit),
        limit ? NULL : amount(a->arena, use->machine));
}

static void describe_kill(const struct shortage *s)
{
    struct analysis *a = s->analysis;
    const struct memory_use *use = &s->use;
    ADD_DETAIL(a, "memory-resident",
               "it had {size:message=nothing} resident{? (at its peak {peak:message})}{? and "
               "{swapped:message} in swap}; {?its cgroup allows {limit:message}}{?the machine has "
               "{machine:message}}",
               amount(a->arena, use->resident),
               use->peak_resident / 9 > use->resident / 8 ? amount(a->arena, use->peak_resident)
                                                          : NULL,
               amount(a->arena, use->swapped), amount(a->arena, use->cgroup_limit),
               use->cgroup_limit ? NULL : amount(a->arena, use->machine));
}

static bool is_vtable(void *space, uint64_t address)
{
    return vtable_class_at(space, address) != NULL;
}

static void describe_groups(const struct shortage *s, const struct heap_census *census)
{
    struct analysis *a = s->analysis;
    struct held_block held[2 * SHOWN_GROUPS] = {0};
    size_t count = 0;
    for (; count < min_u64(census->groups.count, SHOWN_GROUPS); count++) {
        const struct block_group *group = &census->groups.items[count];
        if (count && group->bytes / LEAST_SHOWN_PERCENT < census->used_bytes / 100)
            break;
        held[2 * count] = (struct held_block){group->first, group->least_size};
        held[2 * count + 1] = (struct held_block){group->last, group->least_size};
    }
    holders_find(s->space, a->stacks, s->space->snapshot->threads.count, held, 2 * count);
    for (size_t i = 0; i < count; i++) {
        const struct block_group *group = &census->groups.items[i];
        const struct block_holder *holder =
            held[2 * i].holders.items ?: held[2 * i + 1].holders.items;
        ADD_DETAIL(a, "heap-blocks",
                   "  {percent:number}%: {blocks:count} block{|s} of {size:count}{? to "
                   "{greatest:count}} bytes{?, each a {type:name}}{?, such as that of "
                   "`{pointer:variable}`}",
                   group->bytes / (census->used_bytes / 100), group->count, group->least_size,
                   group->greatest_size > group->least_size ? group->greatest_size : 0,
                   group->vtable ? vtable_class_at(s->space, group->vtable)->name : NULL,
                   holder ? holder->expression : NULL);
    }
}

// Returns whether malloc holds most of the process.
static bool describe_heap(const struct shortage *s)
{
    struct analysis *a = s->analysis;
    SCRATCH_ARENA(scratch);
    struct heap_question question;
    struct heap_census census;
    struct vtable_test test = {is_vtable, s->space, &s->space->module_ranges};
    if (!heap_question_start(s->space, &question) ||
        !heap_take_census(&scratch, &question, test, &census))
        return false;
    if (census.unread_bytes)
        ADD_GAP(a, "heap-partly-counted", "{amount:message} of the heap could not be counted",
                amount(a->arena, census.unread_bytes));
    if (census.used_bytes + census.free_bytes < LEAST_CENSUS && s->was_refused)
        return false;
    ADD_DETAIL(a, "heap-size",
               "malloc holds {used:message=nothing} in {blocks:count} live block{|s}{?, and "
               "{unused:message} that is free}",
               amount(a->arena, census.used_bytes), census.block_count,
               census.free_bytes > census.used_bytes / 10 ? amount(a->arena, census.free_bytes)
                                                          : NULL);
    if (census.used_bytes >= LEAST_CENSUS)
        describe_groups(s, &census);
    return census.used_bytes >= LEAST_CENSUS &&
           census.used_bytes > (s->use.resident ?: s->use.address_space) / 2;
}

static void explain_memory(struct analysis *analysis)
{
    struct shortage s = {.analysis = analysis, .space = analysis->space};
    const struct snapshot *snapshot = s.space->snapshot;
    bool was_killed = analysis->fault.signal == SIGKILL;
    bool has_null = analysis->process->crash->kind == CRASH_NULL_DEREFERENCE && errno_is_enomem(&s);
    s.was_refused = has_null || find_refusal(&s);
    if (!was_killed && !s.was_refused)
        return;
    s.use = use_of(snapshot);
    uint64_t peak = s.use.peak_resident + s.use.swapped;
    if (was_killed && peak < min_u64(LARGE_PROCESS, s.use.cgroup_limit / 2 ?: UINT64_MAX))
        return;
    if (has_null)
        analysis_add_detail(
            analysis, message_uncertain_if(analysis->arena,
                                           PHRASE("errno-is-enomem",
                                                  "errno is ENOMEM, so that may be the NULL of an "
                                                  "allocation that failed"),
                                           true));
    (was_killed ? describe_kill : describe_refusal)(&s);
    if (s.request >= ABSURD_REQUEST)
        analysis_advise(analysis, NO_MODULE,
                        PHRASE("absurd-request", "no machine has that much, so the size is wrong"),
                        PHRASE("check-the-size", "look for a negative count, or one that was never "
                                                 "set, in the frames that called new"));
    else if (describe_heap(&s))
        analysis_advise(analysis, NO_MODULE,
                        s.was_refused
                            ? PHRASE("heap-filled-memory", "live blocks fill its memory")
                            : PHRASE("if-killed-for-memory", "if it was killed for its size"),
                        PHRASE("free-or-raise-limit", "free or bound the blocks that are listed "
                                                      "first, or give it more memory"));
}

const struct explainer memory_explainer = {.order = 80, .explain = explain_memory};
