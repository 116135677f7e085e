// usage: hold_locks FILE FIRST COUNT COMMAND...
// Runs the command while those bytes of the file are locked, and exits as a shell would.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = atol(argv[2]), .l_len = atol(argv[3])};
    if (fcntl(open(argv[1], O_RDWR | O_CREAT | O_CLOEXEC, 0600), F_SETLK, &lock) != 0)
        return 2;
    if (fork() == 0)
        return execvp(argv[4], argv + 4);
    int status;
    wait(&status);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
