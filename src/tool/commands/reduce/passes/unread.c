/* A compiler that crashes as it parses never sees the rest of the file, and so cannot object to
 * what is done there. This finds where it stops, by planting syntax errors. From there on only
 * changes that keep the grammar whole are made, and no name may lose its last declaration. */
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/text/declaration.h"
#include "tool/commands/reduce/text/names.h"
#include "tool/support/must.h"

enum { MAX_VETTED_TREE = 100000 };

// Whether an error just before token i, which may be the count, goes unnoticed.
static bool is_unread(struct reduction *reduction, const struct file_tree *tree, uint32_t file,
                      const struct source *source, uint32_t i)
{
    struct tree_attempt *attempt = attempt_new();
    size_t at = i < source->count ? source->tokens[i].start : source->text.size;
    struct writer out = writer_to_arena(&attempt->arena);
    writer_put(&out, (const char *)source->text.data, at);
    writer_puts(&out, "\n? ?\n");
    writer_put(&out, (const char *)source->text.data + at, source->text.size - at);
    must(out.error == 0);
    attempt->tree = file_tree_copy(&attempt->arena, tree);
    attempt->tree.items[file] = file_with_content(
        &tree->items[file], (struct bytes){(const uint8_t *)out.data, out.length});
    const struct record *record = reduction_record(reduction, file_tree_hash(&attempt->tree));
    if (record->broken || !reduction_has_room(reduction)) {
        attempt_release(attempt);
        return false;
    }
    reduction_start(reduction, attempt, PURPOSE_CANDIDATE);
    attempt = reduction_wait(reduction);
    bool has_crashed = attempt && attempt->verdict == VERDICT_CRASH;
    if (attempt)
        attempt_release(attempt);
    return has_crashed;
}

// Sets of word_keys.
struct vocabulary {
    struct map used, declared;
};

static struct vocabulary vocabulary_of(struct arena *arena, const struct file_tree *tree)
{
    struct vocabulary words = {0};
    struct outline outline = outline_read(arena, tree);
    struct names names = names_find(arena, &outline);
    const struct declaration *declarations = declarations_read(arena, &outline);
    for (uint32_t file = 0; file < tree->count; file++) {
        const struct source *source = &outline.sources[file];
        for (uint32_t i = 0; source_is_c(source) && i < source->count; i++) {
            bool declares =
                names.defining[file][i] || declarations[outline.owners[file][i]].name == i;
            if (token_kind(source, i) == TOKEN_WORD)
                must(map_put(arena, declares ? &words.declared : &words.used,
                             word_key(token_text(source, i)), arena));
        }
    }
    return words;
}

static bool keeps_declarations(const struct file_tree *before, const struct file_tree *after)
{
    SCRATCH_ARENA(arena);
    if (file_tree_size(before) > MAX_VETTED_TREE)
        return true;
    struct vocabulary old = vocabulary_of(&arena, before), new = vocabulary_of(&arena, after);
    for (size_t i = 0; i < new.used.capacity; i++) {
        uint64_t key = new.used.slots[i].key;
        if (new.used.slots[i].value && map_get(&old.declared, key) && !map_get(&new.declared, key))
            return false;
    }
    return true;
}

// The one file of C or C++ that the command names, or NONE.
static uint32_t compiled_file(const struct file_tree *tree)
{
    uint32_t found = NONE;
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct tree_file *file = &tree->items[i];
        if (!file->named || !file_is_editable(file) ||
            !language_has(language_of(file), PREPROCESSOR))
            continue;
        if (found != NONE)
            return NONE;
        found = i;
    }
    return found;
}

void find_unread_text(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct file_tree tree = file_tree_copy(&arena, &reduction_best(reduction)->tree);
    uint32_t file = compiled_file(&tree);
    reduction->unread_bytes = 0;
    reduction->vet = NULL;
    if (file == NONE)
        return;
    struct source source = source_read(&arena, &tree.items[file]);
    if (source.count == 0 || !is_unread(reduction, &tree, file, &source, source.count) ||
        is_unread(reduction, &tree, file, &source, 0)) // then it is no compiler
        return;
    uint32_t read = 0, unread = source.count;
    while (unread - read > 1 && unread - read > source.count / 256) {
        uint32_t middle = read + (unread - read) / 2;
        *(is_unread(reduction, &tree, file, &source, middle) ? &unread : &read) = middle;
    }
    reduction->vet = keeps_declarations;
    reduction->unread_path = hash_text(HASH_START, tree.items[file].path);
    reduction->unread_bytes = source.text.size - source.tokens[read].start;
}
