// What the library's capture needs of its surroundings, in a form that loads into any program.
#include "library/code_list.h"
#include "library/generated.h"

#include <dlfcn.h>
#include <link.h>

// Nobody can register code with this copy of the library.
enum stop_reason generated_step(struct memory *memory, struct frame *frame, struct frame *caller,
                                union packed_rule *rule)
{
    return STOP_NO_RULES;
}

uint64_t code_list_generation(void)
{
    return 0;
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE
// glibc has _dl_find_object from 2.35 on. The linker sends the library's calls of it here.
int __real__dl_find_object(void *address, struct dl_find_object *out) __attribute__((weak));
int __wrap__dl_find_object(void *address, struct dl_find_object *out);

struct object_search {
    uintptr_t address;
    struct dl_find_object *out;
};

static int look_in_object(struct dl_phdr_info *object, size_t size, void *data)
{
    const struct object_search *search = data;
    uintptr_t start = UINTPTR_MAX, end = 0, table = 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t at = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            table = at;
        if (segment->p_type == PT_LOAD) {
            start = min_u64(start, at);
            end = max_u64(end, at + segment->p_memsz);
        }
    }
    *search->out = (struct dl_find_object){.dlfo_map_start = (void *)start,
                                           .dlfo_map_end = (void *)end,
                                           .dlfo_eh_frame = (void *)table};
    return search->address >= start && search->address < end;
}

int __wrap__dl_find_object(void *address, struct dl_find_object *out)
{
    if (__real__dl_find_object)
        return __real__dl_find_object(address, out);
    return dl_iterate_phdr(look_in_object, &(struct object_search){(uintptr_t)address, out}) ? 0
                                                                                             : -1;
}
#endif
