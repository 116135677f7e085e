/* The passes that treat files as wholes. */
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/language.h"
#include "tool/support/must.h"

#include <elf.h>

struct file_puzzle {
    struct puzzle puzzle;
    struct file_tree tree;
    VECTOR(uint32_t) files; // for each thing
};

static struct file_tree build_without(struct puzzle *puzzle, struct arena *arena, const bool *gone)
{
    const struct file_puzzle *self = CONTAINER_OF(puzzle, struct file_puzzle, puzzle);
    struct file_tree tree = {0};
    for (uint32_t i = 0, thing = 0; i < self->tree.count; i++) {
        bool is_thing = thing < self->files.count && self->files.items[thing] == i;
        if (!is_thing || !gone[thing++])
            file_tree_add(arena, &tree, &self->tree.items[i]);
    }
    return tree;
}

typedef bool file_filter(struct oracle *oracle, const struct tree_file *file);

// `expected` is how many of the chosen files the crash is thought to need.
static void drop_files(struct reduction *reduction, file_filter *is_chosen, double expected,
                       double min_chance)
{
    SCRATCH_ARENA(arena);
    struct file_puzzle self = {.tree = file_tree_copy(&arena, &reduction_best(reduction)->tree)};
    for (uint32_t i = 0; i < self.tree.count; i++)
        if (is_chosen(reduction->oracle, &self.tree.items[i]))
            must_push(&arena, &self.files, i);
    self.puzzle = (struct puzzle){
        .count = self.files.count,
        .odds = even_odds(&arena, self.files.count, expected),
        .min_chance = min_chance,
        .build = build_without,
    };
    search_solve(reduction, &self.puzzle);
}

// Nothing tells when a link is followed, or a folder is looked for.
static bool is_unopened(struct oracle *oracle, const struct tree_file *file)
{
    return !file_must_stay(file) && file->kind != FILE_LINK && file->kind != FILE_FOLDER &&
           !oracle->was_opened(oracle, file->path);
}

void drop_unopened_files(struct reduction *reduction)
{
    if (reduction->oracle->was_opened)
        drop_files(reduction, is_unopened, 0.2, MIN_CHANCE_QUICK);
}

static bool may_be_built(struct oracle *oracle, const struct tree_file *file)
{
    struct bytes magic = bytes_clip(file->content, 0, SELFMAG);
    return file->kind == FILE_BINARY && !file->kept &&
           (bytes_equal(magic, bytes_of_text(ELFMAG)) || text_ends_with(file->path, ".a"));
}

void drop_built_files(struct reduction *reduction)
{
    reduction->is_rebuilding = true;
    drop_files(reduction, may_be_built, 0.1, MIN_CHANCE_THOROUGH);
    reduction->is_rebuilding = false;
}

static struct file_tree build_whole(struct puzzle *puzzle, struct arena *arena, const bool *gone)
{
    return CONTAINER_OF(puzzle, struct file_puzzle, puzzle)->tree;
}

bool try_tree(struct reduction *reduction, const struct file_tree *tree, double odds)
{
    bool is_kept = false;
    struct file_puzzle self = {
        .puzzle = {.count = 1,
                   .odds = &odds,
                   .min_chance = MIN_CHANCE_QUICK,
                   .may_grow = true,
                   .gone = &is_kept,
                   .build = build_whole},
        .tree = *tree,
    };
    search_solve(reduction, &self.puzzle);
    return is_kept;
}

void disassemble_bitcode(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct oracle *oracle = reduction->oracle;
    struct file_tree best = file_tree_copy(&arena, &reduction_best(reduction)->tree), text;
    if (oracle->disassemble && oracle->disassemble(oracle, &arena, &best, &text))
        try_tree(reduction, &text, 0.1);
}
