#include "tool/commands/cli/core_request.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/elf.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/support/progress.h"
#include "tool/support/say.h"
#include "tool/target/dump/core_find.h"
#include "tool/target/dump/core_input.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

const struct command_option core_options[] = {
    {"exe", 0, "FILE", "the program, if it has moved or was stripped", set_text,
     IN(struct examine_options, exe)},
    {"sysroot", 0, "DIR", "the folder that holds the crashed machine's files", set_text,
     IN(struct examine_options, sysroot)},
    {0},
};

static bool check_named_files(const struct examine_options *examine, struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct stat status;
    if (examine->sysroot && (stat(examine->sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
        return FAIL_ERRNO(err, access(examine->sysroot, F_OK) == 0 ? ENOTDIR : errno, "bad-sysroot",
                          "cannot use --sysroot {text}", examine->sysroot);
    if (!examine->exe)
        return true;
    const struct elf *exe = elf_open(&scratch, NULL, examine->exe, err);
    return exe && (exe->type != ET_CORE ||
                   FAIL(err, "core-for-program",
                        "{file} is a core, not a program; give one core at a time", exe->path));
}

static const char *find_newest(struct arena *arena, const char *root, struct error *err)
{
    struct found_core found;
    if (!core_find(arena, root, &found, err))
        return NULL;
    enum { DAY = 24 * 60 * 60 };
    int64_t age = time(NULL) > found.time ? time(NULL) - found.time : 1;
    say("reading %s, the newest core: written %s ago, %s", found.path,
        age < 2 * DAY ? duration_text(arena, (double)age)
                      : arena_printf(arena, "%.0f days", (double)age / DAY),
        found.place);
    if (found.unreadable)
        say("%s is newer, but not yours to read", found.unreadable);
    return found.path;
}

const char *choose_core(const struct command *command, struct arena *arena, int count,
                        char **operands, struct examine_options *examine, struct error *err)
{
    if (count > 2 || (count == 2 && examine->exe))
        command_usage_error(command, "it takes one core and at most one program");
    const char *core = count ? operands[0] : NULL;
    if (count == 2) { // gdb's order, or the other
        bool core_is_first =
            text_equal(core, "-") || core_input_is_core(core) || core_input_is_bundle(core);
        core = operands[!core_is_first];
        examine->exe = operands[core_is_first];
    }
    if (!check_named_files(examine, err))
        return NULL;
    enum operand_kind kind = operand_kind(core);
    if (kind == OPERAND_FOLDER || kind == OPERAND_REPORT || kind == OPERAND_SCRIPT) {
        FAIL(err, "not-a-core-file", "{file} is {what:message}, not a core file{?; {hint:message}}",
             core,
             kind == OPERAND_FOLDER   ? PHRASE("a-directory", "a directory")
             : kind == OPERAND_REPORT ? PHRASE("json", "JSON")
                                      : PHRASE("a-script", "a script"),
             hint_at_command(arena, command->name, core));
        return NULL;
    }
    if (core)
        return core;
    return core_input_is_on_stdin() ? "-" : find_newest(arena, examine->sysroot, err);
}
