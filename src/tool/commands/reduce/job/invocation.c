#include "tool/commands/reduce/job/invocation.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/job/mirror.h"
#include "tool/control/container/whole_paths.h"
#include "tool/support/must.h"

#include <fnmatch.h>

enum { MAX_SCRIPT_SIZE = 64 << 10 };

const char word_separators[] = " \t\r\n\"'=,:;()<>|&@";

text_list invocation_for_result(struct arena *arena, const char *const *command, const char *folder,
                                const char *guard)
{
    text_list words = {0};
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
    words.count--;
    return words;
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
    for (size_t length; *text; text += length + strspn(text + length, word_separators)) {
        length = strcspn(text, word_separators);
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
    if (program && program->kind == FILE_BINARY) // --prepare may build it
        program->named = program->is_program = true;
    else if (program)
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
    const char *stars = strstr(pattern, "**/"); // which may stand for no folder at all
    if (stars)
        any |= keep_matching(
            tree, arena_printf(&scratch, "%.*s%s", (int)(stars - pattern), pattern, stars + 3));
    return any;
}
