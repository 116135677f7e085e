#include "tool/trial/journal.h"

#include "engine/base/create.h"
#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/encoding.h"
#include "tool/support/folder.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/trial/secrets.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_LINE = 64 << 20, MOST_COPIES = 100, RESERVE_STEP = 4096 };
enum { DAYS_KEPT = 30, DAYS_KEPT_IF_FINISHED = 3, SECONDS_IN_A_DAY = 24 * 3600 };
static const double seconds_between_syncs = 5, lock_timeout = 1;
static const char opening[] = "{\"format\": \"inquest-journal\"";
static const char ending[] = "{\"type\": \"finished\"}\n";

struct journal {
    const char *path;
    int fd;
    uint64_t size, reserved; // where the whole records end, and the space that is surely ours
    double last_sync;
    struct timespec last_written;

    struct bytes unread; // old records, mapped in `old`
    struct arena old;
    json_t *current;

    struct arena draft_arena;
    struct writer draft;
    struct json json;
    bool has_text; // the draft
    bool hides_secrets;
    secret_list secrets;
};

static bool is_finished(const char *path, uint64_t size)
{
    char last[sizeof ending] = "";
    int fd = size >= strlen(ending) ? file_open(NULL, path, NULL) : -1;
    if (fd < 0)
        return false;
    file_read_at(fd, size - strlen(ending), last, strlen(ending));
    close(fd);
    return text_equal(last, ending);
}

static void forget_old_journals(const char *path)
{
    SCRATCH_ARENA(scratch);
    text_list names = {0};
    folder_list(&scratch, path, &names);
    vector_for_each (name, &names) {
        const char *file = arena_printf(&scratch, "%s/%s", path, *name);
        struct stat status;
        if (!text_contains(*name, ".journal") || stat(file, &status) != 0)
            continue;
        double days = difftime(time(NULL), status.st_mtime) / SECONDS_IN_A_DAY;
        if (days > DAYS_KEPT ||
            (days > DAYS_KEPT_IF_FINISHED && is_finished(file, (uint64_t)status.st_size)))
            folder_remove(file);
    }
}

static const char *usual_folder(struct arena *arena, struct error *err)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (!text_starts_with(state, "/") && !text_starts_with(home, "/")) {
        FAIL(err, "journal-no-home", "HOME is not set, so the journal has no place");
        return NULL;
    }
    const char *folder = text_starts_with(state, "/")
                             ? arena_printf(arena, "%s/inquest/journals", state)
                             : arena_printf(arena, "%s/.local/state/inquest/journals", home);
    return folder_make(folder, err) ? folder : NULL;
}

// A POSIX lock, as workers must not inherit it. A file system that has no locks gets none.
// A job that was just killed may take a moment to let go.
static bool is_in_use(int fd)
{
    double deadline = monotonic_seconds() + lock_timeout;
    while (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
           (errno == EAGAIN || errno == EACCES)) {
        if (monotonic_seconds() > deadline)
            return true;
        usleep(20000);
    }
    return false;
}

static bool open_and_lock(struct journal *journal, const char *path, struct error *err)
{
    struct stat status;
    int fd = file_create(path, O_RDWR | O_NONBLOCK, err);
    if (fd < 0)
        return false;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        FAIL(err, "journal-not-a-file",
             "cannot keep a journal in {file}, which is not a regular file", path);
    } else if (is_in_use(fd)) {
        FAIL(err, "journal-in-use", "another inquest is using the journal {file}", path);
        err->code = EBUSY;
    } else {
        journal->fd = fd;
        journal->path = path;
        journal->last_written = status.st_mtim;
        return true;
    }
    close(fd);
    return false;
}

// The same job may run twice at once; each then gets a file of its own.
static bool open_usual_file(struct journal *journal, struct arena *arena,
                            const struct journal_job *job, struct error *err)
{
    const char *folder = usual_folder(arena, err);
    if (!folder)
        return false;
    if (!job->resume)
        forget_old_journals(folder);
    for (int copy = 1;; copy++) {
        const char *path = arena_printf(arena, "%s/%s-%016lx%s.journal", folder, job->kind,
                                        hash_text(HASH_START, job->identity),
                                        copy > 1 ? arena_printf(arena, "-%d", copy) : "");
        if (open_and_lock(journal, path, err))
            return true;
        if (err->code != EBUSY || job->resume || copy == MOST_COPIES)
            return false;
    }
}

static struct bytes trim_start(struct bytes text)
{
    while (text.size && isspace(*text.data))
        text = bytes_clip(text, 1, UINT64_MAX);
    return text;
}

