/* plugins.h: which program is the host of the libraries that are checked. */
#pragma once

#include "tool/target/loader/check.h"

// `name` is a path, or is sought in PATH.
bool plugins_use_host(struct checker *checker, const char *name, struct error *err);

// For results that were made without a host. If just one of the files is a program, and it can call
// dlopen, those that look like its plugins are checked again with it. Unless the user has named
// them together, a problem that only this shows is unsure.
void plugins_reconsider(struct checker *checker, struct check_results *results, bool are_named);
