#include "tool/control/supervise/throws.h"

#include "tool/control/supervise/session.h"
#include "tool/control/supervise/throw_sites.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <stdlib.h>

enum {
    KEPT_THROWS = 64,
    STACK_COPY = 32 << 10,
    START_COST = 24, // in stops, of finding where a new process throws
    FREE_STOPS = 8,  // of each process, and then of each of its places
    RDI = 5,
    RSI = 4,
};

// On a busy machine, stops that took this long would pay for themselves for ever.
static const double slowest_stop = 0.02; // seconds

struct kept_throw {
    struct recorded_throw facts;
    struct fault_record *record;
};

struct throwing_module {
    const char *file;
    uint64_t bias;
    uint64_t function; // its __cxa_throw, or 0
};

struct throw_watch {
    struct arena arena;
    VECTOR(struct throwing_module) modules;
    struct map stops; // by a breakpoint's address
    struct kept_throw kept[KEPT_THROWS];
    size_t kept_count;
    struct recorded_throws summary; // without `kept`
    bool watches_calls, has_started;
};

static struct throw_observer *whole(struct observer *self)
{
    return CONTAINER_OF(self, struct throw_observer, observer);
}

// Each file is asked once. The answer is kept plus one, as a map holds no 0.
static uint64_t function_in(struct observer *self, const struct observed_module *module)
{
    struct stat status;
    if (stat(module->file, &status) != 0)
        return 0;
    uint64_t key = traits_file_key(&status);
    uintptr_t kept =
        (uintptr_t)map_get(&whole(self)->functions, key) ?: 1 + throw_function_of(module->elf);
    must(map_put(&self->session->scratch, &whole(self)->functions, key, (void *)kept));
    return kept > 1 ? module->bias + kept - 1 : 0;
}

static void at_exec(struct observer *self, struct task *task)
{
    if (task->process->traits & TRAIT_THROWS && observer_begin_unasked(self, task, START_COST))
        task->process->notes[self->slot] = must(calloc(1, sizeof(struct throw_watch)));
}

// One look now finds all of its libraries.
static void at_start(struct observer *self, struct task *task)
{
    struct throw_watch *watch = task->process->notes[self->slot];
    if (!watch)
        return;
    observer_follow_modules(self, task);
    watch->has_started = true;
}

static void watch_calls_in(struct observer *self, struct process *process,
                           const struct throwing_module *module)
{
    SCRATCH_ARENA(scratch);
    struct throw_watch *watch = process->notes[self->slot];
    const struct elf *elf = elf_open(&scratch, NULL, module->file, NULL);
    int tid = LIST_FIRST(&process->tasks)->tid;
    throw_sites sites = {0};
    if (!elf || !throw_sites_find(&scratch, elf, &sites)) {
        watch->summary.has_gaps = true;
        return;
    }
    vector_for_each (site, &sites) { // the module may have been unloaded, or its file replaced
        uint8_t code[5];
        if (live_read(tid, module->bias + *site, code, sizeof code) == sizeof code &&
            bytes_equal((struct bytes){code, sizeof code},
                        bytes_clip(elf_bytes_at(elf, *site), 0, sizeof code)))
            observer_break_at(self, process, module->bias + *site, NULL);
    }
}

static void at_module(struct observer *self, struct task *task,
                      const struct observed_module *mapped)
{
    struct throw_watch *watch = task->process->notes[self->slot];
    if (!watch)
        return;
    struct throwing_module module = {.file = must(arena_strdup(&watch->arena, mapped->file)),
                                     .bias = mapped->bias,
                                     .function = function_in(self, mapped)};
    must_push(&watch->arena, &watch->modules, module);
    if (watch->watches_calls)
        watch_calls_in(self, task->process, &module);
    else if (module.function)
        observer_break_at(self, task->process, module.function, NULL);
    if (watch->has_started && !observer_may_follow(self, task->process))
        watch->summary.has_gaps = true;
}

static void forget(struct throw_watch *watch, size_t index)
{
    fault_record_free(watch->kept[index].record);
    memmove(watch->kept + index, watch->kept + index + 1,
            (--watch->kept_count - index) * sizeof *watch->kept);
}

struct thread_memory {
    struct memory memory;
    int tid;
};

static size_t read_thread(struct memory *self, uint64_t address, void *out, size_t size)
{
    return live_read(CONTAINER_OF(self, struct thread_memory, memory)->tid, address, out, size);
}

