// What `reduce` makes of a project's text, in any language, and the candidates that it builds.
#include "engine/base/text.h"
#include "fuzz/project.h"
#include "fuzz/target.h"
#include "tool/commands/reduce/passes/passes.h"
#include "tool/commands/reduce/plan.h"
#include "tool/commands/reduce/text/needs.h"
#include "tool/commands/reduce/text/words.h"
#include "tool/explain/function_body.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { RUNS_OF_A_PASS = 6, RUNS_OF_A_PLAN = 24 };

static void check_blank(struct bytes text, size_t start, size_t end)
{
    require(start <= end && end <= text.size, "SUMMARY: tokens overlap, or lie outside the text");
    if (start == 0 && bytes_equal(bytes_clip(text, 0, 3), bytes_of_text("\xef\xbb\xbf")))
        start = 3;
    for (size_t i = start; i < end; i++)
        require(isspace(text.data[i]), "SUMMARY: some text is in no token and no comment");
}

static void check_tokens(const struct source *source)
{
    size_t done = 0, comments = 0;
    for (uint32_t i = 0; i < source->count || comments < source->comments.count;) {
        struct text_range next = {UINT32_MAX};
        if (i < source->count)
            next = (struct text_range){source->tokens[i].start, source->tokens[i].end};
        if (comments < source->comments.count &&
            source->comments.items[comments].start < next.start)
            next = source->comments.items[comments++];
        else
            i++;
        require(next.start < next.end, "SUMMARY: a token or a comment is empty");
        check_blank(source->text, done, next.start);
        done = next.end;
    }
    check_blank(source->text, done, source->text.size);
}

static void check_pairs(const struct source *source)
{
    for (uint32_t i = 0; i < source->count; i++) {
        const struct token *token = &source->tokens[i];
        uint32_t other = token->partner;
        if (token->kind == TOKEN_OPEN || token->kind == TOKEN_CLOSE)
            require(token_kind(source, other) == (other > i ? TOKEN_CLOSE : TOKEN_OPEN) &&
                        token_kind(source, other) != token->kind &&
                        source->tokens[other].partner == i,
                    "SUMMARY: a bracket is not its partner's partner");
        else if (other != NONE)
            require(other > i && other < source->count && token->starts_line &&
                        source->tokens[other].starts_line,
                    "SUMMARY: a block's closer starts no later line");
    }
}

static void check_units(const struct outline *outline)
{
    const struct unit *units = outline->units.items;
    for (uint32_t u = 0; u < outline->units.count; u++) {
        const struct unit *unit = &units[u];
        if (unit->role == UNIT_FILE)
            continue;
        const struct unit *parent = &units[unit->parent];
        require(unit->parent < u && u < unit->after && unit->after <= parent->after &&
                    parent->first <= unit->first && unit->first < unit->end &&
                    unit->end <= parent->end,
                "SUMMARY: a unit is empty, or lies outside its parent");
        require(unit->after == parent->after || units[unit->after].first >= unit->end,
                "SUMMARY: two units overlap");
    }
    for (uint32_t file = 0; file < outline->tree->count; file++)
        for (uint32_t i = 0; i < outline->sources[file].count; i++) {
            const struct unit *owner = &units[outline->owners[file][i]];
            require(owner->file == file && owner->first <= i && i < owner->end,
                    "SUMMARY: a token lies outside its owner");
        }
}

static void check_needs(struct arena *arena, const struct outline *outline)
{
    struct imports imports = imports_find(arena, outline);
    vector_for_each (import, &imports.all) {
        uint32_t index = import - imports.all.items, file = outline->units.items[import->unit].file;
        require(import->target < outline->tree->count && imports.first[file] <= index &&
                    index < imports.first[file + 1],
                "SUMMARY: an import is of no file, or is listed under another");
    }
    struct names names = names_find(arena, outline);
    struct needs needs = needs_find(arena, &names, &imports);
    vector_for_each (need, &needs.edges)
        require(need->user < needs.node_count && need->needed < needs.node_count,
                "SUMMARY: a need names no node");
}

static bool stays(const struct outline *outline, uint32_t unit, uint32_t gone)
{
    const struct unit *units = outline->units.items;
    uint32_t parent = units[gone].parent;
    gone = parent != NONE && units[parent].is_import ? parent : gone; // it goes with its last name
    return unit < gone || unit >= units[gone].after;
}

