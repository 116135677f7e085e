#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/core_request.h"
#include "tool/commands/cli/destination.h"
#include "tool/commands/cli/old_file.h"
#include "tool/commands/cli/output.h"
#include "tool/explain/examine.h"
#include "tool/support/activity.h"
#include "tool/support/say.h"
#include "tool/target/bundle/record.h"
#include "tool/target/dump/libarchive.h"

#include <errno.h>
#include <unistd.h>

extern const struct command command_pack;

// In this folder, and never the core's own.
static const char *usual_name(struct arena *arena, const char *core)
{
    static const char *const endings[] = {".zst", ".gz", ".xz", ".lz4", ".crash"};
    const char *name =
        text_equal(core, "-") || text_starts_with(core, "/dev/") ? "core" : path_base_name(core);
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends_with(name, endings[i]))
            name = arena_printf(arena, "%.*s", (int)(strlen(name) - strlen(endings[i])), name);
    return arena_printf(arena, "%s.tar.zst", name);
}

static bool write_bundle(struct arena *arena, const char *core, const char *path,
                         const struct examine_options *options, struct destination *destination,
                         const struct old_file *old, struct error *err)
{
    const struct report_process *process;
    struct bundle *bundle = record_core(arena, core, examine, options, &process, err);
    if (!bundle)
        return false;
    vector_for_each (advice, &process->advice) // now is when the user can still put it right
        say("%s: %s", message_text(arena, advice->problem), message_text(arena, advice->remedy));
    uint64_t size;
    size_t count = bundle->files.count;
    bool is_written = bundle_write(bundle, destination->fd, &size, err) &&
                      (destination->is_direct || fsync(destination->fd) == 0 ||
                       error_pass_on(err, errno, &MESSAGE_VALUE("errno", "{errno}", errno)));
    bundle_close(bundle);
    close(bundle->core_fd);
    if (!is_written)
        return FAIL(err, "bundle-not-written", "cannot write {file}: {cause:message}", path,
                    err->cause);
    if ((!destination->is_direct && !old_file_check_unused(old, path, err)) ||
        !destination_commit(destination, err))
        return false;
    if (!destination->is_direct)
        old_file_mark_as_answer(path);
    say("packed the core and %'zu %s into %s (%.1f MiB)", count, count == 1 ? "file" : "files",
        path, (double)size / (1 << 20));
    say("warning: a core holds the program's memory, with its secrets: passwords, keys and users' "
        "data. Give it only to those who may see them");
    if (!destination->is_direct)
        say("next: to read it, on any machine:\n  inquest core %s", shell_quote_path(arena, path));
    return true;
}

static bool pack(struct arena *arena, const char *core, struct output *output,
                 const struct examine_options *examine, struct error *err)
{
    if (!output->path)
        output->path = usual_name(arena, core);
    if (!output_check_is_not(output, core, err) ||
        !output_check_is_not(output, examine->exe, err) || !libarchive_load(err))
        return false;
    const char *name = text_equal(output->path, "-") ? "standard output" : output->path;
    struct destination destination = {.path = output->path, .is_secret = true};
    struct old_file old = {.watch = -1};
    if (!destination_open(&destination, err))
        return false;
    activity_begin("packing %s", name);
    bool is_written =
        (!isatty(destination.fd) ||
         FAIL(err, "bundle-to-terminal", "cannot write {file}: it is a terminal", name)) &&
        (destination.is_direct || old_file_watch(&old, output->path, err)) &&
        write_bundle(arena, core, name, examine, &destination, &old, err);
    activity_end();
    destination_close(&destination);
    old_file_release(&old);
    return is_written;
}

struct pack_request {
    struct examine_options examine;
    struct output output;
};

static int pack_main(struct arena *arena, int argc, char **argv)
{
    struct pack_request request = {0};
    int first = command_parse_options(&command_pack, arena, &request, argc, argv);
    struct error err;
    const char *core =
        choose_core(&command_pack, arena, argc - first, argv + first, &request.examine, &err);
    if (core && pack(arena, core, &request.output, &request.examine, &err))
        return 0;
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

const struct command command_pack = {
    .name = "pack",
    .summary = "bundle a core with the files that reading it needs",
    .operands = "[[PROGRAM] CORE]",
    .description =
        "Puts a core and its programs, libraries, assemblies and symbols into one .tar.zst, from\n"
        "which 'inquest core' gives the same report on any machine. CORE is as for 'inquest "
        "core'.\n"
        "A core holds the program's memory, and so its secrets.\n\n"
        "example: inquest pack core -o crash.tar.zst\n",
    .failure_status = EXIT_BAD_INPUT,
    .options = OPTIONS({"output", 'o', "FILE", "write the bundle to FILE, not to CORE.tar.zst",
                        set_text, IN(struct pack_request, output.path)},
                       GROUP_OF(core_options, struct pack_request, examine),
                       {"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)",
                        add_debug_dir, IN(struct pack_request, examine.debug_dirs)},
                       {"perf-map", 0, "FILE", "name JIT code by this perf map or jitdump",
                        set_text, IN(struct pack_request, examine.perf_map)},
                       {"no-cache", 0, NULL, "accepted; pack never uses the cache", set_flag,
                        IN(struct pack_request, examine.no_cache)}),
    .main = pack_main,
};
