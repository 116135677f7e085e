/* parallel.h: runs one function on several threads, which share out the work themselves. */
#pragma once

#include <stddef.h>

enum { MAX_PARALLEL_THREADS = 64 };

// The CPUs that this process may run on; at least 1.
size_t parallel_cpu_count(void);

// Calls `work` on up to `threads` threads, the caller's among them, and waits for all. Where the
// system refuses a thread there are fewer, so one call alone must be able to finish the job.
void parallel_run(size_t threads, void *(*work)(void *context), void *context);
