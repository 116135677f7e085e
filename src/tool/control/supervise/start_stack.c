#include "tool/control/supervise/start_stack.h"

#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <elf.h>

enum { WORD = 8, STACK_ALIGNMENT = 16, ROUND_SIZE = 64 << 10 };

struct stack_words {
    int pid;
    uint64_t address;
    struct arena *arena;
    VECTOR(uint64_t) read;
    bool failed;
};

// 0 past the end of the stack.
static uint64_t word_at(struct stack_words *words, size_t index)
{
    while (index >= words->read.count && !words->failed) {
        uint64_t more[PAGE / WORD], at = words->address + words->read.count * WORD;
        size_t count = live_read(words->pid, at, more, PAGE - at % PAGE) / WORD;
        for (size_t i = 0; i < count; i++)
            must_push(words->arena, &words->read, more[i]);
        words->failed = count == 0;
    }
    return index < words->read.count ? words->read.items[index] : 0;
}

// The index of the NULL that ends the environment.
static size_t find_environment_end(struct stack_words *words)
{
    size_t end = word_at(words, 0) + 2;
    while (word_at(words, end))
        end++;
    return end;
}

bool start_stack_hide_auxv(int pid, uint64_t type)
{
    SCRATCH_ARENA(scratch);
    struct live_registers registers;
    if (!live_registers_read(pid, &registers) || registers.arch->word_size != WORD)
        return false;
    struct stack_words words = {.pid = pid, .address = live_sp(&registers), .arena = &scratch};
    size_t at = find_environment_end(&words) + 1;
    while (word_at(&words, at) != AT_NULL && word_at(&words, at) != type)
        at += 2;
    return word_at(&words, at) == type &&
           live_write(pid, words.address + at * WORD, &(uint64_t){AT_IGNORE}, WORD);
}

bool start_stack_extend_environment(int pid, const char *const *entries, size_t count)
{
    return start_stack_move(pid, entries, count, 0);
}

bool start_stack_move(int pid, const char *const *entries, size_t count, uint64_t depth)
{
    SCRATCH_ARENA(scratch);
    struct live_registers registers;
    if (!live_registers_read(pid, &registers) || registers.arch->word_size != WORD)
        return false;
    struct stack_words old = {.pid = pid, .address = live_sp(&registers), .arena = &scratch};
    size_t environment_end = find_environment_end(&old);
    size_t end = environment_end + 1;
    do
        end += 2;
    while (word_at(&old, end - 2) != AT_NULL);
    word_at(&old, end - 1);
    if (old.failed)
        return false;

    // The copy lies wholly under the original, which a failure thus cannot harm.
    size_t text_at = (end + count) * WORD, size = text_at;
    for (size_t i = 0; i < count; i++)
        size += strlen(entries[i]) + 1;
    uint64_t sp = align_down(old.address - size, depth ? ROUND_SIZE : STACK_ALIGNMENT) -
                  align_down(depth, STACK_ALIGNMENT);
    uint64_t *copy = must(arena_array(&scratch, uint64_t, size / WORD + 1));
    memcpy(copy, old.read.items, environment_end * WORD);
    memcpy(copy + environment_end + count, old.read.items + environment_end,
           (end - environment_end) * WORD);
    for (size_t i = 0; i < count; text_at += strlen(entries[i++]) + 1) {
        copy[environment_end + i] = sp + text_at;
        memcpy((char *)copy + text_at, entries[i], strlen(entries[i]) + 1);
    }
    const struct arch *arch = registers.arch;
    live_set_slot(&registers, arch->registers[arch->sp].prstatus_slot, sp);
    return live_write(pid, sp, copy, size) && live_registers_write(&registers);
}

uint64_t start_stack_auxv(int pid, const struct arch *arch, uint64_t type)
{
    SCRATCH_ARENA(scratch);
    return snapshot_auxv(&(struct snapshot){.arch = arch, .auxv = proc_read(&scratch, pid, "auxv")},
                         type);
}
