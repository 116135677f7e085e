#include "tool/commands/cli/answer_file.h"

#include "engine/base/text.h"
#include "tool/commands/cli/destination.h"
#include "tool/commands/cli/old_file.h"
#include "tool/support/activity.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <errno.h>
#include <unistd.h>

struct answer_file {
    struct arena *arena;
    const char *absolute_path; // as it was at the start; or NULL
    struct destination to;     // a draft is open only from the answer's first byte
    struct old_file old;
    bool is_growing;
    uint64_t size; // of the parts that `to` has taken
    bool has_failed, is_diverted;
    struct error failure;
};

// Returns 0 or an errno.
static int write_all(int fd, const char *bytes, size_t size)
{
    struct writer whole = {.data = (char *)bytes, .length = size, .fd = fd};
    writer_flush(&whole);
    return whole.error;
}

struct answer_file *answer_file_open(struct arena *arena, const char *path, bool grows,
                                     struct error *err)
{
    struct answer_file *file = must(arena_new(arena, struct answer_file));
    *file = (struct answer_file){.arena = arena, .to.path = path, .old.watch = -1};
    bool is_open = destination_open(&file->to, err);
    if (is_open && file->to.is_direct)
        return file;
    file->is_growing = is_open && grows && access(path, F_OK) != 0;
    if (file->is_growing && destination_commit(&file->to, NULL))
        return file;
    file->is_growing = false;
    destination_close(&file->to);
    file->absolute_path = path_resolve(arena, path);
    return is_open && old_file_watch(&file->old, path, err) ? file : NULL;
}

int answer_file_direct_fd(const struct answer_file *file)
{
    return file->to.is_direct ? file->to.fd : -1;
}

// The folder may be gone, and even the current one.
static bool open_draft(struct answer_file *file, bool remakes_folder)
{
    if (destination_open(&file->to, &file->failure))
        return true;
    const char *path = file->absolute_path;
    if (!path || access(file->to.path, F_OK) == 0)
        return false;
    if (remakes_folder)
        folder_make(arena_printf(file->arena, "%.*s.", path_folder_length(path), path), NULL);
    file->to.path = path;
    return destination_open(&file->to, NULL);
}

// Sends what the draft has so far to standard error, where the rest will follow.
static void divert(struct answer_file *file)
{
    file->has_failed = true;
    file->is_diverted = file->failure.code != EPIPE; // its reader has had enough
    activity_make_way();
    char part[8192];
    for (uint64_t done = 0, size = 1; !file->to.is_direct && done < file->size && size;
         done += size) {
        size = file_read_at(file->to.fd, done, part, min_u64(sizeof part, file->size - done));
        file->is_diverted &= !write_all(STDERR_FILENO, part, size);
    }
}

static bool write_part(struct answer_file *file, const char *bytes, size_t size)
{
    if (file->to.fd < 0 && !open_draft(file, true))
        return false;
    int code = write_all(file->to.fd, bytes, size);
    if (code)
        return FAIL_ERRNO(&file->failure, code, "cannot-write", "cannot write {file}",
                          file->to.path);
    file->size += size;
    return true;
}

int answer_file_take(void *self, const char *bytes, size_t size)
{
    struct answer_file *file = self;
    if (!file->has_failed && !write_part(file, bytes, size))
        divert(file);
    if (file->is_diverted)
        file->is_diverted = !write_all(STDERR_FILENO, bytes, size);
    return file->has_failed && !file->is_diverted ? EIO : 0;
}

static bool commit(struct answer_file *file)
{
    struct destination *to = &file->to;
    if (to->fd < 0 && !open_draft(file, false)) // an empty answer is not worth a folder
        return access(to->path, F_OK) != 0;
    if (to->is_direct)
        return destination_commit(to, &file->failure);
    if (!file->is_growing && (!old_file_check_unused(&file->old, to->path, &file->failure) ||
                              !destination_commit(to, &file->failure)))
        return false;
    old_file_mark_as_answer(to->path);
    return true;
}

void answer_file_preview(struct answer_file *file, struct bytes answer)
{
    struct destination *to = &file->to;
    if (open_draft(file, true) && old_file_check_unused(&file->old, to->path, NULL) &&
        destination_put(to, answer, NULL)) {
        old_file_mark_as_answer(to->path);
        old_file_release(&file->old); // from now on the file is ours, whoever reads it
        stat(to->path, &file->old.status);
    }
    destination_close(to);
}

bool answer_file_close(struct answer_file *file, struct error *err)
{
    if (!file->has_failed && !commit(file)) {
        divert(file);
        file->is_diverted &= file->size > 0;
    }
    file->is_growing &= file->has_failed; // so that only half an answer is removed
    answer_file_abandon(file);
    return !file->has_failed ||
           FAIL(err, "answer-not-stored",
                "{cause:message}{?{diverted:flag}; the answer went to standard error instead}",
                file->failure.cause, file->is_diverted);
}

void answer_file_abandon(struct answer_file *file)
{
    if (file->is_growing)
        unlinkat(file->to.place.folder, file->to.place.name, 0);
    destination_close(&file->to);
    old_file_release(&file->old);
}
