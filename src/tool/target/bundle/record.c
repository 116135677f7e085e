#include "tool/target/bundle/record.h"

#include "engine/base/file_view.h"
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/bundle/contents.h"
#include "tool/target/bundle/questions.h"
#include "tool/target/dump/core.h"
#include "tool/target/symbols/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// The callbacks have no argument to find it by.
static struct {
    struct arena *arena;
    struct bundle *bundle;
    struct map asked, names_by_inode, names;
    int resource_error; // the errno of a file that is there but could not be kept
} recording;

// Its own path, without the parts that would lead out of a folder that it is unpacked in.
static const char *entry_name(const char *path)
{
    struct writer name = writer_to_arena(recording.arena);
    writer_puts(&name, "files");
    char *rest = must(arena_strdup(recording.arena, bundle_escape(recording.arena, path)));
    for (const char *part; (part = strsep(&rest, "/"));)
        if (*part && !text_equal(part, "."))
            writer_printf(&name, "/%s", text_equal(part, "..") ? "%2E%2E" : part);
    const char *unique = writer_text(&name);
    for (int i = 2; map_get(&recording.names, hash_text(HASH_START, unique)); i++)
        unique = arena_printf(recording.arena, "%s~%d", writer_text(&name), i);
    must(map_put(recording.arena, &recording.names, hash_text(HASH_START, unique), &recording));
    return unique;
}

// Takes the descriptor, and returns the entry's name.
static const char *keep(const char *path, int fd, const struct stat *status)
{
    uint64_t identity[] = {status->st_dev, status->st_ino};
    uint64_t key = hash_bytes(HASH_START, identity, sizeof identity);
    const char *name = map_get(&recording.names_by_inode, key);
    if (name) {
        close(fd);
        return name;
    }
    name = entry_name(path);
    must(map_put(recording.arena, &recording.names_by_inode, key, (void *)name));
    must_push(recording.arena, &recording.bundle->files,
              (struct bundle_file){.name = name, .fd = fd, .time = status->st_mtime});
    return name;
}

