/* plugins.h: which program is the host of the libraries that are checked. */
#pragma once

#include "tool/target/loader/check.h"

// `name` is a path, or is sought in PATH.
bool plugins_use_host(struct checker *checker, const char *name, struct error *err);

// The only program among the paths, which end with NULL, if it can call dlopen; or NULL.
const struct load *plugins_find_host(const struct checker *checker, char *const *paths);

// For a host that was only inferred. False unless the path is a library that looks like a plugin,
// and not like a module of a runtime that the host lacks.
bool plugins_may_be_for(const struct load *host, const char *path);
