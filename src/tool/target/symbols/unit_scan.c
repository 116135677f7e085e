#include "tool/target/symbols/unit_scan.h"

#include "engine/dwarf/lists.h"
#include "tool/support/must.h"
#include "tool/support/parallel.h"
#include "tool/support/reused_arena.h"
#include "tool/target/symbols/midway.h"
#include "tool/target/symbols/shared_dwarf.h"
#include "tool/target/symbols/unit_stream.h"

enum {
    USUAL_THREADS = 4, // more would only wait for the one that inflates
    MANY_ADDRESSES = 1000,
    LARGEST_KEPT_UNIT = 16 << 20, // in bytes of code
};
static const uint64_t unlisted = UINT64_C(1) << 63;

// What many addresses need nearly all of, largest first.
static const enum dwarf_section side_sections[] = {
    DEBUG_STR, DEBUG_LINE, DEBUG_RNGLISTS, DEBUG_RANGES, DEBUG_ABBREV,
};

struct scanned_unit {
    uint64_t offset;
    owner_table owned;
    enum extent { NOTHING, SOME_ADDRESSES, ALL_ADDRESSES } covered, wanted;
    const struct address_table *table;
    uint64_t table_offset;
};

// One run through .debug_info.
struct pass {
    struct unit_scan *scan;
    const uint64_t *addresses; // NULL for all
    size_t address_count;
    bool code_may_be_merged;
    struct shared_dwarf shared; // its lock also guards the scan
    struct unit_stream stream;
    struct map known; // the units that the scan had before, which needs no lock
};

size_t unit_scan_thread_count(size_t wanted)
{
    return wanted ? min_u64(wanted, MAX_PARALLEL_THREADS)
                  : min_u64(parallel_cpu_count(), USUAL_THREADS);
}

static struct scanned_unit *add_unit(struct unit_scan *scan, uint64_t offset)
{
    struct arena *arena = scan->module->arena;
    struct scanned_unit *unit = map_get(&scan->units, offset);
    if (!unit) {
        unit = must(arena_new(arena, struct scanned_unit));
        unit->offset = offset;
        must(map_put(arena, &scan->units, offset, unit));
        must_push(arena, &scan->unit_list, unit);
    }
    return unit;
}

static struct scanned_unit *unit_of(const struct unit_scan *scan, const struct owner *owner)
{
    return owner ? map_get(&scan->units, owner->value & ~unlisted) : NULL;
}

static const struct owner *owner_at(const struct unit_scan *scan, uint64_t address)
{
    return owner_of(scan->owners.items, scan->owners.count, address);
}

static void settle_owners(struct unit_scan *scan, const range_table *claims)
{
    struct arena *arena = scan->module->arena;
    scan->owners = owners_from_claims(arena, claims, scan->module->dwarf->code_end);
    vector_for_each (unit, &scan->unit_list)
        (*unit)->owned.count = 0;
    vector_for_each (owner, &scan->owners)
        must_push(arena, &unit_of(scan, owner)->owned, *owner);
}

static void start(struct unit_scan *scan)
{
    if (scan->started)
        return;
    scan->started = true;
    const range_table *listed = dwarf_listed_ranges(scan->module->dwarf);
    vector_for_each (claim, listed)
        add_unit(scan, claim->value & ~unlisted);
    settle_owners(scan, listed);
    if (!scan->index) // which needs every checkpoint
        midway_offer(scan->module->dwarf);
}

// Clang lists no unit in .debug_aranges, so there each unit's root tells what it covers.
static owner_table claim_unlisted(struct pass *pass, struct dwarf_unit *unit)
{
    range_table claims = {0};
    for (struct range_list list = die_ranges(die_root(unit)); range_list_next(&list);)
        must(range_table_add(unit->arena, &claims, list.start, list.end, unit->offset | unlisted));
    if (!claims.count)
        return (owner_table){0};
    must(range_table_seal(&claims));
    owner_table owned = owners_from_claims(unit->arena, &claims, unit->dwarf->code_end);

    struct unit_scan *scan = pass->scan;
    pthread_mutex_lock(&pass->shared.lock);
    add_unit(scan, unit->offset);
    vector_for_each (owner, &owned)
        must(range_table_add(scan->module->arena, &scan->claims, owner->start, owner->end,
                             owner->value));
    pthread_mutex_unlock(&pass->shared.lock);
    return owned;
}