static void note_lookup(const char *root, const char *path, int fd, const struct error *failure)
{
    struct arena *arena = recording.arena;
    struct bundle_lookup lookup = {.root = root ? must(arena_strdup(arena, root)) : NULL,
                                   .path = must(arena_strdup(arena, path))};
    struct stat status;
    if (fd < 0) {
        if (failure->code == EMFILE || failure->code == ENFILE || failure->code == ENOMEM)
            recording.resource_error = failure->code;
        if (failure->code == ENOENT && !root)
            return;
        lookup.problem = message_copy(arena, failure->cause);
        lookup.code = failure->code;
    } else if (!contents_are_code_or_symbols(fd) && !path_is_description(path) &&
               !text_equal(path, recording.bundle->perf_map)) {
        lookup.problem = MESSAGE(arena, "file-not-packed",
                                 "{file} is neither code nor symbols, so was not packed", path);
    } else if (fstat(fd, &status) != 0 || (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        recording.resource_error = errno;
        return;
    } else {
        lookup.name = keep(path, fd, &status);
    }
    must_push(arena, &recording.bundle->lookups, lookup);
}

static int open_and_note(const char *root, const char *path, struct error *err)
{
    struct error failure = {0};
    int fd = file_open_real(root, path, &failure);
    if (!map_get(&recording.asked, lookup_key(root, path))) {
        must(map_put(recording.arena, &recording.asked, lookup_key(root, path), &recording));
        note_lookup(root, path, fd, &failure);
    }
    if (fd < 0)
        error_pass_on(err, failure.code, failure.cause);
    return fd;
}

static const char *note_answer(bundle_answers *answers, const char *question, const char *answer)
{
    if (!answer)
        return NULL;
    struct bundle_answer copy = {must(arena_strdup(recording.arena, question)),
                                 must(arena_strdup(recording.arena, answer))};
    must_push(recording.arena, answers, copy);
    return answer;
}

static const char *fetch_and_note(struct arena *arena, bool debug_info, struct bytes build_id,
                                  const char *module_path)
{
    return note_answer(&recording.bundle->downloads, download_key(arena, debug_info, build_id),
                       debuginfod_fetch(arena, debug_info, build_id, module_path));
}

static char *resolve_and_note(const char *path, char *out)
{
    return note_answer(&recording.bundle->real_paths, path, realpath(path, out)) ? out : NULL;
}

// The package database is no business of the bundle's; its answer is.
static struct package_origin find_origin_and_note(struct arena *arena, const char *root,
                                                  const char *path)
{
    file_view_set(NULL);
    struct bundle_origin module = {.path = must(arena_strdup(recording.arena, path)),
                                   .origin = package_origin_of(recording.arena, root, path)};
    if (module.origin.package.name)
        module.format = manifest_package_formats[module.origin.package.format];
    file_view_set(open_and_note);
    must_push(recording.arena, &recording.bundle->origins, module);
    return module.origin;
}

// No stack runs through these now, but one may with better debug info; and gdb wants them all.
static void add_idle_modules(const struct report_process *process, const char *root)
{
    vector_for_each (module, &process->modules) {
        SCRATCH_ARENA(scratch);
        file_view_set(NULL);
        const struct elf *elf =
            module->path[0] == '/' ? elf_open(&scratch, root, module->path, NULL) : NULL;
        bool is_loaded =
            elf && (!module->build_id ||
                    text_equal(arena_hex(&scratch, elf_build_id(elf)), module->build_id));
        int fd = is_loaded ? open_and_note(root, module->path, NULL) : -1;
        if (fd >= 0)
            close(fd);
    }
}

static void add_quoted_source(const struct report_process *process)
{
    vector_for_each (lookup, &recording.bundle->lookups) {
        const char *path = lookup->path;
        int fd = next_quoted_line(process, path, 0) ? file_open_real(lookup->root, path, NULL) : -1;
        struct stat status;
        int excerpt = fd >= 0 && fstat(fd, &status) == 0 ? source_excerpt(process, path) : -1;
        if (excerpt >= 0)
            *lookup = (struct bundle_lookup){
                .root = lookup->root, .path = path, .name = keep(path, excerpt, &status)};
        if (fd >= 0)
            close(fd);
    }
}

static struct bundle *start_bundle(struct arena *arena, const struct core_input *input,
                                   const struct examine_options *options)
{
    struct report machine;
    report_init(arena, &machine, 0);
    struct bundle *bundle = must(arena_new(arena, struct bundle));
    *bundle = (struct bundle){
        .core_fd = input->fd,
        .core_name = input->name,
        .core_damage = input->damage,
        .core_time = input->time ? input->time : time(NULL),
        .tool_version = INQUEST_VERSION,
        .os = machine.os,
        .kernel = machine.kernel,
        .cpu = machine.cpu,
        .exe = options->exe,
        .sysroot = options->sysroot,
        .perf_map = options->perf_map,
        .debug_dirs = options->debug_dirs,
    };
    return bundle;
}

static const struct report_process *
watch_examination(struct arena *arena, const struct core_input *input, examiner *examine,
                  struct examine_options options, struct error *err)
{
    options.full = options.no_cache = true; // the most that can be asked of the bundle
    options.fetch = fetch_and_note;
    options.find_origin = find_origin_and_note;
    file_view_set(open_and_note);
    const struct snapshot *snapshot = core_read(
        arena, input,
        &(struct core_options){
            .exe = options.exe, .sysroot = options.sysroot, .real_path = resolve_and_note},
        err);
    const struct report_process *process =
        snapshot ? examine(arena, snapshot, &options, err) : NULL;
    if (process) {
        add_idle_modules(process, options.sysroot);
        add_quoted_source(process);
    }
    file_view_set(NULL);
    return process;
}

static bool check_recording(const char *name, struct error *err)
{
    if (recording.resource_error)
        return FAIL_ERRNO(err, recording.resource_error, "pack-files-not-opened",
                          "cannot open all the files of {file}", name);
    return recording.bundle->files.count <= BUNDLE_FILE_LIMIT ||
           FAIL(err, "pack-too-many-files", "{file} needs over {limit:count} files", name,
                BUNDLE_FILE_LIMIT);
}

struct bundle *record_core(struct arena *arena, const char *path, examiner *examine,
                           const struct examine_options *options,
                           const struct report_process **process, struct error *err)
{
    struct core_input input;
    if (!core_input_open(arena, path, &input, err))
        return NULL;
    bundle_allow_many_files();
    recording =
        (__typeof__(recording)){.arena = arena, .bundle = start_bundle(arena, &input, options)};
    if (input.bundle)
        FAIL(err, "pack-of-bundle", "{file} is a bundle already", input.name);
    else if ((*process = watch_examination(arena, &input, examine, *options, err)) &&
             check_recording(input.name, err))
        return recording.bundle;
    bundle_close(input.bundle ? input.bundle : recording.bundle);
    close(input.fd);
    return NULL;
}
