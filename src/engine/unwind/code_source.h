/* code_source.h: something that knows code which no ELF file describes, such as a JIT's.
 *
 * A source embeds this struct and is added to a space before any stack is unwound. Every function
 * is optional. What a source cannot read it tells with space_note; it never invents a name.
 *
 * Signals: safe if the source is. */
#pragma once

#include "engine/base/vector.h"
#include "engine/unwind/frame.h"

struct thread_state;

struct source_argument {
    const char *name, *value; // the value is NULL if it is not known
    bool uncertain;
    bool has_word; // `value` spells this tagged word of a runtime, whose own printer may do better
    uint64_t word;
};

// A call as the source's language has it. The strings last as long as the space.
struct source_frame {
    const char *function, *runtime, *file; // each may be NULL
    const char *mode;                      // "interpreted" or "compiled"; or NULL
    unsigned line, column;
    bool inlined;
    bool unverified, line_uncertain; // as in a report's frame
    VECTOR(struct source_argument) args;
};
typedef VECTOR(struct source_frame) source_frames;

struct code_source {
    // Whether the code at an address is the source's. Asked once for each; the first to say so
    // wins.
    bool (*find)(struct code_source *self, uint64_t address);
    // For an address that it found in a module: whether it both steps and names the code there, so
    // that the module's own rules, symbols and debug info need not be read.
    bool (*suffices)(struct code_source *self, uint64_t address);
    // For a frame in its code: sets frame->cfa and the caller, as frame_begin_caller helps to.
    // STOP_NO_RULES leaves the step to the usual means.
    enum stop_reason (*step)(struct code_source *self, const struct thread_state *thread,
                             struct frame *frame, struct frame *caller);
    // For a frame in its code: adds its calls, innermost first, in the space's arena.
    void (*name)(struct code_source *self, const struct thread_state *thread,
                 const struct frame *frame, source_frames *out);

    // For any frame, once its caller is found: mends the caller where the runtime faked the call.
    void (*correct)(struct code_source *self, const struct thread_state *thread,
                    const struct frame *frame, struct frame *caller);
    // For any frame: adds the interpreted calls that it is running, innermost first.
    void (*expand)(struct code_source *self, const struct thread_state *thread,
                   const struct frame *frame, source_frames *out);
    // For any frame: a number that differs between frames at one address that `name` or `expand`
    // would describe differently, so that they are not folded together. 0 for all others.
    uint64_t (*identify)(struct code_source *self, const struct thread_state *thread,
                         const struct frame *frame);
};

static inline bool code_source_suffices(struct code_source *source, uint64_t address)
{
    return source && source->suffices && source->suffices(source, address);
}
