// Spins in one function if its file says both "first" and "second", and in another on either.
#include <stdio.h>
#include <string.h>

static volatile unsigned turns;

static void spin_on_both(void)
{
    for (;;)
        turns++;
}

static void spin_on_one(void)
{
    for (;;)
        turns--;
}

int main(int argc, char **argv)
{
    static char text[4096];
    FILE *file = fopen(argv[1], "r");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        return 0;
    if (strstr(text, "first") && strstr(text, "second"))
        spin_on_both();
    if (strstr(text, "first") || strstr(text, "second"))
        spin_on_one();
    return 0;
}
