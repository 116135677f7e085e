// usage: registry COUNT
// Registers that many functions in a shuffled order. Prints the resident bytes that each takes
// beyond its name, the nanoseconds to register one, and those to look up a random one,
// and how many nodes that visits.
#include "engine/jit/registry.h"

#include <errno.h>
#include <inquest.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { LENGTH = 4, LOOKUPS = 50000, STRIDE = 611953 }; // a prime

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double resident(void)
{
    long pages = 0;
    FILE *status = fopen("/proc/self/statm", "r");
    if (!status || fscanf(status, "%*d %ld", &pages) != 1)
        exit(1);
    fclose(status);
    return (double)pages * 4096;
}

extern const struct registry inquest_registry_v1;

static double nodes_visited(uint64_t address)
{
    const uint64_t *next = inquest_registry_v1.first;
    int count = 0;
    for (int level = REGISTRY_LEVELS - 1; level >= 0; level--)
        for (const struct registry_node *node;
             (node = (const void *)next[level]) && (count++, node->start <= address);)
            next = node->next;
    return count;
}

int main(int argc, char **argv)
{
    size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) : 1, name_bytes = 0;
    char *code = mmap(NULL, count * LENGTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    resident(); // brings in stdio's own pages
    double bytes = resident(), start = now();
    for (size_t i = 0; i < count; i++) {
        char name[32];
        name_bytes += (size_t)snprintf(name, sizeof name, "function-%zu", i);
        struct inquest_code one = {sizeof one, code + i * STRIDE % count * LENGTH, LENGTH, name};
        if (inquest_register_code(&one) != 0)
            return 1;
    }
    double registering = (now() - start) / (double)count;
    bytes = (resident() - bytes - (double)name_bytes) / (double)count;

    // This looks the address up as an unwinder does, and finds that no function starts there.
    start = now();
    for (int i = 0; i < LOOKUPS; i++)
        if (inquest_unregister_code(code + (size_t)random() % count * LENGTH + 1) != ENOENT)
            return 1;
    double looking_up = (now() - start) / LOOKUPS, visited = 0;
    for (int i = 0; i < LOOKUPS; i++)
        visited += nodes_visited((uintptr_t)code + (size_t)random() % count * LENGTH) / LOOKUPS;
    printf("%.1f %.0f %.0f %.1f\n", bytes, registering, looking_up, visited);
    return 0;
}
