/* live_memory.h: how much memory a process has, and the limits that it is under. */
#pragma once

#include <stdint.h>

// In bytes. What is not known, and a limit that is not set, is 0.
struct memory_use {
    uint64_t resident, peak_resident, swapped;
    uint64_t address_space, data; // as the two limits count them
    uint64_t address_space_limit, data_limit;
    uint64_t cgroup_limit; // the least of its cgroup's and those above it
    uint64_t machine;
};

// `tid` is a thread that has not yet given up the memory.
struct memory_use live_memory_use(int tid);
