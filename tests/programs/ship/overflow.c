#include <stdlib.h>

int main(void)
{
    volatile char *block = malloc(32);
    block[32] = 1;
    free((char *)block);
}
