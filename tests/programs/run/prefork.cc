// prefork COUNT [undumpable|nobody]: its children all live at once. Then each catches an exception
// and writes a line.
#include <cstdlib>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int become(const char *what)
{
    return *what == 'u' ? prctl(PR_SET_DUMPABLE, 0) : setuid(65534);
}

int main(int argc, char **argv)
{
    int gate[2], status, failures = 0;
    if (pipe(gate) != 0 || (argc > 2 && become(argv[2]) != 0))
        return 2;
    for (int left = atoi(argv[1]); left > 0; left--) {
        if (fork() != 0)
            continue;
        close(gate[1]);
        try {
            char byte;
            throw read(gate[0], &byte, 1);
        } catch (ssize_t size) {
            _exit(size != 0 || write(STDOUT_FILENO, "caught\n", 7) != 7);
        }
    }
    close(gate[1]);
    while (wait(&status) > 0)
        failures += status != 0;
    return failures != 0;
}
