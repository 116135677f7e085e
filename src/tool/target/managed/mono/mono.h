/* mono.h: the managed frames of a process that runs Mono. */
#pragma once

#include "tool/target/managed/managed.h"

managed_runtime mono_add_source;

// The JIT rewrites its tables each time that it compiles.
managed_frame_reader mono_read_tables;
