/* steps.h: the instructions that surely ran just before an address, and what they tell of the
 * registers at each.
 *
 * Memory: the space's arena. */
#pragma once

#include "engine/unwind/stack.h"
#include "tool/target/decode/instruction.h"

struct step {
    uint64_t address;
    struct instruction instruction; // a call writes each register that it may clobber
};

struct recent_steps {
    struct space *space;
    const struct stack_frame *frame;
    VECTOR(struct step) steps; // in the order in which they ran
    bool starts_at_entry;      // so nothing of the function ran before them
    bool trusts_memory; // a word is read again though a store may have changed it; check the result
};

// They reach back to the last place that control may have come to from elsewhere, and no further
// than the last call unless `passes_calls`.
struct recent_steps steps_before(struct space *space, const struct stack_frame *frame, uint64_t pc,
                                 bool passes_calls);

// The index of the last step before steps[before] that wrote a register, plus 1; or 0.
size_t steps_writer(const struct recent_steps *recent, unsigned number, size_t before);

// The number that a register held just before steps[before], or with `count`, after the last.
bool steps_value_before(const struct recent_steps *recent, unsigned number, size_t before,
                        uint64_t *out);

// The address that steps[index] used for its one access.
bool steps_address_used(const struct recent_steps *recent, size_t index, uint64_t *out);
