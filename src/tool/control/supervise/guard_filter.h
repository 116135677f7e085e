/* guard_filter.h: what the guard may take for granted of the seccomp filters that it starts under.
 *
 * A filter cannot be read without privilege, but one that Inquest has too, as in a container, can
 * be tried. */
#pragma once

#include "guard/settings.h"

// Forks, if Inquest has a filter.
enum guard_inherited_filter own_filter_try(void);

enum guard_inherited_filter inherited_filter_of(int pid, enum guard_inherited_filter own);
