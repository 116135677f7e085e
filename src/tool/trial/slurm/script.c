#include "tool/trial/slurm/script.h"

#include "engine/base/shell.h"
#include "engine/base/writer.h"
#include "tool/support/option_words.h"
#include "tool/trial/observation.h"

// Listing a folder makes an NFS client forget that a file was missing from it.
static const char preamble[] = "#!/bin/sh\n"
                               "need() {\n"
                               "    for pause in 0 $grace $grace $grace; do\n"
                               "        test \"$1\" \"$2\" && return\n"
                               "        sleep $pause; ls \"${2%/*}/\" >/dev/null\n"
                               "    done\n"
                               "    exit $3\n"
                               "}\n";

static void put_need(struct writer *out, const char *test, const char *path, int status)
{
    writer_printf(out, "need %s %s %d\n", test, shell_quote(out->arena, path), status);
}

const char *script_for_slurm(struct arena *arena, const struct script_context *context,
                             const struct try_request *request, const char *stem)
{
    const char *order = arena_printf(arena, "%s.order", stem);
    const char *log = shell_quote(arena, arena_printf(arena, "%s.log", stem));
    struct writer out = writer_to_arena(arena);
    writer_puts(&out, preamble);
    writer_printf(&out, "grace=%.3f\n", context->grace / 2);
    put_need(&out, "-d", request->folder ? request->folder : context->folder, SCRIPT_NO_TRY_FOLDER);
    put_need(&out, "-r", order, SCRIPT_NO_SPOOL);
    put_need(&out, "-x", context->program, SCRIPT_NO_PROGRAM);
    writer_printf(&out, "(umask 077 && : >>%s) || exit %d\n", log, SCRIPT_CANNOT_WRITE);
    writer_printf(&out, "exec >>%s 2>&1\n", log);
    writer_printf(&out, "cd %s\n", shell_quote(arena, context->folder));
    writer_printf(&out, ". %s\n", shell_quote(arena, order));
    return writer_text(&out);
}

// clang-format off
const struct shape batch_order_shape = SHAPE(NULL, struct batch_order,
    {OBJECT(struct batch_order, settings, run_settings_shape)},
    {OBJECT(struct batch_order, request, try_request_shape)},
    {"stem", AT(struct batch_order, stem)},
    {"details", AT(struct batch_order, observe_details)});
// clang-format on

// shell_quote spells a last newline as $'\n', which not every /bin/sh knows.
static void put_exactly(struct writer *out, const char *word)
{
    writer_puts(out, " '");
    for (; *word; word++)
        writer_put(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    writer_puts(out, "'");
}

const char *script_order(struct arena *arena, const struct script_context *context,
                         const struct try_request *request, const char *stem)
{
    const struct batch_order order = {.settings = *context->settings,
                                      .request = *request,
                                      .stem = stem,
                                      .observe_details = observers_have_details()};
    text_list words = option_words(arena, &batch_order_shape, &order, request->command);
    struct writer out = writer_to_arena(arena);
    writer_printf(&out, "exec %s job", shell_quote(arena, context->program));
    vector_for_each (word, &words)
        put_exactly(&out, *word);
    writer_puts(&out, "\n");
    return writer_text(&out);
}
