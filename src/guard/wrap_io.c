/* The calls in which the kernel reads or writes a block.
 *
 * At a closed page the kernel does not fault, but stops short, which would hide the bug and change
 * the program's data. So the guard makes the bad access itself. To ask for more than a block holds
 * is no misuse as long as less arrives. */
#include "guard/wrap_io.h"

#include "guard/bindings.h"
#include "guard/kernel.h"
#include "guard/slots.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define RARE __attribute__((noinline, cold))

static bool overreaches(const void *buffer, size_t size)
{
    return size > slot_reach(buffer);
}

// The index of the first part that does, or `count`.
static size_t first_overreaching(const struct iovec *parts, size_t count)
{
    size_t i = parts && count <= IOV_MAX ? 0 : count;
    while (i < count && !overreaches(parts[i].iov_base, parts[i].iov_len))
        i++;
    return i;
}

// Input that goes to memory of our own first, which has room for more than the block has.
struct detour {
    struct iovec own;
    volatile uint8_t *block;
    size_t before; // bytes that go to earlier parts
    bool is_taken;
};

static struct detour detour_begin(void *buffer, size_t size)
{
    size_t room = min_u64(size, align_up(slot_reach(buffer) + 1, heap.page_size));
    void *own = (void *)kernel_map(0, room, PROT_READ | PROT_WRITE, 0);
    return (struct detour){
        .own = {own ? own : buffer, own ? room : size}, .block = buffer, .is_taken = own};
}

static ssize_t detour_end(const struct detour *detour, ssize_t result)
{
    if (!detour->is_taken)
        return result;
    int results_errno = errno;
    for (size_t i = 0; (ssize_t)(detour->before + i) < result && i < detour->own.iov_len; i++)
        detour->block[i] = ((const uint8_t *)detour->own.iov_base)[i];
    kernel_unmap((uintptr_t)detour->own.iov_base, detour->own.iov_len);
    errno = results_errno;
    return result;
}

// `copy` gets the parts up to the last, which overreaches.
static struct detour detour_begin_parts(const struct iovec *parts, size_t last, struct iovec *copy)
{
    struct detour detour = detour_begin(parts[last].iov_base, parts[last].iov_len);
    for (size_t i = 0; i < last; i++) {
        copy[i] = parts[i];
        detour.before += parts[i].iov_len;
    }
    copy[last] = detour.own;
    return detour;
}

#define REST(...) __VA_ARGS__

// `rest` and the parameters that follow it each start with a comma, unless they are empty.
#define INPUT_WRAPPER(name, is_copied, rest, ...)                                                  \
    WRAPPER(ssize_t, name, int fd, void *buffer, size_t size __VA_ARGS__)                          \
    {                                                                                              \
        if (LIKELY(!overreaches(buffer, size)) || !(is_copied))                                    \
            return NEXT(name)(fd, buffer, size REST rest);                                         \
        struct detour detour = detour_begin(buffer, size);                                         \
        return detour_end(&detour,                                                                 \
                          NEXT(name)(fd, detour.own.iov_base, detour.own.iov_len REST rest));      \
    }
INPUT_WRAPPER(read, true, (), )
INPUT_WRAPPER(pread, true, (, offset), , off_t offset)
INPUT_WRAPPER(pread64, true, (, offset), , off_t offset)
INPUT_WRAPPER(recv, !(flags & MSG_TRUNC), (, flags), , int flags)
INPUT_WRAPPER(recvfrom, !(flags & MSG_TRUNC), (, flags, from, length), , int flags, void *from,
              void *length)

WRAPPER(ssize_t, readv, int fd, const struct iovec *parts, int count)
{
    size_t last = first_overreaching(parts, (size_t)count);
    if (LIKELY(last == (size_t)count))
        return NEXT(readv)(fd, parts, count);
    struct iovec *copy = __builtin_alloca((last + 1) * sizeof *copy);
    struct detour detour = detour_begin_parts(parts, last, copy);
    return detour_end(&detour, NEXT(readv)(fd, copy, (int)last + 1));
}

WRAPPER(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
    size_t last = message ? first_overreaching(message->msg_iov, message->msg_iovlen) : 0;
    if (LIKELY(!message || last == message->msg_iovlen) || flags & MSG_TRUNC)
        return NEXT(recvmsg)(fd, message, flags);
    struct msghdr copy = *message;
    copy.msg_iov = __builtin_alloca((last + 1) * sizeof *copy.msg_iov);
    copy.msg_iovlen = last + 1;
    struct detour detour = detour_begin_parts(message->msg_iov, last, copy.msg_iov);
    ssize_t result = detour_end(&detour, NEXT(recvmsg)(fd, &copy, flags));
    copy.msg_iov = message->msg_iov;
    copy.msg_iovlen = message->msg_iovlen;
    *message = copy;
    return result;
}

