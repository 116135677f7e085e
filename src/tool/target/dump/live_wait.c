#include "tool/target/dump/live_wait.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/target/dump/live_files.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

static const struct timed_call {
    enum call_kind kind;
    unsigned argument;
    bool in_milliseconds; // or else the argument points at a timespec
    int timed_out;        // the result then
} timed_calls[] = {
    {CALL_EPOLL_WAIT, 3, true, 0},        {CALL_EPOLL_PWAIT2, 3, false, 0},
    {CALL_IO_GETEVENTS, 4, false, 0},     {CALL_SIGTIMEDWAIT, 2, false, -EAGAIN},
    {CALL_SEMTIMEDOP, 3, false, -EAGAIN},
};

static double seconds_in_argument(const struct timed_call *call,
                                  const struct live_registers *registers)
{
    uint64_t argument = live_argument(registers, call->argument);
    if (call->in_milliseconds)
        return fmax(0, (double)sign_extend(argument, 4) / 1e3);
    if (!argument)
        return 0;
    uint64_t nanoseconds = live_read_word(registers, argument + registers->arch->word_size);
    return (double)live_read_word(registers, argument) + (double)nanoseconds / 1e9;
}

double live_socket_timeout(int tid, int fd, int option)
{
    struct timeval time;
    int socket = held_file_borrow(tid, fd);
    if (socket < 0)
        return -1;
    int result = getsockopt(socket, SOL_SOCKET, option, &time, &(socklen_t){sizeof time});
    close(socket);
    return result == 0 ? (double)time.tv_sec + (double)time.tv_usec / 1e6 : -1;
}

// Any call on a socket may have a time-out. The longer of its two is never too short.
static double seconds_of_socket(const struct live_registers *registers)
{
    SCRATCH_ARENA(scratch);
    int fd = (int)live_argument(registers, 0);
    const char *file = proc_link(&scratch, registers->tid, arena_printf(&scratch, "fd/%d", fd));
    if (!file || !text_starts_with(file, "socket:"))
        return 0;
    return fmax(0, fmax(live_socket_timeout(registers->tid, fd, SO_RCVTIMEO),
                        live_socket_timeout(registers->tid, fd, SO_SNDTIMEO)));
}

static const struct timed_call *find_timed_call(enum call_kind kind)
{
    for (size_t i = 0; i < COUNT(timed_calls); i++)
        if (timed_calls[i].kind == kind)
            return &timed_calls[i];
    return NULL;
}

static bool may_take_socket(enum call_kind kind)
{
    return kind == CALL_OTHER || kind == CALL_CONNECT || kind == CALL_ACCEPT || kind == CALL_READ ||
           kind == CALL_WRITE;
}

bool live_wait_can_break(const struct live_registers *registers)
{
    enum call_kind kind = live_call(registers);
    return find_timed_call(kind) || may_take_socket(kind);
}

struct wait_timeout live_wait_timeout(const struct live_registers *registers)
{
    enum call_kind kind = live_call(registers);
    const struct timed_call *call = find_timed_call(kind);
    if (call)
        return (struct wait_timeout){seconds_in_argument(call, registers), call->timed_out};
    if (!may_take_socket(kind))
        return (struct wait_timeout){0};
    return (struct wait_timeout){seconds_of_socket(registers),
                                 kind == CALL_CONNECT ? -EINPROGRESS : -EAGAIN};
}

bool live_wait_is_broken(const struct live_registers *registers)
{
    const struct syscall_abi *abi = &registers->arch->syscalls;
    return !abi->can_restart && live_wait_can_break(registers) &&
           live_call_end(registers) == live_pc(registers) &&
           live_slot(registers, abi->result_slot) == (uint64_t)-EINTR;
}
