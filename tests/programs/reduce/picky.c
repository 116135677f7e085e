/* Reads the files that it is given, and crashes by what they hold:
 *
 *   "alpha" and "omega"   in crash_with_both; with PICKY_TURNS, every other time in crash_by_turn
 *   "alpha" alone         in crash_with_alpha
 *   "spin" without "stop" never: it waits for ever instead */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void crash_with_both(volatile int *nowhere)
{
    *nowhere = 1;
}

static void crash_by_turn(volatile int *nowhere)
{
    *nowhere = 2;
}

static void crash_with_alpha(volatile int *nowhere)
{
    *nowhere = 3;
}

static long next_turn(void)
{
    const char *path = getenv("PICKY_TURNS");
    FILE *turns = path ? fopen(path, "a") : NULL;
    if (!turns)
        return 0;
    long turn = ftell(turns);
    fputc('.', turns);
    fclose(turns);
    return turn;
}

int main(int argc, char **argv)
{
    static char text[1 << 16];
    size_t size = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "r");
        if (!file) {
            fprintf(stderr, "error: cannot read %s\n", argv[i]);
            return 1;
        }
        size += fread(text + size, 1, sizeof text - 1 - size, file);
        fclose(file);
    }
    if (memmem(text, size, "spin", 4) && !memmem(text, size, "stop", 4))
        pause();
    if (!memmem(text, size, "alpha", 5))
        return 0;
    if (!memmem(text, size, "omega", 5))
        crash_with_alpha(NULL);
    if (next_turn() % 2)
        crash_by_turn(NULL);
    crash_with_both(NULL);
}
