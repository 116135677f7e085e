/* Gives each of a tree's original words a short new name, everywhere at once: in code, in strings,
 * in the names of files and in the targets of links.
 *
 * A new name is never one of the original words, so whatever is left of those can be listed. */
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/names.h"
#include "tool/commands/reduce/text/words.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <math.h>

// From the likeliest to be the project's own to the least.
enum word_origin { ORIGIN_OWN, ORIGIN_PROSE, ORIGIN_UNDEFINED };

struct word {
    struct bytes text;
    enum word_origin origin;
    uint32_t thing;
    const char *new_name;
    bool names_fixed_path; // so it stays in strings, which may spell that path
    bool is_in_clue;       // to a file's language, which its new name must not change
};

struct renamer {
    struct puzzle puzzle;
    struct arena *arena;
    const struct map *original;
    struct file_tree tree;
    struct outline outline;
    struct names names;
    struct keywords keywords;
    struct map by_key;
    VECTOR(struct word *) words;
};

// One walk over some text, which either collects its words or rewrites them.
struct word_walk {
    struct renamer *renamer;
    const bool *renamed; // NULL while collecting
    struct writer out;
    struct bytes text;
    size_t copied;
};

static bool is_private(const struct renamer *renamer, struct bytes text)
{
    struct bytes part;
    if (text.size == 0 || isdigit(text.data[0]) || keywords_hold(&renamer->keywords, text))
        return false;
    for (size_t offset = 0; next_plain_word(text, &offset, &part);)
        if (part.size > 1 && words_hold(renamer->original, part))
            return true;
    return false;
}

static void visit(struct word_walk *walk, struct bytes text, enum word_origin origin, bool in_code)
{
    struct renamer *renamer = walk->renamer;
    struct word *word = map_get(&renamer->by_key, word_key(text));
    if (walk->renamed) {
        if (!word || !walk->renamed[word->thing] || (word->names_fixed_path && !in_code))
            return;
        size_t start = text.data - walk->text.data;
        writer_put(&walk->out, (const char *)walk->text.data + walk->copied, start - walk->copied);
        writer_puts(&walk->out, word->new_name);
        walk->copied = start + text.size;
    } else if (word) {
        // A word that code uses but never defines is a library's, whatever the prose says.
        if (word->origin != ORIGIN_OWN && origin != ORIGIN_PROSE)
            word->origin = origin;
    } else if (is_private(renamer, text)) {
        word = must(arena_new(renamer->arena, struct word));
        *word = (struct word){.text = text, .origin = origin, .thing = renamer->words.count};
        must(map_put(renamer->arena, &renamer->by_key, word_key(text), word));
        must_push(renamer->arena, &renamer->words, word);
    }
}

static void walk_prose(struct word_walk *walk, size_t start, size_t end, enum word_origin origin)
{
    struct bytes text = {walk->text.data, end}, word;
    for (size_t offset = start; next_plain_word(text, &offset, &word);) {
        bool is_escape = word.data > text.data && word.data[-1] == '\\';
        if (word.size > is_escape)
            visit(walk, bytes_clip(word, is_escape, SIZE_MAX), origin, false);
    }
}

// Extensions stay, as do names such as Makefile, since they tell the language.
static const char *fixed_ending(const char *path)
{
    const char *clue = language_clue(path);
    return clue > path_base_name(path) + 1 || clue_tells_language(clue) ? clue : "";
}

static void walk_path(struct word_walk *walk)
{
    const char *path =
        must(arena_strndup(walk->out.arena, (const char *)walk->text.data, walk->text.size));
    walk_prose(walk, 0, walk->text.size - strlen(fixed_ending(path)), ORIGIN_OWN);
}

static void walk_source(struct word_walk *walk, const struct source *source)
{
    size_t done = 0;
    for (uint32_t i = 0; i < source->count; i++) {
        struct bytes text = token_text(source, i);
        if (token_kind(source, i) != TOKEN_WORD)
            continue;
        walk_prose(walk, done, source->tokens[i].start, ORIGIN_PROSE);
        done = source->tokens[i].end;
        bool is_defined = language_has(source->language, DATA) ||
                          names_lookup(&walk->renamer->names, word_key(text));
        bool has_sigil = language_has(source->language, SIGILS) && strchr("%@!#", text.data[0]);
        visit(walk, bytes_clip(text, has_sigil, SIZE_MAX),
              is_defined ? ORIGIN_OWN : ORIGIN_UNDEFINED, true);
    }
    walk_prose(walk, done, source->text.size, ORIGIN_PROSE);
}

static struct word_walk begin_walk(struct renamer *renamer, struct arena *arena,
                                   const bool *renamed, struct bytes text)
{
    return (struct word_walk){
        .renamer = renamer, .renamed = renamed, .out = writer_to_arena(arena), .text = text};
}

// The text as rewritten; it ends with a NUL if anything changed.
static struct bytes end_walk(struct word_walk *walk)
{
    if (walk->copied == 0)
        return walk->text;
    writer_put(&walk->out, (const char *)walk->text.data + walk->copied,
               walk->text.size - walk->copied);
    const char *text = writer_text(&walk->out);
    must(walk->out.error == 0);
    return (struct bytes){(const uint8_t *)text, walk->out.length};
}

