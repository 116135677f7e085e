/* core_writer.h: writes an ELF core of a process that the caller has stopped with ptrace.
 *
 * It holds what the kernel's would: every thread's registers, and the memory that no file can
 * give back. Pages that were never touched become holes. */
#pragma once

#include "engine/base/error.h"
#include "engine/report/report.h"

// The report tells which thread crashed, and of what. `fd` is an empty file.
bool core_write(int fd, const struct report_process *process, struct error *err);