// Returns the exception's type.
static uint64_t record(struct throw_watch *watch, const struct live_registers *registers)
{
    struct fault_record *saved = fault_record_take(registers, STACK_COPY);
    struct thread_memory thread = {.memory.read = read_thread, .tid = registers->tid};
    struct recorded_throw facts = {
        .object = saved->thread.registers.value[RDI],
        .type = saved->thread.registers.value[RSI],
        .thread = &saved->thread,
        .stack_address = saved->stack_address,
        .stack = {saved->stack, saved->stack_size},
    };
    facts.fingerprint = throw_fingerprint(&thread.memory, registers->arch, facts.object);
    for (size_t i = watch->kept_count; i-- > 0;)
        if (watch->kept[i].facts.object == facts.object || (!i && watch->kept_count == KEPT_THROWS))
            forget(watch, i);
    watch->kept[watch->kept_count++] = (struct kept_throw){.facts = facts, .record = saved};
    return facts.type;
}

static bool may_stop_again(struct observer *self, struct throw_watch *watch, uint64_t pc)
{
    uintptr_t stops = (uintptr_t)map_get(&watch->stops, pc) + 1;
    must(map_put(&watch->arena, &watch->stops, pc, (void *)stops));
    return observer_may_stop(self, slowest_stop) || stops < FREE_STOPS;
}

static void at_breakpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data)
{
    struct process *process = task->process;
    struct throw_watch *watch = process->notes[self->slot];
    uint64_t pc = live_pc(registers);
    if (!watch)
        return;
    uint64_t type = record(watch, registers);
    if (may_stop_again(self, watch, pc))
        return;
    if (watch->watches_calls) {
        observer_unbreak(self, process, pc);
        watch->summary.has_gaps = true;
        must_push(&watch->arena, &watch->summary.unseen_types, type);
        return;
    }
    watch->watches_calls = true;
    vector_for_each (module, &watch->modules) {
        watch_calls_in(self, process, module);
        observer_unbreak(self, process, module->function);
    }
}

static void at_birth(struct observer *self, struct task *parent, struct task *child)
{
    struct throw_watch *watch = parent->process->notes[self->slot], *copy;
    if (!watch || child->process == parent->process)
        return;
    if (child->process->breakpoints == parent->process->breakpoints) // it will only exec
        return;
    copy = child->process->notes[self->slot] = must(calloc(1, sizeof *copy));
    copy->has_started = true;
    copy->watches_calls = watch->watches_calls;
    copy->summary.has_gaps = watch->summary.has_gaps;
    vector_for_each (type, &watch->summary.unseen_types)
        must_push(&copy->arena, &copy->summary.unseen_types, *type);
    vector_for_each (module, &watch->modules) {
        must_push(&copy->arena, &copy->modules, *module);
        copy->modules.items[copy->modules.count - 1].file =
            must(arena_strdup(&copy->arena, module->file));
    }
}

static void at_end(struct observer *self, struct task *task)
{
    struct throw_watch *watch = task->process->notes[self->slot];
    if (!watch || task->process->task_count > 1)
        return;
    while (watch->kept_count)
        forget(watch, watch->kept_count - 1);
    arena_release(&watch->arena);
    free(watch);
    task->process->notes[self->slot] = NULL;
}

struct observer *throws_observe(struct throw_observer *self)
{
    *self = (struct throw_observer){.observer = {.is_unasked = true,
                                                 .at_exec = at_exec,
                                                 .at_start = at_start,
                                                 .at_module = at_module,
                                                 .at_breakpoint = at_breakpoint,
                                                 .at_birth = at_birth,
                                                 .at_end = at_end}};
    return &self->observer;
}

const struct recorded_throws *throws_of(struct arena *arena, const struct throw_observer *self,
                                        const struct process *process)
{
    const struct throw_watch *watch =
        self->observer.session ? process->notes[self->observer.slot] : NULL;
    if (!watch)
        return NULL;
    if (observers_have_withdrawn(process)) // what was seen before may have been thrown again
        return must(arena_new(arena, struct recorded_throws));
    struct recorded_throws *all = must(arena_copy(arena, &watch->summary, sizeof *all));
    for (size_t i = 0; i < watch->kept_count; i++)
        must_push(arena, &all->kept, watch->kept[i].facts);
    return all;
}
