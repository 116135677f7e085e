// A program that uses the library as its manual says, and crashes.
#include <inquest.h>

static void poke(volatile int *where)
{
    *where = 1;
}

int main(void)
{
    inquest_install(NULL);
    poke(NULL);
}
