#include "tool/control/supervise/wait_hints.h"

#include "tool/support/clock.h"

#include <math.h>
#include <sys/utsname.h>
#include <sys/wait.h>

enum { MANY_TASKS = 512 };
static const double pause_per_task = 1e-6; // some twenty times what the search takes

// Before Linux 5.14, asking for one task is a search of them all too.
static bool kernel_finds_tasks_by_id(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0;
}

static double time_of_next_search(const struct tree *tree)
{
    size_t count = 0;
    tree_for_each_process (process, tree)
        count += process->task_count;
    return count >= MANY_TASKS && kernel_finds_tasks_by_id()
               ? monotonic_seconds() + (double)count * pause_per_task
               : 0;
}

int wait_hints_next_event(struct wait_hints *hints, const struct tree *tree, int *status)
{
    hints->owes_search = hints->next_search > 0 && monotonic_seconds() < hints->next_search;
    if (hints->owes_search) {
        for (int i = 0; i < HINT_COUNT; i++)
            if (hints->likely[i] > 0 && waitpid(hints->likely[i], status, __WALL | WNOHANG) > 0)
                return hints->likely[i];
        return 0;
    }
    int tid = waitpid(-1, status, __WALL | WNOHANG);
    hints->next_search = tid > 0 ? 0 : time_of_next_search(tree);
    return tid;
}

double wait_hints_delay(const struct wait_hints *hints)
{
    return hints->owes_search ? fmax(0, hints->next_search - monotonic_seconds()) : INFINITY;
}
