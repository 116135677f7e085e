#include "tool/target/loader/code_map.h"

#include "engine/base/text.h"
#include "engine/dwarf/cfi.h"
#include "tool/support/must.h"

enum { BATCH_SIZE = 256 << 10, PIECE_ALIGNMENT = 16, INDEX_LIMIT = 1 << 20 };

typedef VECTOR(struct code_function) code_functions;

// A run of stretches of code, and the functions that one worker found in them.
struct function_batch {
    size_t first, end;
    code_functions found;
};

struct code_sweep {
    struct code_map *map;
    code_functions stretches;
    VECTOR(struct function_batch) batches;
    size_t next_batch, finished_workers;
};

struct code_worker {
    const struct code_map *map;
    struct arena arena;
    struct isa_sweeper *sweeper;
    VECTOR(struct code_link) links;
};

static void add_symbol_bounds(struct arena *arena, const struct elf *elf, uint32_t type,
                              range_table *bounds)
{
    struct elf_symbols symbols = elf_symbols_of(elf, type);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF)
            must(range_table_add(arena, bounds, symbol.address, symbol.address + symbol.size, 0));
    }
}

// The value of each is its offset in the file.
static range_table executable_ranges(struct arena *arena, const struct elf *elf)
{
    range_table ranges = {0};
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->flags & SHF_EXECINSTR)
            must(range_table_add(arena, &ranges, section->address,
                                 section->address + elf_section_bytes(elf, section).size,
                                 section->offset));
    }
    for (size_t i = 0, from_sections = ranges.count; i < elf->segment_count && !from_sections;
         i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            must(range_table_add(arena, &ranges, segment->address,
                                 segment->address + elf_segment_bytes(elf, segment).size,
                                 segment->offset));
    }
    must(range_table_seal(&ranges));
    return ranges;
}

// Covers the executable bytes, each once, with functions and the gaps between them.
static code_functions find_stretches(struct arena *arena, const struct elf *elf,
                                     bool only_unwindable)
{
    struct cfi_table unwind = cfi_eh_frame(arena, elf);
    range_table bounds = *cfi_functions(&unwind), ranges = executable_ranges(arena, elf);
    if (!only_unwindable)
        add_symbol_bounds(
            arena, elf, bounds.count || elf_find_section(elf, ".symtab") ? SHT_SYMTAB : SHT_DYNSYM,
            &bounds);
    must(range_table_seal(&bounds));

    code_functions stretches = {0};
    uint64_t at = 0, budget = elf->bytes.size; // which ranges that share their bytes would exceed
    size_t next = 0;
    vector_for_each (range, &ranges) {
        if (range->end - range->start > budget)
            break;
        budget -= range->end - range->start;
        for (at = max_u64(at, range->start); at < range->end;) {
            while (next < bounds.count && bounds.items[next].start < at)
                next++;
            bool bounded = next < bounds.count && bounds.items[next].start == at;
            uint64_t end = next == bounds.count ? range->end
                           : bounded            ? bounds.items[next].end
                                                : bounds.items[next].start;
            end = min_u64(end, range->end);
            struct bytes code = bytes_clip(elf->bytes, range->value + at - range->start, end - at);
            if (bounded || !only_unwindable)
                must_push(arena, &stretches,
                          (struct code_function){.start = at, .code = code, .bounded = bounded});
            at = end;
        }
    }
    return stretches;
}

