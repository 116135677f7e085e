// A malloc that a program brings along.
#include <stddef.h>

void *malloc(size_t size)
{
    static _Alignas(16) char room[1 << 20];
    static size_t used;
    size_t start = used;
    used += (size + 15) / 16 * 16;
    return used <= sizeof room ? room + start : NULL;
}

void free(void *block)
{
}
