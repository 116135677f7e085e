// A correct program whose threads sleep halfway through a write and a receive.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int pipe_ends[2], sockets[2];
static char sent[300000], received[sizeof sent];
static atomic_int steps;

static void require(int condition)
{
    if (!condition)
        abort();
}

static void *write_all(void *unused)
{
    require(write(pipe_ends[1], sent, sizeof sent) == sizeof sent);
    steps++;
    return unused;
}

static void *receive_all(void *unused)
{
    char word[4];
    require(recv(sockets[0], word, sizeof word, MSG_WAITALL) == sizeof word);
    steps++;
    return unused;
}

int main(void)
{
    pthread_t writer, receiver;
    require(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pthread_create(&writer, NULL, write_all, NULL);
    pthread_create(&receiver, NULL, receive_all, NULL);
    require(write(sockets[1], "ab", 2) == 2);
    usleep(3000);
    steps++;
    require(write(sockets[1], "cd", 2) == 2);
    for (size_t count = 0; count < sizeof sent;)
        count += (size_t)read(pipe_ends[0], received, sizeof received);
    pthread_join(writer, NULL);
    pthread_join(receiver, NULL);
    return steps != 3;
}
