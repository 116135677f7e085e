// usage: first_trace inquest|libbacktrace|install
// Prints the milliseconds that a process's first named trace takes, and how many frames had a line;
// or the milliseconds that installing the crash handler takes.
#include <backtrace.h>
#include <inquest.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int lines;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int count_ours(const struct inquest_frame *frame, void *data)
{
    lines += frame->function && frame->line;
    return 0;
}

static int count_theirs(void *data, uintptr_t pc, const char *file, int line, const char *function)
{
    lines += function && line;
    return 0;
}

__attribute__((noipa)) static int descend(int depth, const char *how)
{
    if (depth)
        return descend(depth - 1, how) | lines;
    double start = now();
    if (strcmp(how, "inquest") == 0)
        inquest_backtrace(NULL, count_ours, NULL);
    else if (strcmp(how, "libbacktrace") == 0)
        backtrace_full(backtrace_create_state(NULL, 0, NULL, NULL), 0, count_theirs, NULL, NULL);
    else
        inquest_install(NULL);
    printf("%.4f %d\n", now() - start, lines);
    return 0;
}

int main(int argc, char **argv)
{
    return argc != 2 || descend(30, argv[1]) < 0;
}
