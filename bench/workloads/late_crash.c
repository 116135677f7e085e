// Computes and allocates for as many rounds as it is told, and then crashes on a NULL that was made
// at the start, in the middle or near the end.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1 << 18 };

struct record {
    unsigned long hash;
    const char *owner;
    char bytes[];
};

static struct record *table[SLOTS];
struct record *kept;

__attribute__((noinline)) const char *owner_of(unsigned long round, unsigned long bad_round)
{
    if (round == bad_round)
        return NULL;
    return round % 2 ? "odd" : "even";
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    unsigned long rounds = strtoul(argv[1], NULL, 10), state = 1;
    unsigned long bad_round = rounds / 100 * strtoul(argv[2], NULL, 10);
    for (unsigned long round = 0; round < rounds; round++) {
        state = state * 6364136223846793005UL + 1442695040888963407UL;
        size_t size = 16 + (state >> 56), slot = (state >> 30) % SLOTS;
        struct record *record = malloc(sizeof *record + size);
        record->owner = owner_of(round, bad_round);
        record->hash = state;
        memset(record->bytes, (int)state, size);
        for (size_t i = 0; i < size; i += 4)
            record->hash = record->hash * 31 + (unsigned char)record->bytes[i];
        if (round == bad_round) {
            kept = record;
            continue;
        }
        free(table[slot]);
        table[slot] = record;
    }
    return printf("%c\n", kept->owner[0]) < 0;
}
