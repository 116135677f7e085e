// Crashes in which an innocent line lies nearer than the one at fault. The argument picks one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

int verbose, mode, state, table[4];
long position;
char *volatile pointer;
struct {
    const char *name;
    volatile int weight;
} weights[] = {{"a", 2}, {"b", 0}}; // origin: initial

APART static void die(const char *message)
{
    if (verbose)
        fprintf(stderr, "fatal: %s\n", message);
    abort();
}

APART void choose(void)
{
    mode = 7;  // origin: die
    state = 3; // origin: switch
}

APART int check_mode(void)
{
    if (mode > 3)
        die("bad mode");
    return puts("fine");
}

APART int dispatch(void)
{
    switch (state) {
    case 0:
        return getpid();
    case 1:
        return getuid();
    case 2:
        return getgid();
    case 4:
        return getppid();
    case 5:
        return geteuid();
    default:
        abort();
    }
}

APART int look_up(void)
{
    return ((volatile int *)table)[position];
}

APART static int unmapped(void)
{
    pointer = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pointer, 8192); // origin: unmapped
    return *pointer;
}

APART static int mapped(void)
{
    FILE *file = fopen("index", "w+");
    fwrite(&(long){1L << 40}, sizeof(long), 1, file);
    fflush(file);
    long *words = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fileno(file), 0); // origin: mapped
    position = *words;
    return look_up();
}

APART static int shared(void)
{
    char **words = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        *words = (char *)0x1234;
        _exit(0);
    }
    wait(NULL);
    return nice(0) + **words;
}

APART static int parsed(void)
{
    position = strtol("4111111111111", NULL, 10); // origin: parsed
    return look_up();
}

APART static int grown(void)
{
    char *volatile *list = malloc(16);
    list[0] = list[1] = "set";
    list = realloc((void *)list, 4096); // origin: grown
    return *list[400];
}

APART static int runaway(unsigned count)
{
    volatile int *numbers = calloc(9, sizeof *numbers);
    int sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += numbers[i];
    return sum;
}

// Each process leaves its work to a child.
APART static int descended(void)
{
    for (int i = 0; i < 40; i++)
        if (fork())
            _exit(wait(NULL) < 0);
    pointer = NULL; // origin: descended
    return *pointer;
}

int main(int argc, char **argv)
{
    choose();
    verbose = argc > 4;
    return !strcmp(argv[1], "die")         ? check_mode()
           : !strcmp(argv[1], "switch")    ? dispatch()
           : !strcmp(argv[1], "unmapped")  ? unmapped()
           : !strcmp(argv[1], "mapped")    ? mapped()
           : !strcmp(argv[1], "shared")    ? shared()
           : !strcmp(argv[1], "parsed")    ? parsed()
           : !strcmp(argv[1], "grown")     ? grown()
           : !strcmp(argv[1], "runaway")   ? runaway(argc - 3)
           : !strcmp(argv[1], "descended") ? descended()
                                           : argc / weights[argc - 1].weight;
}
