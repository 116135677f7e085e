/* mutate.h: the ways to change one part of an input. */
#pragma once

#include "fuzz/input.h"

// libFuzzer's own mutations, which know the values that the code under test has compared.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

// A number below `count`, from the seed that libFuzzer gave.
uint64_t mutation_choice(uint64_t count);

// Changes a value on one line of JSON, and leaves it well formed. Empty if that line is not JSON.
struct bytes mutate_json_lines(struct arena *arena, struct bytes text);
