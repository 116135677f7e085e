/* breakpoints.h: the software breakpoints of one address space, on x86.
 *
 * A breakpoint is remembered after it has been lifted, since a thread may have met it just before.
 *
 * Memory: a table is counted, as a vforked child shares its parent's. Every function takes NULL for
 * an empty table. */
#pragma once

#include "engine/base/map.h"

enum { TRAP_INSTRUCTION = 0xcc, PATCH_CONTEXT = 8, BREAKPOINT_OWNERS = 4 };

// What was there before the trap. The bytes after the first tell that it is still the same code.
struct code_patch {
    uint64_t address;
    uint8_t code[PATCH_CONTEXT];
};

struct breakpoint {
    struct code_patch patch;
    bool is_planted, is_unmapped;
    struct breakpoint_owner {
        void *owner; // NULL in a free slot
        void *data;
    } owners[BREAKPOINT_OWNERS];
};

struct breakpoints {
    struct arena arena;
    struct map by_address;
    int memory_fd;               // or -1
    struct leftovers *leftovers; // until the first stop of a child that we cannot write
    double lifted_at;            // when one was last taken out
    unsigned users;
    uint64_t serial;   // no two tables have the same
    bool has_witness;  // to each thread's blocking of SIGTRAP; see signal_filter.h
    bool is_withdrawn; // those that nobody asked for are out for good
};

#define breakpoints_for_each(each, table)                                                          \
    for (size_t i_ = 0; (table) && i_ < (table)->by_address.capacity; i_++)                        \
        for (struct breakpoint * (each) = (table)->by_address.slots[i_].value; (each);             \
             (each) = NULL)

// NULL if the memory cannot be opened, or we are short of descriptors.
struct breakpoints *breakpoints_open(int tid);
void breakpoints_close(struct breakpoints *table);

// For a new child. `may_differ` says that another thread may have changed them since the fork.
// If we are short of descriptors, the child's are taken out for good. If its memory is closed to
// us, as an undumpable process's is, see leftovers.h.
struct breakpoints *breakpoints_inherit(struct breakpoints *table, int parent, int child,
                                        bool may_differ);

struct breakpoint *breakpoints_find(const struct breakpoints *table, uint64_t address);

// Notes the code there, and plants nothing. NULL if it cannot be read or is a trap itself.
struct breakpoint *breakpoints_note(struct breakpoints *table, uint64_t address);

void breakpoint_plant(struct breakpoints *table, struct breakpoint *breakpoint, bool planted);
void breakpoints_lift_all(struct breakpoints *table);

// Whether the code is still the same but for traps. With `has_trap`, its own must be among them.
bool code_patch_fits(const struct code_patch *patch, int memory_fd, bool has_trap);

// Takes a trap out through an open /proc/PID/mem, unless the code has been changed or unmapped.
void code_patch_undo(const struct code_patch *patch, int memory_fd);
