/* kept_blocks.h: the blocks of compressed debug info that a report read, kept for the next one.
 *
 * They are the debug file's bytes alone; nothing of a process is in them. */
#pragma once

#include "engine/module/module.h"

// For file_search.opened.
void kept_blocks_lend(struct module *module);

// Once the report is done. Takes any module.
void kept_blocks_save(struct module *module);
