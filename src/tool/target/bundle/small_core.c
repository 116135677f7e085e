#include "tool/target/bundle/small_core.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/unwind/space.h"
#include "tool/support/must.h"
#include "tool/target/bundle/record_memory.h"
#include "tool/target/dump/core_of_process.h"
#include "tool/target/dump/link_map.h"
#include "tool/target/dump/live.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };
static const struct page_budget essential_budget = {.stored = 64 * MIB, .read = 128 * MIB},
                                sweep_budget = {.stored = 16 * MIB, .read = SWEEP_LIMIT},
                                after_sweep_budget = {.stored = 256 * KIB, .read = 1 * MIB},
                                deleted_code_budget = {.stored = 16 * MIB, .read = 64 * MIB},
                                data_budget = {.stored = 1536 * KIB, .read = 16 * MIB},
                                pointer_budget = {.stored = 1 * MIB, .read = 4 * MIB};
enum {
    FIRST_STACK_LIMIT = 16 * MIB,
    OTHER_STACK_LIMIT = 1 * MIB,
    TLS_LIMIT = 64 * KIB,
    FAIR_DATA = 256 * KIB, // of each module, before any gets more
    ARRAY_HEAD = 16 * KIB, // of each larger variable, likewise
    LINK_MAP_SIZE = 1280,  // glibc's, with the private part that libthread_db reads
    OBJECT_HEAD = 16,      // what malloc keeps before a block
    OBJECT_SIZE = 256,     // taken to lie behind a pointer
    ROOT_LIMIT = 256 * KIB,
    TARGET_LIMIT = 1 << 15,
};

typedef VECTOR(uint64_t) address_list;

struct page_chooser {
    struct arena *scratch;
    struct core_pages *pages;
    const struct snapshot *snapshot;
    struct space *space;
    struct memory_record record;
    struct page_budget budget;
    range_table data;    // the modules' writable segments, the program's first
    range_table globals; // the same, without the bulk of their large arrays
    struct map followed; // pointers
};

static bool keep(struct page_chooser *c, uint64_t start, uint64_t end)
{
    return core_pages_add(c->pages, start, end, &c->budget);
}

static bool keep_all(struct page_chooser *c, const range_table *ranges)
{
    vector_for_each (range, ranges)
        if (!keep(c, range->start, range->end))
            return false;
    return true;
}

// No further than the mapping that `address` lies in.
static bool keep_around(struct page_chooser *c, uint64_t address, uint64_t below, uint64_t above)
{
    const struct mapping *mapping = snapshot_mapping_at(c->snapshot, address);
    return !mapping || keep(c, address - min_u64(below, address - mapping->start),
                            address + min_u64(above, mapping->end - address));
}

// A thread that has overflowed its stack, or is on a signal stack, points elsewhere. Its own stack
// is then in use from the lowest page that the unwinder read.
static void keep_abandoned_stack(struct page_chooser *c, const struct thread_state *thread,
                                 uint64_t limit)
{
    uint64_t top = thread->id == c->snapshot->pid ? snapshot_auxv(c->snapshot, AT_RANDOM)
                                                  : thread->thread_pointer;
    const struct mapping *own = snapshot_mapping_at(c->snapshot, top);
    if (!own ||
        own == snapshot_mapping_at(c->snapshot, thread->registers.value[c->space->arch->sp]))
        return;
    uint64_t lowest = top;
    vector_for_each (range, &c->record.read)
        if (range->end > own->start && range->start < lowest && top - range->start <= limit)
            lowest = max_u64(range->start, own->start);
    keep_around(c, top, top - lowest, PAGE);
}

static void keep_stack(struct page_chooser *c, const struct thread_state *thread, uint64_t limit)
{
    struct live_stack stack = live_stack_of(c->snapshot, thread);
    keep(c, stack.start, stack.start + min_u64(stack.end - stack.start, limit));
    keep_abandoned_stack(c, thread, limit);
}

// Thread-local variables lie on one side of the thread pointer, and libc's record on the other.
static void keep_thread_blocks(struct page_chooser *c, uint64_t tls_size)
{
    enum { RECORD_SIZE = 2560 };
    uint64_t reach = min_u64(tls_size, TLS_LIMIT);
    bool tls_is_below = c->space->arch != &arch_aarch64;
    vector_for_each (thread, &c->snapshot->threads)
        keep_around(c, thread->thread_pointer, tls_is_below ? reach : RECORD_SIZE,
                    tls_is_below ? RECORD_SIZE : reach + OBJECT_HEAD);
}

