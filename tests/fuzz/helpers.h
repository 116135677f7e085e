/* helpers.h: stands in for the programs that the code under test asks, such as squeue or a linker.
 *
 * None is run. Each prints the input's parts "text:stdout" and "text:stderr", and has ended. */
#pragma once

#include "fuzz/input.h"

// Until helpers_end. At other times no program can be started.
void helpers_begin(const struct input *input, bool do_fail);
void helpers_end(void);
