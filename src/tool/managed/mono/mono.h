/* mono.h: the managed frames of a process that runs Mono. */
#pragma once

#include "tool/managed/managed.h"

managed_runtime mono_add_source;
