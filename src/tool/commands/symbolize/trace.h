/* trace.h: the frames of a run of log lines, placed in their files.
 *
 * What a trace shows about where a module was loaded serves the traces after it. */
#pragma once

#include "tool/commands/symbolize/binary.h"
#include "tool/commands/symbolize/formats.h"

struct log_frame {
    struct log_facts facts;
    struct log_binary *binary; // NULL until it is placed
    uint64_t address;          // the file's own
    uint64_t looked_up;        // the same, or the byte before a return address
    bool is_signal_return;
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
    bool asked_for_exe, told_of_generated;
};

// Takes in a line that is about modules rather than a frame.
void trace_learn(struct trace_context *context, const struct log_facts *facts);

// Places and names the frames that it can, and tells the user what it inferred or could not.
void trace_resolve(struct trace_context *context, struct arena *arena, struct log_frame *frames,
                   size_t count);
