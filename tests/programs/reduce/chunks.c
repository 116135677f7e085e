// Reads chunks of a name, a big-endian length and so many bytes. It crashes on a whole "boom".
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    static unsigned char data[4096];
    FILE *file = fopen(argv[1], "rb");
    size_t size = file ? fread(data, 1, sizeof data, file) : 0;
    if (size < 4 || memcmp(data, "IMG", 4) != 0)
        return 1;
    for (size_t at = 4, length = 0; at + 8 <= size; at += 8 + length) {
        length = 0;
        for (int i = 4; i < 8; i++)
            length = length << 8 | data[at + i];
        if (at + 8 + length > size)
            return 1;
        if (memcmp(data + at, "boom", 4) == 0)
            *(volatile int *)NULL = 0;
    }
    return 0;
}
