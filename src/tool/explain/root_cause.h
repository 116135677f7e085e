/* root_cause.h: what the findings share that look behind a fault, at how a program was put
 * together.
 *
 * A root cause leaves the crash's kind, and so its signature, as they are. */
#pragma once

#include "engine/report/analysis.h"

struct root_cause {
    const struct message *cause;
    const struct message *evidence; // or NULL
    const struct message *remedy;
    bool is_unsure; // an innocent reading is left, which the template must say too
};

// Ends the template of a cause that may be unsure, and takes that flag.
#define MAY_BE_THE_CAUSE "{?{unsure:flag}; that may be the cause}"

// A sure cause becomes the summary, above the fault itself. An unsure one is only a detail.
void root_cause_add(struct analysis *analysis, struct root_cause found);

// Whether the process died of something that it did, in a frame that is known.
bool root_cause_is_wanted(const struct analysis *analysis);

// The C library, the loader and their like, which no user links wrongly.
bool module_is_system(const struct module *module);
size_t count_own_modules(const struct space *space); // the others
bool module_is_loader(const struct module *module);
const char *module_base_name(const struct module *module);

// Whether one of the calls is neither the runtime's, a standard library's nor the compiler's.
bool call_is_written(const struct place *place, const struct source_call *call);

// The innermost such call of a frame, or NULL.
const struct source_call *frame_written_call(const struct stack_frame *frame);

// The crashed thread's innermost frames that have such a call. Returns how many it stored.
size_t written_frames(const struct analysis *analysis, const struct stack_frame **out,
                      size_t limit);

// "name (file:line)", as far as they are known; NULL without a name.
const struct message *call_place(struct arena *arena, const struct source_call *call);
