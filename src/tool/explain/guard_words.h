/* guard_words.h: says in one line how a guarded block was misused. */
#pragma once

#include "engine/report/report.h"

const struct message *guard_summary(struct arena *arena, enum crash_kind kind,
                                    const struct report_block *block);
