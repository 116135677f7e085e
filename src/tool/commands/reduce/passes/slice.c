/* Cuts C and C++ down to what the crash reaches, without breaking it on the way.
 *
 * A compiler that must accept a megabyte of headers rejects nearly any part of them that is chosen
 * blindly. So this works from the crash outwards, in two kinds of step. A sweep deletes all that
 * the roots do not reach by name; whatever the crash turns out to need among that becomes a root.
 * A cut tries the nearest things that a program stays valid without: function bodies, statements,
 * overloads. What only they reached goes with them. */
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/diagnostics.h"
#include "tool/commands/reduce/text/reach.h"
#include "tool/support/must.h"

#include <math.h>

static const double MISSED_BY_SWEEP = 0.05, LAST_IS_ROOT = 0.2, NEEDED_IN_A_CUT = 1.5,
                    KNOWN_ROOT_ODDS = 3;

enum { SWEEPS_FROM_THE_END = 2 };

enum cuts { CUT_NOTHING, CUT_CODE, CUT_DECLARATIONS };

struct slicer {
    struct puzzle puzzle;
    struct arena *arena;
    struct reduction *reduction;
    enum cuts cuts;
    size_t steps_back, sweeps;
    struct file_tree tree;
    struct outline outline;
    struct reach reach;
    bool *gone, *roots;
    bool *untried;           // cuts
    VECTOR(uint32_t) things; // the nodes of the present puzzle
};

static bool may_go_on(const struct slicer *self)
{
    return reduction_may_run(self->reduction) && self->reduction->steps_back == self->steps_back;
}

static bool *copy_marks(struct arena *arena, const struct slicer *self, const bool *marks)
{
    return must(arena_copy(arena, marks, self->reach.count + 1));
}

static bool *unreached(struct arena *arena, const struct slicer *self, const bool *roots,
                       const bool *gone)
{
    bool *marks = reach_from(arena, &self->reach, roots, gone, NULL);
    for (uint32_t node = 0; node < self->reach.count; node++)
        marks[node] = !marks[node];
    return marks;
}

static struct file_tree build_swept(struct puzzle *puzzle, struct arena *arena, const bool *gone)
{
    const struct slicer *self = CONTAINER_OF(puzzle, struct slicer, puzzle);
    bool *roots = copy_marks(arena, self, self->roots);
    for (uint32_t i = 0; i < puzzle->count; i++)
        roots[self->things.items[i]] = !gone[i];
    return reach_prune(arena, &self->reach, unreached(arena, self, roots, self->gone));
}

// All that is gone once these things are.
static bool *after_cuts(struct arena *arena, const struct slicer *self, const bool *gone)
{
    bool *all = copy_marks(arena, self, self->gone);
    for (uint32_t i = 0; i < self->things.count; i++)
        all[self->things.items[i]] = gone[i];
    reach_spread(&self->reach, all);
    return all;
}

static struct file_tree build_bare_cut(struct puzzle *puzzle, struct arena *arena, const bool *gone)
{
    const struct slicer *self = CONTAINER_OF(puzzle, struct slicer, puzzle);
    return reach_prune(arena, &self->reach, after_cuts(arena, self, gone));
}

static struct file_tree build_cut(struct puzzle *puzzle, struct arena *arena, const bool *gone)
{
    const struct slicer *self = CONTAINER_OF(puzzle, struct slicer, puzzle);
    const bool *all = after_cuts(arena, self, gone);
    return reach_prune(arena, &self->reach, unreached(arena, self, self->roots, all));
}

static void blame_from_output(struct puzzle *puzzle, const char *output, bool *blamed)
{
    const struct slicer *self = CONTAINER_OF(puzzle, struct slicer, puzzle);
    SCRATCH_ARENA(arena);
    quoted_words words = words_complained_of(&arena, output);
    vector_for_each (word, &words)
        for (uint32_t i = 0; i < puzzle->count; i++)
            blamed[i] |= reach_node_is_named(&self->reach, self->things.items[i], *word);
}