static bool lay_out(const struct pass *pass, const owner_table *owned, enum extent extent,
                    struct address_map *map)
{
    bool fits = true;
    address_map_clear(map);
    vector_for_each (owner, owned) {
        if (extent == ALL_ADDRESSES) {
            fits &= address_map_add(map, owner->start, owner->end);
            continue;
        }
        const uint64_t *addresses = pass->addresses;
        size_t i = count_keys_up_to(addresses, pass->address_count, 8, owner->end - 1), end = i;
        while (i > 0 && addresses[i - 1] >= owner->start)
            i--;
        for (; i < end; i++)
            fits &= address_map_add(map, addresses[i], addresses[i] + 1);
    }
    return fits;
}

static void keep_table(struct pass *pass, struct table_builder *builder, uint64_t offset,
                       enum extent extent)
{
    struct unit_scan *scan = pass->scan;
    struct arena *arena = scan->module->arena;
    pthread_mutex_lock(&pass->shared.lock);
    table_builder_pool_strings(builder, arena, &scan->strings);
    const struct address_table *table = table_builder_finish(builder);
    struct scanned_unit *unit = add_unit(scan, offset);
    unit->covered = extent;
    const struct dwarf *source = builder->unit->dwarf, *package = scan->module->dwarf->package;
    scan->has_read_dwo_files |= source->is_split && !(package && package->elf == source->elf);
    if (scan->index)
        unit->table_offset = checked_writer_add(scan->index, table, address_table_size(table));
    else
        unit->table = must(arena_copy(arena, table, address_table_size(table)));
    pthread_mutex_unlock(&pass->shared.lock);
}

static void read_unit(struct pass *pass, struct table_builder *builder, struct dwarf_unit *unit)
{
    const struct scanned_unit *known = map_get(&pass->known, unit->offset);
    owner_table owned = known ? known->owned : claim_unlisted(pass, unit);
    enum extent extent = known ? known->wanted : pass->addresses ? SOME_ADDRESSES : ALL_ADDRESSES;
    if (!lay_out(pass, &owned, extent, &builder->map))
        dwarf_damaged(unit->dwarf,
                      PHRASE("dwarf-unit-too-large",
                             "a unit covers over 128 MiB of code, or spans over 4 GiB"));
    if (builder->map.cell_count) {
        table_builder_read(builder, unit);
        keep_table(pass, builder, unit->offset, extent);
    }
}

static void run_side_task(struct pass *pass, struct dwarf *view, size_t side_task)
{
    if (side_task > COUNT(side_sections)) { // no table needs these, but an index keeps checkpoints
        content_run_through(&view->sections[DEBUG_LOCLISTS]);
        content_run_through(&view->sections[DEBUG_LOC]);
        return;
    }
    if (side_task > 0) {
        content_load(&view->sections[side_sections[side_task - 1]], 0, UINT64_MAX);
        return;
    }
    if (!pass->scan->sorts_symbols)
        return;
    pthread_mutex_lock(&pass->shared.lock); // the first lookup sorts them
    module_symbol_at(pass->scan->module, 0, &(struct symbol){0});
    pthread_mutex_unlock(&pass->shared.lock);
}

static void *work(void *context)
{
    struct pass *pass = context;
    SCRATCH_ARENA(arena);
    struct reused_arena unit_arena = {0};
    struct dwarf *view = shared_dwarf_open_view(&pass->shared, &arena);
    struct table_builder builder = {.arena = &arena,
                                    .naming = pass->scan->naming,
                                    .code_may_be_merged = pass->code_may_be_merged,
                                    .map.arena = &arena};
    struct unit_reader reader = {0};
    for (struct unit_task task; (task = unit_stream_next(&pass->stream, &reader)).kind;) {
        struct dwarf_unit *unit = NULL;
        if (task.kind == TASK_SIDE)
            run_side_task(pass, view, task.side_task);
        else
            unit = dwarf_unit_over(view, reused_arena_begin(&unit_arena), task.offset, task.bytes);
        if (unit)
            read_unit(pass, &builder, unit);
        if (view->missing_file) // its name may lie in the unit's bytes
            view->missing_file = arena_strdup(&arena, view->missing_file);
    }
    shared_dwarf_close_view(&pass->shared, view);
    reused_arena_release(&unit_arena);
    return NULL;
}

