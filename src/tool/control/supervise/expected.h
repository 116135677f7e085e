/* expected.h: tells the crashes that a parent expected, as a death test does.
 *
 * The parent is no shell or make, which wait for any child. It was waiting for that child alone,
 * by its id or on a pipe, which a server does not do; and it went on to succeed.
 *
 * Set `observer` to expected_observer() and `arena`, and zero the rest. */
#pragma once

#include "tool/control/supervise/observer.h"

struct awaited_crash {
    const struct report_process *report;
    int parent;
    bool parent_succeeded;
};

struct expectations {
    struct observer observer;
    struct arena *arena;
    VECTOR(struct awaited_crash) awaited;
};

struct observer expected_observer(void);

// NULL unless its parent was waiting for it alone.
const struct awaited_crash *expected_find(const struct expectations *all,
                                          const struct report_process *report);
