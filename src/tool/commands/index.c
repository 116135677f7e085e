#include "tool/target/symbols/index.h"
#include "engine/base/writer.h"
#include "tool/commands/cli/command.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/support/activity.h"
#include "tool/support/say.h"
#include "tool/target/symbols/cache.h"
#include "tool/target/symbols/remedy.h"
#include "tool/target/symbols/search.h"

#include <unistd.h>

extern const struct command command_index;

struct index_request {
    text_list debug_dirs;
    size_t threads;
};

static bool explain_no_debug_info(struct module *module, struct error *err)
{
    if (module->debug_file_problem)
        return FAIL(err, "cannot-index", "cannot index {file}: {cause:message}", module->path,
                    module->debug_file_problem);
    struct package_origin origin = package_origin_of(module->arena, NULL, module->path);
    return FAIL(err, "nothing-to-index", "{file} has no debug info to index; {remedy:message}",
                module->path, debug_info_remedy_from(module->arena, NULL, origin, module->file));
}

static bool index_file(const char *path, const struct file_search *search, size_t threads,
                       struct writer *out, struct error *err)
{
    SCRATCH_ARENA(arena);
    struct module *module = module_open(&arena, search, path, err);
    if (!module)
        return false;
    if (module->file->type != ET_EXEC && module->file->type != ET_DYN)
        return FAIL(err, "index-not-a-program", "{file} is neither a program nor a shared library",
                    path);
    if (!module_dwarf(module))
        return explain_no_debug_info(module, err);

    struct index *index = index_open(module);
    bool is_current = index && index_is_sound(index);
    if (!is_current && !index_build(module, threads, err))
        return FAIL(err, "cannot-index", "cannot index {file}: {cause:message}", path, err->cause);
    if (!is_current && !(index = index_open(module)))
        return FAIL(err, "index-vanished",
                    "the index of {file} was replaced or removed at once; try again", path);
    activity_make_way();
    double kib = (double)index->file.payload.size / 1024;
    writer_printf(out, "%s: %s %s (%.1f %s)\n", path, is_current ? "already in" : "indexed in",
                  index->path, kib < 1024 ? kib : kib / 1024, kib < 1024 ? "KiB" : "MiB");
    return writer_flush(out) ||
           FAIL_ERRNO(err, out->error, "reply-not-written", "cannot write the answer");
}

static int index_main(struct arena *arena, int argc, char **argv)
{
    struct index_request request = {0};
    int first = command_parse_options(&command_index, arena, &request, argc, argv);
    if (first == argc)
        command_usage_error(&command_index, "name a program or a library to index");
    if (cache_is_off()) {
        say("INQUEST_NO_CACHE has turned the cache off; unset it to make an index");
        return EXIT_BAD_INPUT;
    }

    char buffer[4096];
    struct writer out = writer_to_fd(STDOUT_FILENO, buffer, sizeof buffer);
    struct file_search search =
        usual_search(NULL, request.debug_dirs.items, request.debug_dirs.count);
    struct error err;
    int status = 0;
    for (int i = first; i < argc; i++) {
        activity_begin("indexing %s", argv[i]);
        if (!index_file(argv[i], &search, request.threads, &out, &err)) {
            say_with_hint(err.cause, hint_at_path(arena, argv[i]));
            status = EXIT_BAD_INPUT;
        }
        activity_end();
    }
    return status;
}

const struct command command_index = {
    .name = "index",
    .summary = "cache a big binary's debug info",
    .operands = "FILE...",
    .description = "Reads each file's debug info once, and saves an index in "
                   "$XDG_CACHE_HOME/inquest, so that\n"
                   "naming its addresses takes milliseconds. An index is used only while it "
                   "matches the file's\n"
                   "build ID and debug info. The cache keeps to $INQUEST_CACHE_MIB (2048).\n\n"
                   "example: inquest index /usr/bin/ceph-osd\n",
    .failure_status = EXIT_BAD_INPUT,
    .options =
        OPTIONS({"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)",
                 add_debug_dir, IN(struct index_request, debug_dirs)},
                {"jobs", 'j', "N", "use N threads", set_count, IN(struct index_request, threads)}),
    .main = index_main,
};
