#include "tool/target/symbols/survey.h"

#include "engine/dwarf/lists.h"
#include "tool/support/must.h"
#include "tool/support/parallel.h"
#include "tool/support/reused_arena.h"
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

struct surveyed_unit {
    uint64_t offset;
    owner_table owned;
    enum extent { NOTHING, SOME_ADDRESSES, ALL_ADDRESSES } charted, wanted;
    const struct chart *chart;
    uint64_t chart_offset;
};

// One run through .debug_info.
struct pass {
    struct survey *survey;
    const uint64_t *addresses; // NULL for all
    size_t address_count;
    struct shared_dwarf shared; // its lock also guards the survey
    struct unit_stream stream;
    struct map known; // the units that the survey had before, which needs no lock
};

size_t survey_thread_count(size_t wanted)
{
    return wanted ? min_u64(wanted, MAX_PARALLEL_THREADS)
                  : min_u64(parallel_cpu_count(), USUAL_THREADS);
}

static struct surveyed_unit *add_unit(struct survey *survey, uint64_t offset)
{
    struct arena *arena = survey->module->arena;
    struct surveyed_unit *unit = map_get(&survey->units, offset);
    if (!unit) {
        unit = must(arena_new(arena, struct surveyed_unit));
        unit->offset = offset;
        must(map_put(arena, &survey->units, offset, unit));
        must_push(arena, &survey->unit_list, unit);
    }
    return unit;
}

static struct surveyed_unit *unit_of(const struct survey *survey, const struct owner *owner)
{
    return owner ? map_get(&survey->units, owner->value & ~unlisted) : NULL;
}

static const struct owner *owner_at(const struct survey *survey, uint64_t address)
{
    return owner_of(survey->owners.items, survey->owners.count, address);
}

static void settle_owners(struct survey *survey, const range_table *claims)
{
    struct arena *arena = survey->module->arena;
    survey->owners = owners_from_claims(arena, claims, survey->module->dwarf->code_end);
    vector_for_each (unit, &survey->unit_list)
        (*unit)->owned.count = 0;
    vector_for_each (owner, &survey->owners)
        must_push(arena, &unit_of(survey, owner)->owned, *owner);
}

static void start(struct survey *survey)
{
    if (survey->started)
        return;
    survey->started = true;
    const range_table *listed = dwarf_listed_ranges(survey->module->dwarf);
    vector_for_each (claim, listed)
        add_unit(survey, claim->value & ~unlisted);
    settle_owners(survey, listed);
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

    struct survey *survey = pass->survey;
    pthread_mutex_lock(&pass->shared.lock);
    add_unit(survey, unit->offset);
    vector_for_each (owner, &owned)
        must(range_table_add(survey->module->arena, &survey->claims, owner->start, owner->end,
                             owner->value));
    pthread_mutex_unlock(&pass->shared.lock);
    return owned;
}

static bool lay_out(const struct pass *pass, const owner_table *owned, enum extent extent,
                    struct canvas *canvas)
{
    bool fits = true;
    canvas_clear(canvas);
    vector_for_each (owner, owned) {
        if (extent == ALL_ADDRESSES) {
            fits &= canvas_add(canvas, owner->start, owner->end);
            continue;
        }
        const uint64_t *addresses = pass->addresses;
        size_t i = count_keys_up_to(addresses, pass->address_count, 8, owner->end - 1), end = i;
        while (i > 0 && addresses[i - 1] >= owner->start)
            i--;
        for (; i < end; i++)
            fits &= canvas_add(canvas, addresses[i], addresses[i] + 1);
    }
    return fits;
}

static void keep_chart(struct pass *pass, struct draft *draft, uint64_t offset, enum extent extent)
{
    struct survey *survey = pass->survey;
    struct arena *arena = survey->module->arena;
    pthread_mutex_lock(&pass->shared.lock);
    draft_pool_strings(draft, arena, &survey->strings);
    const struct chart *chart = draft_chart(draft);
    struct surveyed_unit *unit = add_unit(survey, offset);
    unit->charted = extent;
    if (survey->index)
        unit->chart_offset = checked_writer_add(survey->index, chart, chart_size(chart));
    else
        unit->chart = must(arena_copy(arena, chart, chart_size(chart)));
    pthread_mutex_unlock(&pass->shared.lock);
}

static void chart_unit(struct pass *pass, struct draft *draft, struct dwarf_unit *unit)
{
    const struct surveyed_unit *known = map_get(&pass->known, unit->offset);
    owner_table owned = known ? known->owned : claim_unlisted(pass, unit);
    enum extent extent = known ? known->wanted : pass->addresses ? SOME_ADDRESSES : ALL_ADDRESSES;
    if (!lay_out(pass, &owned, extent, &draft->canvas))
        dwarf_damaged(unit->dwarf,
                      PHRASE("dwarf-unit-too-large",
                             "a unit covers over 128 MiB of code, or spans over 4 GiB"));
    if (draft->canvas.cell_count) {
        draft_draw(draft, unit);
        keep_chart(pass, draft, unit->offset, extent);
    }
}

