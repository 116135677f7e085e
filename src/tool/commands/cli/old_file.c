#include "tool/commands/cli/old_file.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/cli/command.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/core_input.h"

#include <errno.h>
#include <profile_script.h>
#include <sys/inotify.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { HEAD_SIZE = 64 };

static const char answer_attribute[] = "user.inquest.answer";

// Changes when the file is written to.
struct stamp {
    char text[64];
};

static struct stamp stamp_of(const struct stat *status)
{
    struct stamp stamp = {""};
    buffer_printf(stamp.text, sizeof stamp.text, "%lld %lld.%09ld", (long long)status->st_size,
                  (long long)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    return stamp;
}

void old_file_mark_as_answer(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !status.st_size)
        return;
    struct stamp stamp = stamp_of(&status);
    setxattr(path, answer_attribute, stamp.text, strlen(stamp.text), 0);
}

// For a file system that has no extended attributes.
static bool begins_as_answer(const char *path)
{
    SCRATCH_ARENA(scratch);
    struct bytes head;
    if (!file_read(&scratch, NULL, path, HEAD_SIZE, &head, NULL))
        return false;
    const char *text = (const char *)head.data;
    return strncmp(text, (const char *)profile_sh, HEAD_SIZE) == 0 ||
           (operand_kind(path) == OPERAND_REPORT && !text_contains(text, "\"inquest-journal\""));
}

static bool is_expendable(const char *path, const struct stat *status)
{
    struct stamp mark = {""};
    return !S_ISREG(status->st_mode) || !status->st_size ||
           (getxattr(path, answer_attribute, mark.text, sizeof mark.text - 1) > 0 &&
            text_equal(mark.text, stamp_of(status).text)) ||
           begins_as_answer(path);
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && is_same_file(&status, file);
}

// A word may be a shell's line, or an option with its value.
static bool word_names(const char *word, const struct stat *file)
{
    SCRATCH_ARENA(scratch);
    char *parts = must(arena_strdup(&scratch, word));
    for (const char *part; (part = strsep(&parts, " \t\n'\"`;&|<>()=@"));)
        if (leads_to(part, file))
            return true;
    return leads_to(word, file);
}

static bool is_named_again(const struct old_file *file)
{
    for (const char *const *word = command_arguments(); *word; word++) {
        bool is_the_option = (uintptr_t)file->path - (uintptr_t)*word < strlen(*word);
        if (!is_the_option && word_names(*word, &file->status))
            return true;
    }
    return false;
}

// Completes "would overwrite", or is NULL.
static const struct message *reason_to_keep(const struct old_file *file)
{
    struct stat input;
    if (fstat(STDIN_FILENO, &input) == 0 && is_same_file(&input, &file->status))
        return PHRASE("file-being-read", "a file that is being read");
    enum operand_kind kind = operand_kind(file->path);
    if (kind == OPERAND_CORE && core_input_is_core(file->path))
        return PHRASE("a-core", "a core");
    if (kind == OPERAND_ELF)
        return PHRASE("a-binary", "a program, a library or their debug info");
    if (kind == OPERAND_SCRIPT)
        return PHRASE("a-script", "a script");
    return is_named_again(file) ? PHRASE("file-given", "a file that the command is given") : NULL;
}

bool old_file_watch(struct old_file *file, const char *path, struct error *err)
{
    *file = (struct old_file){.path = path, .watch = -1};
    if (stat(path, &file->status) != 0 || is_expendable(path, &file->status))
        return true;
    const struct message *reason = reason_to_keep(file);
    if (reason)
        return FAIL(err, "would-overwrite", "-o {path:text} would overwrite {what:message}", path,
                    reason);
    file->watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    // What we may not read, the command may not either.
    if (file->watch >= 0 && (inotify_add_watch(file->watch, path, IN_OPEN) >= 0 || errno == EACCES))
        return true;
    FAIL_ERRNO(err, errno, "may-overwrite",
               "-o {path:text} may overwrite a file that the command reads; remove it first, as "
               "inotify cannot watch it",
               path);
    old_file_release(file);
    return false;
}

bool old_file_check_unused(const struct old_file *file, const char *path, struct error *err)
{
    struct inotify_event event; // that of a file has no name after it
    bool was_opened = file->watch >= 0 && read(file->watch, &event, sizeof event) > 0;
    struct stat now;
    if (stat(path, &now) != 0 || is_expendable(path, &now))
        return true;
    if (!is_same_file(&now, &file->status) ||
        !text_equal(stamp_of(&now).text, stamp_of(&file->status).text))
        return FAIL(err, "would-overwrite-written",
                    "-o {path:text} would overwrite a file that was just written", file->path);
    return !was_opened ||
           FAIL(err, "would-overwrite-read",
                "-o {path:text} would overwrite a file that was just read", file->path);
}

void old_file_release(struct old_file *file)
{
    if (file->watch >= 0)
        close(file->watch);
    file->watch = -1;
}
