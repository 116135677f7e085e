#include "tool/control/supervise/allocators.h"

#include "engine/arch/arch.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/symbols.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"

#include <sys/stat.h>

const struct other_heap boehm_heap = {"Boehm GC", .is_collected = true};
static const struct other_heap python_heap = {"Python"};
static const struct other_heap go_heap = {"Go", .is_collected = true};
static const struct other_heap java_heap = {"Java", .is_collected = true};
static const struct other_heap mono_heap = {"Mono", .is_collected = true};
static const struct other_heap v8_heap = {"V8", .is_collected = true};
static const struct other_heap jemalloc_heap = {"jemalloc"};
static const struct other_heap mimalloc_heap = {"mimalloc"};

// Each is told by the end of a symbol's name or of a library's.
static const struct {
    const char *name;
    const struct other_heap *heap;
} signs_of_heaps[] = {
    {"GC_malloc", &boehm_heap},        {"libgc.so.1", &boehm_heap},
    {"PyObject_Malloc", &python_heap}, {"Py_BytesMain", &python_heap},
    {"_cgo_topofstack", &go_heap},     {"JLI_Launch", &java_heap},
    {"mono_jit_init", &mono_heap},     {"_ZN4node5StartEiPPc", &v8_heap},
    {"_rjem_malloc", &jemalloc_heap},  {"mi_malloc_aligned", &mimalloc_heap},
};

// Whose other functions would be handed blocks that are not theirs.
static const char *const replacements[][2] = {
    {"libasan.so", "AddressSanitizer"},
    {"__asan_init", "AddressSanitizer"},
    {"__tsan_init", "ThreadSanitizer"},
    {"libtsan.so", "ThreadSanitizer"},
    {"__msan_init", "MemorySanitizer"},
    {"liblsan.so", "LeakSanitizer"},
    {"libhwasan.so", "HWAddressSanitizer"},
    {"libclang_rt.asan", "AddressSanitizer"},
    {"libjemalloc", "jemalloc"},
    {"libtcmalloc", "tcmalloc"},
    {"libmimalloc", "mimalloc"},
    {"libtbbmalloc_proxy", "TBB"},
    {"libsnmallocshim", "snmalloc"},
    {"libhardened_malloc", "hardened_malloc"},
    {"libhoard", "Hoard"},
    {"libc_malloc_debug", "libc_malloc_debug"},
    {"libefence", "libefence"},
    {"libduma", "DUMA"},
};

const struct message *other_heap_reason(const struct other_heap *heap)
{
    if (heap == &python_heap)
        return PHRASE("unguarded-pymalloc", "set PYTHONMALLOC=malloc to guard it");
    return heap->is_collected ? PHRASE("unguarded-collector", "its collector does not use malloc")
                              : PHRASE("unguarded-direct-calls", "the program calls it directly");
}

static const struct message *replacement_in(struct arena *arena, struct bytes names)
{
    for (size_t i = 0; i < COUNT(replacements); i++)
        if (bytes_contain(names, replacements[i][0]))
            return MESSAGE(arena, "unguarded-replaced-malloc",
                           "its malloc is that of {allocator:word}", replacements[i][1]);
    return NULL;
}

static bool defines_malloc(const struct elf *elf)
{
    struct elf_symbols table = elf_symbols_of(elf, SHT_DYNSYM);
    for (size_t i = 0; i < table.count; i++) {
        struct symbol symbol = elf_symbol_at(&table, i);
        if (symbol.section != SHN_UNDEF && text_equal(symbol.name, "malloc"))
            return true;
    }
    return false;
}

static const struct message *obstacle_in(struct arena *arena, const struct elf *elf)
{
    const struct elf_segment *interpreter = elf_find_segment(elf, PT_INTERP);
    const char *loader = interpreter ? bytes_string(elf_segment_bytes(elf, interpreter), 0) : NULL;
    struct bytes names = elf_dynamic_names(elf);
    if (elf->word_size != sizeof(void *))
        return PHRASE("unguarded-32-bit", "it is a 32-bit program");
    if (elf->machine != arch_of_host()->elf_machine)
        return PHRASE("unguarded-other-processor", "it is for another processor");
    if (!loader && bytes_contain(names, "_rtld_global"))
        return PHRASE("unguarded-run-by-loader", "it was started by naming the loader");
    if (!loader)
        return PHRASE("unguarded-static", "it is linked statically");
    if (text_starts_with(path_base_name(loader), "ld-musl"))
        return PHRASE("unguarded-musl", "it uses musl, and the guard is for glibc");
    if (!text_starts_with(path_base_name(loader), "ld-"))
        return PHRASE("unguarded-other-loader", "its loader is not glibc's");
    const struct message *replaced = replacement_in(arena, names);
    return replaced || !defines_malloc(elf)
               ? replaced
               : PHRASE("unguarded-own-malloc", "it has a malloc of its own");
}

static void add_other(struct arena *arena, struct allocators *all, const struct other_heap *heap)
{
    vector_for_each (other, &all->others)
        if (*other == heap)
            return;
    must_push(arena, &all->others, heap);
}

static struct allocators read_program(struct arena *arena, const char *path)
{
    SCRATCH_ARENA(scratch);
    const struct elf *elf = elf_open(&scratch, NULL, path, NULL);
    if (!elf)
        return (struct allocators){PHRASE("unguarded-unreadable", "its file cannot be read")};
    struct allocators all = {obstacle_in(arena, elf)};
    const struct bytes tables[] = {elf_dynamic_names(elf),
                                   elf_section_bytes(elf, elf_find_section(elf, ".strtab"))};
    for (size_t i = 0; i < COUNT(signs_of_heaps); i++)
        for (size_t k = 0; k < COUNT(tables); k++)
            if (has_name_ending(tables[k], signs_of_heaps[i].name))
                add_other(arena, &all, signs_of_heaps[i].heap);
    return all;
}

const char *environment_value(const word_list *environment, const char *name)
{
    const char *value = NULL;
    vector_for_each (entry, environment)
        if (text_starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
            value = *entry + strlen(name) + 1;
    return value;
}

static const struct allocators *of_file(struct arena *arena, struct map *cache, int pid)
{
    struct proc_path path = proc_path(pid, "exe");
    struct stat file = {0};
    stat(path.text, &file);
    uint64_t key = traits_file_key(&file);
    struct allocators *known = map_get(cache, key);
    if (!known) {
        known = must(arena_new(arena, struct allocators));
        *known = read_program(arena, path.text);
        must(map_put(arena, cache, key, known));
    }
    return known;
}

struct allocators allocators_of(struct arena *arena, struct map *cache, int pid,
                                const word_list *environment)
{
    const struct allocators *known = of_file(arena, cache, pid);
    struct allocators all = {known->obstacle};
    const char *preload = environment_value(environment, "LD_PRELOAD");
    if (!all.obstacle && preload)
        all.obstacle =
            replacement_in(arena, (struct bytes){(const uint8_t *)preload, strlen(preload)});
    if (!all.obstacle && environment_value(environment, "LD_TRACE_LOADED_OBJECTS"))
        all.obstacle = PHRASE("unguarded-lists-libraries", "it only lists its libraries");
    vector_for_each (other, &known->others)
        if (*other != &python_heap ||
            !text_starts_with(environment_value(environment, "PYTHONMALLOC"), "malloc"))
            add_other(arena, &all, *other);
    return all;
}
