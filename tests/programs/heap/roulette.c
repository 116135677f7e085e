// Builds a random heap, commits one random bug in it and works on until glibc notices, if it does.
// It prints the kind of bug and the block at fault: roulette SEED
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 500, WORD = sizeof(size_t) };

static char *slots[SLOTS];

static unsigned below(unsigned limit)
{
    return (unsigned)random() % limit;
}

// With what programs keep: text, small numbers, zeros, noise or pointers.
static void fill(char *block, size_t size, unsigned style)
{
    for (size_t i = 0; i < size; i += WORD) {
        size_t word = style == 0   ? (size_t)0x6867666564636261 + below(16)
                      : style == 1 ? 1 + below(1000)
                      : style == 2 ? 0
                      : style == 3 ? (size_t)random() * (size_t)random()
                                   : (size_t)slots[below(SLOTS)];
        memcpy(block + i, &word, size - i < WORD ? size - i : WORD);
    }
}

static void replace(char **slot)
{
    static const unsigned limits[] = {32, 100, 100, 600, 3000};
    size_t size = 1 + below(limits[below(5)]);
    free(*slot);
    *slot = below(4) ? malloc(size) : NULL;
    if (*slot)
        fill(*slot, below(2) ? size : below(size), below(5));
}

static void churn(int turns)
{
    while (turns-- > 0)
        replace(&slots[below(SLOTS)]);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    srandom(strtoul(argv[1], NULL, 10));
    churn(3000);
    char **slot;
    while (!*(slot = &slots[below(SLOTS)]))
        continue;
    char *volatile block = *slot;
    unsigned bug = below(4);
    printf("%s %p\n",
           bug < 2    ? "heap-overflow"
           : bug == 2 ? "use-after-free"
                      : "double-free",
           block);
    if (bug < 2) {
        fill(block, malloc_usable_size(block) + (below(2) ? WORD : 1 + below(60)), below(5));
    } else {
        free(block);
        *slot = NULL;
        if (bug == 2)
            fill(block, 2 * (size_t)WORD, below(5));
        else
            free(block);
    }
    churn(3000);
}
