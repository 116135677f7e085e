#include "tool/control/supervise/alike.h"

#include "tool/control/supervise/start_stack.h"
#include "tool/support/random.h"

#include <elf.h>
#include <sys/personality.h>
#include <sys/syscall.h>

enum { AT_RANDOM_SIZE = 16, START_UP_STOPS = 2000, FILL_LIMIT = 4096 };

static void fill(struct observer *self, struct task *task, uint64_t address, size_t size)
{
    uintptr_t *fills = (uintptr_t *)&task->notes[self->slot];
    uint64_t state = CONTAINER_OF(self, struct alike, observer)->seed ^ task->place;
    uint64_t words[FILL_LIMIT / sizeof state];
    state = random_next(&state) + (*fills)++;
    size = min_u64(size, sizeof words);
    for (size_t i = 0; i * sizeof state < size; i++)
        words[i] = random_next(&state);
    live_write(task->tid, address, words, size);
}

static void before_launch(struct observer *self)
{
    personality((unsigned)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
}

static void at_exec(struct observer *self, struct task *task)
{
    struct live_registers registers;
    if (live_registers_read(task->tid, &registers))
        fill(self, task, start_stack_auxv(task->tid, registers.arch, AT_RANDOM), AT_RANDOM_SIZE);
    task->calls_to_follow = (unsigned)max_u64(task->calls_to_follow, START_UP_STOPS);
}

static void at_call(struct observer *self, struct task *task, struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    int64_t size = (int64_t)live_slot(registers, abi->result_slot);
    // Elsewhere the result has taken the place of the first argument.
    if (registers->arch == &arch_x86_64 && !live_call_is_ahead(registers) &&
        live_slot(registers, abi->number_slot) == SYS_getrandom && size > 0)
        fill(self, task, live_argument(registers, 0), (size_t)size);
}

struct observer *alike_begin(struct alike *alike, uint64_t seed)
{
    *alike = (struct alike){
        .observer = {.before_launch = before_launch, .at_exec = at_exec, .at_call = at_call},
        .seed = seed,
    };
    return &alike->observer;
}
