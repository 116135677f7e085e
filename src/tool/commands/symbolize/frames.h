/* frames.h: the frames of one trace while they are placed, and what earlier traces showed. */
#pragma once

#include "tool/commands/symbolize/binary.h"
#include "tool/commands/symbolize/formats.h"
#include "tool/commands/symbolize/tally.h"

enum { MAX_PLACEMENTS = 1024 };

struct log_frame {
    struct log_facts facts;
    struct log_binary *binary; // NULL until it is placed
    uint64_t address;          // the file's own
    uint64_t looked_up;        // the same, or the byte before a return address
    uint64_t stated_pc;        // where a line before the trace says that the thread was, or 0
    bool is_signal_return;
    bool follows_gap;           // other lines lie between it and the frame before
    bool is_verified;           // the log gives the file's build ID
    bool was_named;             // by an earlier pass over this log
    struct named_address named; // has no calls until it is placed
};

struct placement {
    struct log_binary *binary;
    uint64_t bias;
};

struct trace_context {
    struct log_binaries *binaries;
    VECTOR(struct placement) placements; // the latest last
    struct map numbered;                 // markup's modules
    struct arena markup;                 // holds them
    uint64_t last_exact;                 // the JVM's faulting frame, which it prints again
    struct map labels_tried;             // by address
    size_t unfit_runs;                   // of possible frames
    struct log_tally *tally;
    bool asked_for_exe, told_of_generated;
};

struct trace {
    struct trace_context *context;
    struct arena *arena;
    struct log_frame *frames, *end;
};

#define for_each_frame(frame, trace)                                                               \
    for (struct log_frame * (frame) = (trace)->frames; (frame) < (trace)->end; (frame)++)

// Either all of a trace's frames are only possible ones, or none is.
static inline bool trace_is_possible(const struct trace *trace)
{
    return trace->frames->facts.standing == FRAME_IS_POSSIBLE;
}

void placement_remember(struct trace_context *context, struct placement placement);

// `address` is the file's own.
void log_frame_place(struct log_frame *frame, struct log_binary *binary, uint64_t address);

// The file that the frame's line names. NULL if it names none, or that cannot be had.
struct log_binary *log_frame_named_binary(const struct trace *trace, const struct log_frame *frame);

// Whether the thread was at the frame's address, as far as the frames that are placed can tell.
bool log_frame_is_exact(const struct trace *trace, const struct log_frame *frame);
