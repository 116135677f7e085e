// A string is given a block that is too short, and free finds the next one's header damaged.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) void join(char *out, const char *folder, const char *name)
{
    sprintf(out, "%s/%s", folder, name); // origin
}

int main(int argc, char **argv)
{
    const char *folder = "/var/lib/archive/2031";
    char *path = malloc(strlen(folder) + 1), *buffer = malloc(4000), *title = strdup(argv[0]);
    join(path, folder, "ledger.db");
    snprintf(buffer, 4000, "%s", title);
    puts(buffer);
    free(buffer);
    return 0;
}
