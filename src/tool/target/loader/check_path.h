/* check_path.h: checks a file, or all that a folder or a package holds.
 *
 * Limits: those of package.h. Folders are followed 64 deep, and links within them are not. */
#pragma once

#include "tool/target/loader/check.h"

// Adds a result for each file that is meant to run. From the first package on, a signal that asks
// us to end takes effect only between files, so that no unpacked file is left.
void check_path(struct checker *checker, const char *path, struct check_results *out);
