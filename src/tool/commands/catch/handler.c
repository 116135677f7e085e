#include "tool/commands/catch/handler.h"

#include "engine/base/writer.h"
#include "tool/commands/catch/rights.h"
#include "tool/commands/catch/store.h"
#include "tool/commands/cli/command.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/control/supervise/relay.h"
#include "tool/support/clock.h"
#include "tool/support/say.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, PLACES_OF_A_USER = 256, TURNS_OF_A_USER = 2, TURNS_OF_ALL = 8 };
// In seconds. The last is for the handler itself, and longer than the others together.
enum {
    QUEUE_TIMEOUT = 60,
    EXAMINER_TIMEOUT = 30,
    KEEPER_TIMEOUT = 30,
    TRIMMER_TIMEOUT = 2,
    OWN_TIMEOUT = 150
};
static const rlim_t examiner_memory = (rlim_t)2 << 30, examiner_output = 128 << 20;
static const char turns_path[] = "/run/inquest-catch.lock";

// The kernel gives us only standard input. What we say goes to its log.
static void open_streams(void)
{
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    int log = open("/dev/kmsg", O_WRONLY);
    dup2(log >= 0 ? log : STDOUT_FILENO, STDERR_FILENO);
}

// Nothing within it is looked at, since its user may have put anything there.
static int open_owners_folder(const char *store, const char *path, uid_t uid, struct error *err)
{
    mkdir(store, 0711);
    if (!rights_check_path(store, err))
        return -1;
    mkdir(path, 0700);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_uid == uid || fchown(fd, uid, -1) == 0))
        return fd;
    FAIL_ERRNO(err, errno, "cannot-make-users-folder", "cannot make {folder:text}", path);
    return -1;
}

// A place or a turn is a lock on one byte, which lasts until we exit. Where the file cannot be
// locked at all, each gets one.
static bool lock_byte(int fd, int command, off_t at)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = at, .l_len = 1};
    return fcntl(fd, command, &lock) == 0 || (errno != EINTR && errno != EAGAIN);
}

static bool lock_any_byte(int fd, off_t first, off_t count)
{
    for (off_t i = 0, start = getpid(); i < count; i++)
        if (lock_byte(fd, F_SETLK, first + (start + i) % count))
            return true;
    return false;
}

static bool take_turn(int fd, off_t first, off_t count)
{
    return lock_any_byte(fd, first, count) || lock_byte(fd, F_SETLKW, first + getpid() % count);
}

// The user's turns, and after them the places.
static off_t first_byte_of(uid_t uid)
{
    return TURNS_OF_ALL + (off_t)uid * (TURNS_OF_A_USER + PLACES_OF_A_USER);
}

static void interrupt_wait(int signal)
{
}

// Few are examined at once, and one user's crashes cannot take all the turns. False after too long.
static bool await_turn(int fd, uid_t uid)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    alarm(QUEUE_TIMEOUT);
    bool has_turn =
        take_turn(fd, first_byte_of(uid), TURNS_OF_A_USER) && take_turn(fd, 0, TURNS_OF_ALL);
    signal(SIGALRM, SIG_DFL);
    alarm(OWN_TIMEOUT - QUEUE_TIMEOUT);
    return has_turn;
}

// It must not inherit what root opened for itself.
static void close_all_but(const struct dying_process *process, struct handover handover)
{
    SCRATCH_ARENA(scratch);
    id_list all = proc_descriptors(&scratch, getpid());
    vector_for_each (each, &all) {
        int fd = *each;
        bool is_kept = fd <= STDERR_FILENO || fd == handover.channel || fd == handover.report ||
                       fd == handover.core ||
                       (process && (fd == process->memory || fd == process->root));
        for (size_t i = 0; process && i < process->files.count; i++)
            is_kept |= fd == process->files.items[i].fd;
        if (!is_kept)
            close(fd);
    }
}

static void limit(int resource, rlim_t value)
{
    setrlimit(resource, &(struct rlimit){value, value});
}

