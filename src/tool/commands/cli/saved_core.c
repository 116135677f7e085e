#include "tool/commands/cli/saved_core.h"

#include "engine/base/text.h"
#include "tool/commands/cli/destination.h"
#include "tool/support/path.h"
#include "tool/target/dump/core.h"

#include <unistd.h>

const struct command_option save_core_option[] = {
    {"save-core", 0, "FILE", "also write a small core, of only what matters", set_text},
    {0},
};

static bool open_draft(struct destination *to, struct error *err)
{
    struct stat old;
    if (text_equal(to->path, "-"))
        return FAIL(err, "core-to-standard-output", "--save-core takes a file's name, not -");
    if (!destination_open(to, err))
        return false;
    if (isatty(to->fd))
        FAIL(err, "core-to-terminal", "cannot write a core to {file}: it is a terminal", to->path);
    else if (!to->is_direct && stat(to->path, &old) == 0 && old.st_size && !core_is_small(to->path))
        FAIL(err, "core-would-overwrite",
             "--save-core {path:text} would overwrite a file that is not a small core", to->path);
    else
        return true;
    destination_close(to);
    return false;
}

bool saved_core_check(const char *path, const struct output *output, struct error *err)
{
    SCRATCH_ARENA(scratch);
    if (!path)
        return true;
    if (output->path &&
        text_equal(path_resolve(&scratch, path), path_resolve(&scratch, output->path)))
        return FAIL(err, "core-is-output", "--save-core and -o name the same file");
    struct destination to = {.path = path, .is_secret = true};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) // to close it would end its reader
        return true;
    if (!open_draft(&to, err))
        return false;
    destination_close(&to);
    return true;
}

bool saved_core_write(const char *path, const struct core_pages *core, struct error *err)
{
    struct destination to = {.path = path, .is_secret = true};
    SCRATCH_ARENA(scratch);
    bool is_written = core->problem ? error_pass_on(err, 0, core->problem) : open_draft(&to, err);
    if (is_written) {
        is_written = destination_put(&to, core_pages_join(&scratch, core), err);
        destination_close(&to);
    }
    return is_written ||
           FAIL(err, "core-not-saved", "no core was saved: {cause:message}", err->cause);
}