// Takes a line, and gives its object, or NULL if it holds none.
static json_t *take_line(struct bytes *unread)
{
    struct cursor rest = cursor_over(*unread);
    struct bytes line = text_take_line(&rest);
    *unread = trim_start(cursor_bytes(&rest, cursor_left(&rest)));
    return line.size > LONGEST_LINE ? NULL
                                    : json_loadb((const char *)line.data, line.size, 0, NULL);
}

static struct bytes whole_lines(struct bytes bytes)
{
    while (bytes.size > 0 && bytes.data[bytes.size - 1] != '\n' &&
           bytes.data[bytes.size - 1] != '\r')
        bytes.size--;
    return bytes;
}

static uint64_t job_hash(const struct journal_job *job)
{
    return hash_text(hash_text(HASH_START, job->kind), job->identity);
}

static bool check_header(struct journal *journal, const struct journal_job *job, struct error *err)
{
    json_t *header = take_line(&journal->unread);
    uint64_t version = field_count(header, "version"), hash = field_address(header, "job_hash");
    json_decref(header);
    if (version != JOURNAL_VERSION)
        return FAIL(err, "journal-version",
                    "cannot resume from {file}: it has version {version:number}, and this inquest "
                    "reads {known:number}",
                    journal->path, version, JOURNAL_VERSION);
    return hash == job_hash(job) ||
           FAIL(err, "journal-of-other-job",
                "cannot resume from {file}: it is for another command, folder or options, which "
                "its first line names",
                journal->path);
}

static struct json *begin_line(struct journal *journal)
{
    journal->draft.length = 0;
    journal->has_text = false;
    journal->json = (struct json){.out = &journal->draft};
    json_begin_object(&journal->json, NULL);
    return &journal->json;
}

static bool write_failed(const struct journal *journal, int code, struct error *err)
{
    return FAIL_ERRNO(err, code, "cannot-write", "cannot write {file}", journal->path);
}

static bool cut_at(struct journal *journal, uint64_t size, struct error *err)
{
    journal->size = journal->reserved = size;
    return ftruncate(journal->fd, (off_t)size) == 0 || write_failed(journal, errno, err);
}

static bool start_afresh(struct journal *journal, const struct journal_job *job, struct error *err)
{
    journal->unread = (struct bytes){0};
    struct json *json = begin_line(journal);
    json_put_string(json, "format", "inquest-journal");
    json_put_integer(json, "version", JOURNAL_VERSION);
    json_put_string(json, "kind", job->kind);
    json_put_string(json, "job", job->identity);
    json_put_address(json, "job_hash", job_hash(job));
    journal_mark_text(journal);
    return cut_at(journal, 0, err) && journal_commit(journal, err);
}

static bool has_unfinished_work(struct bytes lines)
{
    struct bytes last = {0}, end = {(const uint8_t *)ending, strlen(ending) - strlen("\n")};
    size_t count = 0;
    for (struct cursor rest = cursor_over(lines); cursor_left(&rest);) {
        struct bytes line = trim_start(text_take_line(&rest));
        last = line.size ? line : last;
        count += line.size > 0;
    }
    return count > 1 && !bytes_equal(last, end);
}

static bool set_aside(struct journal *journal, struct arena *arena, struct error *err)
{
    const char *path = journal->path, *aside = arena_printf(arena, "%s.old", path);
    if (rename(path, aside) != 0)
        return FAIL_ERRNO(err, errno, "journal-not-renamed", "cannot rename {file}", path);
    say("starting afresh; to go on with the unfinished job instead, add --resume --journal %s",
        shell_quote(arena, aside));
    close(journal->fd);
    journal->fd = -1;
    return open_and_lock(journal, path, err);
}

static bool starts_as_journal(struct bytes contents)
{
    struct bytes start = bytes_clip(contents, 0, strlen(opening));
    return bytes_equal(start, (struct bytes){(const uint8_t *)opening, start.size});
}

static bool take_over_contents(struct journal *journal, struct arena *arena,
                               const struct journal_job *job, struct error *err)
{
    struct bytes saved, text;
    if (!file_map_fd(&journal->old, journal->fd, journal->path, &saved, err))
        return false;
    if (!encoding_decode(&journal->old, saved, &text, err))
        return FAIL(err, "text-unreadable", "cannot read {file}: {cause:message}", journal->path,
                    err->cause);
    text = trim_start(text);
    if (saved.size && !(text.size && starts_as_journal(text)))
        return FAIL(err, "not-a-journal", "{file} is not a journal, so it is left alone",
                    journal->path);
    if (saved.size && text.data + text.size != saved.data + saved.size) // it had to be converted
        return FAIL(
            err, "journal-not-utf8",
            "cannot add to the journal {file}, which is in UTF-16 or UTF-32; save it as UTF-8",
            journal->path);

    struct bytes lines = whole_lines(text);
    if (job->resume && lines.size > 0) {
        journal->unread = lines;
        return check_header(journal, job, err) &&
               cut_at(journal, saved.size - (text.size - lines.size), err);
    }
    return (!has_unfinished_work(lines) || set_aside(journal, arena, err)) &&
           start_afresh(journal, job, err);
}

