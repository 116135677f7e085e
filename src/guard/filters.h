/* filters.h: what the process's seccomp filters would say to a system call.
 *
 * A filter that the program installs through libc is copied, and counts for every thread. One that
 * it was started under cannot be read, so only what the loader has already done is known to pass.
 */
#pragma once

#include "guard/kernel.h"
#include "guard/settings.h"
#include "library/bpf.h"

void filters_start(enum guard_inherited_filter inherited);

// For a process that has no supervisor to tell it.
enum guard_inherited_filter filters_find_inherited(void);

bool filters_exist(void);
bool filters_allow(long number, const long arguments[SYSTEM_CALL_ARGUMENTS]);

// These bracket the program's call, and hold other threads back meanwhile. `program` is NULL for
// the strict mode.
void filters_before_install(void);
void filters_after_install(bool succeeded, const struct bpf_program *program);
