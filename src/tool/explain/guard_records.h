/* guard_records.h: reads the guard heap's records from a process or its core.
 *
 * They are found by their magic number in the library's data, so the library's file is not needed.
 * A record that makes no sense reads as none. */
#pragma once

#include "engine/report/report.h"
#include "engine/unwind/snapshot.h"
#include "guard/settings.h"

enum guard_presence { GUARD_ABSENT, GUARD_UNREADABLE, GUARD_FOUND };

enum guard_presence guard_find_heap(const struct snapshot *snapshot, struct guard_heap *out);

bool guard_read_span(struct memory *memory, const struct guard_heap *heap, uint64_t address,
                     struct guard_span *out);

// The block, live or freed, that an access to a closed page was most likely meant for. `pointer` is
// the base that the address was computed from, or 0.
bool guard_read_nearest_block(struct memory *memory, const struct guard_span *span,
                              uint64_t address, uint64_t pointer, struct guard_block *out);

// False if the access leapt so far that the block is only a guess.
bool guard_block_is_plainly_meant(const struct guard_heap *heap, const struct guard_block *block,
                                  uint64_t address, uint64_t pointer);

// What damaged the last cell of a span; and the first damaged cell of any span.
bool guard_diagnose_last_cell(struct memory *memory, const struct guard_span *span,
                              struct guard_finding *out);
bool guard_find_damaged_cell(struct memory *memory, const struct guard_heap *heap,
                             struct guard_finding *out);

struct guard_call {
    const char *function; // or NULL
    size_t depth;
    uint64_t addresses[GUARD_STACK_DEPTH];
    uint32_t stamps[GUARD_STACK_DEPTH]; // see struct guard_stack
};

// The depth is 0 if it was not recorded.
struct guard_call guard_read_stack(struct memory *memory, const struct guard_stack *stack);
struct guard_call guard_read_caller(struct memory *memory, const struct guard_heap *heap,
                                    unsigned index);

// All but the pid and the name.
struct report_coverage guard_coverage(struct arena *arena, const struct guard_tally *tally,
                                      const struct guard_settings *settings);
