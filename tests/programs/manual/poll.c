// Has room for two votes, and records as many as it is told to.
#include <stdlib.h>

struct poll {
    long *votes, *totals;
    int count;
};

static void open_poll(struct poll *poll)
{
    poll->votes = calloc(2, sizeof *poll->votes);
    poll->totals = calloc(2, sizeof *poll->totals);
}

static void record(struct poll *poll, long vote)
{
    poll->votes[poll->count++] = vote;
}

int main(int argc, char **argv)
{
    struct poll poll = {0};
    open_poll(&poll);
    for (int i = 0; i < atoi(argv[1]); i++)
        record(&poll, 2000 + i);
    free(poll.totals);
    free(poll.votes);
}
