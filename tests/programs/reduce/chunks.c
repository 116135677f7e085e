// Reads chunks of a name, a big-endian length and so many bytes. It crashes on a whole "boom".
// With FORM defined, one chunk must hold all the others.
#include <stdio.h>
#include <string.h>

static size_t length_at(const unsigned char *field)
{
    return (size_t)field[0] << 24 | field[1] << 16 | field[2] << 8 | field[3];
}

int main(int argc, char **argv)
{
    static unsigned char data[4096];
    FILE *file = fopen(argv[1], "rb");
    size_t size = file ? fread(data, 1, sizeof data, file) : 0;
#ifdef FORM
    size_t first = 8;
    if (size < first || memcmp(data, "FORM", 4) != 0 || length_at(data + 4) != size - first)
        return 1;
#else
    size_t first = 4;
    if (size < first || memcmp(data, "IMG", 4) != 0)
        return 1;
#endif
    for (size_t at = first, length = 0; at + 8 <= size; at += 8 + length) {
        length = length_at(data + at + 4);
        if (at + 8 + length > size)
            return 1;
        if (memcmp(data + at, "boom", 4) == 0)
            *(volatile int *)NULL = 0;
    }
    return 0;
}
