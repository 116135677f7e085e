/* perf.h: names any JIT's code by the files that it writes for perf: a perf map or a jitdump.
 *
 * They are looked for only once a stack leads outside every ELF file. */
#pragma once

#include "tool/target/managed/managed.h"

managed_runtime perf_add_source;
