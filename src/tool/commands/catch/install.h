/* install.h: makes `inquest catch` the kernel's handler of cores, now and at each boot; and undoes
 * it.
 *
 * The one file that it writes, in /etc/sysctl.d, also records the settings that it replaced.
 * Each function tells `out` what it finds and does. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/writer.h"

// Crashes beyond a core_pipe_limit are dropped; the handler keeps a queue of its own.
enum { SETTING_PIPE_LIMIT, SETTING_PATTERN, SETTING_COUNT };

struct kernel_settings {
    const char *values[SETTING_COUNT];
};

// Those that were replaced. With no record, they are the kernel's defaults.
bool catch_read_record(struct arena *arena, struct kernel_settings *replaced, struct error *err);

// `store` is NULL for the usual one.
bool catch_install(struct arena *arena, const char *store, const text_list *debug_dirs,
                   struct writer *out, struct error *err);
bool catch_uninstall(struct arena *arena, struct writer *out, struct error *err);

// Returns whether it is installed.
bool catch_describe(struct arena *arena, struct writer *out);
