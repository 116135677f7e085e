/* scenery.h: a history seen in the source's terms: the stack and the variables at any step.
 *
 * One address space serves every moment, with the modules that there were at the crash, so that
 * debug info is read once. Its memory is that of the scene that was last asked for.
 *
 * Memory: its own arena. It must not move. */
#pragma once

#include "engine/unwind/stack.h"
#include "engine/value/path.h"
#include "tool/control/replay/steps.h"
#include "tool/target/bundle/examine_options.h"
#include "tool/target/dump/live.h"

struct scenery {
    struct replay_history history;
    struct arena arena;
    struct live_process live;
    struct space_options options;
    struct space *space;
    struct memory memory;
    int replica; // whose memory is shown
    struct thread_state thread;
};

// The history must be open. `tid` is a stopped thread of the crashed process.
bool scenery_open(struct scenery *scenery, int pid, int tid, const struct examine_options *options);
void scenery_close(struct scenery *scenery);

// NULL on failure. Its variables can be read until the next search of the history.
const struct stack *scene_at(struct scenery *scenery, struct replay_step *step);

// The source's name for some bytes at a step; else the null object.
struct lvalue scene_lvalue(struct scenery *scenery, struct replay_step *step, uint64_t address,
                           uint64_t size);

// The call that made a frame of the scene at `step`, or NULL.
struct replay_step *scene_call_of(struct scenery *scenery, struct replay_step *step,
                                  const struct stack_frame *frame);

// Whether a step's stretch begins by coming back from that system call.
bool scene_follows_call(const struct scenery *scenery, const struct replay_step *step,
                        const char *name);

// The frame whose part of the stack holds an address, or NULL.
const struct stack_frame *scene_frame_holding(const struct stack *stack, uint64_t address);

struct scene_variable {
    const char *name; // NULL for none
    struct die die;
    struct object object;
    const struct source_call *call; // whose it is
    bool is_inlined;
};

// The variable in a frame's own part of the stack that holds an address.
struct scene_variable scene_variable_at(struct scenery *scenery, const struct stack *stack,
                                        uint64_t address);

// The one variable that has a slot there while its own inlined call runs, which need not be now.
// Sets *call to that. The null die if there is none, or several share the slot.
struct die scene_inlined_variable_at(struct scenery *scenery, const struct stack *stack,
                                     uint64_t address, struct die *call);

// Whether a function of that name is among the calls there. The place may be NULL.
bool place_has_call_of(const struct place *place, const char *function);

// Whether it is the compiler's own part of a destructor, which frees the object for `delete`.
bool place_is_deleting(const struct place *place);

// Whether the code is the C or C++ runtime's.
bool scenery_is_runtime(struct scenery *scenery, uint64_t pc);

// The outermost of the runtime's frames that a stack begins with; or NULL.
const struct stack_frame *scene_runtime_entry(struct scenery *scenery, const struct stack *stack);

// Whether, at that instruction, a register is the stack pointer or the frame pointer.
bool scenery_is_frame_register(struct scenery *scenery, uint64_t pc, unsigned number);

bool scenery_is_mapped(const struct scenery *scenery, uint64_t address);

// Whether it is or may once have been an address.
bool scenery_is_like_pointer(const struct scenery *scenery, uint64_t value);

enum heap_function { HEAP_NONE, HEAP_ALLOCATES, HEAP_REALLOCATES, HEAP_FREES };

// By the function that the instruction is in.
enum heap_function scenery_heap_function(struct scenery *scenery, uint64_t pc);

// The entries of the functions that give a block back. Returns how many.
size_t scenery_find_frees(struct scenery *scenery, uint64_t *out, size_t limit);
