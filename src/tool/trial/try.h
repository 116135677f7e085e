/* try.h: one execution of a command, as plain data: what to run, how, and what came of it.
 *
 * A try reads /dev/null, has no controlling terminal, gets a temporary folder (TMPDIR), and leaves
 * no process behind. Its standard output and error are captured together. INQUEST_TRY is its tag.
 */
#pragma once

#include "engine/report/report.h"
#include "tool/control/supervise/settings.h"

struct try_request {
    uint64_t tag;               // the caller's own, below 2^63; it comes back in the outcome
    const char *const *command; // ends with NULL
    const char *folder;         // where it runs; NULL for the current one
    const char *core_prefix;    // a crash leaves a core at this plus its signature; or NULL
    bool observe;               // fill the outcome's `observation`
    bool observe_values;        // with the values of environment variables
    const char *recipe;         // a text that takes the place of the settings'; or NULL
    double timeout;             // likewise; or 0
    const char *note;           // the caller's own, for workers_salvage; or NULL
};

// Its members but the command and the note, for option_words.h.
extern const struct shape try_request_shape;

enum try_result {
    TRY_PASSED,    // it exited with 0
    TRY_FAILED,    // it exited otherwise, or could not be started or prepared
    TRY_TIMED_OUT, // and nothing had crashed by then
    TRY_CRASHED,   // one of its processes crashed, or its output matched or told of a crash;
                   // or it hung under a recipe
};

// As much of an outcome as statistics need.
struct try_ending {
    enum try_result result;
    bool is_censored;
};

struct try_outcome {
    uint64_t tag;
    enum try_result result;
    int exit_status;                 // as a shell gives it: 128 + N after signal N
    double seconds;                  // of the command, with the examining of any crash
    const char *node;                // the machine that ran it; NULL for this one
    const struct message *trouble;   // why the command never ran, as one line; or NULL
    const struct message *notice;    // what could not be watched, and the remedy; or NULL
    const struct message *unguarded; // with --guard: a heap that it left out, as one line; or NULL

    // It was not seen to crash, but ran a container in which a crash would be hidden. The notice
    // says why.
    bool is_unwatched;
    bool is_unprovoked; // the settings' recipe had no fair chance, and the notice says why

    double whole_seconds; // on another machine: with its preparation, and without its time queued
    // It ended sooner than an earlier run of it was cut off. Slow runs are cut off more often, so
    // to believe it would favour quick endings.
    bool is_censored;

    // Of a crash: never NULL then. With several crashed processes, they are the first one's.
    const char *signature;
    const struct message *summary;
    bool is_hung;          // the crash is the hang that the settings' recipe brought
    bool matched;          // a line of output matched, whether or not a process crashed too
    struct report *report; // of a crash or a time-out; NULL if it was not kept
    const char *core;      // the path of a core with this signature, or NULL

    const char *output;   // never NULL; past 64 KiB its middle is cut out. NUL bytes become '?'
    uint64_t output_size; // before the cut
    uint64_t output_hash; // likewise
    // If the output is cut, the first 32 KiB of all its lines that state an error. Or NULL.
    const char *error_lines;
    // Of what it printed before any crash's own messages; after a failure, the first line that
    // states an error, if there is one. Or NULL.
    const char *last_line;

    struct observation *observation; // what it ran, if that was asked for

    const char *recipe;       // the request's, or NULL
    struct pause_log *pauses; // what came of it; or NULL
};

// "passed", "failed", "timed-out" or "crashed".
const char *try_result_id(enum try_result result);
