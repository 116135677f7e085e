// Searches that find nothing. An optimiser lends their NULL to other lines. The argument picks one.
#include <cstring>

#define APART __attribute__((noinline, weak))
#define NOT_FOUND nullptr

struct Unit {
    const char *name;
    int id;
} units[] = {{"m", 1}, {"ft", 3}, {"in", 4}}, *current;

static inline Unit *by_name(const char *name)
{
    for (int i = 0; i < 2; i++)
        if (!strcmp(units[i].name, name))
            return &units[i];
    return nullptr; // origin: inlined
}

APART void choose(const char *name)
{
    current = by_name(name);
}

APART Unit *by_macro(int id)
{
    if (id < 0)
        return nullptr;
    for (int i = 0; i < 3; i++)
        if (units[i].id == id)
            return &units[i];
    return NOT_FOUND; // origin: macro
}

APART Unit *by_default(int id)
{
    if (id < 0)
        return nullptr;
    Unit *found{}; // origin: braces
    for (Unit &unit : units)
        if (unit.id == id)
            found = &unit;
    return found;
}

APART Unit *by_either(int id)
{
    if (id < 0)
        return nullptr; // origin: first
    for (int i = 0; i < 3; i++)
        if (units[i].id == id)
            return &units[i];
    return nullptr; // origin: second
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "inlined"))
        choose(argv[1]);
    if (!strcmp(argv[1], "macro"))
        current = by_macro(argc + 8);
    if (!strcmp(argv[1], "braces"))
        current = by_default(argc + 8);
    if (!strcmp(argv[1], "first") || !strcmp(argv[1], "second"))
        current = by_either(argv[1][0] == 'f' ? -argc : argc + 8);
    return current->id;
}