// One table can be larger than the budget, and must not crowd out the variables that lie beyond it.
// With no symbols, all that is known is where those without an initial value begin.
static void list_globals(struct page_chooser *c, struct module *module, uint64_t start,
                         uint64_t bss, uint64_t end)
{
    range_table bulk = {0};
    const struct elf *file = end - start > FAIR_DATA ? module_file(module) : NULL;
    struct elf_symbols symbols = file ? elf_symbols_of(file, SHT_SYMTAB) : (struct elf_symbols){0};
    if (file && !symbols.count)
        symbols = elf_symbols_of(file, SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        uint64_t at = symbol.address + module->bias;
        if (symbol.size > ARRAY_HEAD && at >= start && at < end && symbol.size <= end - at)
            must(range_table_add(c->scratch, &bulk, at + ARRAY_HEAD, at + symbol.size, 0));
    }
    must_push(c->scratch, &bulk, (struct range){.start = bss, .end = bss});
    must_push(c->scratch, &bulk, (struct range){.start = end, .end = end});
    must(sort_by_key(bulk.items, bulk.count, sizeof *bulk.items));
    vector_for_each (range, &bulk) {
        must(range_table_add(c->scratch, &c->globals, start, range->start, 0));
        start = max_u64(start, range->end);
    }
}

// Keeps what identifies it and lists its data. Returns the size of its thread-local variables.
static uint64_t survey_module(struct page_chooser *c, struct module *module)
{
    const struct elf *layout = module->headers ? module->headers : module->file;
    uint64_t tls_size = 0;
    keep(c, module->start, module->path[0] == '[' ? module->end : module->start + PAGE);
    for (size_t i = 0; layout && i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        uint64_t start = segment->address + module->bias;
        uint64_t end = min_u64(start + segment->memory_size, module->end);
        if (segment->type == PT_TLS)
            tls_size += min_u64(segment->memory_size + segment->alignment, TLS_LIMIT);
        if (start < module->start)
            continue;
        if (segment->type == PT_DYNAMIC)
            keep(c, start, min_u64(end, start + PAGE));
        if (segment->type == PT_LOAD && segment->flags & PF_W) {
            must(range_table_add(c->scratch, &c->data, start, end, 0));
            if (start < end)
                list_globals(c, module, start, start + min_u64(segment->file_size, end - start),
                             end);
            must(range_table_add(c->pages->arena, &c->pages->changed, align_down(start, PAGE), end,
                                 0));
        }
    }
    return tls_size;
}

static void keep_link_map(struct page_chooser *c)
{
    const struct module *program = c->space->program;
    const struct elf *layout = !program ? NULL : program->headers ?: program->file;
    const struct elf_segment *dynamic = layout ? elf_find_segment(layout, PT_DYNAMIC) : NULL;
    if (!dynamic)
        return;
    struct memory *memory = c->snapshot->memory;
    unsigned word = c->space->arch->word_size;
    uint64_t record = link_map_find_record(memory, word, dynamic->address + program->bias);
    link_map_nodes nodes = {0};
    link_map_read(c->scratch, memory, word, record, &nodes);
    keep_around(c, record, 0, OBJECT_SIZE);
    vector_for_each (node, &nodes) {
        const char *name = memory_read_string(memory, c->scratch, node->name, PATH_LIMIT);
        keep_around(c, node->self, 0, LINK_MAP_SIZE);
        keep_around(c, node->name, 0, name ? strlen(name) + OBJECT_HEAD : 0);
    }
}

static void keep_essentials(struct page_chooser *c)
{
    const struct snapshot *snapshot = c->snapshot;
    c->budget = essential_budget;
    keep_stack(c, &snapshot->threads.items[0], FIRST_STACK_LIMIT);
    uint64_t tls_size = c->space->program ? survey_module(c, c->space->program) : 0;
    vector_for_each (module, &c->space->modules)
        tls_size += *module == c->space->program ? 0 : survey_module(c, *module);
    keep_link_map(c);
    keep_all(c, &c->record.read);
    for (size_t i = 1; i < snapshot->threads.count; i++)
        keep_stack(c, &snapshot->threads.items[i], OTHER_STACK_LIMIT);
    keep_thread_blocks(c, tls_size);
}

// Part of a heap would be large, and still not give the walk's answer. What was read last is what
// the report then went on to describe.
static void keep_sweeps_if_small(struct page_chooser *c)
{
    const range_table *later = &c->record.read_later;
    c->budget = after_sweep_budget;
    for (size_t i = later->count;
         i > 0 && keep(c, later->items[i - 1].start, later->items[i - 1].end);)
        i--;
    size_t before = c->pages->chosen.count;
    c->budget = sweep_budget;
    if (c->record.swept_size > SWEEP_LIMIT || !keep_all(c, &c->record.swept) || !keep_all(c, later))
        core_pages_keep_first(c->pages, before);
}

// A server outlives the upgrade that deletes its files, and then no one else has their code.
static void keep_deleted_code(struct page_chooser *c)
{
    c->budget = deleted_code_budget;
    c->pages->memory = &c->space->memory; // which has a file's own pages too
    vector_for_each (each, &c->space->modules) {
        const struct module *module = *each;
        size_t before = c->pages->chosen.count;
        struct page_budget left = c->budget;
        if (!module->replaced || !range_table_find(&c->record.used_modules, module->start, NULL))
            continue;
        bool fits = true;
        for (size_t i = 0; fits && module->headers && i < module->headers->segment_count; i++) {
            const struct elf_segment *segment = &module->headers->segments[i];
            uint64_t start = segment->address + module->bias;
            if (segment->type == PT_LOAD)
                fits = keep(c, start, min_u64(start + segment->file_size, module->end));
        }
        if (!fits) {
            core_pages_keep_first(c->pages, before);
            c->budget.stored = left.stored;
        }
    }
    c->pages->memory = c->snapshot->memory;
}

