/* Deletes units: files, blocks, statements and the elements of lists. */
#include "tool/commands/reduce/passes/passes.h"

#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/diagnostics.h"
#include "tool/commands/reduce/text/needs.h"
#include "tool/support/must.h"

#include <math.h>

enum { EXPECTED_CAUSES = 4, MAX_ENTRY_STATEMENTS = 10, MAX_BLAMED = 24 };

struct unit_puzzle {
    struct puzzle puzzle;
    struct file_tree tree;
    struct outline outline;
    struct imports imports;
    struct names names;
    struct map files_by_name;  // to their units
    bool imports_follow_files; // one stays for just as long as both its files do
};

static struct file_tree build(struct puzzle *puzzle, struct arena *arena, const bool *gone)
{
    const struct unit_puzzle *self = CONTAINER_OF(puzzle, struct unit_puzzle, puzzle);
    bool *all = must(arena_copy(arena, gone, puzzle->count));
    vector_for_each (import, &self->imports.all) {
        if (import->binds)
            continue;
        bool target_is_gone = gone[self->outline.file_units[import->target]];
        all[import->unit] = target_is_gone || (!self->imports_follow_files && gone[import->unit]);
    }
    return outline_prune(arena, &self->outline, all);
}

static void blame_word(const struct unit_puzzle *self, struct bytes word, bool *blamed)
{
    const struct unit *file = map_get(&self->files_by_name, word_key(word));
    if (file)
        blamed[file - self->outline.units.items] = true;
    const struct name *name = names_lookup(&self->names, word_key(word));
    if (name && name->count <= MAX_BLAMED)
        for (const struct definition *one = name->all; one; one = one->next)
            blamed[one->unit] = true;
}

static void blame_from_output(struct puzzle *puzzle, const char *output, bool *blamed)
{
    SCRATCH_ARENA(arena);
    quoted_words words = words_complained_of(&arena, output);
    vector_for_each (word, &words)
        blame_word(CONTAINER_OF(puzzle, struct unit_puzzle, puzzle), *word, blamed);
}

static void read_project(struct arena *arena, struct reduction *reduction, struct unit_puzzle *self)
{
    self->tree = file_tree_copy(arena, &reduction_best(reduction)->tree);
    self->outline = outline_read(arena, &self->tree);
    self->imports = imports_find(arena, &self->outline);
    self->names = names_find(arena, &self->outline);
    struct needs needs = needs_find(arena, &self->names, &self->imports);
    self->puzzle = (struct puzzle){
        .count = needs.node_count,
        .odds = must(arena_array(arena, double, needs.node_count + 1)),
        .needs = needs.edges,
        .may_grow = true,
        .build = build,
    };
}

static void pin_files(struct unit_puzzle *self)
{
    for (uint32_t file = 0; file < self->tree.count; file++)
        if (file_must_stay(&self->tree.items[file]))
            self->puzzle.odds[self->outline.file_units[file]] = INFINITY;
}

void delete_units(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct unit_puzzle self = {.imports_follow_files = true};
    read_project(&arena, reduction, &self);
    size_t count = self.outline.units.count;
    for (uint32_t unit = 0; unit < count; unit++)
        self.puzzle.odds[unit] = fmin(0.5, (double)EXPECTED_CAUSES / count);
    vector_for_each (import, &self.imports.all)
        if (!import->binds)
            self.puzzle.odds[import->unit] = 0;
    pin_files(&self);
    for (uint32_t file = 0; file < self.tree.count; file++)
        must(map_put(&arena, &self.files_by_name, word_key(module_name(self.tree.items[file].path)),
                     &self.outline.units.items[self.outline.file_units[file]]));
    self.puzzle.min_chance = MIN_CHANCE_QUICK;
    self.puzzle.blame_from_output = blame_from_output;
    search_solve(reduction, &self.puzzle);
}

