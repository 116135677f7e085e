/* Brings what is left together: lifts files out of their folders, and joins files that no import
 * ties, as the sources of one program are. */
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/search/search.h"
#include "tool/commands/reduce/text/source.h"
#include "tool/support/must.h"

enum { MAX_FILES = 40 };

static struct bytes written(struct writer *out)
{
    must(out->error == 0);
    return (struct bytes){(const uint8_t *)out->data, out->length};
}

static bool is_path_byte(uint8_t c)
{
    return is_word_byte(c) || (c && strchr("-./", c));
}

// Deletes `word` wherever it starts a word and one of `marks` follows: with that mark, or with
// `whole_path`, with all of the path around it.
static struct tree_file without_word(struct arena *arena, const struct tree_file *file,
                                     struct bytes word, const char *marks, bool whole_path)
{
    struct bytes text = file->content;
    struct writer out = writer_to_arena(arena);
    size_t copied = 0;
    for (size_t at = 0; file_is_editable(file) && at + word.size < text.size; at++) {
        size_t start = at, end = at + word.size + 1;
        if (at < copied || (at > 0 && is_word_byte(text.data[at - 1])) ||
            !bytes_equal(bytes_clip(text, at, word.size), word) || !text.data[end - 1] ||
            !strchr(marks, text.data[end - 1]))
            continue;
        while (whole_path && start > copied && is_path_byte(text.data[start - 1]))
            start--;
        while (whole_path && end < text.size && is_path_byte(text.data[end]))
            end++;
        writer_put(&out, (const char *)text.data + copied, start - copied);
        copied = end;
    }
    if (copied == 0)
        return *file;
    writer_put(&out, (const char *)text.data + copied, text.size - copied);
    return file_with_content(file, written(&out));
}

static bool has_path(const struct file_tree *tree, const char *path)
{
    size_t length = strlen(path);
    vector_for_each (file, tree) {
        size_t shared = min_u64(length, strlen(file->path));
        if (strncmp(file->path, path, shared) == 0 && strchr("/", path[shared]) &&
            strchr("/", file->path[shared]))
            return true;
    }
    return false;
}

// Moves all in the folder of one file up a level. The tree is empty if that cannot be.
static struct file_tree lifted(struct arena *arena, const struct file_tree *tree, size_t index)
{
    const char *path = tree->items[index].path;
    size_t end = path_base_name(path) - path, start = end - (end > 0);
    while (start > 0 && path[start - 1] != '/')
        start--;
    struct file_tree result = {0};
    for (size_t i = 0; i < tree->count && end > 0; i++) {
        struct bytes folder = {(const uint8_t *)path + start, end - 1 - start};
        struct tree_file file = without_word(arena, &tree->items[i], folder, "/.", false);
        if (strncmp(file.path, path, end) == 0) {
            if (file_must_stay(&file) || file.kind == FILE_LINK)
                return (struct file_tree){0};
            file.path = arena_printf(arena, "%.*s%s", (int)start, path, file.path + end);
            if (file.content.size == 0) // as __init__.py, which only marked the folder
                continue;
        }
        if (has_path(&result, file.path))
            return (struct file_tree){0};
        file_tree_add(arena, &result, &file);
    }
    return result;
}

// Another file of the same kind, and one that must stay if there is such; or NULL.
static const struct tree_file *host_for(const struct file_tree *tree, const struct tree_file *guest)
{
    const struct tree_file *host = NULL;
    vector_for_each (file, tree)
        if (file != guest && file_is_editable(file) && (!host || file->named > host->named) &&
            text_equal(language_clue(file->path), language_clue(guest->path)))
            host = file;
    return host;
}

// A file of Go or Java starts by naming its package, and only once.
static size_t package_line_size(struct bytes text)
{
    const uint8_t *newline = text.size ? memchr(text.data, '\n', text.size) : NULL;
    return newline && bytes_equal(bytes_clip(text, 0, 8), bytes_of_text("package "))
               ? (size_t)(newline + 1 - text.data)
               : 0;
}

// Puts one file at the end of another, and takes its name out of the build's lists.
static struct file_tree joined(struct arena *arena, const struct file_tree *tree, size_t index)
{
    const struct tree_file *guest = &tree->items[index], *host = host_for(tree, guest);
    struct file_tree result = {0};
    if (!host || file_must_stay(guest) || !file_is_editable(guest) ||
        language_has(language_of(guest), DATA) || !clue_tells_language(language_clue(guest->path)))
        return result;
    const char *name = path_base_name(guest->path);
    struct bytes stem = {(const uint8_t *)name, strcspn(name, ".")};
    vector_for_each (each, tree) {
        struct tree_file file = *each;
        if (each == host) {
            struct bytes more =
                bytes_clip(guest->content, package_line_size(guest->content), SIZE_MAX);
            struct writer out = writer_to_arena(arena);
            writer_put(&out, (const char *)host->content.data, host->content.size);
            if (out.length > 0 && out.data[out.length - 1] != '\n')
                writer_puts(&out, "\n");
            writer_put(&out, (const char *)more.data, more.size);
            file = file_with_content(host, written(&out));
        } else if (language_of(each) != language_of(guest) && stem.size > 0) {
            file = without_word(arena, each, stem, ".", true);
        }
        if (each != guest)
            file_tree_add(arena, &result, &file);
    }
    return result;
}

// Each change that is kept leaves fewer files or fewer folders, so this ends.
static void try_on_each_file(struct reduction *reduction,
                             struct file_tree (*change)(struct arena *, const struct file_tree *,
                                                        size_t))
{
    size_t steps_back = reduction->steps_back;
    for (size_t i = 0; reduction_may_run(reduction) && reduction->steps_back == steps_back;) {
        SCRATCH_ARENA(arena);
        const struct milestone *best = reduction_best(reduction);
        if (i >= best->tree.count || best->tree.count > MAX_FILES)
            return;
        struct file_tree before = file_tree_copy(&arena, &best->tree);
        struct file_tree after = change(&arena, &before, i);
        i += after.count == 0 || !try_tree(reduction, &after, 1);
    }
}

void gather_files(struct reduction *reduction)
{
    try_on_each_file(reduction, joined);
    try_on_each_file(reduction, lifted);
}
