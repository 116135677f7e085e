#include "engine/unwind/thread_local.h"

#include "engine/base/text.h"

enum { MAX_LINK_MAPS = 16384 };

static uint64_t glibc_symbol(struct space *space, const char *name)
{
    static const char *const files[] = {"libc.so", "libc-2.", "libpthread", "ld-", NULL};
    uint64_t address = 0;
    vector_for_each (module, &space->modules)
        if (!address && text_starts_with_any(path_base_name((*module)->path), files))
            address = module_own_symbol(*module, SHT_DYNSYM, name)
                          ?: module_own_symbol(*module, SHT_SYMTAB, name);
    return address;
}

// A link_map starts with the bias, the name, the dynamic section and the next one.
static uint64_t link_map_of(struct space *space, const struct module *module)
{
    uint64_t word = space->arch->word_size, map, dynamic;
    if (!space_read_word(space, glibc_symbol(space, "_r_debug") + word, &map))
        return 0;
    for (int i = 0; i < MAX_LINK_MAPS && space_read_word(space, map + 2 * word, &dynamic); i++) {
        if (dynamic >= module->start && dynamic < module->end)
            return map;
        if (!space_read_word(space, map + 3 * word, &map))
            break;
    }
    return 0;
}

// Each descriptor is a size in bits, a count and an offset.
static bool read_field(struct space *space, uint64_t map, const char *descriptor, uint64_t *out)
{
    uint64_t address = glibc_symbol(space, descriptor), offset;
    return map && address && memory_read_uint(&space->memory, address + 8, 4, &offset) &&
           space_read_word(space, map + offset, out);
}

static bool library_block(struct space *space, uint64_t pointer, const struct module *module,
                          bool lies_above, uint64_t *out)
{
    uint64_t word = space->arch->word_size, map = link_map_of(space, module);
    uint64_t offset, id, vector, length;
    if (!read_field(space, map, "_thread_db_link_map_l_tls_offset", &offset) ||
        !read_field(space, map, "_thread_db_link_map_l_tls_modid", &id))
        return false;
    if (sign_extend(offset, word) > 0) {
        *out = lies_above ? pointer + offset : pointer - offset;
        return true;
    }
    return space_read_word(space, lies_above ? pointer : pointer + word, &vector) &&
           space_read_word(space, vector - 2 * word, &length) && id && id <= length &&
           space_read_word(space, vector + id * 2 * word, out) && sign_extend(*out, word) != -1 &&
           *out;
}

bool thread_local_address(struct space *space, const struct thread_state *thread,
                          struct module *module, uint64_t offset, uint64_t *out)
{
    const struct elf *headers = module->headers ? module->headers : module_file(module);
    const struct elf_segment *image = headers ? elf_find_segment(headers, PT_TLS) : NULL;
    uint64_t pointer = thread ? thread->thread_pointer : 0;
    bool lies_above = space->arch->link_register != NO_REGISTER;
    if (!image || !pointer)
        return false;
    uint64_t alignment = max_u64(image->alignment, 1), slack = image->address & (alignment - 1);
    if (module != space->program) {
        if (!library_block(space, pointer, module, lies_above, out))
            return false;
    } else if (lies_above) {
        *out = pointer + align_up(2 * space->arch->word_size - slack, alignment) + slack;
    } else {
        *out = pointer - align_up(image->memory_size + slack, alignment) + slack;
    }
    *out += offset;
    return true;
}
