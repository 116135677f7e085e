#include "tool/commands/symbolize/binary.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_NAMES = 4096, MAX_NEEDED = 64 };

static struct log_binary *open_binary(struct log_binaries *binaries, const char *path,
                                      struct error *err)
{
    struct symbolizer *symbolizer = symbolizer_open(binaries->arena, path, &binaries->options, err);
    if (!symbolizer)
        return NULL;
    struct log_binary *binary = must(arena_new(binaries->arena, struct log_binary));
    must_push(binaries->arena, &binaries->opened, symbolizer);
    binary->symbolizer = symbolizer;
    binary->module = symbolizer_module(symbolizer);
    binary->elf = module_file(binary->module);
    binary->name = path_base_name(binary->elf->path);
    binary->build_id = arena_hex(binaries->arena, binary->module->build_id);
    binary->arch = arch_for_elf(binary->elf->machine, binary->elf->word_size);
    elf_code_extent(binary->elf, &binary->code_start, &binary->code_end);
    if (binary->arch && (binary->elf->type == ET_EXEC || binary->elf->type == ET_DYN))
        return binary;
    FAIL(err, "log-binary-unsupported", "{file} is not a program or library for x86 or AArch64",
         path);
    return NULL;
}

static struct log_binary *search_folders(struct log_binaries *binaries, const char *name)
{
    struct arena *arena = binaries->arena;
    const char *path = getenv("PATH"), *libraries = getenv("LD_LIBRARY_PATH");
    const char *arch = arch_of_host()->name;
    const char *folders = arena_printf(
        arena, ".:%s:%s:/usr/lib/%s-linux-gnu:/lib/%s-linux-gnu:/usr/lib64:/usr/lib:/usr/local/lib",
        libraries ? libraries : "", path ? path : "", arch, arch);
    struct log_binary *binary = NULL;
    for (size_t length; !binary && *(folders += strspn(folders, ":")); folders += length) {
        length = strcspn(folders, ":");
        binary =
            open_binary(binaries, arena_printf(arena, "%.*s/%s", (int)length, folders, name), NULL);
    }
    return binary;
}

bool binaries_add_given(struct log_binaries *binaries, const char *path, struct error *err)
{
    struct log_binary *binary = open_binary(binaries, path, err);
    if (binary) {
        binary->was_given = true;
        must_push(binaries->arena, &binaries->given, binary);
    }
    return binary != NULL;
}

// The kernel's and the loader's names for a library differ in how much of its version they have.
static bool is_same_name(const char *a, const char *b)
{
    const char *version = strstr(a, ".so");
    return text_equal(a, b) || (version && strncmp(a, b, (size_t)(version - a) + 3) == 0);
}

static struct log_binary *given_named(const struct log_binaries *binaries, const char *name)
{
    vector_for_each (binary, &binaries->given)
        if (is_same_name((*binary)->name, name))
            return *binary;
    vector_for_each (binary, &binaries->poorer_copies)
        if (is_same_name((*binary)->name, name))
            return *binary;
    return NULL;
}

static struct bytes code_of(const struct log_binary *binary)
{
    return bytes_clip(elf_bytes_at(binary->elf, binary->code_start), 0,
                      binary->code_end - binary->code_start);
}

// A file of debug info alone has the build ID too, but no code to hold the frames to.
static bool is_copy_of(const struct log_binary *copy, const struct log_binary *binary)
{
    if (copy == binary || copy->code_start != binary->code_start || !code_of(copy).size)
        return false;
    return copy->build_id || binary->build_id ? text_equal(copy->build_id, binary->build_id)
                                              : bytes_equal(code_of(copy), code_of(binary));
}

static int richness_of(struct module *module)
{
    return module_dwarf(module) ? 2 : elf_find_section(module->file, ".symtab") != NULL;
}