struct code_link code_link_of(const struct code_map *map, const struct code_function *function,
                              const struct isa_instruction *in)
{
    static const uint8_t by_access[] = {
        [ACCESS_READ] = LINK_READ, [ACCESS_WRITE] = LINK_WRITE, [ACCESS_ADDRESS] = LINK_ADDRESS};
    if (in->target)
        return in->target - function->start < function->code.size
                   ? (struct code_link){0}
                   : (struct code_link){in->target, LINK_CALL};
    if (in->constant && map->binary->elf->type == ET_EXEC &&
        (in->memory ? in->constant < map->writable_start : in->constant < map->writable_end) &&
        in->constant >= map->lowest_address)
        return (struct code_link){in->constant, LINK_ADDRESS};
    if (in->memory)
        return (struct code_link){in->memory, in->flow == FLOW_NEXT ? by_access[in->access]
                                                                    : LINK_CALL_THROUGH};
    return (struct code_link){0, in->traits & TRAIT_CPUID ? LINK_CPUID : LINK_NONE};
}

// Reads a function, or the first piece of a gap, and cuts its `code` to what was read.
static void read_function(struct code_worker *worker, struct code_function *function)
{
    struct code_function read = *function;
    bool has_ended = false;
    size_t offset = 0;
    if (!read.bounded) // where a piece ends is not known yet, so every jump may leave it
        read.code.size = 0;
    worker->links.count = 0;
    for (struct isa_instruction in; offset < function->code.size; offset += in.length) {
        struct bytes rest = {function->code.data + offset, function->code.size - offset};
        isa_sweep(worker->sweeper, rest, read.start + offset, &in);
        if (!read.bounded && !(in.traits & TRAIT_PADDING)) {
            if (has_ended && (read.start + offset) % PIECE_ALIGNMENT == 0)
                break;
            has_ended = in.flow == FLOW_RETURN || in.flow == FLOW_JUMP || in.flow == FLOW_TRAP;
        }
        if (read.traits & TRAIT_NONSENSE) // the sweep has lost its step
            in.needs &= ~ISA_UNKNOWN;
        read.lone_use = in.needs ? !read.needs : read.lone_use;
        read.needs |= in.needs;
        read.traits |= in.traits;
        read.returns |= in.flow == FLOW_RETURN || (in.flow == FLOW_JUMP && !in.target);
        struct code_link link = code_link_of(worker->map, &read, &in);
        if (link.kind != LINK_NONE) {
            read.returns |= link.kind == LINK_CALL && in.flow != FLOW_CALL;
            must_push(&worker->arena, &worker->links, link);
        }
    }
    read.code.size = offset;
    read.link_count = (uint32_t)worker->links.count;
    if (read.link_count)
        read.links = must(
            arena_copy(&worker->arena, worker->links.items, read.link_count * sizeof *read.links));
    *function = read;
}

static bool is_mere_padding(const struct code_function *piece)
{
    return !piece->bounded && piece->traits == TRAIT_PADDING && !piece->link_count &&
           !piece->needs && !piece->returns;
}

static void *work(void *argument)
{
    struct code_sweep *sweep = argument;
    struct code_worker worker = {.map = sweep->map};
    worker.sweeper = isa_sweeper_new(&worker.arena, sweep->map->binary->elf->word_size);
    for (size_t taken; (taken = __atomic_fetch_add(&sweep->next_batch, 1, __ATOMIC_RELAXED)) <
                       sweep->batches.count;) {
        struct function_batch *batch = &sweep->batches.items[taken];
        for (size_t i = batch->first; i < batch->end; i++) {
            for (struct code_function rest = sweep->stretches.items[i]; rest.code.size;) {
                struct code_function function = rest;
                read_function(&worker, &function);
                if (!is_mere_padding(&function))
                    must_push(&worker.arena, &batch->found, function);
                rest.start += function.code.size;
                rest.code = bytes_clip(rest.code, function.code.size, UINT64_MAX);
            }
        }
    }
    size_t number = __atomic_fetch_add(&sweep->finished_workers, 1, __ATOMIC_RELAXED);
    sweep->map->worker_arenas[number] = worker.arena;
    if (number == 0)
        sweep->map->sweeper = worker.sweeper;
    return NULL;
}

