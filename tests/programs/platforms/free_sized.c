// Frees a block twice with C23's functions.
#include <stdlib.h>

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

int main(int count, char **arguments)
{
    char *volatile victim = count > 1 ? aligned_alloc(16, 32) : malloc(32);
    for (int i = 0; i < 2; i++) {
        if (count > 1)
            free_aligned_sized(victim, 16, 32);
        else
            free_sized(victim, 32);
    }
}
