#include "tool/target/bundle/record_memory.h"

#include "engine/base/map.h"
#include "tool/support/must.h"

enum { RANGE_LIMIT = 1 << 16 }; // of each table; no budget reaches so far

struct recorder {
    struct memory memory;
    struct memory *source;
    const struct snapshot *snapshot;
    struct arena *arena;
    struct map seen; // the pages that were asked for singly
    struct memory_record *record;
};

static void note(struct recorder *r, range_table *table, uint64_t start, uint64_t end)
{
    struct range *last = table->count ? &table->items[table->count - 1] : NULL;
    if (last && start >= last->start && start <= last->end)
        last->end = max_u64(last->end, end);
    else if (table->count < RANGE_LIMIT)
        must(range_table_add(r->arena, table, start, end, 0));
}

static bool is_new(struct recorder *r, uint64_t key)
{
    if (map_get(&r->seen, key))
        return false;
    must(r->seen.count >= 2 * RANGE_LIMIT || map_put(r->arena, &r->seen, key, r));
    return true;
}

static size_t read_and_note(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct recorder *r = CONTAINER_OF(self, struct recorder, memory);
    const struct mapping *mapping = snapshot_mapping_at(r->snapshot, address);
    bool is_sweep = size > PAGE && mapping && mapping->access & MAY_WRITE;
    if (is_sweep && r->record->swept_size > SWEEP_LIMIT)
        return 0;
    size_t got = r->source->read(r->source, address, out, size);
    r->record->swept_size += is_sweep ? got : 0;
    uint64_t start = align_down(address, PAGE), end = align_up(address + got, PAGE);
    if (got && is_sweep)
        note(r, &r->record->swept, start, end);
    else if (got && (end - start > PAGE || is_new(r, start)))
        note(r, r->record->swept.count ? &r->record->read_later : &r->record->read, start, end);
    uint64_t missing = align_down(address + got, PAGE);
    if (got < size && snapshot_mapping_at(r->snapshot, missing) && is_new(r, missing + 1) &&
        !snapshot_left_out(r->snapshot, address + got))
        note(r, &r->record->unreadable, missing, missing + PAGE);
    return got;
}

bool record_memory(struct arena *arena, struct snapshot *snapshot, examiner *examine,
                   const struct examine_options *options, struct memory_record *out,
                   struct error *err)
{
    SCRATCH_ARENA(scratch);
    *out = (struct memory_record){0};
    struct recorder recorder = {.memory.read = read_and_note,
                                .source = snapshot->memory,
                                .snapshot = snapshot,
                                .arena = arena,
                                .record = out};
    struct examine_options full = *options;
    full.full = true; // the most that can be asked of the core
    snapshot->memory = &recorder.memory;
    const struct report_process *process = examine(&scratch, snapshot, &full, err);
    snapshot->memory = recorder.source;
    if (!process)
        return false;
    vector_for_each (module, &process->modules)
        if (module->symbols)
            must(range_table_add(arena, &out->used_modules, module->base, module->base + 1, 0));
    return must(range_table_seal(&out->used_modules));
}
