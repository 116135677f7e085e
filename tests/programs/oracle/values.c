// Arguments of every kind that is printed by type.
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

enum colour { RED, GREEN = 5, BLUE = -2 };
enum rights { READ = 1, WRITE = 2, RUN = 8 };
struct point {
    int x, y;
};
struct packet {
    unsigned kind : 3;
    int delta : 7;
    struct point at;
    short levels[3];
    union {
        float real;
        uint32_t bits;
    } either;
};
struct pair {
    double weight;
    const char *label;
};

int *volatile nowhere;
int table[4];
#define KEPT __attribute__((noinline))

KEPT void floats(float single, double twice, long double extended, double complex both)
{
    *nowhere = (int)(single + twice + extended + creal(both) + cimag(both));
}

KEPT void records(struct point point, struct packet packet, struct pair pair)
{
    floats(0.1F, -2.5e300 * point.x, 1.25L, pair.weight + 2 * I);
    table[0] = point.y + packet.delta + packet.levels[2] + *pair.label;
}

KEPT void pointers(const char *text, const char *none, const char *bad, int *inside,
                   void (*function)(struct point, struct packet, struct pair))
{
    function((struct point){1, -2}, (struct packet){5, -3, {7, 8}, {1, 2, 3}, {1.5F}},
             (struct pair){0.5, text});
    table[1] = *text + !none + !bad + *inside;
}

KEPT void scalars(char letter, unsigned char byte, bool truth, enum colour colour,
                  enum colour unnamed, enum rights rights, int64_t least, uint64_t most,
                  __int128 wide)
{
    pointers("tab\t\"quoted\"\n\033", 0, (const char *)8, &table[2], records);
    table[2] = (int)(letter + byte + truth + colour + unnamed + rights + least + most + wide);
}

int main(int argc, char **argv)
{
    scalars((char)('`' + argc), 200, argc, BLUE, (enum colour)(argc + 6), READ | RUN, INT64_MIN,
            UINT64_MAX, (__int128)argc << 100);
    return !argv;
}
