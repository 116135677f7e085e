// -DSTORE is a library with a state, -DPLUGIN uses it, and the rest is the program.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct item {
    const int *kind, *value;
};
void store_init(void);
int store_get(void), store_read(const struct item *item);
struct item *store_make(void);

#ifdef STORE
static const int kind = 1;
static int *cells;
void store_init(void)
{
    cells = calloc(4, sizeof *cells);
}
int store_get(void)
{
    return cells[1];
}
int store_read(const struct item *item)
{
    return item->kind == &kind ? 0 : *item->value;
}

struct item *store_make(void)
{
    struct item *item = calloc(1, sizeof *item);
    item->kind = &kind;
    return item;
}
#endif

#if defined(PLUGIN)
__attribute__((visibility("default"))) int work(const char *way, const struct item *item)
{
#ifdef STORE
    if (strcmp(way, "bystander") == 0)
        return !cells + *item->value;
#endif
    return (strcmp(way, "state") == 0 ? store_get() : store_read(item)) + 1;
}
#elif defined(PROGRAM)
int main(int argc, char **argv)
{
    int (*work)(const char *, const struct item *) =
        dlsym(dlopen("./plugin.so", RTLD_NOW | RTLD_DEEPBIND), "work");
    if (strcmp(argv[1], "own-bug") == 0)
        return store_get() + 1;
    store_init();
    return work(argv[1], store_make()) + 1;
}
#endif