static pid_t start_examiner(const struct dying_process *process,
                            const struct examine_options *options, struct handover handover)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    // A container's root is not the machine's, whatever its number.
    bool is_users = process->is_its_users && !(process->uid == 0 && process->is_contained);
    close_all_but(process, handover);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    rights_drop(is_users ? process->uid : NOBODY, is_users ? process->gid : NOBODY, parent);
    limit(RLIMIT_DATA, examiner_memory);
    limit(RLIMIT_FSIZE, examiner_output);
    limit(RLIMIT_NPROC, 0);
    examiner_run(process, options, handover);
    _exit(0);
}

static pid_t start_keeper(const struct dying_process *process, int folder, const char *path,
                          struct handover handover)
{
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    if (fchdir(folder) != 0)
        _exit(EXIT_BAD_INPUT);
    close_all_but(NULL, handover);
    dup2(STDOUT_FILENO, STDIN_FILENO);
    bool is_users = process->is_its_users && process->owner == process->uid;
    rights_drop(process->owner, is_users ? process->gid : NOBODY, parent);
    keeper_run(process, path, handover);
    _exit(0);
}

// Its user can stop it, and a file system of theirs can hang it. So one that is killed is not
// waited for.
static void await_child(pid_t child, double seconds)
{
    double deadline = monotonic_seconds() + seconds;
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        if (monotonic_seconds() > deadline) {
            kill(child, SIGKILL);
            return;
        }
        signal_take(SIGNAL_BIT(SIGCHLD), deadline - monotonic_seconds());
    }
}

// Each folder is trimmed by its owner, since root follows no path in it.
static void trim_store(struct arena *arena, const char *store)
{
    struct store_excess excess = store_find_excess(arena, store);
    vector_for_each (folder, &excess.folders) {
        pid_t parent = getpid(), child = fork();
        if (child == 0) {
            if (chdir(folder->path) != 0)
                _exit(EXIT_BAD_INPUT);
            close_all_but(NULL, (struct handover){-1, -1, -1});
            rights_drop(folder->owner, NOBODY, parent);
            report_folder_trim(".", excess.share);
            _exit(0);
        }
        await_child(child, TRIMMER_TIMEOUT);
    }
}

int handler_run(struct arena *arena, struct dying_process *process, const char *store,
                const struct examine_options *options)
{
    alarm(OWN_TIMEOUT);
    open_streams();
    umask(022);
    signal(SIGCHLD, SIG_DFL);
    signal_mask_change(SIG_SETMASK, SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGPIPE));
    dying_open(arena, process);

    // A handler counts toward no limit of the user's, and can outlast the process that it is for.
    int turns = open(turns_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (!lock_any_byte(turns, first_byte_of(process->starter) + TURNS_OF_A_USER,
                       PLACES_OF_A_USER)) {
        say("pid %d crashed, and no report was kept: %d crashes of user %u are waiting already",
            process->pid, PLACES_OF_A_USER, process->starter);
        return EXIT_BAD_INPUT;
    }
    struct error err;
    uid_t owner = process->owner;
    // Apart from root's own, which a user could otherwise push out with crashes made to order.
    const char *path = arena_printf(arena, "%s/%u%s", store, process->starter,
                                    owner == process->starter ? "" : STORE_ROOTS_ENDING);
    int folder = open_owners_folder(store, path, owner, &err), channel[2];
    if (folder < 0) {
        say("pid %d crashed, and no report was kept: %s", process->pid,
            message_text(arena, err.cause));
        return EXIT_BAD_INPUT;
    }
    bool has_turn = await_turn(turns, process->starter);
    struct handover handover = {.report = memfd_create("report", MFD_CLOEXEC),
                                .core = memfd_create("core", MFD_CLOEXEC)};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) != 0)
        return EXIT_BAD_INPUT;
    handover.channel = channel[0];
    pid_t examining = has_turn ? start_examiner(process, options, handover) : -1;
    handover.channel = channel[1];
    pid_t keeping = start_keeper(process, folder, path, handover);
    close(channel[1]);
    await_child(examining, EXAMINER_TIMEOUT);
    shutdown(channel[0], SHUT_WR); // even if the examiner cannot die yet
    close(STDIN_FILENO);
    dying_close(process);
    await_child(keeping, KEEPER_TIMEOUT);
    trim_store(arena, store);
    return 0;
}
