#include "tool/commands/reduce/job/store.h"

#include "engine/base/create.h"
#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/job/mirror.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// After this come the paths, and a NUL after each.
static const char manifest_header[] = "inquest-reduce-manifest 1";

static const char draft_name[] = ".inquest-next", manifest_draft[] = "manifest.new";

enum { MAX_MANIFEST_SIZE = 256 << 20 };

const char *store_path(const struct store *store, struct arena *arena, const char *name)
{
    return path_join(arena, store->state, name);
}

static const char *first_entry(struct arena *arena, const char *path, const char *ignored)
{
    text_list names = {0};
    folder_list(arena, path, &names);
    vector_for_each (name, &names)
        if (!text_equal(*name, ignored))
            return *name;
    return NULL;
}

// False if there is none of this version.
static bool read_manifest(const struct store *store, struct arena *arena, struct map *paths)
{
    struct bytes text;
    if (!file_read(arena, NULL, store_path(store, arena, "manifest"), MAX_MANIFEST_SIZE, &text,
                   NULL))
        return false;
    const char *path = (const char *)text.data, *end = path + text.size;
    if (!text_equal(path, manifest_header))
        return false;
    while ((path += strlen(path) + 1) < end)
        must(map_put(arena, paths, path_key(path), arena));
    return true;
}

// It lists the files of both the old result and the new, since OUT may hold either.
static bool write_manifest(const struct store *store, const struct file_tree *next,
                           struct error *err)
{
    SCRATCH_ARENA(scratch);
    const char *draft = store_path(store, &scratch, manifest_draft);
    int fd = file_create(draft, O_WRONLY | O_TRUNC, err);
    if (fd < 0)
        return false;
    char buffer[8192];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    writer_put(&out, manifest_header, sizeof manifest_header);
    vector_for_each (path, &store->ours)
        writer_put(&out, *path, strlen(*path) + 1);
    vector_for_each (file, next)
        writer_put(&out, file->path, strlen(file->path) + 1);
    bool ok = writer_flush(&out);
    ok &= close(fd) == 0;
    if (ok && rename(draft, store_path(store, &scratch, "manifest")) == 0)
        return true;
    FAIL_ERRNO(err, out.error ? out.error : errno, "reduce-cannot-write",
               "cannot write {path:text}", draft);
    unlink(draft);
    return false;
}

static void remember(struct store *store, const struct file_tree *tree)
{
    arena_release(&store->arena);
    memset(&store->ours, 0, sizeof store->ours);
    vector_for_each (file, tree) {
        const char *path = must(arena_strdup(&store->arena, file->path));
        must_push(&store->arena, &store->ours, path);
    }
    store->size = file_tree_size(tree);
    store->file_count = tree->count;
}

static bool check_place(const struct store *store, struct arena *arena, const struct input *input,
                        struct error *err)
{
    struct stat status;
    const char *source = path_join(arena, input->root, input->file ? input->file : "");
    if (path_within(source, store->out))
        return FAIL(
            err, "result-in-input",
            "{path:text} lies in the input, which is never written to; give -o a folder outside it",
            store->shown);
    if (path_within(store->out, source) || path_within(store->state, source))
        return FAIL(err, "input-in-result",
                    "the input lies in {path:text} or its records; give -o another folder",
                    store->shown);
    if (stat(store->out, &status) == 0 && !S_ISDIR(status.st_mode))
        return FAIL(err, "result-is-a-file", "{path:text} is a file; give -o a new or empty folder",
                    store->shown);
    return true;
}

// The path of something in OUT that is not among ours, or NULL.
static const char *find_foreign_file(const struct store *store, struct arena *arena,
                                     const struct map *ours, const char *path)
{
    DIR *folder = opendir(path_join(arena, store->out, path));
    const char *foreign = NULL;
    for (const struct dirent *entry; folder && !foreign && (entry = readdir(folder));) {
        const char *inner = path_join(arena, path, entry->d_name);
        struct stat status;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            text_equal(inner, draft_name) ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            foreign = find_foreign_file(store, arena, ours, inner);
        else if (!map_get(ours, path_key(inner)))
            foreign = inner;
    }
    if (folder)
        closedir(folder);
    return foreign;
}

static bool take_result(struct store *store, struct arena *arena, const struct map *ours,
                        struct error *err)
{
    const char *foreign = find_foreign_file(store, arena, ours, "");
    if (foreign)
        return FAIL(err, "result-holds-foreign-file",
                    "{path:text} holds {entry:text}, which is not part of the result; move it away",
                    store->shown, foreign);
    folder_remove(path_join(arena, store->out, draft_name));
    struct input result;
    if (!input_read(arena, store->out, &result, err))
        return false;
    store->result = result.tree;
    remember(store, &result.tree);
    return true;
}

