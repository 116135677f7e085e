// Gives each program the layout and the fill that a recipe asks for.
//
// The kernel's own choice of layout cannot be repeated. So that is turned off, and the stack, the
// heap and all later mappings are each moved by as much as the seed says.
#include "engine/base/text.h"
#include "tool/control/pause/run.h"
#include "tool/control/supervise/start_stack.h"
#include "tool/support/must.h"
#include "tool/support/random.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>

enum { STACK_SHIFT = 32 << 10, HEAP_SHIFT = 256 << 20, MAPPING_SHIFT = 1 << 30 };
enum { MMAP = 9, MUNMAP = 11, BRK = 12 }; // on x86-64

// Each takes the place of the program's first system call, which is then made again.
enum shift_step { ASK_BREAK, RAISE_BREAK, UNMAP_GAP, RESERVE, STEP_COUNT };

struct shifting {
    enum shift_step step;
    bool is_in_call;
    struct live_registers own; // as the program made its call
    uint64_t heap_start;
};

struct memory_setup {
    struct observer observer;
    struct recipe_run *run;
    uint64_t stack_shift, heap_shift, mapping_shift;
};

static struct memory_setup *setup_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct memory_setup, observer);
}

static void before_launch(struct observer *self)
{
    if (setup_of(self)->run->recipe.layout)
        personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
}

// A block from the per-thread cache is not filled, and a fresh one gets the byte's complement.
static const char *tunables_for(struct arena *arena, unsigned fill)
{
    unsigned perturb = fill ^ UINT8_MAX;
    return arena_printf(arena, "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=%u",
                        perturb ?: 1); // 0 would turn it off
}

static bool has_variable(struct arena *arena, int pid, const char *entry)
{
    word_list environment = proc_words(arena, pid, "environ");
    vector_for_each (each, &environment)
        if (text_equal(*each, entry))
            return true;
    return false;
}

static bool is_limited(int pid, int resource)
{
    struct rlimit limit;
    return prlimit(pid, resource, NULL, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static void at_exec(struct observer *self, struct task *task)
{
    SCRATCH_ARENA(scratch);
    struct memory_setup *setup = setup_of(self);
    struct recipe_run *run = setup->run;
    struct live_registers registers;
    if (task->process->traits & TRAIT_PRIVILEGED || !live_registers_read(task->tid, &registers))
        return;
    const char *tunables = tunables_for(&scratch, run->recipe.fill);
    size_t added = run->recipe.has_fill && !has_variable(&scratch, task->tid, tunables);
    bool is_moved = registers.arch == &arch_x86_64 &&
                    start_stack_move(task->tid, &tunables, added, setup->stack_shift);
    run->log->lacks_memory_setup |= !is_moved;
    if (!is_moved || !run->recipe.layout || is_limited(task->tid, RLIMIT_AS) ||
        is_limited(task->tid, RLIMIT_DATA))
        return;
    const char *persona = (const char *)proc_read(&scratch, task->tid, "personality").data;
    run->log->lacks_memory_setup |= task->tid == self->session->command.pid && persona &&
                                    *persona && !(strtoul(persona, NULL, 16) & ADDR_NO_RANDOMIZE);
    task->notes[self->slot] = must(arena_new(&run->scratch, struct shifting));
    task->calls_to_follow += 2 * STEP_COUNT + 1;
}

static void begin_step(const struct memory_setup *setup, const struct shifting *shifting,
                       struct live_registers *registers)
{
    const uint64_t calls[STEP_COUNT][1 + CALL_ARGUMENTS] = {
        [ASK_BREAK] = {BRK},
        [RAISE_BREAK] = {BRK, shifting->heap_start + setup->heap_shift},
        [UNMAP_GAP] = {MUNMAP, align_up(shifting->heap_start, PAGE), setup->heap_shift},
        [RESERVE] = {MMAP, 0, setup->mapping_shift, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX},
    };
    const struct syscall_abi *abi = &registers->arch->syscalls;
    live_set_slot(registers, abi->number_slot, calls[shifting->step][0]);
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        live_set_slot(registers, abi->argument_slots[i], calls[shifting->step][1 + i]);
}

static void end_step(const struct memory_setup *setup, struct shifting *shifting,
                     struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    uint64_t result = live_slot(registers, abi->result_slot);
    if (shifting->step == ASK_BREAK)
        shifting->heap_start = result;
    if (shifting->step == RAISE_BREAK && result != shifting->heap_start + setup->heap_shift)
        shifting->step++; // there is no gap
    shifting->step++;
    *registers = shifting->own;
    live_set_slot(registers, abi->result_slot, live_slot(registers, abi->number_slot));
    live_set_pc(registers, live_pc(registers) - abi->call_instruction.size);
}

static void at_call(struct observer *self, struct task *task, struct live_registers *registers)
{
    struct shifting *shifting = task->notes[self->slot];
    if (!shifting || shifting->step == STEP_COUNT ||
        (!shifting->is_in_call && !live_call_is_ahead(registers)))
        return;
    if (shifting->is_in_call) {
        end_step(setup_of(self), shifting, registers);
    } else {
        shifting->own = *registers;
        begin_step(setup_of(self), shifting, registers);
    }
    shifting->is_in_call = !shifting->is_in_call;
    live_registers_write(registers);
}

struct observer *memory_setup_begin(struct recipe_run *run)
{
    if (!run->recipe.layout && !run->recipe.has_fill)
        return NULL;
    uint64_t random = run->recipe.layout;
    struct memory_setup *setup = must(arena_new(&run->scratch, struct memory_setup));
    setup->observer =
        (struct observer){.before_launch = before_launch, .at_exec = at_exec, .at_call = at_call};
    setup->run = run;
    setup->stack_shift = run->recipe.layout ? 1 + random_next(&random) % STACK_SHIFT : 0;
    setup->heap_shift = PAGE + align_down(random_next(&random) % HEAP_SHIFT, PAGE);
    setup->mapping_shift = PAGE + align_down(random_next(&random) % MAPPING_SHIFT, PAGE);
    return &setup->observer;
}
