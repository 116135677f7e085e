#include <zlib.h>

volatile int calls;

__attribute__((noipa)) void pack(const Bytef *input, int size)
{
    Bytef output[256];
    uLongf output_size = sizeof output;
    calls = compress2(output, &output_size, input, size, Z_BEST_SPEED); //@ pack
}

int main(void)
{
    pack((const Bytef *)0x1000, 100); //@ main
    return calls;
}
