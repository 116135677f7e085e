/* rewrite.h: what the passes share that change several places together and keep the grammar whole.
 *
 * Each is a function that offers edits to a tree that has been read. An edit is worth its own bytes
 * and those of the declarations that it frees, and the most valuable are tried first. */
#pragma once

#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/text/declaration.h"
#include "tool/commands/reduce/text/names.h"

struct rewriter {
    struct arena *arena;
    struct edits edits;
    struct outline outline;
    struct names names;
    const struct declaration *declarations;
    struct map places; // by word_key
};

struct word_place {
    uint32_t file, token;
};
typedef VECTOR(struct word_place) word_places;
typedef VECTOR(struct text_range) range_list;

// Everywhere that a word is in code, in the order of the text.
word_places places_of(const struct rewriter *rewriter, struct bytes word);

// The items between two brackets, without their commas.
range_list list_items(struct arena *arena, const struct source *source, uint32_t open,
                      uint32_t close);

// The text of some tokens, on one line.
const char *tokens_text(struct arena *arena, const struct source *source, struct text_range tokens);

// The token that names what a unit defines, or NONE.
uint32_t defined_name(const struct rewriter *rewriter, uint32_t unit);

// The token that names a parameter, or NONE.
uint32_t parameter_token(const struct source *source, struct text_range parameter);

// Starts an edit that does away with these tokens.
void rewrite_offer(struct rewriter *rewriter, uint32_t file, struct text_range tokens);

// These add to it.
void rewrite_delete(struct rewriter *rewriter, uint32_t file, uint32_t first, uint32_t end);
void rewrite_delete_item(struct rewriter *rewriter, uint32_t file, const range_list *items,
                         size_t index);
void rewrite_replace(struct rewriter *rewriter, uint32_t file, struct text_range tokens,
                     const char *text);

// Each offers the edits of one unit.
typedef void rewrite_finder(struct rewriter *rewriter, uint32_t unit);
rewrite_finder offer_decorations, offer_simpler_types, offer_unwrapping, offer_layout;
rewrite_finder offer_inlining, offer_fewer_parameters;