static void do_chore(struct pass *pass, struct dwarf *view, size_t chore)
{
    if (chore > COUNT(side_sections)) { // no chart needs these, but an index keeps checkpoints
        content_run_through(&view->sections[DEBUG_LOCLISTS]);
        content_run_through(&view->sections[DEBUG_LOC]);
        return;
    }
    if (chore > 0) {
        content_load(&view->sections[side_sections[chore - 1]], 0, UINT64_MAX);
        return;
    }
    pthread_mutex_lock(&pass->shared.lock); // the first lookup sorts the symbols
    module_symbol_at(pass->survey->module, 0, &(struct symbol){0});
    pthread_mutex_unlock(&pass->shared.lock);
}

static void *work(void *context)
{
    struct pass *pass = context;
    SCRATCH_ARENA(arena);
    struct reused_arena unit_arena = {0};
    struct dwarf *view = shared_dwarf_open_view(&pass->shared, &arena);
    struct draft draft = {.arena = &arena, .naming = pass->survey->naming, .canvas.arena = &arena};
    struct unit_reader reader = {0};
    for (struct unit_task task; (task = unit_stream_next(&pass->stream, &reader)).kind;) {
        struct dwarf_unit *unit = NULL;
        if (task.kind == TASK_CHORE)
            do_chore(pass, view, task.chore);
        else
            unit = dwarf_unit_over(view, reused_arena_begin(&unit_arena), task.offset, task.bytes);
        if (unit)
            chart_unit(pass, &draft, unit);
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
    size_t count = pass->survey->unit_list.count, wanted = 0;
    struct known_unit *known = must(arena_array(arena, struct known_unit, count));
    for (size_t i = 0; i < count; i++) {
        struct surveyed_unit *unit = pass->survey->unit_list.items[i];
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

static void learn_unlisted(struct survey *survey)
{
    survey->knows_unlisted = true;
    if (!survey->claims.count)
        return;
    vector_for_each (owner, &survey->owners)
        must(range_table_add(survey->module->arena, &survey->claims, owner->start, owner->end,
                             owner->value));
    must(range_table_seal(&survey->claims));
    settle_owners(survey, &survey->claims);
}

static void run(struct pass *pass)
{
    SCRATCH_ARENA(scratch);
    struct survey *survey = pass->survey;
    struct dwarf *dwarf = survey->module->dwarf;
    struct unit_stream *stream = &pass->stream;
    size_t wanted = list_known_units(pass, &scratch);
    bool is_first = !survey->module->read_symbols;
    size_t threads =
        wanted > 1 || stream->wants_unknown || is_first ? survey_thread_count(survey->threads) : 1;
    stream->info = dwarf->sections[DEBUG_INFO];
    stream->chore_count = 1;
    if (!pass->addresses || pass->address_count >= MANY_ADDRESSES) {
        stream->chore_count += COUNT(side_sections) + (survey->index != NULL);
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
    vector_for_each (unit, &survey->unit_list)
        (*unit)->wanted = NOTHING;
    if (stream->wants_unknown)
        learn_unlisted(survey);
}

static enum extent extent_to_chart(const struct surveyed_unit *unit)
{
    uint64_t size = 0;
    vector_for_each (owner, &unit->owned)
        size += owner->end - owner->start;
    return unit->charted == NOTHING || size > LARGEST_KEPT_UNIT ? SOME_ADDRESSES : ALL_ADDRESSES;
}

void survey_addresses(struct survey *survey, const uint64_t *addresses, size_t count)
{
    start(survey);
    struct pass pass = {survey, addresses, count};
    const struct owner *owner = NULL;
    bool any_wanted = false;
    for (size_t i = 0; i < count; i++) {
        if (owner && addresses[i] < owner->end)
            continue;
        struct surveyed_unit *unit = unit_of(survey, owner = owner_at(survey, addresses[i]));
        if (!unit && !survey->knows_unlisted)
            pass.stream.wants_unknown |= dwarf_is_live_code(survey->module->dwarf, addresses[i]);
        if (unit && unit->charted != ALL_ADDRESSES && unit->wanted == NOTHING) {
            unit->wanted = extent_to_chart(unit);
            unit->chart = NULL;
            any_wanted = true;
        }
    }
    if (any_wanted || pass.stream.wants_unknown)
        run(&pass);
}

void survey_everything(struct survey *survey)
{
    start(survey);
    vector_for_each (unit, &survey->unit_list)
        (*unit)->wanted = (*unit)->owned.count ? ALL_ADDRESSES : NOTHING;
    run(&(struct pass){.survey = survey, .stream.wants_unknown = !survey->knows_unlisted});
}

const struct chart *survey_chart_at(const struct survey *survey, uint64_t address)
{
    const struct surveyed_unit *unit = unit_of(survey, owner_at(survey, address));
    return unit ? unit->chart : NULL;
}

uint64_t survey_chart_offset(const struct survey *survey, const struct owner *owner)
{
    return unit_of(survey, owner)->chart_offset;
}
