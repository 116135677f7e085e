#include "guard/namespaces.h"

#include "guard/exports.h"
#include "guard/tally.h"
#include "library/host.h"
#include "library/loaded.h"

#include <malloc.h>
#include <sys/auxv.h>

// glibc's r_debug_extended, which is newer than many systems' headers.
struct namespace_list {
    struct r_debug base;
    const struct namespace_list *next;
};

// clang-format off
#define NAMESPACES(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)
// clang-format on

static struct allocator {
    void (*free)(void *block);
    void *(*realloc)(void *block, size_t size);
    size_t (*usable_size)(void *block);
} originals[15];

static const struct allocator *owner_of(const void *block, size_t index)
{
    static const struct allocator guard = {free, realloc, malloc_usable_size};
    return heap_span_at((uintptr_t)block) ? &guard : &originals[index];
}

#define X(n)                                                                                       \
    static void free_##n(void *block)                                                              \
    {                                                                                              \
        owner_of(block, n)->free(block);                                                           \
    }                                                                                              \
    static void *realloc_##n(void *block, size_t size)                                             \
    {                                                                                              \
        return owner_of(block, n)->realloc(block, size);                                           \
    }                                                                                              \
    static size_t usable_size_##n(void *block)                                                     \
    {                                                                                              \
        return owner_of(block, n)->usable_size(block);                                             \
    }
NAMESPACES(X)
#undef X

#define X(n) {free_##n, realloc_##n, usable_size_##n},
static const struct allocator stand_ins[COUNT(originals)] = {NAMESPACES(X)};
#undef X

static void adopt(const struct link_map *map, size_t index)
{
    const char *slash = strrchr(map->l_name, '/');
    if (!slash || strcmp(slash, "/libc.so.6") != 0)
        return;
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)map->l_addr;
    struct exports libc = exports_of(
        map->l_addr, (const ElfW(Phdr) *)(map->l_addr + header->e_phoff), header->e_phnum);
    const struct redirection all[] = {
        {"free", (any_function *)stand_ins[index].free},
        {"realloc", (any_function *)stand_ins[index].realloc},
        {"malloc_usable_size", (any_function *)stand_ins[index].usable_size},
    };
    if (exports_find(&libc, "free") == all[0].target)
        return;
    originals[index] = (struct allocator){
        .free = (void (*)(void *))exports_find(&libc, all[0].name),
        .realloc = (void *(*)(void *, size_t))exports_find(&libc, all[1].name),
        .usable_size = (size_t(*)(void *))exports_find(&libc, all[2].name),
    };
    exports_redirect(&libc, all, COUNT(all));
    tally_note(EVENT_SAW_NAMESPACE);
}

// While this runs, the loader changes no list of objects.
static int adopt_all(struct dl_phdr_info *object, size_t size, void *first)
{
    const struct namespace_list *each = ((const struct namespace_list *)first)->next;
    for (size_t i = 0; each && i < COUNT(originals); each = each->next, i++)
        for (const struct link_map *map = each->base.r_map; map && each->base.r_state != RT_DELETE;
             map = map->l_next)
            adopt(map, i);
    return 1;
}

void namespaces_adopt(uintptr_t caller)
{
    KEEP_ERRNO;
    struct loaded_object object;
    if (loaded_object_at(caller, &object) && object.start == getauxval(AT_BASE))
        dl_iterate_phdr(adopt_all, &_r_debug);
}
