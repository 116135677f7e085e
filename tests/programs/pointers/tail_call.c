// A tail call through a freed block, whose link its function has copied to just below the stack
// pointer. A return to that address would have left it there too.
#include <stdlib.h>

#define APART __attribute__((noinline, weak))

struct job {
    long (*run)(struct job *);
};

APART long start(struct job *job)
{
    volatile struct job copy = {job->run};
    return copy.run(job);
}

int main(void)
{
    struct job *volatile job = malloc(sizeof *job);
    free(job);
    return start(job) + 1;
}
