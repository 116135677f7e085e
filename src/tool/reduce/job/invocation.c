#include "tool/reduce/job/invocation.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/container/whole_paths.h"
#include "tool/reduce/job/mirror.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <fnmatch.h>
#include <unistd.h>

enum { MAX_SCRIPT_SIZE = 64 << 10 };

static const char separators[] = " \t\r\n\"'=,:;()<>|&@";

// The path in the tree of a real path, or NULL.
static const char *path_in_input(const struct input *input, const char *real)
{
    const char *rest = real ? path_within(input->root, real) : NULL;
    if (input->file)
        return text_equal(rest, input->file) ? rest : NULL;
    return rest && !*rest ? "." : rest;
}

static const char *fit_path(struct arena *arena, const struct input *input, const char *path)
{
    if (!strchr(path, '/') || strlen(path) >= PATH_LIMIT)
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

const char *invocation_fit_text(struct arena *arena, const struct input *input, const char *text)
{
    const char *whole = fit_path(arena, input, text);
    if (whole != text && (access(text, F_OK) == 0 || !strpbrk(text, separators)))
        return whole;
    struct writer out = writer_to_arena(arena);
    while (*text) {
        size_t option = text[0] == '-' && text[1] && text[2] == '/' ? 2 : 0; // as in -I/path
        size_t length = strcspn(text, separators);
        const char *path =
            must(arena_strndup(arena, text + option, length - min_u64(option, length)));
        const char *fitted = fit_path(arena, input, path);
        bool needs_slash = fitted != path && !strchr(fitted, '/'); // it may be a program
        size_t gap = strspn(text + length, separators);
        writer_printf(&out, "%.*s%s%s%.*s", (int)min_u64(option, length), text,
                      needs_slash ? "./" : "", fitted, (int)gap, text + length);
        text += length + gap;
    }
    return writer_text(&out);
}

const char **invocation_fit(struct arena *arena, const struct input *input,
                            const char *const *command)
{
    text_list words = {0};
    for (; *command; command++) {
        const char *word = invocation_fit_text(arena, input, *command);
        if (words.count == 0 && strchr(*command, '/') && !strchr(word, '/'))
            word = arena_printf(arena, "./%s", word);
        must_push(arena, &words, word);
    }
    must_push(arena, &words, NULL);
    return words.items;
}

const char **invocation_for_result(struct arena *arena, const char *const *command,
                                   const char *folder, const char *guard)
{
    VECTOR(const char *) words = {0};
    if (guard) { // what crashes on the guard heap may well pass without it
        must_push(arena, &words, "inquest");
        must_push(arena, &words, "run");
        must_push(arena, &words, arena_printf(arena, "--guard%s%s", *guard ? "=" : "", guard));
        must_push(arena, &words, "--");
    }
    size_t first = words.count;
    for (const char *const *word = command; *word; word++)
        must_push(arena, &words, *word);
    must_push(arena, &words, NULL);
    struct engine_line line = engine_line_read(arena, command[0], (char *const *)command);
    make_paths_whole(arena, &line, folder, words.items + first);
    return words.items;
}

static struct tree_file *find(const struct map *files, const char *path)
{
    while (text_starts_with(path, "./"))
        path += 2;
    return map_get(files, path_key(path));
}

static void mark_named(struct arena *arena, const struct map *files, const char *text)
{
    struct tree_file *file = find(files, text);
    if (file)
        file->named = true;
    for (size_t length; *text; text += length + strspn(text + length, separators)) {
        length = strcspn(text, separators);
        if ((file = find(files, must(arena_strndup(arena, text, length)))))
            file->named = true;
    }
}

void invocation_mark(struct arena *arena, struct file_tree *tree, const char *const *command,
                     bool reads_script)
{
    struct map files = {0};
    vector_for_each (file, tree)
        must(map_put(arena, &files, path_key(file->path), file));
    struct tree_file *program = strchr(command[0], '/') ? find(&files, command[0]) : NULL;
    struct bytes script = program ? program->content : (struct bytes){0};
    if (program)
        program->kept = true;
    else if (reads_script)
        file_read(arena, NULL, command[0], MAX_SCRIPT_SIZE, &script, NULL);
    if (reads_script && script.size > 0)
        mark_named(arena, &files,
                   must(arena_strndup(arena, (const char *)script.data, script.size)));
    for (command++; *command; command++)
        mark_named(arena, &files, *command);
}

bool keep_matching(struct file_tree *tree, const char *pattern)
{
    SCRATCH_ARENA(scratch);
    while (text_starts_with(pattern, "./"))
        pattern += 2;
    if (text_ends_with(pattern, "/"))
        pattern = must(arena_strndup(&scratch, pattern, strlen(pattern) - 1));
    const char *inside = arena_printf(&scratch, "%s/*", pattern);
    bool any = false;
    vector_for_each (file, tree)
        if (fnmatch(pattern, file->path, 0) == 0 || fnmatch(inside, file->path, 0) == 0 ||
            fnmatch(pattern, path_base_name(file->path), 0) == 0)
            any = file->kept = true;
    return any;
}
