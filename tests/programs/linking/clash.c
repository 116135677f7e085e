// -DMODULE is a library with helpers of its own, -DRIVAL exports the same names, -DHELPERS is the
// module's helpers alone, and the rest is the program.
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#if defined(MODULE) || defined(HELPERS)
#ifndef NO_HELPERS
static int *volatile counters;
int limits[64];
size_t encoded_length(size_t payload)
{
    return payload + (payload < 128 ? 2 : 3);
}
int on_event(const int *code)
{
    return *code;
}
void setup(void)
{
    static int room[4];
    counters = room;
}
int count(void)
{
    return ++counters[1];
}
#endif
#endif

#if defined(MODULE)
size_t encoded_length(size_t payload);
int on_event(const int *code), count(void);
void setup(void);
extern int limits[64];

int work(const char *way)
{
    if (strcmp(way, "call") == 0)
        return encoded_length(86) + 4;
    if (strcmp(way, "setup") == 0) {
        setup();
        return count() + 1;
    }
    if (strcmp(way, "variable") == 0)
        limits[0] = 7;
    return on_event(NULL) + 1;
}

#elif defined(RIVAL)
struct blob {
    size_t length;
};
size_t encoded_length(const struct blob *blob)
{
    return blob->length + 2;
}
void setup(void)
{
}
const int limits[2] = {1, 2};

#elif !defined(HELPERS)
int on_event(const int *code)
{
    return code[1] * 3;
} // overrides the module's on purpose

int main(int argc, char **argv)
{
    int (*work)(const char *) = dlsym(dlopen("./module.so", RTLD_LAZY), "work");
    return work(argv[1]) + 1;
}
#endif
