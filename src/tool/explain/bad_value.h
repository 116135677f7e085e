/* bad_value.h: the value that a fault came of, and the reads of memory that it was made from.
 *
 * No call has returned between a read here and the fault, so no free() can have come between.
 * Where nothing decodes, only the values are known.
 *
 * Memory: the space's arena. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/explain/pointer_name.h"
#include "tool/explain/retrace.h"
#include "tool/target/heap/damage.h"

struct bad_value {
    addresses guesses;                // of the bad pointer, index or divisor; the likeliest first
    struct pointer_use access;        // that faulted. Of a jump, its target
    VECTOR(struct pointer_use) loads; // in the order in which they ran
};

static inline bool is_canonical(uint64_t address)
{
    return address >> 47 == 0 || address >> 47 == 0x1ffff;
}

// The access of the faulting instruction that was refused, and its address; or NULL.
const struct access *explain_guilty_access(const struct analysis *analysis,
                                           const struct instruction *in, uint64_t *address);

// The source's name for the pointer of that access, if it has one.
struct named_pointer bad_value_name(struct analysis *analysis);

// False for a crash that no bad value explains.
bool bad_value_trace(struct analysis *analysis, struct bad_value *out);

// The crashed thread's registers and the words of its innermost frames, each value once.
addresses values_at_hand(const struct analysis *analysis);
