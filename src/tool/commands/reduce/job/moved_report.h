/* moved_report.h: a try's report as it would be had the try run in another folder.
 *
 * A try runs in a scratch copy, perhaps in the place of the original, that is gone by the time
 * anyone reads its report. */
#pragma once

#include "engine/report/report.h"

// A deep copy, with `to` in place of `from` in every text. NULL for NULL.
const struct report *report_moved(struct arena *arena, const struct report *report,
                                  const char *from, const char *to);
