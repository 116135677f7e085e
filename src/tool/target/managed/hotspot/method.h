/* method.h: a HotSpot Method as a call, with its class, source file and line. */
#pragma once

#include "tool/target/managed/hotspot/vm.h"

enum { NO_BYTECODE = -1 };

// Without a function if there is no sound Method at the address.
struct source_frame method_call(const struct vm *vm, uint64_t method, int64_t bytecode_index);

// The index of the bytecode at an address, or NO_BYTECODE if that is not in the method.
int64_t method_bytecode_index(const struct vm *vm, uint64_t method, uint64_t address);