static struct tree_file walk_file(struct renamer *renamer, struct arena *arena, uint32_t index,
                                  const bool *renamed)
{
    struct tree_file file = renamer->tree.items[index];
    if (file.kept)
        return file;
    struct word_walk walk = begin_walk(renamer, arena, renamed, file.content);
    if (file.kind == FILE_LINK && !file_leads_outside(&file))
        walk_path(&walk);
    else if (file.kind != FILE_LINK)
        walk_source(&walk, &renamer->outline.sources[index]);
    if (walk.copied > 0)
        file = file_with_content(&file, end_walk(&walk));
    if (!file.named) {
        walk = begin_walk(renamer, arena, renamed, bytes_of_text(file.path));
        walk_path(&walk);
        file.path = (const char *)end_walk(&walk).data;
    }
    return file;
}

static struct file_tree build(struct puzzle *puzzle, struct arena *arena, const bool *renamed)
{
    struct renamer *renamer = CONTAINER_OF(puzzle, struct renamer, puzzle);
    struct file_tree tree = {0};
    for (uint32_t i = 0; i < renamer->tree.count; i++) {
        struct tree_file file = walk_file(renamer, arena, i, renamed);
        file_tree_add(arena, &tree, &file);
    }
    return tree;
}

static struct word *next_known_word(const struct renamer *renamer, const char *text, size_t *offset)
{
    struct word *word = NULL;
    for (struct bytes next; !word && next_plain_word(bytes_of_text(text), offset, &next);)
        word = map_get(&renamer->by_key, word_key(next));
    return word;
}

static void mark_fixed_paths(struct renamer *renamer)
{
    vector_for_each (file, &renamer->tree) {
        const char *fixed = file_must_stay(file) ? file->path : fixed_ending(file->path);
        struct word *word;
        for (size_t offset = 0; (word = next_known_word(renamer, fixed, &offset));)
            word->names_fixed_path = true;
        const char *clue = *fixed ? "" : language_clue(file->path);
        for (size_t offset = 0; (word = next_known_word(renamer, clue, &offset));)
            word->is_in_clue = true;
    }
}

// a to z, then a1 to z1 and so on. The first letter keeps its case, which many languages read.
static void choose_names(struct renamer *renamer)
{
    struct map present = words_of_tree(renamer->arena, &renamer->tree);
    size_t next = 0;
    for (enum word_origin origin = ORIGIN_OWN; origin <= ORIGIN_UNDEFINED; origin++)
        vector_for_each (entry, &renamer->words) {
            struct word *word = *entry;
            while (word->origin == origin && !word->new_name) {
                char letter = (isupper(word->text.data[0]) ? 'A' : 'a') + next % 26;
                const char *name = next < 26
                                       ? arena_printf(renamer->arena, "%c", letter)
                                       : arena_printf(renamer->arena, "%c%zu", letter, next / 26);
                struct bytes text = bytes_of_text(name);
                if (!words_hold(renamer->original, text) && !words_hold(&present, text) &&
                    !keywords_hold(&renamer->keywords, text) &&
                    !(word->is_in_clue && clue_tells_language(name)))
                    word->new_name = name;
                next++;
            }
        }
}

static void blame_from_output(struct puzzle *puzzle, const char *output, bool *blamed)
{
    const struct renamer *renamer = CONTAINER_OF(puzzle, struct renamer, puzzle);
    SCRATCH_ARENA(arena);
    struct tree_file first_lines = {"", bytes_clip(bytes_of_text(output), 0, 1024)};
    struct map said = words_of_tree(&arena, &(struct file_tree){&first_lines, 1});
    vector_for_each (word, &renamer->words)
        blamed[(*word)->thing] =
            words_hold(&said, (*word)->text) || words_hold(&said, bytes_of_text((*word)->new_name));
}

void rename_words(struct reduction *reduction, const struct map *original, bool thorough)
{
    SCRATCH_ARENA(arena);
    struct renamer self = {.arena = &arena, .original = original};
    self.tree = file_tree_copy(&arena, &reduction_best(reduction)->tree);
    self.outline = outline_read(&arena, &self.tree);
    self.names = names_find(&arena, &self.outline);
    self.keywords = keywords_of_tree(&self.tree);
    for (uint32_t i = 0; i < self.tree.count; i++)
        walk_file(&self, &arena, i, NULL);
    mark_fixed_paths(&self);
    choose_names(&self);

    double *odds = even_odds(&arena, self.words.count, 0.3);
    vector_for_each (word, &self.words)
        if ((*word)->origin != ORIGIN_OWN)
            odds[(*word)->thing] = !thorough ? INFINITY : (*word)->origin == ORIGIN_PROSE ? 0.2 : 1;
    self.puzzle = (struct puzzle){
        .count = self.words.count,
        .odds = odds,
        .min_chance = thorough ? MIN_CHANCE_THOROUGH / 2 : MIN_CHANCE_QUICK,
        .may_grow = true,
        .build = build,
        .blame_from_output = blame_from_output,
    };
    search_solve(reduction, &self.puzzle);
}
