#include "tool/commands/reduce/job/fit.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/job/invocation.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <limits.h>
#include <unistd.h>

static const char special_to_a_shell[] = " \t\"';()<>|&";

struct fitter {
    struct arena *arena;
    const struct input *input;
    const char *previous; // word
    text_list products;   // what the words so far build in the current folder
};

// The path in the tree of a real path, or NULL.
static const char *path_in_input(const struct input *input, const char *real)
{
    const char *rest = real ? path_within(input->root, real) : NULL;
    if (input->file)
        return text_equal(rest, input->file) ? rest : NULL;
    return rest && !*rest ? "." : rest;
}

static const char *without_dot(const char *path)
{
    return text_starts_with(path, "./") ? path + 2 : path;
}

// The user's own build has left such a file, which would crash whatever became of the source.
static void note_products(struct fitter *f, const char *word)
{
    const char *name = without_dot(word), *file = f->input->file;
    if (text_equal(f->previous, "-o") && !strchr(name, '/'))
        must_push(f->arena, &f->products, name);
    if (text_equal(path_base_name(word), file)) {
        const char *stem = must(arena_strndup(f->arena, file, strcspn(file, ".")));
        must_push(f->arena, &f->products, "a.out");
        if (!text_equal(stem, file))
            must_push(f->arena, &f->products, stem);
    }
    f->previous = word;
}

static bool is_product(const struct fitter *f, const char *path)
{
    vector_for_each (name, &f->products)
        if (text_equal(without_dot(path), *name))
            return true;
    return false;
}

static const char *fit_path(const struct fitter *f, const char *path)
{
    struct arena *arena = f->arena;
    const struct input *input = f->input;
    if (!strchr(path, '/') || strlen(path) >= PATH_LIMIT || is_product(f, path))
        return path;
    const char *from_root = path_join(arena, input->root, path);
    bool is_from_root = path[0] != '/' && !input->file && access(from_root, F_OK) == 0;
    if (is_from_root && !text_contains(path, ".."))
        return path;
    const char *real = path_resolve(arena, is_from_root ? from_root : path);
    const char *inside = path_in_input(input, real);
    bool exists = real && access(real, F_OK) == 0;
    // Seen from within the input, any word with a slash would pass for a path into it.
    if (inside && (exists || path[0] == '/' || !path_in_input(input, path_resolve(arena, "."))))
        return inside;
    if (path[0] == '/' || !exists)
        return path;
    // Not the real path: a program may go by the name of the link through which it is run.
    const char *whole = is_from_root ? from_root : path;
    const char *folder =
        path_resolve(arena, arena_printf(arena, "%.*s", path_folder_length(whole), whole));
    return folder ? path_join(arena, folder, path_base_name(whole)) : real;
}

static const char *unescape(struct arena *arena, const char *text, size_t length)
{
    char *path = must(arena_strndup(arena, text, length)), *out = path;
    for (const char *in = path; *in; in++)
        if (*in != '\\' || !in[1] || !strchr(word_separators, in[1]))
            *out++ = *in;
    *out = '\0';
    return path;
}

// A separator belongs to a path if a file is called so, as in "my project/a.out" or "job@2/x".
static size_t path_length(const struct fitter *f, const char *text)
{
    SCRATCH_ARENA(scratch);
    size_t length = strcspn(text, word_separators);
    for (size_t end = length; text[end] && text[end] != '/' && end < length + NAME_MAX;) {
        end += 1 + min_u64(strcspn(text + end + 1, word_separators), strcspn(text + end + 1, "/"));
        const char *path = unescape(&scratch, text, end);
        if (access(path, F_OK) == 0 || access(path_join(&scratch, f->input->root, path), F_OK) == 0)
            end = length = end + strcspn(text + end, word_separators);
    }
    return length;
}

// The quotation mark that is open at `place` in a line of shell, or 0.
static char open_quote(const char *line, const char *place)
{
    char quote = 0;
    for (; line < place; line++)
        if (*line == '\\' && quote != '\'')
            line++;
        else if (quote ? *line == quote : *line == '\'' || *line == '"')
            quote = (char)(quote ? 0 : *line);
    return quote;
}

// Patterns and variables in it keep their meaning.
static void put_for_a_shell(struct writer *out, const char *path, char quote)
{
    for (; *path; path++) {
        if (quote == '\'' && *path == quote)
            writer_puts(out, "'\\'");
        else if (quote ? *path == quote : strchr(special_to_a_shell, *path) != NULL)
            writer_puts(out, "\\");
        writer_put(out, path, 1);
    }
}

// As in -I/path and -L../lib.
static size_t option_length(const char *text)
{
    bool has_option = text[0] == '-' && text[1] && !strchr(word_separators, text[1]);
    return has_option && (text[2] == '/' || text_starts_with(text + 2, "../")) ? 2 : 0;
}

static const char *fit_text(struct fitter *f, const char *line, bool is_for_a_shell)
{
    struct writer out = writer_to_arena(f->arena);
    for (const char *text = line; *text;) {
        size_t option = option_length(text), length = path_length(f, text + option);
        writer_put(&out, text, option);
        text += option;
        const char *path = unescape(f->arena, text, length);
        note_products(f, path);
        const char *fitted = fit_path(f, path);
        bool is_alone = !is_for_a_shell && length == strlen(line);
        if (fitted != path && !strchr(fitted, '/') && !is_alone)
            writer_puts(&out, "./"); // it may be a program
        if (fitted == path)
            writer_put(&out, text, length);
        else if (is_for_a_shell)
            put_for_a_shell(&out, fitted, open_quote(line, text));
        else
            writer_puts(&out, fitted);
        size_t gap = strspn(text + length, word_separators);
        writer_put(&out, text + length, gap);
        text += length + gap;
    }
    return writer_text(&out);
}

const char **fit_command(struct arena *arena, const struct input *input, const char *const *command,
                         const char **const *lines)
{
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", NULL};
    struct fitter fitter = {arena, input};
    for (; *lines; lines++)
        if (**lines)
            **lines = fit_text(&fitter, **lines, true);
    text_list words = {0};
    bool has_shell = false;
    for (const char *const *each = command; *each; each++) {
        bool is_script = has_shell && each[-1][0] == '-' && text_ends_with(each[-1], "c");
        const char *word = fit_text(&fitter, *each, is_script);
        if (each == command && strchr(*each, '/') && !strchr(word, '/'))
            word = arena_printf(arena, "./%s", word);
        must_push(arena, &words, word);
        has_shell |= text_is_one_of(path_base_name(*each), shells);
    }
    must_push(arena, &words, NULL);
    return words.items;
}