static void sweep_in_parallel(struct code_map *map, struct code_sweep *sweep, size_t jobs)
{
    for (size_t i = 0; i < sweep->stretches.count;) {
        struct function_batch batch = {.first = i};
        for (size_t size = 0; i < sweep->stretches.count && size < BATCH_SIZE; i++)
            size += sweep->stretches.items[i].code.size;
        batch.end = i;
        must_push(&map->arena, &sweep->batches, batch);
    }
    parallel_run(min_u64(jobs, sweep->batches.count / 2), work, sweep);
}

// Data among the code begins as a new instruction does only now and then, so where most of the
// pieces that cannot be read do not, those that do are data too.
static void discount_data(struct code_map *map)
{
    size_t unreadable = 0, unknown = 0;
    vector_for_each (piece, &map->functions) {
        unreadable += !piece->bounded && piece->traits & TRAIT_NONSENSE;
        unknown += !piece->bounded && piece->needs & ISA_UNKNOWN;
    }
    if (!unknown || unknown * 2 > unreadable)
        return;
    vector_for_each (piece, &map->functions)
        piece->needs &= piece->bounded ? UINT64_MAX : ~ISA_UNKNOWN;
}

void code_map_build(struct code_map *map, const struct elf_binary *binary, size_t jobs,
                    bool only_unwindable)
{
    const struct elf *elf = binary->elf;
    *map = (struct code_map){.binary = binary};
    elf_load_extent(elf, &map->lowest_address, &map->writable_end);
    map->writable_start = map->writable_end;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD && elf->segments[i].flags & PF_W)
            map->writable_start = min_u64(map->writable_start, elf->segments[i].address);

    SCRATCH_ARENA(scratch);
    struct code_sweep sweep = {map, find_stretches(&scratch, elf, only_unwindable)};
    sweep_in_parallel(map, &sweep, jobs);
    vector_for_each (batch, &sweep.batches)
        vector_for_each (function, &batch->found)
            must_push(&map->arena, &map->functions, *function);
    discount_data(map);
}

void code_map_release(struct code_map *map)
{
    for (size_t i = 0; i < COUNT(map->worker_arenas); i++)
        arena_release(&map->worker_arenas[i]);
    arena_release(&map->arena);
}

static uint64_t block_of(const struct code_map *map, uint64_t address)
{
    return (address - map->functions.items[0].start) >> map->index_shift;
}

static uint64_t last_address(const struct code_function *function)
{
    return function->start + function->code.size - 1;
}

static void index_slots(struct code_map *map)
{
    const struct elf *elf = map->binary->elf;
    map->got_start = elf->section_count ? UINT64_MAX : 0;
    map->got_end = elf->section_count ? 0 : UINT64_MAX;
    for (size_t i = 0; i < elf->section_count; i++) {
        if (text_starts_with(elf->sections[i].name, ".got")) {
            map->got_start = min_u64(map->got_start, elf->sections[i].address);
            map->got_end = max_u64(map->got_end, elf->sections[i].address + elf->sections[i].size);
        }
    }
    struct relocations all = binary_relocations(map->binary, false);
    for (struct relocation one; relocations_next(&all, &one);) {
        if (one.address >= map->got_start && one.address < map->got_end) {
            void *kept = must(arena_copy(&map->arena, &one, sizeof one));
            must(map_put(&map->arena, &map->slots, one.address, kept));
        }
    }
}

void code_map_index(struct code_map *map)
{
    index_slots(map);
    if (!map->functions.count)
        return;
    uint64_t last = last_address(&map->functions.items[map->functions.count - 1]);
    for (map->index_shift = 8; block_of(map, last) >= INDEX_LIMIT;)
        map->index_shift++;
    map->index = must(arena_array(&map->arena, uint32_t, block_of(map, last) + 2));
    size_t block = 0;
    for (size_t i = 0; i < map->functions.count; i++)
        while (block <= block_of(map, last_address(&map->functions.items[i])))
            map->index[block++] = (uint32_t)i;
    map->index[block] = (uint32_t)map->functions.count - 1;
}

