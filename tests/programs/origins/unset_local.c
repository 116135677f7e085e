// A struct on the stack has a member that only one branch sets.
#include <stdio.h>
#include <string.h>

struct reply {
    int status;
    const char *reason;
};

__attribute__((noinline)) long checksum(const char *text)
{
    volatile long words[32];
    for (int i = 0; i < 32; i++)
        words[i] = text[i % 4] * 1000003L * 1000003L * 1000003L;
    return words[7];
}

__attribute__((noinline)) void fill(struct reply *reply, const char *path)
{
    reply->status = path[0] == '/' ? 200 : 400;
    if (reply->status != 200)
        reply->reason = "bad path";
}

__attribute__((noinline)) int answer(const char *path)
{
    struct reply reply; // origin
    fill(&reply, path);
    return reply.status + (int)strlen(reply.reason);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "/index";
    long sum = checksum(path);
    int size = answer(path);
    return printf("%ld %d\n", sum, size) < 0;
}
