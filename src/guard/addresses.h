/* addresses.h: the guard's share of the address space, which must not cost the program its own.
 *
 * Under RLIMIT_AS or RLIMIT_DATA the guard maps only a small part of the limit. A limit that comes
 * too late for that is raised by what the guard holds, and reads back as it was set. */
#pragma once

#include "guard/state.h"

#include <sys/resource.h>

// Reads the limits.
void addresses_start(void);

// What the guard may map in all. UINT64_MAX if there is no limit.
uint64_t addresses_share(void);

// The lower of the two, as it was asked for.
uint64_t addresses_limit_now(void);

// Anonymous memory that is not locked. 0 if the share or the kernel does not allow it.
uintptr_t addresses_map(uintptr_t hint, size_t size, int protection);
void addresses_unmap(uintptr_t start, size_t size);

// Counts what was mapped in another way.
void addresses_count(size_t size);

// prlimit, for RLIMIT_AS or RLIMIT_DATA of this process.
int addresses_limit(int resource, const struct rlimit *wanted, struct rlimit *old);

// Gives a program that is about to be executed the limits that were asked for.
void addresses_before_exec(void);