const struct code_function *code_map_find(const struct code_map *map, uint64_t address)
{
    const struct code_function *all = map->functions.items;
    if (!map->index || address < all[0].start ||
        address > last_address(&all[map->functions.count - 1]))
        return NULL;
    const uint32_t *near = &map->index[block_of(map, address)];
    size_t count = count_keys_up_to(all + near[0], near[1] - near[0] + 1, sizeof *all, address);
    const struct code_function *function = count ? &all[near[0] + count - 1] : NULL;
    return function && address <= last_address(function) ? function : NULL;
}

static struct link_end end_at(const struct code_map *map, uint64_t address)
{
    const struct code_function *function = code_map_find(map, address);
    if (!function)
        return (struct link_end){.variable = address};
    return (struct link_end){function->start == address || !function->bounded ? function : NULL};
}

static struct link_end end_through(const struct code_map *map, uint64_t slot)
{
    const struct elf *elf = map->binary->elf;
    const struct relocation *relocation = map_get(&map->slots, slot);
    if (relocation && relocation->symbol) {
        struct symbol symbol = elf_symbol_at(&map->binary->symbols, relocation->symbol);
        return symbol.section == SHN_UNDEF ? (struct link_end){.import = symbol.name}
                                           : end_at(map, symbol.address);
    }
    if (relocation)
        return end_at(map, relocation->addend);
    if (!elf->section_count)
        return (struct link_end){.variable = slot};
    struct cursor in_place = cursor_over(elf_bytes_at(elf, slot));
    return end_at(map, cursor_uint(&in_place, elf->word_size));
}

// The slot that a stub of the PLT jumps through, or 0.
static uint64_t slot_of_stub(const struct code_map *map, const struct code_function *use,
                             uint64_t address)
{
    for (int i = 0; i < 3; i++) { // it may follow endbr64, and mold's number for the slot
        struct bytes code = bytes_clip(use->code, address - use->start, UINT64_MAX);
        struct isa_instruction in = {.flow = FLOW_TRAP};
        if (code.size)
            isa_sweep(map->sweeper, code, address, &in);
        if (in.flow != FLOW_NEXT)
            return in.flow == FLOW_JUMP ? in.memory : 0;
        address += in.length;
    }
    return 0;
}

struct link_end code_map_follow(const struct code_map *map, struct code_link link)
{
    uint64_t address = link.address;
    if (link.kind == LINK_NONE || link.kind == LINK_CPUID)
        return (struct link_end){0};
    if (link.kind == LINK_ADDRESS)
        return end_at(map, address);
    if (link.kind == LINK_CALL) {
        const struct code_function *callee = code_map_find(map, address);
        bool whole =
            !callee || (callee->bounded && callee->start == address && callee->code.size % 8);
        if (whole || !(address = slot_of_stub(map, callee, address)))
            return (struct link_end){callee};
    }
    bool in_got = address >= map->got_start && address < map->got_end && link.kind != LINK_WRITE;
    return in_got ? end_through(map, address) : (struct link_end){.variable = address};
}

function_list code_map_pointed_at(struct arena *arena, const struct code_map *map)
{
    const struct elf *elf = map->binary->elf;
    function_list functions = {0};
    uint64_t budget = elf->bytes.size;
    for (size_t i = 0; i < elf->segment_count; i++) {
        struct bytes bytes = bytes_clip(elf_segment_bytes(elf, &elf->segments[i]), 0, budget);
        if (elf->segments[i].type != PT_LOAD)
            continue;
        budget -= bytes.size;
        for (struct cursor c = cursor_at(bytes, -elf->segments[i].address % elf->word_size);
             cursor_left(&c);) {
            uint64_t word = cursor_uint(&c, elf->word_size);
            const struct code_function *function = code_map_find(map, word);
            if (function && function->start == word)
                must_push(arena, &functions, function);
        }
    }
    return functions;
}
