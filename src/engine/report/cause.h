/* cause.h: which fault came first, what kind of crash it is, and its cause in one line.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/analysis.h"

// Looks under the frames of signal handlers. Sets `fault` and `fault_frame`.
void cause_find_first_fault(struct analysis *analysis);

// Gives the process its crash, if there was a fault. False when out of memory.
bool cause_describe(struct analysis *analysis);

// For SIGABRT: an assertion, the allocator's complaint, an exception or a panic.
void cause_describe_abort(struct analysis *analysis, struct report_crash *crash);

// The kind that glibc's last words point to; CRASH_ABORT if none.
enum crash_kind cause_kind_of_message(const char *message);

// For heap corruption: the bug that most often lies behind those words.
enum crash_kind cause_likely_heap_bug(const char *message);

// The message of the __builtin_verbose_trap that the faulting thread stopped at, or NULL.
const char *cause_trap_message(struct analysis *analysis);

// Why the access at the fault's address was refused, as a clause.
const struct message *cause_why_refused(struct analysis *analysis);

// The finding that glibc's last words make.
const struct message *cause_of_last_words(struct arena *arena, const char *words);

// `place` is glibc's "PROGRAM: FILE:LINE: FUNCTION", or NULL.
const struct message *cause_failed_assertion(struct arena *arena, const char *place,
                                             const char *condition);

// The type and message of the C++ exception that the faulting thread is handling, or NULL.
const struct message *cause_current_exception(struct analysis *analysis);
