/* link_build.h: runs a build, and checks what each of its links makes while the inputs are still
 * there.
 */
#pragma once

#include "tool/target/loader/check.h"

// The build's output goes to standard error. Links that it merely tries, as configure does, and
// programs that it makes for its own use are left out.
void check_build(struct checker *checker, char *const *command, struct check_results *out);
