#include "tool/trial/slurm/spool.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/format/load.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20, LOG_TAIL = 300, PULSE_SIZE = 16 };
static const double longest_run = 1e9;

struct spool_path {
    char text[PATH_LIMIT];
};

struct queue_file {
    const char *job_name, *cluster;
};

// clang-format off
static const struct shape queue_shape = {
    .size = sizeof(struct queue_file), .format = "inquest-slurm", .version = SPOOL_VERSION,
    .fields = FIELDS(
    {"job_name", AT(struct queue_file, job_name)},
    {"cluster", AT(struct queue_file, cluster), .presence = REQUIRED})};

static const struct shape ticket_shape = SHAPE(NULL, struct ticket,
    {"tag", AS(struct ticket, tag, FIELD_ADDRESS), .presence = ALWAYS},
    {"id", AS(struct ticket, id, FIELD_ADDRESS), .presence = ALWAYS},
    {"cut_off", AT(struct ticket, cut_off), .presence = REQUIRED},
    {"note", AT(struct ticket, note)});
// clang-format on

static struct spool_path path_of(const char *stem, const char *ending)
{
    struct spool_path path;
    if (!buffer_printf(path.text, sizeof path.text, "%s%s", stem, ending))
        path.text[0] = '\0';
    return path;
}

static uint64_t unique_number(void)
{
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) == sizeof number)
        return number;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return hash_bytes((uint64_t)getpid(), &now, sizeof now);
}

static int open_own(const char *path, int flags)
{
    return open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
}

// Closing is what sends a file to an NFS server, so the name comes only after that.
bool spool_write(const char *stem, const char *ending, const char *text, struct error *err)
{
    struct spool_path path = path_of(stem, ending), draft = path_of(path.text, ".part");
    char buffer[4096];
    int fd = open_own(draft.text, O_CREAT | O_TRUNC);
    if (fd < 0)
        return FAIL_ERRNO(err, errno, "cannot-write-spool", "cannot write {path:text}", path.text);
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    writer_put(&out, text, strlen(text));
    int code = writer_flush(&out) ? 0 : out.error;
    if (close(fd) != 0 && !code)
        code = errno;
    if (!code && rename(draft.text, path.text) != 0)
        code = errno;
    if (code)
        unlink(draft.text);
    return !code ||
           FAIL_ERRNO(err, code, "cannot-write-spool", "cannot write {path:text}", path.text);
}

bool spool_write_json(const char *stem, const char *ending, const struct shape *shape,
                      const void *object, struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct writer text = writer_to_arena(&scratch);
    fields_put(&(struct json){.out = &text}, NULL, shape, object);
    must(!text.error);
    return spool_write(stem, ending, writer_text(&text), err);
}

