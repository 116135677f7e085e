#include "tool/commands/cli/mistakes.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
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

const struct message *hint_at_command(struct arena *arena, const char *command, const char *path)
{
    const struct {
        const struct message *purpose;
        const char *command;
    } uses[] = {
        [OPERAND_FOLDER] = {PHRASE("use-folder", "for the cores and reports in a folder"), "show"},
        [OPERAND_CORE] = {PHRASE("use-core", "to explain a core"), "core"},
        [OPERAND_ELF] = {PHRASE("use-program", "to see a program crash"), "run"},
        [OPERAND_SCRIPT] = {PHRASE("use-script", "to see what crashes under a script"), "run"},
        [OPERAND_REPORT] = {PHRASE("use-report", "to read a saved report"), "show"},
        [OPERAND_TEXT] = {PHRASE("use-log", "to name the frames in a log"), "symbolize"},
    };
    enum operand_kind kind = operand_kind(path);
    bool is_run = text_equal(uses[kind].command, "run");
    if (kind == OPERAND_UNKNOWN || text_equal(command, uses[kind].command) ||
        (is_run && access(path, X_OK) != 0))
        return NULL;
    return MESSAGE(arena, "other-command",
                   "{purpose:message}: inquest {command:word} {?{runs:flag}-- }{operand:text}",
                   uses[kind].purpose, uses[kind].command, is_run,
                   is_run ? as_program(arena, path) : shell_quote_path(arena, path));
}

static const struct message *did_you_mean(struct arena *arena, const char *path)
{
    return MESSAGE(arena, "meant-path", "did you mean {path:text}?", path);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const struct message *hint_at_path(struct arena *arena, const char *name)
{
    const char *variable = getenv("PATH");
    if (!variable || strchr(name, '/') || access(name, F_OK) == 0)
        return NULL;
    char *folders = must(arena_strdup(arena, variable));
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", folder, name);
        if (*folder && is_program(path))
            return did_you_mean(arena, shell_quote_path(arena, path));
    }
    return NULL;
}

const struct message *hint_at_program(struct arena *arena, const char *word)
{
    if (!strchr(word, '/') && is_program(word))
        return did_you_mean(arena, as_program(arena, word));
    if (strpbrk(word, " |;&<>"))
        return PHRASE("meant-shell-line",
                      "give each word by itself, or a shell's line as sh -c '...'");
    if (word[strcspn(word, "=/")] == '=')
        return PHRASE("meant-variable", "to set a variable, put env before it");
    return NULL;
}

void say_with_hint(const struct message *problem, const struct message *hint)
{
    say_message(&MESSAGE_VALUE("hinted", "{problem:message}{?; {hint:message}}", problem, hint));
}
