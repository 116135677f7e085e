/* core_of_process.h: writes a whole core of a process that the caller has stopped with ptrace.
 *
 * It holds what the kernel's would: every thread's registers, and the memory that no file can
 * give back. Pages that were never touched become holes. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/sorted.h"
#include "engine/report/report.h"

// The report tells which thread crashed, and of what. `fd` is an empty file.
bool core_write(int fd, const struct report_process *process, struct error *err);

// What no core may hold: devices' memory, and what the process has marked with MADV_DONTDUMP.
range_table core_undumpable_ranges(struct arena *arena, int tid);