// A program that is run needs all the code that it passes through, until the statement that calls
// that code goes. So the few statements at the top are worth trying before anything else.
void delete_entry_statements(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct unit_puzzle self = {.imports_follow_files = true};
    if (reduction_best(reduction)->tree.count == 1)
        return;
    read_project(&arena, reduction, &self);
    const struct unit *units = self.outline.units.items;
    size_t statements = 0;
    for (uint32_t u = 0; u < self.outline.units.count; u++) {
        bool is_statement = self.tree.items[units[u].file].named && units[u].role != UNIT_FILE &&
                            units[units[u].parent].role == UNIT_FILE && !units[u].is_import;
        self.puzzle.odds[u] = is_statement ? 0.5 : INFINITY;
        statements += is_statement;
    }
    self.puzzle.needs = (need_list){0};
    self.puzzle.min_chance = MIN_CHANCE_QUICK;
    if (statements <= MAX_ENTRY_STATEMENTS)
        search_solve(reduction, &self.puzzle);
}

static struct file_tree build_stubbed(struct puzzle *puzzle, struct arena *arena,
                                      const bool *stubbed)
{
    const struct outline *outline = &CONTAINER_OF(puzzle, struct unit_puzzle, puzzle)->outline;
    bool *gone = must(arena_array(arena, bool, outline->units.count + 1));
    for (uint32_t u = 0; u < outline->units.count; u++) {
        uint32_t parent = outline->units.items[u].parent;
        gone[u] = parent != NONE && stubbed[parent];
    }
    return outline_prune(arena, outline, gone);
}

// Half a body seldom compiles, but a stub does, and it needs nothing that the body did.
void stub_functions(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct unit_puzzle self = {0};
    bool has_stubs = false;
    vector_for_each (file, &reduction_best(reduction)->tree)
        has_stubs |= language_of(file)->stub != NULL;
    if (!has_stubs)
        return;
    read_project(&arena, reduction, &self);
    struct unit *units = self.outline.units.items;
    size_t functions = 0;
    for (uint32_t u = 0; u < self.outline.units.count; u++) {
        const char *stub = unit_source(&self.outline, u)->language->stub;
        bool has_body =
            stub && self.names.shapes[u] == SHAPE_FUNCTION && units[u].last_child != NONE;
        if (has_body)
            units[units[u].last_child].stand_in = stub;
        self.puzzle.odds[u] = has_body ? 0 : INFINITY;
        functions += has_body;
    }
    for (uint32_t u = 0; u < self.outline.units.count; u++)
        self.puzzle.odds[u] += fmin(0.5, EXPECTED_CAUSES / (functions + 1.0));
    self.puzzle.count = self.outline.units.count;
    self.puzzle.needs = (need_list){0};
    self.puzzle.min_chance = MIN_CHANCE_QUICK;
    self.puzzle.build = build_stubbed;
    search_solve(reduction, &self.puzzle);
}

// Marks the units that something outside them needs, for themselves or for a descendant.
static bool *find_needed(struct arena *arena, const struct unit_puzzle *self)
{
    const struct unit *units = self->outline.units.items;
    size_t count = self->outline.units.count;
    bool *needed = must(arena_array(arena, bool, count + 1));
    vector_for_each (need, &self->puzzle.needs)
        if (need->caution == NEED_FIRM)
            for (uint32_t u = need->needed;
                 u < count && (need->user < u || need->user >= units[u].after); u = units[u].parent)
                needed[u] = true;
    return needed;
}

void delete_units_singly(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct unit_puzzle self = {0};
    read_project(&arena, reduction, &self);
    const bool *needed = find_needed(&arena, &self);
    // The largest go first, and those that seem to be needed last.
    for (uint32_t u = 0; u < self.outline.units.count; u++) {
        const struct unit *unit = &self.outline.units.items[u];
        self.puzzle.odds[u] = (needed[u] ? 12 : 2) + 4 / sqrt(unit->end - unit->first + 1);
    }
    pin_files(&self);
    self.puzzle.needs = (need_list){0};
    self.puzzle.min_chance = MIN_CHANCE_THOROUGH;
    self.puzzle.may_grow = false;
    search_solve(reduction, &self.puzzle);
}
