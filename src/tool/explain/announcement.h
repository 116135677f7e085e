/* announcement.h: knows a crash that no signal shows, from the words in which a program tells of
 * it.
 *
 * Compilers catch their own failures, print them and exit, and so do the sanitizers. The first such
 * report counts. It is signed by the place that it gives, or where it gives none, by its wording
 * less the names in it. So the signature holds while the input or the source around it changes.
 *
 * A zeroed struct has read nothing. */
#pragma once

#include "engine/report/report.h"

enum { ANNOUNCEMENT_LENGTH = 300 };

struct announcement {
    enum crash_kind kind; // CRASH_OTHER until there is one
    enum {
        AWAITS_NOTHING,
        AWAITS_MESSAGE,
        AWAITS_ORIGIN,
        AWAITS_EXCEPTION,
        AWAITS_JAVA_FRAME,
        AWAITS_FRAME
    } awaits;
    unsigned frames; // that have been read
    uint64_t wording;
    char line[ANNOUNCEMENT_LENGTH], place[ANNOUNCEMENT_LENGTH];
};

// Takes a line without its colours.
void announcement_read(struct announcement *self, const char *line);

// Whether it is the crash of a program that ended so. A sanitizer may let it go on and succeed.
bool announcement_counts(const struct announcement *self, int wait_status);

struct report_process *announcement_report(struct arena *arena, const struct announcement *self,
                                           int pid, const char *const *command);
