/* target.h: a fuzz target gives one input to a family of parsers, as a command would.
 *
 * It must not crash, leak, break a `require`, or pass the limits on time and memory. */
#pragma once

#include "fuzz/input.h"
#include "fuzz/wrapper.h"

struct elf;
struct report;

// `subject` names the input's first file. Returns whether it got to the deepest of its answers,
// as it must for a seed.
typedef bool fuzz_target(const struct input *input, const char *subject);

fuzz_target fuzz_elf, fuzz_dwarf, fuzz_index, fuzz_check, fuzz_core, fuzz_metadata, fuzz_log,
    fuzz_saved, fuzz_process, fuzz_reduce, fuzz_jobs, fuzz_commands, fuzz_drop_ins, fuzz_recipe,
    fuzz_output, fuzz_memo, fuzz_deflate, fuzz_system, fuzz_instructions, fuzz_options;

// NULL if there is none of that name.
fuzz_target *target_named(const char *name);
bool target_run(fuzz_target *target, struct bytes whole);

_Noreturn void end_as_finding(const char *what);

static inline void require(bool holds, const char *otherwise)
{
    if (!holds)
        end_as_finding(otherwise);
}

// Reads all of it, so that ASan sees a string that does not end. It may be NULL.
void use_text(const char *text);
void use_bytes(struct bytes bytes);

// Writes it in each form, and requires that nothing in it could act on a terminal.
void use_report(struct arena *arena, const struct report *report, bool full);
void require_harmless(const char *text, size_t length);

enum { SAMPLE_COUNT = 40 };

// Addresses spread over a file's code.
void sample_addresses(const struct elf *elf, uint64_t out[SAMPLE_COUNT]);
