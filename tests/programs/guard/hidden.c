// Bugs that the guard could hide.     hidden NAME [COUNT]
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static const char *name;

static int is(const char *word)
{
    return strcmp(name, word) == 0;
}

// Asks for far more than a 48-byte block holds, where `count` bytes wait.
static void transfer(size_t count)
{
    static char data[1 << 16], head[8];
    int ends[2];
    FILE *file = tmpfile();
    char *block = malloc(48);
    struct iovec parts[] = {{head, sizeof head}, {block, sizeof data}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    memset(data, 'x', sizeof data);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    assert(write(ends[1], data, count + (is("readv") || is("recvmsg") ? sizeof head : 0)) > 0);
    assert(pwrite(fileno(file), data, count, 0) > 0);
    ssize_t done = is("read")      ? read(fileno(file), block, sizeof data)
                   : is("pread")   ? pread(fileno(file), block, sizeof data, 0)
                   : is("fread")   ? fread(block, 1, sizeof data, file)
                   : is("recv")    ? recv(ends[0], block, sizeof data, 0)
                   : is("readv")   ? readv(ends[0], parts, 2) - sizeof head
                   : is("recvmsg") ? recvmsg(ends[0], &message, 0) - sizeof head
                   : is("write")   ? write(fileno(file), block, count)
                   : is("fwrite")  ? fwrite(block, 1, count, file)
                   : is("writev")  ? writev(ends[1], parts, 2)
                                   : send(ends[1], block, count, 0);
    assert(done == (ssize_t)count && memcmp(block, data, count) == 0);
}

static void follow_unset(size_t size)
{
    char **block = is("unset") ? malloc(size) : realloc(calloc(1, 8), size);
    char *pointer = block[size / sizeof *block - 1];
    if (pointer)
        pointer[24] = 1;
}

static void damage_then_leave(void)
{
    ((char *)malloc(20))[20] = 1;
    if (is("quick_exit"))
        quick_exit(0);
    execlp("true", "true", NULL);
}

int main(int argc, char **argv)
{
    name = argv[1];
    if (is("execle"))
        execle("/bin/sh", "sh", "-c", "echo $0 $A", "a", NULL, (char *[]){"A=b", NULL});
    else if (is("quick_exit") || is("exec"))
        damage_then_leave();
    else if (is("unset") || is("grown"))
        follow_unset(atol(argv[2]));
    else
        transfer(atol(argv[2]));
}
