// Forgets the byte that ends a string.
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    char *name = malloc(strlen(argv[1]));
    strcpy(name, argv[1]);
    free(name);
}
