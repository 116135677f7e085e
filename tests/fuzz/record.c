// usage: inquest-record CORE
// Makes a full report on a core, and prints all that it looked at, a line of words for each.
// recording.py turns that into a seed which needs neither the core nor the runtime's files.
#include "engine/base/file.h"
#include "engine/unwind/space.h"
#include "fuzz/wrapper.h"
#include "tool/explain/examine.h"
#include "tool/target/dump/core.h"
#include "tool/target/managed/mono/accessor.h"

#include <stdio.h>

static size_t (*read_core)(struct memory *self, uint64_t address, void *out, size_t size);
static size_t (*read_space)(struct memory *self, uint64_t address, void *out, size_t size);

static void print_hex(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        printf("%02x", ((const uint8_t *)bytes)[i]);
}

static size_t note_read(const char *source, uint64_t address, const void *bytes, size_t size)
{
    if (size) {
        printf("%s %lu ", source, address);
        print_hex(bytes, size);
        puts("");
    }
    return size;
}

static size_t read_core_aloud(struct memory *self, uint64_t address, void *out, size_t size)
{
    return note_read("core", address, out, read_core(self, address, out, size));
}

static size_t read_space_aloud(struct memory *self, uint64_t address, void *out, size_t size)
{
    return note_read("space", address, out, read_space(self, address, out, size));
}

static size_t read_uncached(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct memory *source = CONTAINER_OF(self, struct page_cache, memory)->source;
    return source->read(source, address, out, size);
}

WRAPPER(bool, page_cache_init, struct page_cache *cache, struct arena *arena, struct memory *source)
{
    *cache = (struct page_cache){.memory.read = read_uncached, .source = source};
    return true;
}

WRAPPER(struct space *, space_open, struct arena *arena, const struct snapshot *snapshot,
        const struct space_options *options)
{
    struct space *space = real_space_open(arena, snapshot, options);
    read_space = space->memory.read;
    space->memory.read = read_space_aloud;
    return space;
}

static void note_symbol(const struct module *module, const struct symbol *symbol)
{
    printf("symbol %s %lu %lu %u %s\n", module->path,
           symbol->address - (symbol->type == STT_TLS ? 0 : module->bias), symbol->size,
           symbol->type, symbol->name);
}

WRAPPER(bool, module_symbol_at, struct module *module, uint64_t address, struct symbol *out)
{
    bool found = real_module_symbol_at(module, address, out);
    if (found)
        note_symbol(module, out);
    return found;
}

WRAPPER(bool, module_symbol_named, struct module *module, const char *name, struct symbol *out)
{
    bool found = real_module_symbol_named(module, name, out);
    if (found)
        note_symbol(module, out);
    return found;
}

WRAPPER(uint64_t, module_own_symbol, struct module *module, uint32_t table, const char *name)
{
    wrapped_module_symbol_named(module, name, &(struct symbol){0});
    return real_module_own_symbol(module, table, name);
}

static void print_rule(const struct cfi_rule *rule)
{
    printf(" %u:%u:", rule->number, rule->kind);
    if (rule->kind == RULE_AT_EXPRESSION || rule->kind == RULE_IS_EXPRESSION)
        print_hex(rule->expression, rule->expression_size);
    else
        printf("%ld", rule->offset);
}

WRAPPER(bool, module_cfi_row, struct module *module, uint64_t address, struct cfi_row *out,
        uint64_t *bias)
{
    if (!real_module_cfi_row(module, address, out, bias))
        return false;
    wrapped_module_symbol_at(module, address, &(struct symbol){0}); // a stand-in has no DWARF
    printf("row %s %lu", module->path, address - module->bias);
    print_rule(&out->cfa);
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        if (out->registers[i].kind != RULE_UNSTATED)
            print_rule(&out->registers[i]);
    puts("");
    return true;
}

WRAPPER(bool, file_map_stamped, struct arena *arena, const char *root, const char *path,
        struct bytes *out, struct file_stamp *stamp, struct error *err)
{
    bool found = real_file_map_stamped(arena, root, path, out, stamp, err);
    if (found)
        printf("file %s\n", path);
    return found;
}

static void print_snapshot(const struct snapshot *snapshot)
{
    const struct fault *fault = &snapshot->fault;
    printf("process %u %u %d %d %d %lu\nauxv ", snapshot->arch->elf_machine,
           snapshot->arch->word_size, snapshot->pid, fault->signal, fault->code,
           fault->has_address ? fault->address : (uint64_t)fault->sender_pid);
    print_hex(snapshot->auxv.data, snapshot->auxv.size);
    puts("");
    vector_for_each (mapping, &snapshot->mappings)
        printf("mapping %lu %lu %lu %u %s\n", mapping->start, mapping->end, mapping->file_offset,
               mapping->access, mapping->path ? mapping->path : "");
    vector_for_each (thread, &snapshot->threads) {
        printf("thread %d %lu %lu ", thread->id, thread->thread_pointer,
               thread->in_system_call ? thread->system_call : UINT64_MAX);
        print_hex(thread->registers.value, snapshot->arch->register_count * sizeof(uint64_t));
        print_hex(thread->vectors, thread->vectors ? sizeof *thread->vectors : 0);
        puts("");
    }
}

int main(int argc, char **argv)
{
    enum { THREAD_LIMIT = 2 };
    SCRATCH_ARENA(arena);
    struct error err = {.cause =
                            PHRASE("record-usage", "usage: inquest-record CORE [EXPRESSION]...")};
    struct core_input input;
    struct snapshot *snapshot = argc >= 2 && core_input_open(&arena, argv[1], &input, &err)
                                    ? core_read(&arena, &input, NULL, &err)
                                    : NULL;
    if (snapshot) {
        snapshot->threads.count = min_u64(snapshot->threads.count, THREAD_LIMIT);
        print_snapshot(snapshot);
        read_core = snapshot->memory->read;
        snapshot->memory->read = read_core_aloud;
        struct examine_options options = {.full = true, .no_cache = true};
        options.print.expressions = (text_list){(const char **)argv + 2, (size_t)argc - 2};
        if (examine(&arena, snapshot, &options, &err))
            return 0;
    }
    fprintf(stderr, "%s\n", message_text(&arena, err.cause));
    return 1;
}
