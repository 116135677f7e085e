#include "tool/commands/reduce/job/input.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/text/language.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct tree_reader {
    struct arena *arena;
    struct input *input;
    struct error *err;
    uint64_t size;
};

static bool add(struct tree_reader *reader, struct tree_file file, struct bytes content)
{
    if (reader->input->tree.count == MAX_INPUT_FILES)
        return FAIL(reader->err, "input-has-too-many-files",
                    "{path:text} holds more than {limit:count} files; reduce a part of it",
                    reader->input->root, MAX_INPUT_FILES);
    file.content = content;
    file.hash = hash_bytes(HASH_START, content.data, content.size);
    file.lasting = true;
    file_tree_add(reader->arena, &reader->input->tree, &file);
    return true;
}

static bool leave_out(struct tree_reader *reader, const char *path, const char *why)
{
    must_push(reader->arena, &reader->input->left_out,
              arena_printf(reader->arena, "%s: %s", path, why));
    return true;
}

static bool read_file(struct tree_reader *reader, const char *real, const char *path,
                      const struct stat *status)
{
    reader->size += status->st_size;
    if (reader->size > MAX_INPUT_SIZE)
        return FAIL(
            reader->err, "input-too-large",
            "{path:text} holds more than 4 GiB; move what the command does not need out of it",
            reader->input->root);
    int fd = file_open(NULL, real, reader->err);
    if (fd < 0)
        return reader->input->file ? false : leave_out(reader, path, "it cannot be read");
    uint8_t *data = must(arena_alloc(reader->arena, status->st_size + 1));
    struct bytes content = {data, file_read_at(fd, 0, data, status->st_size)};
    close(fd);
    struct tree_file file = {
        .path = path,
        .kind = memchr(data, 0, content.size) ? FILE_BINARY : FILE_TEXT,
        .mode = status->st_mode & 0777,
        .modified = status->st_mtim,
    };
    return add(reader, file, content);
}

// The way from the folder of the link at `path` to `target`, both within the tree.
static const char *relative_link(struct arena *arena, const char *path, const char *target)
{
    size_t shared = 0;
    for (size_t i = 0; path[i] && path[i] == target[i]; i++)
        shared = path[i] == '/' ? i + 1 : shared;
    struct writer way = writer_to_arena(arena);
    for (const char *slash = path + shared; (slash = strchr(slash, '/')); slash++)
        writer_puts(&way, "../");
    writer_puts(&way, target + shared);
    return way.length ? writer_text(&way) : ".";
}

static bool read_link(struct tree_reader *reader, const char *link, const char *path)
{
    const char *root = reader->input->root, *real = path_resolve(reader->arena, link);
    if (!real)
        return leave_out(reader, path, "it is a link that cannot be followed");
    const char *inside = path_within(root, real);
    if (!inside && access(real, F_OK) != 0)
        return leave_out(reader, path, "it is a link to nothing");
    if (!inside && path_within(real, root))
        return leave_out(reader, path, "it is a link to a folder that holds the project");
    return add(reader, (struct tree_file){.path = path, .kind = FILE_LINK},
               bytes_of_text(inside ? relative_link(reader->arena, path, inside) : real));
}

static bool read_entry(struct tree_reader *reader, const char *real, const char *path,
                       unsigned depth);

static bool read_folder(struct tree_reader *reader, const char *real, const char *path,
                        unsigned depth)
{
    struct arena *arena = reader->arena;
    if (depth > MAX_INPUT_DEPTH)
        return FAIL(reader->err, "input-too-deep",
                    "{path:text} has folders nested more than {limit:count} deep",
                    reader->input->root, MAX_INPUT_DEPTH);
    text_list names = {0};
    if (!folder_list(arena, real, &names))
        return depth ? leave_out(reader, path, "it cannot be read")
                     : FAIL_ERRNO(reader->err, errno, "reduce-cannot-read",
                                  "cannot read {path:text}", real);
    if (names.count > 0)
        qsort(names.items, names.count, sizeof *names.items, text_compare_elements);
    size_t before = reader->input->tree.count;
    vector_for_each (name, &names)
        if (!read_entry(reader, path_join(arena, real, *name), path_join(arena, path, *name),
                        depth))
            return false;
    if (depth && reader->input->tree.count == before)
        return add(reader, (struct tree_file){.path = path, .kind = FILE_FOLDER},
                   (struct bytes){0});
    return true;
}

static bool read_entry(struct tree_reader *reader, const char *real, const char *path,
                       unsigned depth)
{
    struct stat status;
    if (lstat(real, &status) != 0)
        return leave_out(reader, path, "it cannot be read");
    if (S_ISLNK(status.st_mode))
        return read_link(reader, real, path);
    if (S_ISDIR(status.st_mode))
        return read_folder(reader, real, path, depth + 1);
    if (S_ISREG(status.st_mode))
        return read_file(reader, real, path, &status);
    return leave_out(reader, path, "it is no regular file");
}

bool input_read(struct arena *arena, const char *path, struct input *input, struct error *err)
{
    *input = (struct input){0};
    struct stat status;
    const char *real = stat(path, &status) == 0 ? path_resolve(arena, path) : NULL;
    if (!real)
        return FAIL_ERRNO(err, errno, "reduce-cannot-read", "cannot read {path:text}", path);
    struct tree_reader reader = {.arena = arena, .input = input, .err = err};
    if (S_ISDIR(status.st_mode)) {
        input->root = real;
        return read_folder(&reader, real, "", 0);
    }
    if (!S_ISREG(status.st_mode))
        return FAIL(err, "input-not-a-file", "{path:text} is neither a folder nor a regular file",
                    path);
    input->root = path_resolve(arena, arena_printf(arena, "%.*s.", path_folder_length(path), path));
    input->file = path_base_name(path);
    return read_file(&reader, real, input->file, &status);
}
