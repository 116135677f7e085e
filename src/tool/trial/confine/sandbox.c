#include "tool/trial/confine/sandbox.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/interrupt.h"
#include "tool/support/shell_status.h"
#include "tool/support/spawn.h"
#include "tool/trial/attempt.h"
#include "tool/trial/confine/file_view.h"
#include "tool/trial/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALL_CLOSE_RANGE = 436, RANGE_ON_EXEC = 0x4, LOOK_MS = 100 };
enum { EXIT_NO_LAYER = 1 }; // of process 1, if it filled no cache layer

// Follows an answer if process 1 is alone. Then nobody need wait while its mounts are taken down.
static const char all_gone[] = "\t";

// What root's commands keep. None reaches past a read-only mount or a namespace.
static const uint64_t harmless_capabilities =
    1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID | 1 << CAP_KILL |
    1 << CAP_SETGID | 1 << CAP_SETUID | 1 << CAP_NET_BIND_SERVICE | 1 << CAP_IPC_LOCK |
    1 << CAP_SYS_CHROOT;

static bool refuse(struct error *err)
{
    return FAIL(
        err, "cannot-confine",
        "cannot confine the command here ({cause:message}). That takes Linux 5.12, and root or "
        "user namespaces. --unconfined runs changed code with all your rights",
        err->cause);
}

static bool write_own(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written = write(fd, text, strlen(text)) >= 0;
    return close(fd) == 0 && written;
}

static bool enter_user_namespace(struct arena *arena)
{
    const char *users = arena_printf(arena, "%u %u 1", geteuid(), geteuid());
    const char *groups = arena_printf(arena, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_own("/proc/self/setgroups", "deny") &&
           write_own("/proc/self/uid_map", users) && write_own("/proc/self/gid_map", groups);
}

// The first namespace has a fixed number.
static bool is_in_user_namespace(void)
{
    char name[32] = "";
    return readlink("/proc/self/ns/user", name, sizeof name - 1) > 0 &&
           !text_equal(name, "user:[4026531837]");
}

// A server outside, such as a build daemon, would act on the original folder and not on the copy.
static bool leave_network(void)
{
    if (unshare(CLONE_NEWNET) != 0)
        return false;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        ioctl(fd, SIOCSIFFLAGS, &loopback);
        close(fd);
    }
    return true;
}

static bool prepare_worker(struct arena *arena, bool has_network, struct error *err)
{
    static bool is_prepared;
    if (is_prepared)
        return true;
    bool is_privileged = unshare(CLONE_NEWUTS) == 0; // the cheapest kind
    if (!is_privileged && !enter_user_namespace(arena))
        return FAIL_ERRNO(err, errno, "no-user-namespace", "cannot make a user namespace");
    if (!has_network && !leave_network())
        return FAIL_ERRNO(err, errno, "no-network-namespace", "cannot make a network namespace");
    is_prepared = true;
    return true;
}

// It takes effect at an exec, so this process keeps what it has.
static bool limit_commands(struct error *err)
{
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!(harmless_capabilities >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) != 0)
            return FAIL_ERRNO(err, errno, "cannot-drop-capabilities", "cannot drop capabilities");
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    bool has_sets = syscall(SYS_capget, &header, sets) == 0;
    sets[0].inheritable = sets[1].inheritable = 0; // and with them the ambient ones
    if (!has_sets || syscall(SYS_capset, &header, sets) != 0)
        return FAIL_ERRNO(err, errno, "cannot-drop-capabilities", "cannot drop capabilities");
    return syscall(CALL_CLOSE_RANGE, STDERR_FILENO + 1, ~0U, RANGE_ON_EXEC) == 0 ||
           FAIL_ERRNO(err, errno, "cannot-close-descriptors", "cannot close descriptors");
}

static _Noreturn void be_first_process(struct file_view *view, const struct run_settings *settings,
                                       struct try_request request, int answer)
{
    struct try_outcome outcome;
    struct error err;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (poll(&(struct pollfd){.fd = answer}, 1, 0) != 0) // the worker died before that
        _exit(EXIT_NO_LAYER);
    write_own("/proc/self/oom_score_adj", "1000"); // if it fills the memory, it goes first
    request.folder = view->folder;
    bool is_confined =
        (file_view_enter(view, is_in_user_namespace(), &err) && limit_commands(&err)) ||
        refuse(&err);
    bool ran = is_confined &&
               attempt_run(view->overlays.arena, settings, &request, view->scratch, &outcome, &err);
    if (is_confined && !ran &&
        err.code == EINTR) { // as after `kill $PPID`; our worker uses SIGKILL
        outcome = (struct try_outcome){
            .tag = request.tag, .result = TRY_FAILED, .exit_status = SHELL_SIGNAL_BASE + SIGTERM};
        ran = true;
    }
    attempt_answer(answer, ran ? &outcome : NULL, &err);
    if (!view->confinement->new_cache_layer && waitpid(-1, NULL, WNOHANG | __WALL) < 0)
        send(answer, all_gone, strlen(all_gone), MSG_NOSIGNAL);
    close(answer);
    _exit(ran && file_view_save_caches(view) ? 0 : EXIT_NO_LAYER);
}

// Reads until process 1 has ended, and ends it if we are told to end.
static const char *read_answer(struct arena *arena, int pid, int answer)
{
    struct writer text = writer_to_arena(arena);
    for (;;) {
        if (interrupt_signal())
            kill(pid, SIGKILL);
        if (poll(&(struct pollfd){.fd = answer, .events = POLLIN}, 1, LOOK_MS) <= 0)
            continue;
        char part[16 << 10];
        ssize_t size = read(answer, part, sizeof part);
        if (size <= 0)
            return writer_text(&text);
        writer_put(&text, part, (size_t)size);
    }
}

static bool load_answer(struct arena *arena, const char *text, struct try_outcome *out,
                        struct error *err)
{
    json_t *answer = json_loads(text, 0, NULL);
    struct try_reply reply;
    bool loaded = try_reply_load(arena, answer, &reply);
    json_decref(answer);
    *out = reply.outcome;
    if (reply.failure)
        return error_pass_on(err, 0, reply.failure);
    return (loaded && !interrupt_signal()) || attempt_stopped(err);
}

bool sandbox_run(struct arena *arena, const struct confinement *confinement,
                 const struct run_settings *settings, const struct try_request *request,
                 const char *folder, struct try_outcome *out, struct error *err)
{
    if (!prepare_worker(arena, confinement->has_network, err))
        return refuse(err);
    struct file_view view = file_view_plan(arena, confinement, request, folder);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(err, errno, "cannot-start-try", "cannot start a try");
    // As fork does. With unshare, a process could make only one pid namespace in its life.
    int pid = (int)syscall(SYS_clone, CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | SIGCHLD, NULL,
                           NULL, NULL, NULL);
    if (pid == 0) {
        close(ends[0]);
        be_first_process(&view, settings, *request, ends[1]);
    }
    if (pid < 0)
        FAIL_ERRNO(err, errno, "no-namespaces", "cannot make namespaces");
    close(ends[1]);
    const char *text = pid > 0 ? read_answer(arena, pid, ends[0]) : "";
    close(ends[0]);
    if (pid < 0)
        return refuse(err);
    bool has_layer = !text_ends_with(text, all_gone) && spawn_wait(pid); // it is the last to go
    while (waitpid(-1, NULL, WNOHANG) > 0)                               // those of earlier tries
        continue;
    if (confinement->new_cache_layer && !has_layer)
        folder_remove(confinement->new_cache_layer);
    return load_answer(arena, text, out, err);
}
