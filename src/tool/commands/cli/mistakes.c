#include "tool/commands/cli/mistakes.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_input.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_SIZE = 512 };

static enum operand_kind kind_of_head(const char *head, size_t size)
{
    if (text_starts_with(head, ELFMAG))
        return OPERAND_ELF;
    if (text_starts_with(head, "#!"))
        return OPERAND_SCRIPT;
    if (head[0] == '{' && text_contains(head, "\"format\"") && text_contains(head, "\"inquest-"))
        return OPERAND_REPORT;
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)head[i] < '\t')
            return OPERAND_UNKNOWN;
    return size ? OPERAND_TEXT : OPERAND_UNKNOWN;
}

enum operand_kind operand_kind(const char *path)
{
    struct stat status;
    if (!path || text_equal(path, "-") || stat(path, &status) != 0)
        return OPERAND_UNKNOWN;
    if (S_ISDIR(status.st_mode))
        return OPERAND_FOLDER;
    int fd = file_open(NULL, path, NULL);
    if (fd < 0)
        return OPERAND_UNKNOWN;
    char head[HEAD_SIZE + 1] = {0};
    size_t size = file_read_at(fd, 0, head, HEAD_SIZE);
    close(fd);
    return core_input_is_core(path) || core_input_is_bundle(path) ? OPERAND_CORE
                                                                  : kind_of_head(head, size);
}

static const char *as_program(struct arena *arena, const char *path)
{
    return shell_quote_path(arena, strchr(path, '/') ? path : arena_printf(arena, "./%s", path));
}

const char *hint_for_file(struct arena *arena, const char *command, const char *path)
{
    static const struct {
        const char *purpose, *command;
    } uses[] = {
        [OPERAND_FOLDER] = {"for the cores and reports in a folder", "show"},
        [OPERAND_CORE] = {"to explain a core", "core"},
        [OPERAND_ELF] = {"to see a program crash", "run"},
        [OPERAND_SCRIPT] = {"to see what crashes under a script", "run"},
        [OPERAND_REPORT] = {"to read a saved report", "show"},
        [OPERAND_TEXT] = {"to name the frames in a log", "symbolize"},
    };
    enum operand_kind kind = operand_kind(path);
    bool is_run = text_equal(uses[kind].command, "run");
    if (kind == OPERAND_UNKNOWN || text_equal(command, uses[kind].command) ||
        (is_run && access(path, X_OK) != 0))
        return "";
    return arena_printf(arena, "; %s: inquest %s %s%s", uses[kind].purpose, uses[kind].command,
                        is_run ? "-- " : "",
                        is_run ? as_program(arena, path) : shell_quote_path(arena, path));
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *hint_for_missing_file(struct arena *arena, const char *name)
{
    const char *variable = getenv("PATH");
    if (!variable || strchr(name, '/') || access(name, F_OK) == 0)
        return "";
    char *folders = must(arena_strdup(arena, variable));
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", folder, name);
        if (*folder && is_program(path))
            return arena_printf(arena, "; did you mean %s?", shell_quote_path(arena, path));
    }
    return "";
}

const char *hint_for_missing_program(struct arena *arena, const char *word)
{
    if (!strchr(word, '/') && is_program(word))
        return arena_printf(arena, "; did you mean %s?", as_program(arena, word));
    if (strpbrk(word, " |;&<>"))
        return "; give each word by itself, or a shell's line as sh -c '...'";
    if (word[strcspn(word, "=/")] == '=')
        return "; to set a variable, put env before it";
    return "";
}
