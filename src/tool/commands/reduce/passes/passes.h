/* passes.h: the ways in which a tree is made smaller, or safe to share.
 *
 * Each starts from the session's best tree, tests every change, and leaves the best tree that it
 * found. Each returns early when the session may run no more. */
#pragma once

#include "tool/commands/reduce/search/session.h"

// The programs and objects that the command builds anew, even those that it names. If one stayed,
// it would go on crashing once the rule that builds it had gone, and then its source would go too.
void drop_built_files(struct session *session);

// Files and whole trees.
void drop_unopened_files(struct session *session);
void disassemble_bitcode(struct session *session);
void merge_files(struct session *session);

// Comments, blank lines, and what would make a file hard to reduce.
void tidy_files(struct session *session);
void simplify_llvm(struct session *session);

// Units: all at once, guided by what needs what; and each alone, whatever seems to need it.
void delete_units(struct session *session);
void delete_entry_statements(struct session *session); // only those of a short entry file
void delete_units_singly(struct session *session);

// Plain delta debugging, for text whose structure was guessed wrong.
void delete_lines_and_characters(struct session *session);

// Edits within statements. It stops when they no longer pay.
void polish(struct session *session);

// The tree's private words are those in `original`. Unless it is `thorough`, only the changes
// that will probably work are tried.
void anonymize(struct session *session, const struct map *original, bool thorough);
