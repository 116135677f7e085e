/* bitcode.h: turns LLVM bitcode into text with llvm-dis, and back with llvm-as.
 *
 * LLVM reads older bitcode but not newer, so the oldest tools on the PATH that can read a file
 * are the ones to use. A zeroed struct is ready. */
#pragma once

#include "engine/base/error.h"
#include "tool/commands/reduce/text/file_tree.h"

struct bitcode_tools {
    char assembler[32];
};

bool file_is_bitcode(const struct tree_file *file);

// The tree with as much of its bitcode as text as can be read. False if that is none.
bool bitcode_disassemble(struct bitcode_tools *tools, struct arena *arena,
                         const struct file_tree *tree, struct file_tree *out);

// The tree as it is written to disk. The error is llvm-as's complaint.
bool bitcode_assemble(const struct bitcode_tools *tools, struct arena *arena,
                      const struct file_tree *tree, struct file_tree *out, struct error *err);
