#include "tool/control/supervise/strays.h"

#include "tool/support/must.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static id_list list_children(struct arena *arena)
{
    id_list children = {0};
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return children;
    id_list all = proc_processes(arena);
    vector_for_each (pid, &all) // the kernel's own list of children is not in every build
        if (waitid(P_PID, *pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
            must_push(arena, &children, *pid);
    return children;
}

void strays_begin(struct strays *strays, struct arena *arena)
{
    *strays = (struct strays){.is_wanted = true, .others = list_children(arena)};
}

void strays_end(struct strays *strays)
{
    if (strays->is_reaping)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void strays_expect(struct strays *strays)
{
    if (strays->is_wanted && !strays->is_reaping)
        strays->is_reaping = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static bool is_spared(const struct strays *strays, int pid)
{
    vector_for_each (other, &strays->others)
        if (*other == pid)
            return true;
    return strays->spares_sessions && getsid(pid) != getsid(0);
}

bool strays_kill(const struct strays *strays, int *refused)
{
    if (!strays->is_reaping)
        return false;
    SCRATCH_ARENA(scratch);
    id_list children = list_children(&scratch);
    bool found = false;
    vector_for_each (pid, &children) {
        if (is_spared(strays, *pid))
            continue;
        if (kill(*pid, SIGKILL) == 0)
            found = true;
        else if (errno == EPERM)
            *refused = *pid;
    }
    return found;
}
