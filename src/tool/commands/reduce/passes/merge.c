/* Puts imported files in the place of their imports. */
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/writer.h"
#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/imports.h"
#include "tool/support/must.h"

#include <math.h>

struct merge_puzzle {
    struct puzzle puzzle; // its things are the files
    struct file_tree tree;
    struct outline outline;
    struct imports imports;
};

struct merger {
    const struct merge_puzzle *self;
    const bool *merged;
    bool *written;
    struct writer out;
    unsigned depth;
};

// A whole statement that names one file. Rust's `use` only abbreviates; its `mod` imports.
static bool can_merge(const struct merge_puzzle *self, const struct import *import)
{
    const struct imports *imports = &self->imports;
    const struct tree_file *target = &self->tree.items[import->target];
    bool is_last_of_unit =
        import + 1 == imports->all.items + imports->all.count || import[1].unit != import->unit;
    const struct unit *unit = &self->outline.units.items[import->unit];
    return is_last_of_unit && unit->is_import && unit->role == UNIT_STATEMENT &&
           !file_must_stay(target) && file_is_editable(target) &&
           !(import->binds && language_of(target) == &language_rust);
}

static void write_file(struct merger *merger, uint32_t file);

static void write_import(struct merger *merger, const struct import *import, struct bytes statement)
{
    bool is_module = unit_source(&merger->self->outline, import->unit)->language == &language_rust;
    if (merger->written[import->target] || merger->depth == MAX_NESTING)
        return;
    if (is_module) {
        writer_put(&merger->out, (const char *)statement.data, statement.size - 1);
        writer_puts(&merger->out, " {\n");
    }
    merger->depth++;
    write_file(merger, import->target);
    merger->depth--;
    if (merger->out.length > 0 && merger->out.data[merger->out.length - 1] != '\n')
        writer_puts(&merger->out, "\n");
    if (is_module)
        writer_puts(&merger->out, "}\n");
}

static void write_file(struct merger *merger, uint32_t file)
{
    const struct merge_puzzle *self = merger->self;
    const struct source *source = &self->outline.sources[file];
    const char *text = (const char *)source->text.data;
    size_t copied = 0;
    merger->written[file] = true;
    for (uint32_t i = self->imports.first[file]; i < self->imports.first[file + 1]; i++) {
        const struct import *import = &self->imports.all.items[i];
        const struct unit *unit = &self->outline.units.items[import->unit];
        size_t start = source->tokens[unit->first].start, end = source->tokens[unit->end - 1].end;
        if (!merger->merged[import->target] || !can_merge(self, import) || start < copied)
            continue;
        writer_put(&merger->out, text + copied, start - copied);
        write_import(merger, import, bytes_clip(source->text, start, end - start));
        copied = end + (end < source->text.size && text[end] == '\r');
        copied += copied < source->text.size && text[copied] == '\n';
    }
    if (copied < source->text.size)
        writer_put(&merger->out, text + copied, source->text.size - copied);
}

static struct file_tree build(struct puzzle *puzzle, struct arena *arena, const bool *merged)
{
    const struct merge_puzzle *self = CONTAINER_OF(puzzle, struct merge_puzzle, puzzle);
    bool *written = must(arena_array(arena, bool, self->tree.count));
    struct file_tree tree = {0};
    for (uint32_t i = 0; i < self->tree.count; i++) {
        struct tree_file file = self->tree.items[i];
        if (merged[i])
            continue;
        if (self->imports.first[i] < self->imports.first[i + 1]) {
            struct merger merger = {
                .self = self, .merged = merged, .written = written, .out = writer_to_arena(arena)};
            write_file(&merger, i);
            must(merger.out.error == 0);
            struct bytes content = {(const uint8_t *)merger.out.data, merger.out.length};
            file = file_with_content(&file, content);
        }
        file_tree_add(arena, &tree, &file);
    }
    return tree;
}

void merge_files(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct merge_puzzle self = {.tree = file_tree_copy(&arena, &reduction_best(reduction)->tree)};
    self.outline = outline_read(&arena, &self.tree);
    self.imports = imports_find(&arena, &self.outline);
    double *odds = must(arena_array(&arena, double, self.tree.count + 1));
    for (uint32_t file = 0; file < self.tree.count; file++)
        odds[file] = INFINITY;
    // Names that an import binds are often qualified by their module, which merging breaks.
    vector_for_each (import, &self.imports.all)
        if (can_merge(&self, import))
            odds[import->target] = import->binds ? 1 : 0.2 / self.tree.count;
    self.puzzle = (struct puzzle){
        .count = self.tree.count,
        .odds = odds,
        .min_chance = MIN_CHANCE_QUICK,
        .build = build,
    };
    search_solve(reduction, &self.puzzle);
}
