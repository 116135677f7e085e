// A test that expects its child to abort. It waits as its first argument says, by `pid` or on a
// `pipe`, and exits with its second. The child aborts with the third as its last words.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void await_sleep_of(int pid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    while (state != 'S') {
        FILE *file = fopen(path, "r");
        if (fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
            exit(9);
        fclose(file);
    }
}

__attribute__((noinline)) static void withdraw(const char *words)
{
    __assert_fail(words, "bank.c", 1, "withdraw");
}

int main(int argc, char **argv)
{
    int ends[2], status;
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child == 0) {
        close(2);
        await_sleep_of(getppid());
        withdraw(argc > 3 ? argv[3] : "amount > 0");
    }
    close(ends[1]);
    if (strcmp(argv[1], "pipe") == 0 && read(ends[0], &status, 1) != 0)
        return 9;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? atoi(argv[2]) : 9;
}
