// Two threads hand a turn to and fro with no system call.
#include <pthread.h>
#include <stddef.h>

enum { ROUNDS = 10 };
volatile int turn, one;
volatile int *volatile box = &one;

static void *partner(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        while (turn != 1) {
        }
        if (i == 3)
            box = NULL; // origin
        turn = 0;
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, partner, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        turn = 1;
        while (turn) {
        }
    }
    return *box;
}
