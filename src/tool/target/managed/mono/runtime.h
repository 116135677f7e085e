/* runtime.h: a process's Mono runtime: how its structures are laid out, and where they start.
 *
 * Nothing here goes by a version number or needs debug info. Offsets come from the accessors that
 * the runtime exports. What has no accessor is recognised by its shape, and the whole is tried on
 * the process's own methods before it is believed.
 *
 * Memory: from the space's arena. */
#pragma once

#include "engine/unwind/space.h"

enum { GUID_TEXT_SIZE = 37, WRAPPER_KINDS = 32, DOMAIN_WORDS = 128 };

// Offsets into the structure that each name starts with.
struct mono_layout {
    unsigned info_code, info_unwind, info_code_size, info_flags; // MonoJitInfo
    unsigned info_points;                                        // 0 in a runtime without them
    unsigned info_tail;
    unsigned method_token, method_class, method_name, method_flags, method_context;
    unsigned class_parent, class_outer, class_image, class_name, class_namespace, class_token;
    unsigned class_type;
    unsigned image_data, image_path, image_guid;
    unsigned domain_table;
    unsigned domain_jit_data, jit_data_points; // see points.h
};

struct mono {
    struct space *space;
    struct arena *arena;
    struct module *module;
    unsigned word;
    struct mono_layout layout;
    const char *wrapper_kinds[WRAPPER_KINDS]; // by number, which differs between versions

    VECTOR(uint64_t) domains;    // the root first
    VECTOR(uint64_t) jit_tables; // of each domain
    uint64_t aot_table;          // or 0
    struct unwind_programs {
        uint64_t array;
        bool has_lengths; // beside its pointers, from 6.14 on; before, each precedes its program
    } unwind_cache;
    VECTOR(uint64_t) samples; // the MonoJitInfo of some methods that the JIT compiled

    struct map assemblies, aot_images; // by the address of their MonoImage
    VECTOR(uint64_t) loaded_images;
    struct map named_images;
    bool listed_images;
    unsigned type_budget; // see type.h
    uint64_t ucontext;    // see redirect.h
    bool sought_ucontext, sought_points;
};

// Bits of a MonoJitInfo's flags.
enum {
    INFO_CLAUSE_COUNT = 0x7fff,
    INFO_HAS_GENERIC = 1 << 16,
    INFO_HAS_HOLES = 1 << 17,
    INFO_HAS_EPILOGUE = 1 << 18,
    INFO_HAS_THUNKS = 1 << 19,
    INFO_HAS_OWN_UNWIND = 1 << 20,
};

// Returns NULL, or why the runtime cannot be read.
const struct message *mono_open(struct mono *mono, struct space *space, struct module *module);

// Only reads the root domain's tables of code, for whoever is keeping a copy of what is read.
void mono_touch_tables(struct space *space, struct module *module);

// The MonoJitInfo that covers an address, or 0.
uint64_t mono_table_find(struct mono *mono, uint64_t table, uint64_t address);
bool mono_is_trampoline(const struct mono *mono, uint64_t info);

// False unless there is a MonoImage at the address.
bool mono_image_guid(const struct mono *mono, uint64_t image, char out[GUID_TEXT_SIZE]);

// Each gives 0 for memory that cannot be read, so a chain of pointers needs one check.
static inline uint64_t mono_uint(const struct mono *mono, uint64_t address, unsigned size)
{
    uint64_t value;
    return address >= PAGE && memory_read_uint(&mono->space->memory, address, size, &value) ? value
                                                                                            : 0;
}

static inline uint64_t mono_word(const struct mono *mono, uint64_t address)
{
    return mono_uint(mono, address, mono->word);
}

// A copy, which is empty unless it is whole and within a mebibyte.
struct bytes mono_bytes(const struct mono *mono, uint64_t address, uint64_t size);

// The address of the unwind program that a MonoJitInfo has in the cache.
uint64_t mono_cached_unwind(const struct mono *mono, struct unwind_programs cache, uint64_t info,
                            uint64_t *size);
