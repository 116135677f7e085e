/* report_fields.h: the shapes of a report and of its parts, and the kinds of field that other
 * documents have too.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/fields.h"
#include "engine/report/report.h"

enum { REPORT_INDENTED_LEVELS = 6 }; // down to the frames

extern const struct shape report_shape, report_process_shape, report_crash_shape,
    report_thread_shape, report_block_shape, report_heap_damage_shape, report_advice_shape,
    next_step_shape;

extern const char *const crash_kind_ids[]; // by enum crash_kind; ends with NULL

#define PUBLIC_IF_LIKE(text) .privacy = KEEP_MATCHING, .patterns = (text)
#define TIME_IN_UTC PUBLIC_IF_LIKE("+([0-9-])T+([0-9:])Z")
#define ARCHITECTURE PUBLIC_IF_LIKE("x86_64 i386 aarch64 x86-64 x86-64-v[2-4]")
#define STABLE_ID PUBLIC_IF_LIKE("+([a-z])*(-+([a-z0-9]))")

// The first fields of every document, after its format and version.
// clang-format off
#define DOCUMENT_HEAD(record)                                                                      \
    {"tool_version", AT(record, tool_version), PUBLIC_IF_LIKE("+([0-9.])")},                       \
    {"redacted", AT(record, redacted), CHOICES("values", "names"), .about = "What --redact removed"}

// The last field of an answer that may have one.
#define NEXT_STEP(record)                                                                          \
    {"next_step", POINTER(record, next_step, next_step_shape), .privacy = PRIVATE,                 \
     .about = "The one command that would help most"}
// clang-format on

// These put every index of what was loaded in range.
void report_validate_process(void *loaded);
void report_validate_thread(struct report_thread *thread, size_t module_count);
