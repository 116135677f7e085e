/* wrap_io.h: the guard makes the bad access itself where the kernel would only refuse it. */
#pragma once

// After a system call with these arguments has failed with EFAULT. It stops the process if the call
// was to fill more than its block holds.
void io_check_refusal(long number, long a, long b, long c, long d);
