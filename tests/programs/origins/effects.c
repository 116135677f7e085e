// Acts on the world, in the way that its argument names, and then crashes on a NULL.
#include <fcntl.h>
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int *volatile target;
static int sound;

static volatile int *map_shared(int fd)
{
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
                0);
}

__attribute__((noinline)) void choose(int is_sound)
{
    target = is_sound ? &sound : NULL; // origin
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "files") == 0) {
        int fd = open("counter", O_RDWR);
        ++*map_shared(fd);
        choose(unlink("once") != 0);
        dprintf(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600), "line\n");
    } else if (strcmp(argv[1], "input") == 0) { // only once it has run before
        char word[8] = "";
        choose(scanf("%7s", word) != 1 || strcmp(word, "bad") != 0 || access("ran", F_OK) != 0);
        close(creat("ran", 0600));
    } else if (strcmp(argv[1], "entropy") == 0) {
        unsigned long long drawn = 0;
        _rdrand64_step(&drawn);
        choose(0);
        printf("%llu %llu\n", drawn, __rdtsc());
        usleep((unsigned)(drawn ^ __rdtsc()) % 1000);
    } else if (strcmp(argv[1], "shared") == 0) { // which a child writes, unrecorded
        volatile int *word = map_shared(-1);
        int *volatile early = NULL;
        for (int i = 1; i < 30; i++) {
            if (fork() == 0)
                _exit((*word = i) == 0);
            wait(NULL);
            lseek(-1, *word, SEEK_SET);
        }
        target = early;
    } else if (strcmp(argv[1], "wait") == 0) {
        choose(wait(NULL) > 0);
    }
    return *target;
}
