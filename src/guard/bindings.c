#include "guard/bindings.h"

#include "guard/init.h"
#include "library/host.h"

any_function *next_definitions[WRAPPED_COUNT];
size_t (*libc_usable_size)(void *block);

#define X(name) #name,
static const char *const wrapped_names[] = {VITAL_CALLS(X) OTHER_CALLS(X)};
static const char *const vital_names[] = {VITAL_CALLS(X)};
static const char *const allocator_names[] = {"malloc_usable_size", GUARD_ENTRIES(X)};
#undef X

static struct exports own, libc;

static int look_in_object(struct dl_phdr_info *object, size_t size, void *is_past_own)
{
    struct exports exports = exports_of(object->dlpi_addr, object->dlpi_phdr, object->dlpi_phnum);
    for (size_t i = 0; *(bool *)is_past_own && i < WRAPPED_COUNT; i++)
        if (!next_definitions[i])
            next_definitions[i] = exports_find(&exports, wrapped_names[i]);
    if (exports_find(&exports, "gnu_get_libc_version") && exports_find(&exports, "__libc_free"))
        libc = exports;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)&own - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            own = exports;
            *(bool *)is_past_own = true;
        }
    }
    return 0;
}

void bindings_find(void)
{
    dl_iterate_phdr(look_in_object, &(bool){false});
    for (size_t i = 0; i < WRAPPED_COUNT; i++) // the guard may have been linked after libc
        if (!next_definitions[i])
            next_definitions[i] = exports_find(&libc, wrapped_names[i]);
    if (!libc_usable_size)
        libc_usable_size = (size_t(*)(void *))exports_find(&libc, "malloc_usable_size");
}

// Before glibc 2.34, dlclose comes with a library that may be loaded later.
any_function *next_definition_slowly(enum wrapped_call call)
{
    KEEP_ERRNO;
    if (guard_has_started)
        bindings_find();
    else
        guard_start();
    return next_definitions[call];
}

void bindings_redirect_libc(void)
{
    struct redirection all[COUNT(allocator_names) + COUNT(vital_names)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(allocator_names); i++)
        all[count++].name = allocator_names[i];
    // Another wrapper after ours would ask libc for the function, and come back here for ever.
    for (size_t i = 0; i < COUNT(vital_names); i++)
        if (next_definitions[i] == exports_find(&libc, vital_names[i]))
            all[count++].name = vital_names[i];
    for (size_t i = 0; i < count; i++)
        if (!(all[i].target = exports_find(&own, all[i].name)))
            return;
    exports_redirect(&libc, all, count);
}
