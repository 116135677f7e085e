// Main closes the log before it has joined the thread that writes to it.
#include <pthread.h>
#include <unistd.h>

static int *volatile lines;

static void *write_lines(void *unused)
{
    for (int i = 0; i < 20; i++) {
        if (lines)
            ++*lines;
        usleep(50);
    }
    return unused;
}

int main(void)
{
    static int count;
    pthread_t writer;
    lines = &count;
    pthread_create(&writer, NULL, write_lines, NULL);
    usleep(1000);
    lines = NULL;
    return pthread_join(writer, NULL);
}