// Without one unit, the other files are as they were, and its own has the other words in order.
static void check_pruning(struct arena *arena, const struct outline *outline, uint32_t unit)
{
    bool *gone = must(arena_array(arena, bool, outline->units.count));
    struct file_tree pruned = outline_prune(arena, outline, gone);
    require(file_tree_hash(&pruned) == file_tree_hash(outline->tree),
            "SUMMARY: pruning nothing changes the tree");
    gone[unit] = true;
    pruned = outline_prune(arena, outline, gone);
    uint32_t changed = outline->units.items[unit].file;
    vector_for_each (file, &pruned) {
        const struct source *source = &outline->sources[file->mode];
        struct bytes left = file->content;
        require(file->mode == changed ||
                    bytes_equal(left, outline->tree->items[file->mode].content),
                "SUMMARY: pruning changes another file");
        for (uint32_t i = 0; file->mode == changed && i < source->count; i++) {
            if (token_kind(source, i) != TOKEN_WORD || source->tokens[i].in_conditional ||
                !stays(outline, outline->owners[changed][i], unit))
                continue;
            struct bytes word = token_text(source, i);
            const uint8_t *at = left.size ? memmem(left.data, left.size, word.data, word.size) : 0;
            require(at, "SUMMARY: pruning loses a word of another unit");
            left = bytes_clip(left, (size_t)(at - left.data) + word.size, SIZE_MAX);
        }
    }
}

// A report reads the same kind of text, for a function that may run off its end.
static void check_bodies(const struct source *source)
{
    enum { LINES = 16 };
    struct function_body body;
    for (unsigned line = 1; line <= LINES; line++)
        if (function_body_parse(source->text, line, "(", &body))
            require(body.closing_line >= line, "SUMMARY: a function ends before it begins");
}

static void check_text(const struct input *input, const struct file_tree *tree)
{
    struct outline outline = outline_read(input->arena, tree);
    for (size_t file = 0; file < tree->count; file++) {
        check_tokens(&outline.sources[file]);
        check_pairs(&outline.sources[file]);
        check_bodies(&outline.sources[file]);
    }
    check_units(&outline);
    check_needs(input->arena, &outline);
    check_pruning(input->arena, &outline, input_choice(input, 2, outline.units.count));
}

// A word that the summary does not list is taken to be gone.
static void check_survivors(struct arena *arena, const struct map *original,
                            const struct file_tree *tree)
{
    text_list listed = {0};
    words_surviving(arena, original, tree, &listed, &listed, &listed);
    struct map survivors = {0};
    vector_for_each (word, &listed)
        must(map_put(arena, &survivors, word_key(bytes_of_text(*word)), arena));
    struct bytes word;
    vector_for_each (file, tree)
        for (size_t at = 0; file_is_text(file) && next_plain_word(file->content, &at, &word);)
            require(words_hold(&survivors, word) ||
                        (!words_hold(original, word) && word.size <= sizeof "a999" - 1),
                    "SUMMARY: a surviving word is not listed");
}

static void run_chosen_pass(const struct input *input, struct project *project)
{
    static void (*const passes[])(struct reduction *) = {
        delete_units,
        delete_units_singly,
        delete_lines_and_characters,
        polish,
        tidy_files,
        merge_files,
        simplify_llvm,
        delete_entry_statements,
        drop_unopened_files,
    };
    // They come last, as the kept inputs choose by number.
    static void (*const more_passes[])(struct reduction *) = {
        strip_header_clutter,  stub_functions,     slice_code,
        slice_declarations,    strip_decorations,  tidy_layout,
        simplify_declarations, find_unread_text,   gather_files,
        shrink_binary_files,   sweep_declarations,
    };
    enum { ANONYMIZE = COUNT(passes), WHOLE_PLAN, MORE, CHOICES = MORE + COUNT(more_passes) };
    struct reduction *reduction = &project->reduction;
    unsigned choice = input_choice(input, 0, CHOICES);
    if (choice < COUNT(passes) || choice >= MORE) {
        (choice >= MORE ? more_passes[choice - MORE] : passes[choice])(reduction);
        return;
    }
    struct map words = words_of_tree(input->arena, &project->tree);
    if (choice == ANONYMIZE) {
        blank_literals(reduction);
        rename_words(reduction, &words, true);
    } else {
        plan_carry_out(&(struct plan){&words, RUNS_OF_A_PLAN}, reduction);
    }
    check_survivors(input->arena, &words, &reduction_best(reduction)->tree);
}

bool fuzz_reduce(const struct input *input, const char *subject)
{
    struct project *project = project_open(input, 1 + input_choice(input, 1, MOST_WORKERS));
    struct reduction *reduction = &project->reduction;
    const struct milestone *best = reduction_best(reduction);
    if (project->tree.count) {
        check_text(input, &project->tree);
        reduction_learn(reduction, &(struct run){PURPOSE_ORIGINAL, best->hash, best->size,
                                                 RUN_CRASHED, "first"});
        reduction->signature_is_given = true;
        reduction->run_limit = RUNS_OF_A_PASS;
        run_chosen_pass(input, project);
    }
    reduction_end(reduction);
    return project->candidates;
}
