/* words.h: the words of a tree, wherever they are: in code, strings, binary files and paths.
 *
 * A word is a run of letters, digits and underscores; a number is one that starts with a digit. In
 * a binary file, only ASCII words of four bytes or more count. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/reduce/text/file_tree.h"

// A set of words, keyed by word_key.
struct map words_of_tree(struct arena *arena, const struct file_tree *tree);

bool words_hold(const struct map *words, struct bytes word);

// The tree's words but the names given in place of the `original` words, in the order of the
// alphabet. So what is left of a word that was cut counts too. Keywords of the languages of its
// files, and numbers, go to their own lists.
void words_surviving(struct arena *arena, const struct map *original, const struct file_tree *tree,
                     text_list *words, text_list *keywords, text_list *numbers);

// The keywords of the languages of a tree's files.
struct keywords {
    const char *lists[16];
    size_t count;
};

struct keywords keywords_of_tree(const struct file_tree *tree);
bool keywords_hold(const struct keywords *keywords, struct bytes word);
