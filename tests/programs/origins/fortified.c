// Overflows that _FORTIFY_SOURCE stops. The argument picks one.
#include <string.h>

char name[8], input[64] = "a name that is too long";
volatile size_t length;

__attribute__((noinline, weak)) void measure(void)
{
    length = strlen(input) * 2 + 3; // origin
}

int main(int argc, char **argv)
{
    measure();
    if (argv[1][0] == 's')
        strcpy(name, input);
    else
        memcpy(name, input, length);
    return name[0];
}
