// Hands a NULL on from slot to slot, more times than a search keeps replicas.
#include <stdlib.h>

enum { SLOTS = 60 };

int main(void)
{
    int *volatile *slots = malloc(SLOTS * sizeof *slots);
    for (int i = 0; i < SLOTS; i++)
        slots[i] = &i;
    slots[0] = NULL; // origin
    for (int i = 1; i < SLOTS; i++)
        slots[i] = slots[i - 1];
    return *slots[SLOTS - 1];
}
