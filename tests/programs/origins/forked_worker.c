// The parent clears a pointer, and a worker that it forks afterwards uses it.
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct config {
    const int *limits;
} config;

__attribute__((noinline)) void reload(const char *path)
{
    static const int usual[] = {10, 20};
    config.limits = usual;
    if (access(path, R_OK) != 0)
        config.limits = NULL; // origin
}

int main(void)
{
    for (int i = 0; i < 3; i++) {
        reload(i == 1 ? "/nonexistent/limits" : "/");
        if (fork() == 0)
            exit(config.limits[1] != 20);
        wait(NULL);
    }
}
