#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct slot {
    volatile int ready, parts;
};

__attribute__((noinline)) static void publish(struct slot *slot)
{
    slot->ready = 1;
    slot->parts = 4;
}

__attribute__((noinline)) static int consume(struct slot *slot)
{
    while (!slot->ready)
        usleep(900);
    return 1000 / slot->parts;
}

int main(void)
{
    struct slot *slot = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0)
        return printf("%d\n", consume(slot)) < 0;
    usleep(2200);
    publish(slot);
    wait(NULL);
}
