/* leak_check.h: learns when LeakSanitizer is about to trace a process, at no cost until then.
 *
 * It starts its tracer with CLONE_UNTRACED, which hides that from us. We clear the flag in the
 * process's copy of its code, so that the clone stops as any other does, and the process can be let
 * go. The flag means nothing to a process with no tracer, so the change is harmless if we die. */
#pragma once

#include "engine/elf/elf.h"
#include "tool/target/dump/live_thread.h"

// Whether the text holds the name of a sanitizer's library that checks for leaks.
bool leak_check_names_library(struct bytes text);

// Whether the file holds the sanitizer's own code.
bool leak_check_is_in(const struct elf *elf);

// Where in such a file the flag is; 0 unless that is certain.
uint64_t leak_check_find_flag(const struct elf *elf);

// Clears it in a process that has mapped the file, which is named as in /proc/PID/maps.
bool leak_check_clear_flag(int tid, const char *path, uint64_t offset);

// At a clone: whether it starts that tracer, with the flag cleared.
bool leak_check_is_starting(const struct live_registers *registers);
