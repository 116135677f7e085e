// Locals that are never set, in slots that their own function has written.
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

APART int parse(const char *text, char **out)
{
    if (*text != 'x')
        return -1;
    *out = strdup(text);
    return 0;
}

APART long measure(const char *text, long *out)
{
    return *out = (long)strlen(text);
}

APART int pushed(const char *text)
{
    char *name; // origin: pushed
    parse(text, &name);
    return *name;
}

APART int reused(const char *text)
{
    int sum = 0;
    {
        long length;
        measure(text, &length);
        sum += (int)length;
    }
    {
        char *name; // origin: reused
        parse(text, &name);
        sum += *name;
    }
    return sum;
}

int main(int argc, char **argv)
{
    return 1 + (strcmp(argv[1], "pushed") ? reused(argv[1]) : pushed(argv[1]));
}