bool spool_lacks(const char *stem, const char *ending)
{
    int fd = open(path_of(stem, ending).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ESTALE;
    close(fd);
    return false;
}

bool spool_stat(const char *stem, const char *ending, struct stat *out)
{
    int fd = open(path_of(stem, ending).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_status = fstat(fd, out) == 0;
    close(fd);
    return has_status;
}

void spool_remove(const char *stem, const char *ending)
{
    unlink(path_of(stem, ending).text);
}

void spool_remove_all(const char *stem)
{
    static const char *const endings[] = {".ticket", ".order", ".pulse", ".result", ".log"};
    for (size_t i = 0; i < COUNT(endings); i++)
        spool_remove(stem, endings[i]);
}

// Reads the end of a file that is longer than `limit`.
static char *read_tail(struct arena *arena, const char *path, size_t limit, size_t *size)
{
    int fd = file_open(NULL, path, NULL);
    if (fd < 0)
        return NULL;
    uint64_t whole = file_size_of(fd), wanted = min_u64(whole, limit);
    char *text = must(arena_alloc(arena, wanted + 1));
    *size = file_read_at(fd, whole - wanted, text, wanted);
    close(fd);
    return text;
}

json_t *spool_read_json(const char *stem, const char *ending)
{
    SCRATCH_ARENA(scratch);
    size_t size;
    const char *text = read_tail(&scratch, path_of(stem, ending).text, LARGEST_FILE + 1, &size);
    return text && size <= LARGEST_FILE ? json_loadb(text, size, 0, NULL) : NULL;
}

const char *spool_last_words(struct arena *arena, const char *stem)
{
    size_t size = 0;
    char *text = read_tail(arena, path_of(stem, ".log").text, LOG_TAIL, &size);
    while (size > 0 && text[size - 1] == '\n')
        text[--size] = '\0';
    const char *line_break = size ? strrchr(text, '\n') : NULL;
    return line_break ? line_break + 1 : size ? text : NULL;
}

text_list spool_list(struct arena *arena, const char *folder, const char *ending)
{
    text_list files = {0}, names = {0};
    folder_list(arena, folder, &files);
    vector_for_each (file, &files) {
        size_t length = strlen(*file) - strlen(ending);
        if (text_ends_with(*file, ending) && length > 0 && length < SPOOL_NAME_SIZE)
            must_push(arena, &names, arena_printf(arena, "%.*s", (int)length, *file));
    }
    return names;
}

void spool_refresh(const char *folder)
{
    if (spool_write(folder, "/refresh", "", NULL))
        spool_remove(folder, "/refresh");
}

bool spool_save_client(const char *folder, const struct slurm_client *client, struct error *err)
{
    struct queue_file queue = {client->job_name, client->cluster};
    return spool_write_json(folder, "/queue", &queue_shape, &queue, err);
}

// The name selects what may be cancelled, so it must be one that we could have made.
static bool is_job_name(const char *name)
{
    static const char prefix[] = "inquest-";
    const char *digits = text_starts_with(name, prefix) ? name + strlen(prefix) : "";
    return *digits && !digits[strspn(digits, "0123456789abcdef")];
}

bool spool_load_client(struct arena *arena, const char *folder, struct slurm_client *client,
                       struct error *err)
{
    json_t *saved = spool_read_json(folder, "/queue");
    const struct queue_file *queue = document_load(arena, &queue_shape, saved, NULL);
    json_decref(saved);
    client->job_name = queue ? queue->job_name : NULL;
    buffer_printf(client->cluster, sizeof client->cluster, "%s", queue ? queue->cluster : "");
    return is_job_name(client->job_name) ||
           FAIL(err, "spool-damaged",
                "{path:text} is damaged, or not of this version of inquest; remove it", folder);
}

bool spool_open(struct arena *arena, const char *folder, struct slurm_client *client,
                struct error *err)
{
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return FAIL_ERRNO(err, errno, "cannot-make-spool", "cannot make {path:text}", folder);
    // Jobs run what it holds.
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return FAIL(err, "spool-not-private", "{path:text} must be a folder that only you can use",
                    folder);
    if (spool_list(arena, folder, "").count > 0)
        return spool_load_client(arena, folder, client, err);
    client->job_name = arena_printf(arena, "inquest-%012lx", unique_number() >> 16);
    return spool_save_client(folder, client, err);
}

void ticket_rename(struct ticket *ticket)
{
    buffer_printf(ticket->name, sizeof ticket->name, "%lu-%016lx", ticket->tag, unique_number());
}

bool ticket_save(const char *stem, const struct ticket *ticket, struct error *err)
{
    return spool_write_json(stem, ".ticket", &ticket_shape, ticket, err);
}

bool ticket_load(struct arena *arena, const char *stem, struct ticket *out)
{
    json_t *object = spool_read_json(stem, ".ticket");
    bool has_tag = json_is_string(json_object_get(object, "tag"));
    *out = *(struct ticket *)fields_load(arena, &ticket_shape, object);
    json_decref(object);
    return has_tag && buffer_printf(out->name, sizeof out->name, "%s", path_base_name(stem));
}

// Against the pulse that was just written, so that both times are the file server's.
static bool heed_lease(const char *stem)
{
    SCRATCH_ARENA(scratch);
    const char *folder = arena_printf(&scratch, "%.*s.", path_folder_length(stem), stem);
    size_t size;
    const char *term = read_tail(&scratch, path_of(folder, SPOOL_LEASE).text, PULSE_SIZE, &size);
    struct stat lease, pulse;
    if (!term || !spool_stat(folder, SPOOL_LEASE, &lease) || !spool_stat(stem, ".pulse", &pulse) ||
        difftime(pulse.st_mtime, lease.st_mtime) <= strtod(term, NULL))
        return true;
    spool_remove(stem, ".order");
    return false;
}

bool pulse_begin(const char *stem, struct error *err)
{
    struct spool_path path = path_of(stem, ".pulse");
    int fd = open_own(path.text, O_CREAT | O_EXCL);
    if (fd < 0 || close(fd) != 0)
        return FAIL_ERRNO(err, errno, "cannot-write-spool", "cannot write {path:text}", path.text);
    return heed_lease(stem) ||
           FAIL(err, "lease-expired", "the inquest that submitted this job has gone");
}

// In place, as a new file would make every node read the folder again.
void pulse_update(const char *stem, double seconds)
{
    int fd = open_own(path_of(stem, ".pulse").text, 0);
    if (fd < 0)
        return;
    dprintf(fd, "%*.3f\n", PULSE_SIZE - 1, seconds);
    close(fd);
    heed_lease(stem);
}

bool pulse_read(const char *stem, double *seconds)
{
    SCRATCH_ARENA(scratch);
    size_t size;
    const char *text = read_tail(&scratch, path_of(stem, ".pulse").text, PULSE_SIZE, &size);
    double value = text ? strtod(text, NULL) : 0;
    if (value > 0 && value < longest_run)
        *seconds = value;
    return text != NULL;
}
