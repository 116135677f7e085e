/* statement.h: where a statement or a list's element ends, in each layout. */
#pragma once

#include "tool/commands/reduce/text/source.h"

// These look at the tokens from `first` up to `end`, and return an index past `first`.
uint32_t statement_end(const struct source *source, uint32_t first, uint32_t end);
uint32_t element_end(const struct source *source, uint32_t first, uint32_t end);

// Whether the line that starts with token i only goes on with the one before.
bool line_continues(const struct source *source, uint32_t i);

// Whether token i starts a further part of a block, as `else` does.
bool starts_clause(const struct source *source, uint32_t i);

// Whether a brace opens a `requires` expression of C++, and so no block.
bool opens_requirements(const struct source *source, uint32_t open);

// If token i opens `<...>` as templates and generics do, the index after it; otherwise i.
uint32_t skip_angles(const struct source *source, uint32_t i, uint32_t end);
