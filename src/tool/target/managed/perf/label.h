/* label.h: a function's name from the label that a JIT gives its code.
 *
 * .NET adds a return type, an assembly, parameters and a tier; V8 adds a kind and a place. Any
 * other label is the name as it stands. */
#pragma once

#include "engine/unwind/code_source.h"

// V8 gives unoptimized code lines by their offsets in the bytecode, which are no addresses.
bool label_has_false_lines(const char *label);

// Sets `function`, `runtime` and perhaps `file`.
struct source_frame label_parse(struct arena *arena, const char *label);
