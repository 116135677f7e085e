#include "tool/target/bundle/replay.h"

#include "engine/base/file.h"
#include "engine/base/file_view.h"
#include "engine/base/map.h"
#include "tool/support/must.h"
#include "tool/target/bundle/contents.h"
#include "tool/target/bundle/questions.h"
#include "tool/target/dump/bundle.h"
#include "tool/target/dump/core.h"
#include "tool/target/symbols/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// The callbacks have no argument to find it by.
static struct {
    struct arena *arena;
    const struct bundle *bundle;
    const struct examine_options *user;
    struct map files, lookups, downloaded;
} replay;

static bool lies_in(const char *path, const char *folder)
{
    return text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

static bool lies_beside(const char *path, const char *neighbour)
{
    return neighbour && (path[0] == '/') == (neighbour[0] == '/') &&
           strncmp(path, neighbour, (size_t)path_folder_length(neighbour)) == 0;
}

static bool is_offered_here(const char *root, const char *path)
{
    vector_for_each (folder, &replay.user->debug_dirs)
        if (root ? text_equal(root, *folder) : lies_in(path, *folder))
            return true;
    return !root && (lies_in(path, "/usr/lib/debug") || lies_beside(path, replay.user->exe) ||
                     map_get(&replay.downloaded, lookup_key(NULL, path)));
}

// For a file that the bundle lacks.
static int open_here(const char *root, const char *path)
{
    bool is_targets = !root || text_equal(root, replay.bundle->sysroot);
    int fd = is_offered_here(root, path) ? file_open_real(root, path, NULL) : -1;
    if (fd >= 0 && contents_are_code_or_symbols(fd))
        return fd;
    if (fd >= 0)
        close(fd);
    return replay.user->sysroot && is_targets ? file_open_real(replay.user->sysroot, path, NULL)
                                              : -1;
}

static int open_packed(const char *root, const char *path, struct error *err)
{
    const struct examine_options *user = replay.user;
    if (!root && (text_equal(path, user->exe) || text_equal(path, user->perf_map)))
        return file_open_real(NULL, path, err);
    const struct bundle_lookup *lookup = map_get(&replay.lookups, lookup_key(root, path));
    const struct bundle_file *file =
        lookup && lookup->name ? map_get(&replay.files, hash_text(HASH_START, lookup->name)) : NULL;
    int fd = file ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : open_here(root, path);
    if (fd >= 0)
        lseek(fd, 0, SEEK_SET); // copies of a descriptor share their position
    else if (file || !lookup)
        FAIL_ERRNO(err, file ? errno : ENOENT, "cannot-open", "cannot open {file}", path);
    else if (lookup->name)
        FAIL(err, "missing-from-bundle", "{file} is missing from the bundle", path);
    else
        error_pass_on(err, lookup->code, lookup->problem);
    return fd;
}

static const char *answer_to(const bundle_answers *answers, const char *question)
{
    vector_for_each (answer, answers)
        if (text_equal(answer->question, question))
            return answer->answer;
    return NULL;
}

static const char *fetch_packed(struct arena *arena, bool debug_info, struct bytes build_id,
                                const char *module_path)
{
    const char *path =
        answer_to(&replay.bundle->downloads, download_key(arena, debug_info, build_id));
    if (!path && (path = debuginfod_fetch(arena, debug_info, build_id, module_path)))
        must(map_put(replay.arena, &replay.downloaded, lookup_key(NULL, path), &replay));
    return path;
}

static char *resolve_packed(const char *path, char *out)
{
    const char *real = answer_to(&replay.bundle->real_paths, path);
    return real && buffer_printf(out, PATH_LIMIT, "%s", real) ? out : NULL;
}

static struct package_origin find_packed_origin(struct arena *arena, const char *root,
                                                const char *path)
{
    vector_for_each (module, &replay.bundle->origins)
        if (text_equal(module->path, path))
            return module->origin;
    return (struct package_origin){0};
}

// The bundle's options, since its answers are to the questions that they lead to; then the user's.
static struct examine_options join_options(struct arena *arena, const struct bundle *bundle,
                                           const struct examine_options *user)
{
    struct examine_options options = *user;
    options.exe = user->exe ? user->exe : bundle->exe;
    options.perf_map = user->perf_map ? user->perf_map : bundle->perf_map;
    options.sysroot = bundle->sysroot;
    options.debug_dirs = (__typeof__(options.debug_dirs)){0};
    vector_for_each (folder, &bundle->debug_dirs)
        must_push(arena, &options.debug_dirs, *folder);
    vector_for_each (folder, &user->debug_dirs)
        must_push(arena, &options.debug_dirs, *folder);
    options.no_cache = true;
    options.fetch = fetch_packed;
    options.find_origin = find_packed_origin;
    return options;
}

struct report_process *replay_bundle(struct arena *arena, const struct core_input *input,
                                     examiner *examine, const struct examine_options *options,
                                     struct error *err)
{
    SCRATCH_ARENA(scratch);
    const struct bundle *bundle = input->bundle;
    replay = (__typeof__(replay)){.arena = &scratch, .bundle = bundle, .user = options};
    vector_for_each (file, &bundle->files)
        must(map_put(&scratch, &replay.files, hash_text(HASH_START, file->name), file));
    vector_for_each (lookup, &bundle->lookups)
        must(map_put(&scratch, &replay.lookups, lookup_key(lookup->root, lookup->path), lookup));
    struct examine_options joined = join_options(arena, bundle, options);
    struct core_input core = *input;
    core.name = bundle->core_name ? bundle->core_name : BUNDLE_CORE;

    file_view_set(open_packed);
    const struct snapshot *snapshot =
        core_read(arena, &core,
                  &(struct core_options){
                      .exe = joined.exe, .sysroot = joined.sysroot, .real_path = resolve_packed},
                  err);
    struct report_process *process = snapshot ? examine(arena, snapshot, &joined, err) : NULL;
    file_view_set(NULL);
    replay = (__typeof__(replay)){0};
    if (!process && err)
        FAIL(err, "in-bundle", "in {file}: {cause:message}", input->name, err->cause);
    return process;
}
