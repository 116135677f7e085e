#include "tool/commands/show/inputs.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/commands/show/saved.h"
#include "tool/explain/core_report.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"
#include "tool/target/dump/core_input.h"
#include "tool/target/dump/stream.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAID_PROBLEMS = 10, KEPT_PROBLEMS = 1000, STREAM_LIMIT = 1 << 30 };

// `source` is NULL if the problem names it.
static void note_problem(struct inputs *inputs, const char *source, const struct message *problem)
{
    size_t count = inputs->incomplete.count;
    if (count > KEPT_PROBLEMS)
        return;
    problem = count == KEPT_PROBLEMS
                  ? PHRASE("more-inputs-unread", "and more, which are not listed")
                  : MESSAGE(inputs->arena, "input-unread", "{?{source:text}: }{cause:message}",
                            source, problem);
    must_push(inputs->arena, &inputs->incomplete, problem);
    progress_clear(&inputs->progress);
    if (count < SAID_PROBLEMS)
        say_message(problem);
    else if (count == SAID_PROBLEMS)
        say("and more that cannot be read");
}

static void hand_over(struct inputs *inputs, json_t *document, const char *source)
{
    struct error err;
    if (inputs->take(inputs, document, source, &err))
        inputs->documents++;
    else
        note_problem(inputs, source, err.cause);
    json_decref(document);
    progress_show(&inputs->progress, "%'zu reports read", inputs->documents);
}

static void read_core(struct inputs *inputs, const char *path, const char *name)
{
    SCRATCH_ARENA(scratch);
    struct error err;
    struct report report;
    if (!core_report(&scratch, path, inputs->examine, &report, &err)) {
        note_problem(inputs, NULL, err.cause);
        return;
    }
    report.next_step = next_step_after_core(&scratch, &report, inputs->examine);
    hand_over(inputs, dom_from(&report_shape, &report), name);
}

// False if it holds nothing of ours.
static bool read_saved(struct inputs *inputs, int fd, const char *name)
{
    struct saved_file file;
    struct error err;
    size_t count = 0;
    json_t *document;
    if (!saved_open(&file, fd, name, &err)) {
        note_problem(inputs, NULL, err.cause);
        return true;
    }
    for (enum saved_result result; (result = saved_next(&file, &document, &err)) != SAVED_END;) {
        char source[PATH_LIMIT + 32];
        buffer_printf(source, sizeof source, count++ ? "%s:%zu" : "%s", name, file.line);
        if (result == SAVED_DOCUMENT)
            hand_over(inputs, document, source);
        else
            note_problem(inputs, source, err.cause);
    }
    saved_close(&file);
    return count > 0;
}

// Asking whether a file is a core costs more than reading a report.
static bool read_file(struct inputs *inputs, int fd, const char *path, const char *name)
{
    char head[SELFMAG] = {0};
    file_read_at(fd, 0, head, sizeof head);
    if (head[0] != '{' && (core_input_is_core(path) || core_input_is_bundle(path))) {
        read_core(inputs, path, name);
        return true;
    }
    return memcmp(head, ELFMAG, SELFMAG) != 0 && read_saved(inputs, fd, name);
}

static void read_stream(struct inputs *inputs, int fd, const char *name)
{
    SCRATCH_ARENA(scratch);
    struct error err;
    struct stream *stream = stream_from_fd(&scratch, fd);
    int copy = stream_spill(&scratch, stream, STREAM_LIMIT + 1, &stream->damage, &err);
    if (copy < 0)
        return note_problem(inputs, name, err.cause);
    if (file_size_of(copy) > STREAM_LIMIT)
        note_problem(inputs, name,
                     PHRASE("pipe-too-long",
                            "it is longer than the limit of 1 GiB for a pipe; give a file"));
    else if (stream->damage)
        note_problem(inputs, name, stream->damage);
    else
        read_file(inputs, copy, arena_printf(&scratch, "/proc/self/fd/%d", copy), name);
    close(copy);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void read_entry(struct inputs *inputs, const FTSENT *entry)
{
    SCRATCH_ARENA(scratch);
    const char *report = report_folder_report_of(&scratch, entry->fts_path);
    if (report && access(report, F_OK) == 0) // which speaks for its core and its count
        return;
    struct error err;
    int fd = file_open(NULL, entry->fts_path, &err);
    if (fd < 0 && entry->fts_info == FTS_F)
        note_problem(inputs, NULL, err.cause);
    else if (fd < 0 || !read_file(inputs, fd, entry->fts_path, entry->fts_path))
        inputs->other_files++;
    if (fd >= 0)
        close(fd);
}

static void read_folder(struct inputs *inputs, const char *path)
{
    inputs->saw_folder = true;
    FTS *walk = must(fts_open((char *[]){(char *)path, NULL},
                              FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name));
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            read_entry(inputs, entry);
        else if (entry->fts_errno)
            note_problem(inputs, entry->fts_path,
                         MESSAGE(inputs->arena, "errno", "{errno}", entry->fts_errno));
        else if (entry->fts_info == FTS_D && entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
    }
    fts_close(walk);
}

bool inputs_read(struct inputs *inputs, const char *path)
{
    size_t documents = inputs->documents, problems = inputs->incomplete.count;
    bool is_standard = text_equal(path, "-");
    const char *name = is_standard ? "standard input" : path;
    int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status = {0};
    if (fd < 0 || fstat(fd, &status) != 0)
        note_problem(inputs, name, MESSAGE(inputs->arena, "errno", "{errno}", errno));
    else if (S_ISDIR(status.st_mode) && !is_standard)
        read_folder(inputs, path);
    else if (S_ISREG(status.st_mode) && !is_standard)
        read_file(inputs, fd, path, name);
    else if (is_standard || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        read_stream(inputs, fd, name);
    if (fd >= 0)
        close(fd);
    if (inputs->documents == documents && inputs->incomplete.count == problems)
        note_problem(inputs, name,
                     PHRASE("nothing-to-show",
                            "it holds no core, and no report that was saved with --json"));
    progress_clear(&inputs->progress);
    return inputs->documents > documents;
}
