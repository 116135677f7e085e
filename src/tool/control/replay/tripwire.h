/* tripwire.h: a breakpoint that counts and tests in the process itself, so that it stops only when
 * it is wanted. A hit costs nanoseconds, where a stop costs microseconds.
 *
 * A jump replaces the first five bytes at its site, and the instructions there run from a copy.
 * Each byte of the jump's distance is a trap, for code that jumps into their midst. It leaves the
 * flags and the stack alone. */
#pragma once

#include "tool/control/probe/breakpoints.h"
#include "tool/control/replay/replica.h"

enum { JUMP_SIZE = 5, TRIPWIRE_TESTS = 48 };

struct tripwire_tests {
    struct tripwire_test {
        uint64_t address; // of a word; or 0 for a register
        unsigned number;
        uint64_t value;
    } all[TRIPWIRE_TESTS];
    size_t count;
    bool needs_any; // or else all must hold
};

struct tripwire {
    uint64_t site, pages;
    uint8_t code[JUMP_SIZE];
    uint64_t trap;    // the pc at which it stops
    uint64_t counter; // the address of a word that each hit adds 1 to; it stops when that makes 0
    struct {
        uint64_t original, copy;
    } moved[JUMP_SIZE + 1]; // each instruction, and what follows the last
    size_t moved_count;
};

enum { TRIPWIRE_SIZE = 3 * PAGE };

// Whether one can be put there, with no sign of a jump into its midst.
bool tripwire_fits(int tid, uint64_t site);

// These destroy the replica's registers. `tests` may be NULL.
bool tripwire_set(struct tripwire *wire, struct replica replica, int memory_fd, uint64_t site,
                  const struct tripwire_tests *tests);
void tripwire_remove(const struct tripwire *wire, struct replica replica, int memory_fd);

bool tripwire_tests_hold(const struct tripwire_tests *tests, int tid, const struct cpu_state *cpu);

// Each gives 0 for an address that is none of the instructions that were moved.
uint64_t tripwire_copy_of(const struct tripwire *wire, uint64_t original);
uint64_t tripwire_original_of(const struct tripwire *wire, uint64_t copy);
