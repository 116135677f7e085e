/* unrepeatable.h: the instructions that give something new each time, such as rdtsc and rdrand.
 *
 * Each gets a breakpoint, at which we carry it out ourselves and end the stretch. In a replica it
 * is an illegal instruction, so a replay stops there too, and goes on with what was recorded. */
#pragma once

#include "engine/base/vector.h"
#include "tool/control/replay/cpu.h"
#include "tool/control/supervise/tree.h"
#include "tool/target/decode/dataflow.h"

struct unrepeatable {
    uint64_t offset; // in its file's addresses
    enum { GIVES_TIME, GIVES_TIME_AND_CPU, GIVES_RANDOM, GIVES_IDENTITY } gives;
    struct flow_operand destination; // of a random number
    uint8_t length;
};
typedef VECTOR(struct unrepeatable) unrepeatables;

// `cache` starts zeroed and lives in `arena`, as does the result.
const unrepeatables *unrepeatables_of(struct arena *arena, struct map *cache,
                                      const struct observed_module *module);

// Gives the registers what it would have, and moves the pc past it.
void unrepeatable_carry_out(const struct unrepeatable *instruction, struct cpu_state *cpu);

// Through an open /proc/PID/mem.
void unrepeatable_forbid(const struct unrepeatable *instruction, int memory_fd, uint64_t address);