// The file itself, unless the user gave a less stripped one of its build, under whatever name.
static struct log_binary *richest_copy(const struct log_binaries *binaries,
                                       struct log_binary *binary)
{
    vector_for_each (given, &binaries->given)
        if ((*given)->was_given && is_copy_of(*given, binary) &&
            richness_of((*given)->module) > richness_of(binary->module))
            binary = *given;
    return binary;
}

static void set_poorer_copies_aside(struct log_binaries *binaries)
{
    binary_list richest = {0};
    vector_for_each (binary, &binaries->given)
        must_push(binaries->arena,
                  richest_copy(binaries, *binary) == *binary ? &richest : &binaries->poorer_copies,
                  *binary);
    binaries->given = richest;
}

static void add_needed_by(struct log_binaries *binaries, const struct elf *elf)
{
    uint64_t names;
    if (!elf_dynamic_value(elf, DT_STRTAB, &names))
        return;
    struct cursor c = cursor_over(elf_segment_bytes(elf, elf_find_segment(elf, PT_DYNAMIC)));
    for (int tries = 0; cursor_left(&c) && tries < MAX_NEEDED;) {
        bool is_needed = cursor_uint(&c, elf->word_size) == DT_NEEDED;
        const char *name = bytes_string(elf_bytes_at(elf, names), cursor_uint(&c, elf->word_size));
        tries += is_needed;
        struct log_binary *library = is_needed && name && !given_named(binaries, name)
                                         ? search_folders(binaries, name)
                                         : NULL;
        if (library && library->elf->machine == elf->machine)
            must_push(binaries->arena, &binaries->given, library);
    }
}

void binaries_add_needed(struct log_binaries *binaries)
{
    for (size_t i = 0; i < binaries->given.count && binaries->given.items[i]->was_given; i++)
        add_needed_by(binaries, binaries->given.items[i]->elf);
    set_poorer_copies_aside(binaries);
}

static void keep_text(struct arena *arena, struct map *texts, uint64_t key, const char *text)
{
    if (!text || texts->count >= MAX_NAMES || text_equal(map_get(texts, key), text))
        return;
    char *copy = must(arena_strdup(arena, text));
    must(map_put(arena, texts, key, copy));
}

void binaries_learn(struct log_binaries *binaries, const char *path, const char *build_id)
{
    uint64_t key = hash_text(HASH_START, path_base_name(path));
    keep_text(binaries->arena, &binaries->paths, key, strchr(path, '/') ? path : NULL);
    keep_text(binaries->arena, &binaries->build_ids, key, build_id);
}

void binaries_forget_build_ids(struct log_binaries *binaries)
{
    for (size_t i = 0; i < binaries->build_ids.capacity; i++)
        binaries->build_ids.slots[i].value = NULL;
    binaries->build_ids.count = 0;
}

bool binaries_vouch_for(const struct log_binaries *binaries, const struct log_binary *binary,
                        const char *name)
{
    uint64_t key = hash_text(HASH_START, name ? path_base_name(name) : binary->name);
    return binary->build_id && text_equal(map_get(&binaries->build_ids, key), binary->build_id);
}

// Android's libc.so has nothing in common with this machine's.
static bool is_androids(const char *path)
{
    static const char *const folders[] = {"/apex/", "/system/", "/vendor/", "/data/app/", NULL};
    return text_starts_with_any(path, folders);
}

static struct log_lookup search(struct log_binaries *binaries, const char *name,
                                const char *build_id)
{
    const char *base = path_base_name(name);
    vector_for_each (binary, &binaries->given)
        if (build_id && text_equal((*binary)->build_id, build_id))
            return (struct log_lookup){.binary = *binary};
    struct log_binary *given = given_named(binaries, base),
                      *binary = given && given->was_given ? given : NULL;
    const char *path =
        strchr(name, '/') ? name : map_get(&binaries->paths, hash_text(HASH_START, base));
    if (!binary && path)
        binary = open_binary(binaries, path, NULL);
    if (!binary && is_androids(name))
        binary = open_binary(binaries, base, NULL);
    else if (!binary)
        binary = given ? given : search_folders(binaries, base);
    if (!binary)
        return (struct log_lookup){
            .complaint = arena_printf(
                binaries->arena, "no names for %s, which is not here: give it with --exe", name)};
    if (build_id && !text_equal(binary->build_id, build_id))
        return (struct log_lookup){
            .complaint = arena_printf(binaries->arena,
                                      "no names from %s: the log is from another build, with ID %s",
                                      binary->elf->path, build_id),
            .is_other_build = true};
    return (struct log_lookup){.binary = richest_copy(binaries, binary)};
}

