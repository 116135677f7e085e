// Maps the data file that it is given, then dies in generated code that a perf map names.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2 ||
        mmap(NULL, 4096, PROT_READ, MAP_SHARED, open(argv[1], O_RDONLY), 0) == MAP_FAILED)
        return 1;
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static const unsigned char ud2[] = {0x0f, 0x0b};
    memcpy(code, ud2, sizeof ud2);
    char name[64];
    snprintf(name, sizeof name, "perf-%d.map", getpid());
    FILE *map = fopen(name, "w");
    fprintf(map, "%lx 2 generated_function\n", (unsigned long)code);
    fclose(map);
    ((void (*)(void))code)();
    return 0;
}
