// Prints its own stack, from a recursion in the second of two threads.
#include <inquest.h>
#include <pthread.h>

static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        inquest_print_backtrace();
}

static void *run(void *unused)
{
    descend(50);
    return unused;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL);
}
