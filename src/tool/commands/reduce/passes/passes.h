/* passes.h: the ways in which a tree is made smaller, or safe to share.
 *
 * Each starts from the reduction's best tree, tests every change, and leaves the best tree that it
 * found. Each returns early when the reduction may run no more. */
#pragma once

#include "tool/commands/reduce/search/reduction.h"

// The programs and objects that the command builds anew, even those that it names. If one stayed,
// it would go on crashing once the rule that builds it had gone, and then its source would go too.
void drop_built_files(struct reduction *reduction);

// Files and whole trees.
void drop_unopened_files(struct reduction *reduction);
void disassemble_bitcode(struct reduction *reduction);
void merge_files(struct reduction *reduction);  // into those that import them
void gather_files(struct reduction *reduction); // out of folders, and into others of their kind
void shrink_binary_files(struct reduction *reduction);

// Adopts a tree if it crashes, whatever its size. The odds are that it does not.
bool try_tree(struct reduction *reduction, const struct file_tree *tree, double odds);

// Comments, blank lines, and what would make a file hard to reduce.
void tidy_files(struct reduction *reduction);
void strip_header_clutter(struct reduction *reduction);
void simplify_llvm(struct reduction *reduction);

// Units: all at once, guided by what needs what; and each alone, whatever seems to need it.
void delete_units(struct reduction *reduction);
void delete_entry_statements(struct reduction *reduction); // only those of a short entry file
void delete_units_singly(struct reduction *reduction);

// Empties the bodies of functions, in the languages that have a stub for any.
void stub_functions(struct reduction *reduction);

// C and C++, by what the crash reaches: only what nothing names; or function bodies and statements
// too; or overloads and members too.
void sweep_declarations(struct reduction *reduction);
void slice_code(struct reduction *reduction);
void slice_declarations(struct reduction *reduction);

// Changes that keep the grammar whole. The last inlines, drops parameters and simplifies types.
void strip_decorations(struct reduction *reduction);
void tidy_layout(struct reduction *reduction);
void simplify_declarations(struct reduction *reduction);

// Changes nothing, but keeps the next two passes away from text that the compiler never checks.
void find_unread_text(struct reduction *reduction);

// Plain delta debugging, for text whose structure was guessed wrong.
void delete_lines_and_characters(struct reduction *reduction);

// Edits within statements. It stops when they no longer pay.
void polish(struct reduction *reduction);

// To anonymize. The tree's private words are those in `original`. Unless it is `thorough`, only the
// names of files and those that the tree defines are tried.
void blank_literals(struct reduction *reduction);
void rename_words(struct reduction *reduction, const struct map *original, bool thorough);