struct log_lookup *binaries_find(struct log_binaries *binaries, const char *name,
                                 const char *build_id)
{
    static struct log_lookup none;
    if (!build_id)
        build_id = map_get(&binaries->build_ids, hash_text(HASH_START, path_base_name(name)));
    uint64_t key = hash_text(hash_text(HASH_START, name), build_id ? build_id : "");
    struct log_lookup *lookup = map_get(&binaries->by_name, key);
    if (!lookup && binaries->by_name.count < MAX_NAMES) {
        lookup = must(arena_new(binaries->arena, struct log_lookup));
        *lookup = search(binaries, name, build_id);
        must(map_put(binaries->arena, &binaries->by_name, key, lookup));
    }
    return lookup ? lookup : &none;
}

static bool exists(struct log_binaries *binaries, const char *path)
{
    static bool answers[] = {false, true};
    uint64_t key = hash_text(HASH_START, path);
    bool *answer = map_get(&binaries->existing, key);
    if (answer)
        return *answer;
    answer = &answers[access(path, F_OK) == 0];
    if (binaries->existing.count < MAX_NAMES)
        must(map_put(binaries->arena, &binaries->existing, key, answer));
    return *answer;
}

const char *binaries_path_ending(struct log_binaries *binaries, const char *text,
                                 const char *last_word)
{
    static const char *const path_starts[] = {"/", "./", "../", NULL};
    const char *last = text + strlen(text) - strlen(last_word), *likely = last_word;
    for (const char *at = text; at < last; at++) {
        if (at > text && !strchr(" >\"'`", at[-1])) {
            likely = at[0] == ':' && at[1] == ' ' ? last_word : likely; // "./script: app"
            continue;
        }
        bool is_path = text_starts_with_any(at, path_starts);
        const struct log_binary *given = given_named(binaries, at);
        if ((given && text_equal(given->name, at)) || (is_path && exists(binaries, at)))
            return at;
        likely = is_path ? at : likely;
    }
    bool starts_path =
        text_starts_with_any(last_word, path_starts) && (last == text || last[-1] == ' ');
    return starts_path ? last_word : likely;
}

static bool is_code(const struct log_binary *binary, uint64_t address)
{
    return address >= binary->code_start && address < binary->code_end;
}

bool binary_follows_call(const struct log_binary *binary, uint64_t address, struct call *out)
{
    uint64_t size = min_u64(LONGEST_CALL, address - binary->code_start);
    struct bytes code = bytes_clip(elf_bytes_at(binary->elf, address - size), 0, size);
    return is_code(binary, address - 1) && code.size == size &&
           binary->arch->ends_with_call(code, address, out) &&
           (!out->direct || is_code(binary, zero_extend(out->target, binary->elf->word_size)));
}

bool binary_is_signal_return(const struct log_binary *binary, uint64_t address)
{
    return is_code(binary, address) &&
           arch_trampoline_in(binary->arch, elf_bytes_at(binary->elf, address));
}

bool binary_may_be_in_trace(const struct log_binary *binary, uint64_t address)
{
    struct call call;
    uint64_t next = address + (binary->arch->link_register == NO_REGISTER ? 1 : 4 - address % 4);
    return binary_follows_call(binary, address, &call) ||
           binary_follows_call(binary, next, &call) || binary_is_signal_return(binary, address) ||
           binary_is_signal_return(binary, next);
}
