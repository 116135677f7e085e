#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct buffer {
    char *bytes;
    long size, spare;
    atomic_int owners;
};

__attribute__((noinline)) static void drop(struct buffer *buffer)
{
    buffer->owners--;
    if (buffer->owners == 0) {
        free(buffer->bytes);
        free(buffer);
    }
}

static void *send_it(void *buffer)
{
    usleep(7000);
    drop(buffer);
    return NULL;
}

int main(void)
{
    struct buffer *buffer = calloc(1, sizeof *buffer);
    buffer->bytes = malloc(64);
    buffer->owners = 2;
    pthread_t sender;
    pthread_create(&sender, NULL, send_it, buffer);
    usleep(500);
    drop(buffer);
    pthread_join(sender, NULL);
}
