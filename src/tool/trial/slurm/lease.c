#include "tool/trial/slurm/lease.h"

#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/support/spawn.h"
#include "tool/trial/slurm/fate.h"
#include "tool/trial/slurm/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLLS_IN_A_TERM = 8, RENEWALS_IN_A_TERM = 8, GRACES_IN_A_TERM = 4, NAP_US = 250000 };
static const double shortest_term = 20; // seconds

struct renewer {
    const char *spool, *path;
    struct stat own; // the lease's file, which a later invocation replaces
    double term;
};

// Whoever reads our output waits until every copy of it is closed.
static void stand_apart(int socket)
{
    setsid();
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    dup2(socket, STDIN_FILENO);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
}

static bool is_superseded(const struct renewer *renewer)
{
    struct stat now;
    return spool_stat(renewer->spool, SPOOL_LEASE, &now) && now.st_ino != renewer->own.st_ino;
}

// True if inquest ended without a word.
static bool renew_until_the_end(const struct renewer *renewer)
{
    struct pollfd owner = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&owner, 1, (int)(renewer->term / RENEWALS_IN_A_TERM * 1000)) <= 0)
        utimensat(AT_FDCWD, renewer->path, NULL, 0);
    char word;
    return read(STDIN_FILENO, &word, 1) != 1;
}

static void cancel_all(const struct slurm_client *client, const char *spool)
{
    SCRATCH_ARENA(scratch);
    text_list orders = spool_list(&scratch, spool, ".order");
    vector_for_each (name, &orders)
        spool_remove(arena_printf(&scratch, "%s/%s", spool, *name), ".order");
    slurm_jobs jobs = {0};
    slurm_ids ids = {0};
    struct error err;
    slurm_list(client, &scratch, &jobs, &err);
    vector_for_each (job, &jobs)
        if (!fate_is_final(job))
            must_push(&scratch, &ids, job->id);
    slurm_cancel(client, &ids, &err);
}

static void keep(const struct renewer *renewer)
{
    SCRATCH_ARENA(scratch);
    struct slurm_client client = {0};
    struct error err;
    if (!renew_until_the_end(renewer) ||
        !spool_load_client(&scratch, renewer->spool, &client, &err))
        return;
    double deadline = monotonic_seconds() + renewer->term / GRACES_IN_A_TERM;
    while (!is_superseded(renewer) && access(renewer->spool, F_OK) == 0) {
        if (monotonic_seconds() > deadline) {
            cancel_all(&client, renewer->spool);
            return;
        }
        usleep(NAP_US);
    }
}

bool lease_take(struct lease *lease, const char *spool, double poll, struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct renewer renewer = {
        .spool = spool,
        .path = arena_printf(&scratch, "%s" SPOOL_LEASE, spool),
        .term = fmax(poll * POLLS_IN_A_TERM, shortest_term),
    };
    if (!spool_write(spool, SPOOL_LEASE, arena_printf(&scratch, "%.0f\n", renewer.term), err))
        return false;
    int ends[2];
    if (!spool_stat(spool, SPOOL_LEASE, &renewer.own) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(err, errno, "cannot-keep-lease", "cannot keep {path:text}", renewer.path);
    *lease = (struct lease){.renewer = fork(), .socket = ends[0]};
    if (lease->renewer == 0) {
        stand_apart(ends[1]);
        keep(&renewer);
        _exit(0);
    }
    if (lease->renewer < 0) {
        FAIL_ERRNO(err, errno, "cannot-start-lease-keeper", "cannot start a process");
        close(ends[0]);
    }
    close(ends[1]);
    return lease->renewer > 0;
}

void lease_end(struct lease *lease)
{
    send(lease->socket, "", 1, MSG_NOSIGNAL);
    close(lease->socket);
    spawn_wait(lease->renewer);
}
