/* debug_file.h: finds the files that hold a module's debug info.
 *
 * The order is the module's own file, each debug folder, the folder of the module, the system's
 * debug folder, and then the search's last resort. A candidate must have the module's build ID
 * or, without one, the checksum in its .gnu_debuglink.
 *
 * Signals: safe if the search's callback is. */
#pragma once

#include "engine/module/module.h"

// Sets module->debug_file if it finds one.
void debug_file_find(struct module *module);

// A file in the debug folders, or from the last resort, that may be the module's own.
const struct elf *debug_file_find_program(struct module *module);

// To be stored in module->dwarf_files, by whose address its functions find the module.
extern const struct dwarf_files debug_file_companions;
