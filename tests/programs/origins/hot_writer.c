// The bad write is one turn of a hot loop, amid a great many allocations.
#include <stdio.h>
#include <stdlib.h>

struct node {
    long key;
    struct node *partner;
};

struct node *table[1024], *latest;

__attribute__((noinline)) struct node *partner_of(long key)
{
    if (key == 2999000)
        return NULL; // origin
    return table[key % 1024] ? table[key % 1024] : latest;
}

int main(void)
{
    long sum = 0;
    latest = calloc(1, sizeof *latest);
    for (long key = 0; key < 4000000; key++) {
        struct node *node = malloc(sizeof *node);
        node->key = key;
        node->partner = partner_of(key);
        struct node *old = table[key % 512];
        if (old) {
            sum += old->partner->key & 1;
            free(old);
        }
        table[key % 512] = node;
    }
    return printf("%ld\n", sum) < 0;
}