// Knows a node again in a later tree, by its own words.
static uint64_t node_key(const struct slicer *self, uint32_t node, const char *role)
{
    uint32_t unit = reach_unit(&self->reach, node);
    const struct source *source = unit_source(&self->outline, unit);
    uint32_t name = self->reach.declarations[unit].name;
    uint64_t key = hash_text(HASH_START + (node != unit), role);
    for_each_own_token(i, &self->outline, unit)
    {
        struct bytes text = token_text(source, i);
        if (name == NONE || i == name)
            key = hash_bytes(key, text.data, text.size);
    }
    return key;
}

static const bool *solve(struct slicer *self, struct arena *arena, struct puzzle puzzle)
{
    self->puzzle = puzzle;
    self->puzzle.count = self->things.count;
    self->puzzle.min_chance = MIN_CHANCE_QUICK;
    self->puzzle.blame_from_output = blame_from_output;
    self->puzzle.gone = must(arena_array(arena, bool, self->things.count + 1));
    search_solve(self->reduction, &self->puzzle);
    return self->puzzle.gone;
}

// What a user wrote, and so what the crash starts from, follows all the headers. But where root
// after root has only led to another, the crash may be anywhere.
static double *root_odds(struct arena *arena, const struct slicer *self)
{
    double *odds = even_odds(arena, self->things.count,
                             self->sweeps < SWEEPS_FROM_THE_END ? MISSED_BY_SWEEP : 1);
    double place = 1;
    for (size_t i = self->things.count; i-- > 0;) {
        uint32_t node = self->things.items[i];
        if (self->sweeps < SWEEPS_FROM_THE_END && !self->reach.nodes[node].is_code &&
            self->reach.declarations[node].kind != DECLARES_NAMESPACE)
            odds[i] += LAST_IS_ROOT / pow(place++, 1.5);
        if (reach_node_is_named(&self->reach, node, bytes_of_text("main")))
            odds[i] += KNOWN_ROOT_ODDS;
        if (map_get(&self->reduction->failed_edits, node_key(self, node, "root")))
            odds[i] += self->cuts == CUT_NOTHING ? INFINITY : KNOWN_ROOT_ODDS;
    }
    return odds;
}

static void sweep(struct slicer *self)
{
    SCRATCH_ARENA(arena);
    const bool *reached = reach_from(&arena, &self->reach, self->roots, self->gone, NULL);
    self->things.count = 0;
    for (uint32_t u = 0; u < self->outline.units.count; u++) {
        const struct reach_node *node = &self->reach.nodes[u];
        if (!reached[u] && !self->gone[u] && !(node->is_code && node->rule == REACH_WITH_PARENT))
            must_push(self->arena, &self->things, u);
    }
    const bool *gone =
        solve(self, &arena, (struct puzzle){.odds = root_odds(&arena, self), .build = build_swept});
    self->sweeps++;
    for (uint32_t i = 0; i < self->things.count && may_go_on(self); i++) {
        uint32_t node = self->things.items[i];
        if (gone[i])
            continue;
        self->roots[node] = true;
        must(map_put(&self->reduction->arena, &self->reduction->failed_edits,
                     node_key(self, node, "root"), self->reduction));
    }
    memcpy(self->gone, unreached(&arena, self, self->roots, self->gone), self->reach.count);
}

// One of a set of overloads is needed; a member that is alone in its class probably is.
static double *cut_odds(struct arena *arena, const struct slicer *self)
{
    double *odds = even_odds(arena, self->things.count, NEEDED_IN_A_CUT);
    uint32_t *sizes = must(arena_array(arena, uint32_t, self->reach.symbol_count + 1));
    vector_for_each (node, &self->things)
        if (self->reach.nodes[*node].set != NONE)
            sizes[self->reach.nodes[*node].set]++;
    for (size_t i = 0; i < self->things.count; i++) {
        const struct reach_node *node = &self->reach.nodes[self->things.items[i]];
        if (!node->is_code)
            odds[i] = fmax(odds[i], node->set == NONE ? 0.15 : 0.7 / sizes[node->set]);
    }
    return odds;
}