// Returns how many units are wanted.
static size_t list_known_units(struct pass *pass, struct arena *arena)
{
    size_t count = pass->scan->unit_list.count, wanted = 0;
    struct known_unit *known = must(arena_array(arena, struct known_unit, count));
    for (size_t i = 0; i < count; i++) {
        struct scanned_unit *unit = pass->scan->unit_list.items[i];
        known[i] = (struct known_unit){unit->offset, unit->wanted != NOTHING};
        if (known[i].wanted)
            must(map_put(arena, &pass->known, unit->offset, unit));
        wanted += known[i].wanted;
    }
    must(sort_by_key(known, count, sizeof *known));
    pass->stream.known = known;
    pass->stream.known_count = count;
    return wanted;
}

static void learn_unlisted(struct unit_scan *scan)
{
    scan->knows_unlisted = true;
    if (!scan->claims.count)
        return;
    vector_for_each (owner, &scan->owners)
        must(range_table_add(scan->module->arena, &scan->claims, owner->start, owner->end,
                             owner->value));
    must(range_table_seal(&scan->claims));
    settle_owners(scan, &scan->claims);
}

static void run(struct pass *pass)
{
    SCRATCH_ARENA(scratch);
    struct unit_scan *scan = pass->scan;
    struct dwarf *dwarf = scan->module->dwarf;
    struct unit_stream *stream = &pass->stream;
    size_t wanted = list_known_units(pass, &scratch);
    bool is_first = scan->sorts_symbols && !scan->module->read_symbols;
    pass->code_may_be_merged = module_code_merging(scan->module) != MERGING_NONE;
    size_t threads =
        wanted > 1 || stream->wants_unknown || is_first ? unit_scan_thread_count(scan->threads) : 1;
    stream->info = dwarf->sections[DEBUG_INFO];
    stream->side_task_count = 1;
    if (!pass->addresses || pass->address_count >= MANY_ADDRESSES) {
        stream->side_task_count += COUNT(side_sections) + (scan->index != NULL);
        for (size_t i = 0; i < COUNT(side_sections); i++)
            content_expect_all(&dwarf->sections[side_sections[i]]);
    }

    shared_dwarf_begin(&pass->shared, dwarf);
    unit_stream_start(stream, &scratch, threads);
    parallel_run(threads, work, pass);
    unit_stream_end(stream);
    shared_dwarf_end(&pass->shared);

    if (stream->damaged)
        dwarf_damaged(dwarf,
                      PHRASE("dwarf-unit-cut", "a unit is cut short, or cannot be inflated"));
    vector_for_each (unit, &scan->unit_list)
        (*unit)->wanted = NOTHING;
    if (stream->wants_unknown)
        learn_unlisted(scan);
}

static enum extent extent_to_read(const struct scanned_unit *unit)
{
    uint64_t size = 0;
    vector_for_each (owner, &unit->owned)
        size += owner->end - owner->start;
    return unit->covered == NOTHING || size > LARGEST_KEPT_UNIT ? SOME_ADDRESSES : ALL_ADDRESSES;
}

void unit_scan_addresses(struct unit_scan *scan, const uint64_t *addresses, size_t count)
{
    start(scan);
    struct pass pass = {.scan = scan, .addresses = addresses, .address_count = count};
    const struct owner *owner = NULL;
    bool any_wanted = false;
    for (size_t i = 0; i < count; i++) {
        if (owner && addresses[i] < owner->end)
            continue;
        struct scanned_unit *unit = unit_of(scan, owner = owner_at(scan, addresses[i]));
        if (!unit && !scan->knows_unlisted)
            pass.stream.wants_unknown |= dwarf_is_live_code(scan->module->dwarf, addresses[i]);
        if (unit && unit->covered != ALL_ADDRESSES && unit->wanted == NOTHING) {
            unit->wanted = extent_to_read(unit);
            unit->table = NULL;
            any_wanted = true;
        }
    }
    if (any_wanted || pass.stream.wants_unknown)
        run(&pass);
}

void unit_scan_everything(struct unit_scan *scan)
{
    start(scan);
    vector_for_each (unit, &scan->unit_list)
        (*unit)->wanted = (*unit)->owned.count ? ALL_ADDRESSES : NOTHING;
    run(&(struct pass){.scan = scan, .stream.wants_unknown = !scan->knows_unlisted});
}

const struct address_table *unit_scan_table_at(const struct unit_scan *scan, uint64_t address)
{
    const struct scanned_unit *unit = unit_of(scan, owner_at(scan, address));
    return unit ? unit->table : NULL;
}

uint64_t unit_scan_table_offset(const struct unit_scan *scan, const struct owner *owner)
{
    return unit_of(scan, owner)->table_offset;
}
