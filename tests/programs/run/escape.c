// Probes the processor, leaves the handler by siglongjmp, and goes on in a frame so large that it
// lies where the handler's did.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sigjmp_buf back;
static int *volatile nowhere = (int *)16;

static void jump_back(int signal)
{
    siglongjmp(back, 1);
}

static int has_feature(void)
{
    if (sigsetjmp(back, 1))
        return 0;
    __builtin_trap();
}

static void serve(const char *ending, int is_fast)
{
    char buffer[BUFSIZ];
    snprintf(buffer, sizeof buffer, "fast=%d", is_fast);
    puts(buffer);
    if (strcmp(ending, "crash") == 0)
        *nowhere = 1;
    if (strcmp(ending, "exec") == 0)
        execl("/bin/true", "true", NULL);
    exit(0);
}

int main(int argc, char **argv)
{
    signal(SIGILL, jump_back);
    signal(SIGTRAP, jump_back);
    serve(argv[1], has_feature());
}