// False if no cut is left to try.
static bool cut_nearest(struct slicer *self)
{
    SCRATCH_ARENA(arena);
    const bool *reached = reach_from(&arena, &self->reach, self->roots, self->gone, self->untried);
    self->things.count = 0;
    for (uint32_t u = 0; u < self->outline.units.count; u++)
        for (uint32_t node = u; node < self->reach.count; node += self->outline.units.count)
            if (reached[node] && self->untried[node])
                must_push(self->arena, &self->things, node);
    const bool *gone =
        solve(self, &arena, (struct puzzle){.odds = cut_odds(&arena, self), .build = build_cut});
    vector_for_each (node, &self->things)
        self->untried[*node] = false;
    self->gone = unreached(self->arena, self, self->roots, after_cuts(&arena, self, gone));
    return self->things.count > 0;
}

// A root may only have led to what the compiler crashes on as it parses. Then its body can go, so
// long as what it reached stays for the next sweep to choose from. Returns whether any has gone.
static bool cut_bodies_of_roots(struct slicer *self)
{
    SCRATCH_ARENA(arena);
    self->things.count = 0;
    for (uint32_t u = 0; u < self->outline.units.count; u++) {
        uint32_t body = reach_body(&self->reach, u);
        if (self->roots[u] && self->untried[body] && !self->gone[body])
            must_push(self->arena, &self->things, body);
    }
    double *odds = even_odds(&arena, self->things.count, self->things.count);
    const bool *gone = solve(self, &arena, (struct puzzle){.odds = odds, .build = build_bare_cut});
    vector_for_each (node, &self->things)
        self->untried[*node] = false;
    self->gone = after_cuts(self->arena, self, gone);
    return memchr(gone, true, self->things.count) != NULL;
}

static bool is_cut(const struct slicer *self, uint32_t index, enum cuts cuts)
{
    const struct reach_node *node = &self->reach.nodes[index];
    if (node->rule == REACH_ALWAYS || node->declared_by != NONE || cuts == CUT_NOTHING)
        return false;
    if (node->is_code)
        return cuts == CUT_CODE && node->rule == REACH_WITH_PARENT;
    const struct declaration *declaration = &self->reach.declarations[index];
    bool is_label =
        token_is_in(unit_source(&self->outline, index), declaration->start, " public protected ");
    return (node->is_optional || node->rule == REACH_WITH_PARENT) && !is_label &&
           declaration->kind != DECLARES_NAMESPACE && cuts == CUT_DECLARATIONS;
}

static void slice(struct reduction *reduction, enum cuts cuts)
{
    SCRATCH_ARENA(arena);
    if (!tree_has_c(&reduction_best(reduction)->tree))
        return;
    struct slicer self = {
        .arena = &arena,
        .reduction = reduction,
        .cuts = cuts,
        .steps_back = reduction->steps_back,
        .tree = file_tree_copy(&arena, &reduction_best(reduction)->tree),
    };
    self.outline = outline_read(&arena, &self.tree);
    self.reach = reach_read(&arena, &self.outline);
    self.gone = must(arena_array(&arena, bool, self.reach.count + 1));
    self.roots = copy_marks(&arena, &self, self.gone);
    self.untried = copy_marks(&arena, &self, self.gone);
    for (uint32_t node = 0; node < self.reach.count; node++)
        self.untried[node] = is_cut(&self, node, cuts);
    do
        sweep(&self);
    while (may_go_on(&self) && cut_bodies_of_roots(&self) && may_go_on(&self));
    while (may_go_on(&self) && cut_nearest(&self)) {
    }
}

void sweep_declarations(struct reduction *reduction)
{
    slice(reduction, CUT_NOTHING);
}

void slice_code(struct reduction *reduction)
{
    slice(reduction, CUT_CODE);
}

void slice_declarations(struct reduction *reduction)
{
    slice(reduction, CUT_DECLARATIONS);
}
