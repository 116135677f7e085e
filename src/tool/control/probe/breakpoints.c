#include "tool/control/probe/breakpoints.h"

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "tool/control/probe/leftovers.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 32 }; // for reports, and for taking a new child's breakpoints out
static const double fork_notice_time = 1; // seconds; the most from a fork until we hear of it

static struct breakpoints *new_table(int memory_fd)
{
    static uint64_t made;
    struct breakpoints *table = must(malloc(sizeof *table));
    *table = (struct breakpoints){.memory_fd = memory_fd, .users = 1, .serial = ++made};
    return table;
}

static struct breakpoints *open_table(int tid)
{
    int fd = open(proc_path(tid, "mem").text, O_RDWR | O_CLOEXEC);
    return fd < 0 ? NULL : new_table(fd);
}

static bool takes_spare_descriptor(const struct breakpoints *table)
{
    struct rlimit limit;
    return table && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)table->memory_fd + min_u64(SPARE_DESCRIPTORS, limit.rlim_cur / 4) >=
               limit.rlim_cur;
}

struct breakpoints *breakpoints_open(int tid)
{
    struct breakpoints *table = open_table(tid);
    if (!takes_spare_descriptor(table))
        return table;
    breakpoints_close(table);
    return NULL;
}

void breakpoints_close(struct breakpoints *table)
{
    if (!table || --table->users)
        return;
    close(table->memory_fd);
    arena_release(&table->arena);
    free(table);
}

static bool write_byte(int memory_fd, uint64_t address, uint8_t byte)
{
    return pwrite(memory_fd, &byte, 1, (off_t)address) == 1;
}

static struct breakpoint *put(struct breakpoints *table, const struct breakpoint *breakpoint)
{
    struct breakpoint *copy = must(arena_copy(&table->arena, breakpoint, sizeof *copy));
    must(map_put(&table->arena, &table->by_address, copy->patch.address, copy));
    return copy;
}

struct table_memory {
    struct memory memory;
    int fd;
};

static size_t read_table_memory(struct memory *self, uint64_t address, void *out, size_t size)
{
    return file_read_at(CONTAINER_OF(self, struct table_memory, memory)->fd, address, out, size);
}

// It looks first, since each page that is written must be copied.
static void match_memory_to(const struct breakpoints *table)
{
    SCRATCH_ARENA(scratch);
    struct table_memory source = {.memory.read = read_table_memory, .fd = table->memory_fd};
    struct page_cache cache;
    must(page_cache_init(&cache, &scratch, &source.memory));
    breakpoints_for_each (breakpoint, table) {
        uint8_t byte = 0;
        memory_read(&cache.memory, breakpoint->patch.address, &byte, 1);
        if (breakpoint->is_planted && byte != TRAP_INSTRUCTION)
            write_byte(table->memory_fd, breakpoint->patch.address, TRAP_INSTRUCTION);
        else if (!breakpoint->is_planted && byte == TRAP_INSTRUCTION)
            code_patch_undo(&breakpoint->patch, table->memory_fd);
    }
}

struct breakpoints *breakpoints_inherit(struct breakpoints *table, int parent, int child,
                                        bool may_differ)
{
    if (!table)
        return NULL;
    if (syscall(SYS_kcmp, parent, child, KCMP_VM, 0L, 0L) == 0) {
        table->users++;
        return table;
    }
    struct breakpoints *copy = open_table(child);
    if (!copy) {
        copy = new_table(-1);
        copy->is_withdrawn = true;
        copy->leftovers =
            leftovers_find(&copy->arena, table,
                           may_differ && monotonic_seconds() < table->lifted_at + fork_notice_time);
        return copy;
    }
    copy->has_witness = table->has_witness;
    copy->is_withdrawn = table->is_withdrawn;
    breakpoints_for_each (breakpoint, table)
        if (!breakpoint->is_unmapped)
            put(copy, breakpoint);
    if (may_differ)
        match_memory_to(copy);
    if (takes_spare_descriptor(copy)) {
        breakpoints_lift_all(copy);
        close(copy->memory_fd);
        copy->memory_fd = -1;
        copy->is_withdrawn = true;
    }
    return copy;
}

struct breakpoint *breakpoints_find(const struct breakpoints *table, uint64_t address)
{
    struct breakpoint *breakpoint = table ? map_get(&table->by_address, address) : NULL;
    return breakpoint && !breakpoint->is_unmapped ? breakpoint : NULL;
}

struct breakpoint *breakpoints_note(struct breakpoints *table, uint64_t address)
{
    struct breakpoint *known = breakpoints_find(table, address);
    if (known || !table)
        return known;
    struct breakpoint fresh = {.patch.address = address};
    if (!file_read_at(table->memory_fd, address, fresh.patch.code, PATCH_CONTEXT) ||
        fresh.patch.code[0] == TRAP_INSTRUCTION)
        return NULL;
    for (size_t i = 1; i < PATCH_CONTEXT; i++) {
        const struct breakpoint *next = breakpoints_find(table, address + i);
        if (next)
            fresh.patch.code[i] = next->patch.code[0];
    }
    return put(table, &fresh);
}

bool code_patch_fits(const struct code_patch *patch, int memory_fd, bool has_trap)
{
    uint8_t code[PATCH_CONTEXT] = {0};
    file_read_at(memory_fd, patch->address, code, sizeof code);
    bool is_same = !has_trap || code[0] == TRAP_INSTRUCTION;
    for (size_t i = 0; i < PATCH_CONTEXT; i++)
        is_same &= code[i] == patch->code[i] || code[i] == TRAP_INSTRUCTION;
    return is_same;
}

void code_patch_undo(const struct code_patch *patch, int memory_fd)
{
    if (code_patch_fits(patch, memory_fd, true))
        write_byte(memory_fd, patch->address, patch->code[0]);
}

void breakpoint_plant(struct breakpoints *table, struct breakpoint *breakpoint, bool planted)
{
    if (planted && !breakpoint->is_planted)
        planted = write_byte(table->memory_fd, breakpoint->patch.address, TRAP_INSTRUCTION);
    if (!planted && breakpoint->is_planted) {
        code_patch_undo(&breakpoint->patch, table->memory_fd);
        table->lifted_at = monotonic_seconds();
    }
    breakpoint->is_planted = planted;
}

void breakpoints_lift_all(struct breakpoints *table)
{
    breakpoints_for_each (breakpoint, table)
        breakpoint_plant(table, breakpoint, false);
}
