#include "tool/control/supervise/crowd.h"

#include "tool/support/clock.h"

#include <math.h>
#include <sys/utsname.h>
#include <sys/wait.h>

enum { LEAST_CROWD = 512 };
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
    return count >= LEAST_CROWD && kernel_finds_tasks_by_id()
               ? monotonic_seconds() + (double)count * pause_per_task
               : 0;
}

int crowd_next_event(struct crowd *crowd, const struct tree *tree, int *status)
{
    crowd->owes_search = crowd->next_search > 0 && monotonic_seconds() < crowd->next_search;
    if (crowd->owes_search) {
        for (int i = 0; i < HINT_COUNT; i++)
            if (crowd->likely[i] > 0 && waitpid(crowd->likely[i], status, __WALL | WNOHANG) > 0)
                return crowd->likely[i];
        return 0;
    }
    int tid = waitpid(-1, status, __WALL | WNOHANG);
    crowd->next_search = tid > 0 ? 0 : time_of_next_search(tree);
    return tid;
}

double crowd_patience(const struct crowd *crowd)
{
    return crowd->owes_search ? fmax(0, crowd->next_search - monotonic_seconds()) : INFINITY;
}
