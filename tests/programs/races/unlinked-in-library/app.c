#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

void subscribe(void (*call)(void)), unsubscribe(void), notify_all(void);

static int heard;
static void hear(void) { heard++; }

static void *leave(void *unused)
{
    for (int i = 0; i < 3; i++) {
        usleep(1700);
        unsubscribe();
    }
    return unused;
}

int main(void)
{
    pthread_t leaver;
    for (int i = 0; i < 4; i++)
        subscribe(hear);
    pthread_create(&leaver, NULL, leave, NULL);
    for (int i = 0; i < 6; i++) {
        usleep(700);
        notify_all();
    }
    pthread_join(leaver, NULL);
    printf("%d\n", heard);
}
