/* drop_in.h: the commands that take another tool's options, and run when started under its name. */
#pragma once

#include "tool/commands/cli/command_start.h"

extern const struct command drop_in_addr2line, drop_in_llvm_symbolizer;

// NULL if there is none. Sanitizers accept any name that begins with llvm-symbolizer.
const struct command *drop_in_named(const char *name);

// For an option that the other tool needs and this one does not.
option_setter ignore_option;

_Noreturn void drop_in_show_version(struct arena *arena, const struct command *drop_in);