struct journal *journal_open(struct arena *arena, const struct journal_job *job, struct error *err)
{
    struct journal *journal = must(arena_new(arena, struct journal));
    journal->fd = -1;
    journal->draft = writer_to_arena(&journal->draft_arena);
    journal->last_sync = monotonic_seconds();
    journal->hides_secrets = !job->path;
    journal->secrets = secrets_gather(arena, job->identity); // the file may have been moved
    bool opened = job->path ? open_and_lock(journal, job->path, err)
                            : open_usual_file(journal, arena, job, err);
    if (opened && take_over_contents(journal, arena, job, err))
        return journal;
    journal_close(journal, false);
    return NULL;
}

const char *journal_path(const struct journal *journal)
{
    return journal->path;
}

struct timespec journal_last_written(const struct journal *journal)
{
    return journal->last_written;
}

const json_t *journal_next(struct journal *journal, const char **type)
{
    for (;;) {
        json_decref(journal->current);
        journal->current = NULL;

        if (journal->unread.size == 0)
            return NULL;
        journal->current = take_line(&journal->unread);
        secrets_restore(&journal->secrets, journal->current);
        *type = field_string(journal->current, "type");
        if (!*type)
            say("skipping a damaged line of %s", journal->path);
        else if (!text_equal(*type, "finished"))
            return journal->current;
    }
}

bool journal_reserve(struct journal *journal, size_t size, struct error *err)
{
    if (journal->size + size <= journal->reserved)
        return true;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && journal->size + size > limit.rlim_cur)
        return write_failed(journal, EFBIG, err);
    uint64_t end = min_u64(align_up(journal->size + size, RESERVE_STEP), limit.rlim_cur);
    off_t length = (off_t)(end - journal->size);
    if (fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, (off_t)journal->size, length) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return write_failed(journal, errno, err);
    journal->reserved = end;
    return true;
}

struct json *journal_begin(struct journal *journal, const char *type)
{
    struct json *json = begin_line(journal);
    json_put_string(json, "type", type);
    return json;
}

size_t journal_draft_size(const struct journal *journal)
{
    return journal->draft.length + strlen("}\n");
}

static bool append(struct journal *journal, const char *line, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t part = pwrite(journal->fd, line + done, length - done, journal->size + done);
        if (part <= 0) {
            int code = part < 0 ? errno : EIO;
            cut_at(journal, journal->size, err);
            return write_failed(journal, code, err);
        }
        done += (size_t)part;
    }
    journal->size += length;
    return true;
}

void journal_mark_text(struct journal *journal)
{
    journal->has_text = true;
}

static int add_to_draft(const char *text, size_t size, void *draft)
{
    writer_put(draft, text, size);
    return 0;
}

static void hide_secrets(struct journal *journal)
{
    json_t *record = json_loadb(journal->draft.data, journal->draft.length, 0, NULL);
    if (!record) // nor could it be resumed from
        return;
    secrets_hide(&journal->secrets, record);
    journal->draft.length = 0;
    json_dump_callback(record, add_to_draft, &journal->draft, JSON_REAL_PRECISION(9));
    writer_puts(&journal->draft, "\n");
    json_decref(record);
}

bool journal_commit(struct journal *journal, struct error *err)
{
    json_end_object(&journal->json);
    if (journal->has_text && journal->hides_secrets && !journal->draft.error)
        hide_secrets(journal);
    must(!journal->draft.error);
    if (journal->draft.length > LONGEST_LINE)
        return FAIL(err, "journal-record-too-large", "a record is too large for {file}",
                    journal->path);
    if (!append(journal, journal->draft.data, journal->draft.length, err))
        return false;
    // A write outlives its process; only a power cut needs a sync, which is slow.
    if (monotonic_seconds() - journal->last_sync > seconds_between_syncs) {
        fdatasync(journal->fd);
        journal->last_sync = monotonic_seconds();
    }
    return true;
}

void journal_close(struct journal *journal, bool finished)
{
    if (finished)
        append(journal, ending, strlen(ending), NULL);
    if (journal->fd >= 0)
        close(journal->fd);
    json_decref(journal->current);
    arena_release(&journal->old);
    arena_release(&journal->draft_arena);
}
