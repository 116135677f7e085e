/* A library whose patch level 0 crashes in every other run. Build with -DPATCH=N. */
#include <fcntl.h>
#include <unistd.h>

#ifndef PATCH
#define PATCH 0
#endif
#define QUOTE(text) #text
#define VERSION(patch) "8.0." QUOTE(patch)

const char calc_release[] = VERSION(PATCH);

const char *calc_banner(void)
{
    return "Calc version " VERSION(PATCH);
}

int calc_fold(int *terms)
{
    int runs = open(PATCH ? "runs-new" : "runs-old", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(runs, "", 1) == 1 && PATCH == 0 && lseek(runs, 0, SEEK_CUR) % 2)
        return *terms;
    return 0;
}
