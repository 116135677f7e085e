/* edits.h: a puzzle whose things are edits to the text of the best tree.
 *
 * An edit is one or more splices that are made together. Where the splices of two edits overlap,
 * the one that starts first wins. Begin a list, add edits, then solve it. */
#pragma once

#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/source.h"

struct splice {
    uint64_t key; // orders the splices by file, then start, then longest first
    uint32_t edit, file, start, end;
    struct bytes text;
};

struct edits {
    struct puzzle puzzle;
    struct arena *arena;
    struct file_tree tree;
    VECTOR(struct splice) splices;
    VECTOR(double) odds;
    VECTOR(uint64_t) keys;
    bool has_no_lines; // by which to know an edit again
    bool may_break;    // the grammar, so they stay out of text that the command never reads
};

struct edits edits_begin(struct arena *arena, const struct reduction *reduction);

// Starts an edit, with the odds that it loses the crash. With odds of 0, it shares with the other
// such edits a small chance that one of them does.
void edits_add(struct edits *edits, double odds);

// Adds to the latest edit. The text must outlive the list.
void edits_splice(struct edits *edits, uint32_t file, struct text_range span, const char *text);
void edits_splice_bytes(struct edits *edits, uint32_t file, struct text_range span,
                        struct bytes text);

// Likewise for the tokens from `first` up to `end`. Deleting them takes the space around them.
void edits_replace_tokens(struct edits *edits, uint32_t file, const struct source *source,
                          struct text_range tokens, const char *text);
void edits_delete_tokens(struct edits *edits, uint32_t file, const struct source *source,
                         struct text_range tokens);

// An edit that an earlier list failed to make on the same line is tried last.
void edits_solve(struct edits *edits, struct reduction *reduction);

// The lines that a span of bytes touches, with the last one's newline.
struct text_range whole_lines(struct bytes text, struct text_range span);
