/* cause.h: which fault came first, what kind of crash it is, and its cause in one line.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/analysis.h"

// Looks under the frames of signal handlers. Sets `fault` and `fault_frame`.
void cause_find_first_fault(struct analysis *analysis);

// Gives the process its crash, if there was a fault. False when out of memory.
bool cause_describe(struct analysis *analysis);

// How the names of the functions begin that report a failed check of GLib or libc++.
#define LIBRARY_ASSERTIONS                                                                         \
    "g_assertion_message", "std::__1::__libcpp_verbose_abort", "std::__1::__libcpp_abort_debug"

// For SIGABRT: an assertion, the allocator's complaint, an exception or a panic.
void cause_describe_abort(struct analysis *analysis, struct report_crash *crash);

// Whether it is one of the two methods of std::thread that call std::terminate.
bool cause_is_thread_check(const char *function);

// `is_destructor` is false if it may have been the other. An unsure one is only a detail.
void cause_describe_joinable_thread(struct analysis *analysis, bool is_destructor, bool is_unsure);

// The call that called std::terminate, and its frame; or NULL.
const struct source_call *cause_terminate_caller(const struct analysis *analysis,
                                                 const struct stack_frame **frame);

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

// A C++ exception. One that was rethrown from an exception_ptr has two unwind headers.
struct cxx_exception {
    uint64_t header; // of the latest throw
    uint64_t object, type;
};

// The one that the faulting thread is handling. False if there is none.
bool exception_find_current(struct analysis *analysis, struct cxx_exception *out);

// False for one that was only made, by std::make_exception_ptr.
bool exception_was_caught(struct space *space, uint64_t header);

// Whether libstdc++ is unwinding the stack for it, and has yet to reach a handler.
bool exception_is_in_flight(struct space *space, uint64_t header);

// The unwind header that an object was first thrown with.
uint64_t exception_first_header(uint64_t object);

// Its type and message, or NULL.
const struct message *cause_current_exception(struct analysis *analysis);