bool store_open(struct store *store, struct arena *arena, const char *out,
                const struct input *input, bool resume, struct error *err)
{
    *store = (struct store){.shown = out, .out = path_resolve(arena, out)};
    if (!store->out)
        return FAIL_ERRNO(err, errno, "reduce-cannot-write", "cannot write {path:text}", out);
    store->state = arena_printf(arena, "%s.inquest", store->out);
    if (!path_check_not_planted(out, err) || !path_check_not_planted(store->state, err) ||
        !check_place(store, arena, input, err))
        return false;
    struct map ours = {0};
    bool is_ours = read_manifest(store, arena, &ours);
    const char *found = first_entry(arena, store->out, draft_name);
    if (found && (!is_ours || ours.count == 0))
        return FAIL(err, "result-not-empty",
                    "{path:text} holds files that are not a reduction's, such as {entry:text}; "
                    "give -o a new or empty folder",
                    out, found);
    if (found && !resume)
        return FAIL(err, "result-of-earlier-job",
                    "{path:text} holds an earlier reduction; go on with --resume, or give -o "
                    "another folder",
                    out);
    if (found)
        return take_result(store, arena, &ours, err);
    if (!is_ours && first_entry(arena, store->state, manifest_draft))
        return FAIL(err, "records-not-ours",
                    "{path:text} holds files that are not a reduction's; give -o another folder",
                    store->state);
    return folder_make(store->state, err) &&
           (is_ours || write_manifest(store, &(struct file_tree){0}, err));
}

// Removes a path, and the folders above it that this leaves empty.
static void remove_with_parents(struct arena *arena, const char *folder, const char *path)
{
    char *real = (char *)path_join(arena, folder, path);
    while (strlen(real) > strlen(folder) && remove(real) == 0)
        *strrchr(real, '/') = '\0';
}

// Replaces each file in one step, and leaves others' files alone.
static bool publish_in_place(struct store *store, struct arena *arena, const struct file_tree *tree,
                             struct error *err)
{
    const char *draft = path_join(arena, store->out, draft_name);
    if (!file_tree_write(tree, draft, err)) {
        folder_remove(draft);
        return false;
    }
    struct map wanted = {0};
    vector_for_each (file, tree) {
        const char *target = path_join(arena, store->out, file->path);
        if (!folder_make(arena_printf(arena, "%.*s", path_folder_length(target), target), err))
            return false;
        if (rename(path_join(arena, draft, file->path), target) != 0 && file->kind != FILE_FOLDER)
            return FAIL_ERRNO(err, errno, "reduce-cannot-write", "cannot write {path:text}",
                              target);
        must(map_put(arena, &wanted, path_key(file->path), file));
    }
    folder_remove(draft);
    vector_for_each (path, &store->ours)
        if (!map_get(&wanted, path_key(*path)))
            remove_with_parents(arena, store->out, *path);
    return true;
}

// It cannot be done on NFS or to a mount point. Nor should it be to the folder that the user
// stands in, or has put files in.
static bool publish_by_exchange(struct store *store, struct arena *arena,
                                const struct file_tree *tree)
{
    const char *next = store_path(store, arena, "next");
    struct map ours = {0};
    vector_for_each (path, &store->ours)
        must(map_put(arena, &ours, path_key(*path), store));
    bool ok = !text_equal(path_resolve(arena, "."), store->out) &&
              file_tree_write(tree, next, NULL) && !find_foreign_file(store, arena, &ours, "") &&
              syscall(SYS_renameat2, AT_FDCWD, next, AT_FDCWD, store->out, RENAME_EXCHANGE) == 0;
    folder_remove(next);
    return ok;
}

bool store_publish(struct store *store, const struct file_tree *tree, struct error *err)
{
    SCRATCH_ARENA(scratch);
    if (!write_manifest(store, tree, err))
        return false;
    if (mkdir(store->out, 0777) != 0 && errno != EEXIST)
        return FAIL_ERRNO(err, errno, "reduce-cannot-make", "cannot make {path:text}",
                          store->shown);
    if (!publish_by_exchange(store, &scratch, tree) &&
        !publish_in_place(store, &scratch, tree, err))
        return false;
    remember(store, tree);
    return true;
}

void store_close(struct store *store, bool everything)
{
    SCRATCH_ARENA(scratch);
    folder_remove(store_path(store, &scratch, "work"));

    if (everything)
        folder_remove(store->state);
    arena_release(&store->arena);
}
