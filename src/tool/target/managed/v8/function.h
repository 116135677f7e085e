/* function.h: a V8 SharedFunctionInfo as a call, with its name, script and line. */
#pragma once

#include "tool/target/managed/v8/heap.h"

#define ANONYMOUS "(anonymous)"

enum { NO_POSITION = -1 };

// `position` counts characters into the script. Without a function if `shared` is not sound.
struct source_frame function_call(struct v8_heap *heap, uint64_t shared, int64_t position);

// The position at which the function begins, or NO_POSITION.
int64_t function_start(const struct v8_heap *heap, uint64_t shared);
