/* inspection.h: one look at this process, in the order that a language runtime is promised.
 *
 * Debug info is read first. Then come freeze, the walk, hold and thaw. Only after that are values
 * printed or visited, on the caller's own stack.
 *
 * Signals: safe if the hooks are, or under the watchdog. */
#pragma once

#include "engine/report/analysis.h"
#include "library/runtime.h"
#include "library/self.h"

struct self_inspection {
    // Set by the caller, with the rest zeroed. Both functions run on the side stack.
    struct thread_state thread;
    bool is_dying, is_in_debugger;
    void (*prepare)(struct self_inspection *); // optional; before the freeze
    bool (*gather)(struct self_inspection *);  // fills `analysis`

    struct self self;
    struct hooks hooks;
    struct code_source interpreter;
    struct map expansions; // of the frames that `expand` has seen
    struct analysis analysis;
    VECTOR(struct report_value *) values; // those that are the runtime's words, in order
    uintptr_t *words;                     // one for each
    bool is_going_well, is_held;
};

// False when out of memory. End it even then.
bool inspection_run(struct self_inspection *inspection);
// Lets the runtime's printer spell the values, then releases them and notes any hook's failure.
void inspection_print_values(struct self_inspection *inspection);
void inspection_end(struct self_inspection *inspection);

// What a public frame has from the machine alone.
struct inquest_frame inspection_describe(struct self_inspection *inspection,
                                         const struct frame *frame);