static void keep_data(struct page_chooser *c)
{
    c->budget = data_budget;
    vector_for_each (range, &c->globals)
        keep(c, range->start, range->start + min_u64(range->end - range->start, FAIR_DATA));
    keep_all(c, &c->data);
}

// A file that is mapped as data may have been changed in memory, and made read-only afterwards. The
// kernel dumps just those; of a live process it is not known, so none is left to the file.
static void note_changed_files(struct page_chooser *c)
{
    struct memory *memory = c->snapshot->memory;
    vector_for_each (mapping, &c->snapshot->mappings)
        if (mapping_is_file(mapping) && !space_module_at(c->space, mapping->start) &&
            (!c->snapshot->is_saved || memory->read(memory, mapping->start, &(char){0}, 1)))
            must(range_table_add(c->pages->arena, &c->pages->changed, mapping->start, mapping->end,
                                 0));
}

// False once the budget is spent.
static bool follow(struct page_chooser *c, uint64_t pointer, address_list *targets)
{
    const struct mapping *mapping = snapshot_mapping_at(c->snapshot, pointer);
    if (!mapping || map_get(&c->followed, pointer))
        return true;
    bool is_in_module = mapping_is_file(mapping) && space_module_at(c->space, pointer);
    if (!(mapping->access & (is_in_module ? MAY_WRITE : MAY_READ)))
        return true;
    if (targets && c->followed.count < TARGET_LIMIT) {
        must(map_put(c->scratch, &c->followed, pointer, c));
        must_push(c->scratch, targets, pointer);
    }
    return keep_around(c, pointer, OBJECT_HEAD, OBJECT_SIZE);
}

static bool follow_words(struct page_chooser *c, uint64_t start, uint64_t end,
                         address_list *targets)
{
    unsigned word = c->space->arch->word_size;
    struct memory *memory = &c->space->cache.memory;
    uint64_t pointer;
    for (uint64_t at = align_down(start, word); at < end && at - start + word < ROOT_LIMIT;
         at += word)
        if (range_table_find(&c->pages->forbidden, at, NULL) ||
            !memory_read_uint(memory, at, word, &pointer))
            break;
        else if (!follow(c, pointer, targets))
            return false;
    return true;
}

static bool follow_again(struct page_chooser *c, const address_list *targets)
{
    vector_for_each (target, targets)
        if (!follow_words(c, *target, *target + OBJECT_SIZE, NULL))
            return false;
    return true;
}

static bool follow_threads(struct page_chooser *c, size_t first, size_t end)
{
    address_list targets = {0};
    for (size_t i = first; i < end; i++) {
        const struct thread_state *thread = &c->snapshot->threads.items[i];
        struct live_stack stack = live_stack_of(c->snapshot, thread);
        for (unsigned number = 0; number < c->space->arch->register_count; number++)
            follow(c, thread->registers.value[number], &targets);
        follow(c, thread->thread_pointer, &targets);
        if (!follow_words(c, stack.start, stack.end, &targets))
            return false;
    }
    return follow_again(c, &targets);
}

static void follow_data(struct page_chooser *c)
{
    address_list targets = {0};
    vector_for_each (range, &c->globals)
        if (!follow_words(c, range->start, range->end, &targets))
            return;
    follow_again(c, &targets);
}

static void keep_neighbourhood(struct page_chooser *c)
{
    c->budget = pointer_budget;
    if (follow_threads(c, 0, 1) && follow_threads(c, 1, c->snapshot->threads.count))
        follow_data(c);
}

static void choose(struct page_chooser *c, const struct examine_options *options)
{
    c->pages->unreadable = c->record.unreadable;
    c->space = must(
        space_open(c->scratch, c->snapshot,
                   &(struct space_options){.search.root = options->sysroot, .exe = options->exe}));
    keep_essentials(c);
    note_changed_files(c);
    keep_sweeps_if_small(c);
    if (!c->snapshot->is_saved)
        keep_deleted_code(c);
    keep_data(c);
    keep_neighbourhood(c);
}

const struct core_pages *small_core_take(struct arena *arena, struct snapshot *snapshot, int tid,
                                         examiner *examine, const struct examine_options *options)
{
    SCRATCH_ARENA(scratch);
    struct core_pages *pages = must(arena_new(arena, struct core_pages));
    *pages = (struct core_pages){.arena = arena, .snapshot = snapshot, .memory = snapshot->memory};
    struct page_chooser c = {.scratch = &scratch, .pages = pages, .snapshot = snapshot};
    if (tid)
        pages->forbidden = core_undumpable_ranges(arena, tid);
    struct error err;
    bool is_recorded = record_memory(arena, snapshot, examine, options, &c.record, &err);
    if (is_recorded && snapshot->threads.count)
        choose(&c, options);
    if (!is_recorded || !core_pages_lay_out(pages, &err))
        pages->problem = message_copy(arena, err.cause);
    return pages;
}
