/* kept_answers.h: the symbolizer's answers, kept for whoever asks about the same addresses next. */
#pragma once

#include "tool/target/symbols/memo.h"
#include "tool/target/symbols/symbolizer.h"

enum { MAX_KEPT_ANSWERS = 4096 }; // by one process; more call for an index

// The module has debug info. NULL where nothing can be kept, or it would not pay.
struct memo *kept_answers_open(struct module *module, const struct symbolizer_options *options);

// The answer's calls are in `arena`, and its strings live as long as the module.
bool kept_answers_find(struct memo *memo, struct arena *arena, uint64_t address,
                       struct named_address *out);

void kept_answers_add(struct memo *memo, uint64_t address, const struct named_address *answer);