static volatile uint8_t *closed_byte(const void *buffer)
{
    return (volatile uint8_t *)buffer + slot_reach(buffer);
}

void io_check_refusal(long number, long a, long b, long c, long d)
{
    long buffer = b, size = c;
    switch (number) {
    case SYS_getrandom:
    case SYS_getcwd:
        buffer = a, size = b;
        break;
    case SYS_readlinkat:
        buffer = c, size = d;
        break;
    case SYS_sched_getaffinity:
        buffer = c, size = b;
        break;
    case SYS_ioctl: // an old request does not give its size, or say that it writes
        buffer = c, size = _IOC_DIR(b) & _IOC_READ ? _IOC_SIZE(b) : 0;
        if (!size && overreaches((void *)c, max_u64(_IOC_SIZE(b), 1)))
            (void)*closed_byte((void *)c);
        break;
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
    case SYS_getdents64:
        break;
    default: // as unwinders make some on purpose, to find out whether an address can be read
        return;
    }
    if (overreaches((void *)buffer, (size_t)size))
        *closed_byte((void *)buffer) = 0;
}

// After output of which `size` bytes reach to the end of an overreaching `buffer`.
RARE static ssize_t check_output(const void *buffer, size_t size, ssize_t result)
{
    // Unwinders write a byte or a word to a pipe to find out whether an address can be read.
    bool is_probe = size <= sizeof(void *) && slot_reach(buffer) == 0;
    if (!is_probe && (result < 0 ? errno == EFAULT : (size_t)result < size))
        (void)*closed_byte(buffer);
    return result;
}

#define OUTPUT_WRAPPER(name, rest, ...)                                                            \
    WRAPPER(ssize_t, name, int fd, const void *buffer, size_t size __VA_ARGS__)                    \
    {                                                                                              \
        if (LIKELY(!overreaches(buffer, size)))                                                    \
            return NEXT(name)(fd, buffer, size REST rest);                                         \
        return check_output(buffer, size, NEXT(name)(fd, buffer, size REST rest));                 \
    }
OUTPUT_WRAPPER(write, (), )
OUTPUT_WRAPPER(pwrite, (, offset), , off_t offset)
OUTPUT_WRAPPER(pwrite64, (, offset), , off_t offset)
OUTPUT_WRAPPER(send, (, flags), , int flags)
OUTPUT_WRAPPER(sendto, (, flags, to, length), , int flags, const void *to, socklen_t length)

static ssize_t check_output_parts(const struct iovec *parts, size_t last, ssize_t result)
{
    size_t size = 0;
    for (size_t i = 0; i <= last; i++)
        size += parts[i].iov_len;
    return check_output(parts[last].iov_base, size, result);
}

WRAPPER(ssize_t, writev, int fd, const struct iovec *parts, int count)
{
    size_t last = first_overreaching(parts, (size_t)count);
    if (LIKELY(last == (size_t)count))
        return NEXT(writev)(fd, parts, count);
    return check_output_parts(parts, last, NEXT(writev)(fd, parts, count));
}

WRAPPER(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
    size_t last = message ? first_overreaching(message->msg_iov, message->msg_iovlen) : 0;
    if (LIKELY(!message || last == message->msg_iovlen))
        return NEXT(sendmsg)(fd, message, flags);
    return check_output_parts(message->msg_iov, last, NEXT(sendmsg)(fd, message, flags));
}

// A stream hands a large request to the kernel as it is.
WRAPPER(size_t, fread, void *buffer, size_t size, size_t count, FILE *stream)
{
    if (LIKELY(!overreaches(buffer, size * count)))
        return NEXT(fread)(buffer, size, count, stream);
    size_t result = NEXT(fread)(buffer, size, count, stream);
    if (result < count && ferror(stream) && errno == EFAULT)
        *closed_byte(buffer) = 0;
    return result;
}

WRAPPER(size_t, fwrite, const void *buffer, size_t size, size_t count, FILE *stream)
{
    if (LIKELY(!overreaches(buffer, size * count)))
        return NEXT(fwrite)(buffer, size, count, stream);
    return (size_t)check_output(buffer, size * count,
                                (ssize_t)(size * NEXT(fwrite)(buffer, size, count, stream))) /
           size;
}
