// A very small compiler with a very common bug: it does not check that a name was declared.
#include <stdio.h>
#include <string.h>

enum type { INTEGER, TEXT };

struct symbol {
    const char *name;
    enum type type;
    int slot;
};

static const struct symbol symbols[] = {{"count", INTEGER, 0}, {"title", TEXT, 1}};

static __attribute__((noinline)) const struct symbol *lookup(const char *name)
{
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++)
        if (strcmp(symbols[i].name, name) == 0)
            return &symbols[i];
    return NULL;
}

static inline int slot_of(const struct symbol *symbol, enum type wanted)
{
    return symbol->type == wanted ? symbol->slot : -1;
}

__attribute__((noinline)) void emit_load(const char *name, enum type wanted)
{
    int slot = slot_of(lookup(name), wanted);
    printf("load %d ; %s, of type %d\n", slot, name, wanted);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        emit_load(argv[i], INTEGER);
    fprintf(stderr, "%s: compiled %d names\n", argv[0], argc - 1);
    return 0;
}
