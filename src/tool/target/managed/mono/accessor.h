/* accessor.h: where a field or a static variable lies, as the function that returns it tells.
 *
 * A stripped runtime still exports its accessors. Each is followed through its few instructions,
 * whether it was optimised or not. */
#pragma once

#include "engine/unwind/space.h"

// Leaves *offset alone if the function is missing, or does more than fetch a field of its argument.
void accessor_field(struct space *space, struct module *module, const char *function,
                    unsigned *offset);

// The address of the variable that the function returns, or 0.
uint64_t accessor_variable(struct space *space, struct module *module, const char *function);
