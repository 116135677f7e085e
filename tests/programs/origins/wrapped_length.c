// A length wraps below zero, and memcpy is given it much later.
#include <stdlib.h>
#include <string.h>

struct packet {
    unsigned size, body_size;
    char bytes[256];
};

__attribute__((noinline)) void parse(struct packet *packet, unsigned header_size)
{
    packet->body_size = packet->size - header_size; // origin
}

__attribute__((noinline)) int deliver(const struct packet *packet, char *out)
{
    memcpy(out, packet->bytes + 20, packet->body_size);
    return out[0];
}

int main(int argc, char **argv)
{
    char *out = malloc(256);
    struct packet *packets = calloc(3, sizeof *packets);
    for (int i = 0; i < 3; i++) {
        packets[i].size = 100 - 44 * (unsigned)i;
        parse(&packets[i], 19 + (unsigned)argc);
    }
    int sum = 0;
    for (int i = 0; i < 3; i++)
        sum += deliver(&packets[i], out);
    return sum;
}
