#include "tool/support/resource_error.h"

#include "engine/base/exhaustion.h"
#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "engine/unwind/snapshot.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAPS_LIMIT = 64 << 20 };

static atomic_int deferrals;
static atomic_bool has_shrunk;
static char shrunk_path[PATH_LIMIT];

static void at_exhaustion(void)
{
    int code = deferrals ? 0 : exhaustion_take();
    if (code)
        die_out_of(code);
}

void resource_error_file_shrank(const char *path)
{
    if (atomic_exchange(&has_shrunk, true)) {
        while (!deferrals) // another thread is about to exit
            pause();
        return;
    }
    buffer_printf(shrunk_path, sizeof shrunk_path, "%s", path);
    if (!deferrals) {
        say("%s shrank, or its disk failed, while it was being read; try again", path);
        exit_with_own_failure();
    }
}

// Returns whether the read can be made again.
static bool replace_with_zeros(uintptr_t address)
{
    SCRATCH_ARENA(scratch);
    struct snapshot self = {0};
    struct bytes maps;
    if (!file_read(&scratch, NULL, "/proc/self/maps", MAPS_LIMIT, &maps, NULL) ||
        !snapshot_add_proc_maps(&scratch, &self, (const char *)maps.data)) {
        deferrals = 0;
        resource_error_file_shrank("a file");
    }
    const struct mapping *mapping = snapshot_mapping_at(&self, address);
    if (!mapping || mapping->access != MAY_READ)
        return false;
    if (!mapping->path) // another thread has been here
        return true;
    resource_error_file_shrank(mapping->path);
    uintptr_t page = address - address % (uintptr_t)getpagesize();
    return mmap((void *)page, mapping->end - page, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void at_bus_error(int number, siginfo_t *info, void *context)
{
    if (info->si_code == BUS_ADRERR && replace_with_zeros((uintptr_t)info->si_addr))
        return;
    signal(number, SIG_DFL);
    raise(number);
}

static void let_the_write_fail(int number, siginfo_t *info, void *context)
{
}

// A command that we run inherits an ignored signal, as it should, and never a caught one.
static void catch_unless_ignored(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART}, old;
    if (sigaction(number, &ours, &old) == 0 && old.sa_handler == SIG_IGN)
        sigaction(number, &old, NULL);
}

// Were standard error closed, the next file opened would get its number, and with it every message.
// Using a stream that was closed still fails, and a command that we run still finds it closed.
static void hold_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)!open("/", O_PATH | O_CLOEXEC);
}

void resource_errors_watch(void)
{
    hold_standard_streams();
    catch_unless_ignored(SIGBUS, at_bus_error);
    catch_unless_ignored(SIGXFSZ, let_the_write_fail);
    exhaustion_set_listener(at_exhaustion);
}

void resource_errors_defer(void)
{
    deferrals++;
}

void resource_errors_stop_deferring(void)
{
    deferrals--;
}

bool resource_error_has_misread(void)
{
    return has_shrunk;
}

const struct message *resource_error_take(struct arena *arena)
{
    const struct message *resource = exhausted_resource(exhaustion_take());
    if (atomic_exchange(&has_shrunk, false))
        return MESSAGE(arena, "file-shrank",
                       "{file} shrank, or its disk failed, while it was being read, so what comes "
                       "from it may be missing or wrong: try again",
                       shrunk_path);
    if (!resource)
        return NULL;
    return MESSAGE(arena, "resource-exhausted",
                   "inquest ran out of {resource:message}, so frames, names or values may be "
                   "missing: try again with more (see ulimit -a)",
                   resource);
}
