#include "tool/target/symbols/cache.h"

#include "engine/base/file.h"
#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum {
    DEFAULT_LIMIT_MIB = 2048,
    MAX_MEMOS = 256, // each new file has every other looked at, which must stay cheap
    HOUR = 60 * 60,
};
static const char temporary_prefix[] = "draft-";

bool cache_is_off(void)
{
    const char *value = getenv("INQUEST_NO_CACHE");
    return value && *value && !text_equal(value, "0");
}

static uint64_t size_limit(void)
{
    const char *value = getenv("INQUEST_CACHE_MIB");
    char *end = NULL;
    uint64_t mebibytes = value ? strtoull(value, &end, 10) : 0;
    return (value && end != value && !*end ? min_u64(mebibytes, UINT32_MAX) : DEFAULT_LIMIT_MIB)
           << 20;
}

const char *cache_path(struct arena *arena, struct bytes build_id, const char *suffix)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    struct writer path = writer_to_arena(arena);
    if (text_starts_with(cache, "/"))
        writer_printf(&path, "%s/inquest/", cache);
    else if (text_starts_with(home, "/"))
        writer_printf(&path, "%s/.cache/inquest/", home);
    if (!path.length || !build_id.size)
        return NULL;
    writer_hex(&path, build_id);
    writer_puts(&path, suffix);
    return path.error ? NULL : writer_text(&path);
}

struct bytes cache_map(struct arena *arena, const char *path)
{
    int fd = path ? file_open(NULL, path, NULL) : -1;
    if (fd < 0)
        return (struct bytes){0};
    struct bytes bytes;
    struct stat status;
    bool mapped = fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                  file_map_fd(arena, fd, path, &bytes, NULL);
    if (mapped && status.st_mtime < time(NULL) - HOUR)
        futimens(fd, NULL); // many systems keep no time of access
    close(fd);
    return mapped ? bytes : (struct bytes){0};
}

static bool is_filling = true;

void cache_stop_filling(void)
{
    is_filling = false;
}

bool cache_welcomes(const char *path, uint64_t size)
{
    enum { SHARE_OF_FREE_SPACE = 16 };
    char part[PATH_LIMIT];
    struct stat status;
    struct statvfs disk;
    if (!is_filling || size > size_limit() || !buffer_printf(part, sizeof part, "%s", path))
        return false;
    for (char *slash; (slash = strrchr(part, '/'));) {
        *slash = '\0';
        if (stat(part, &status) == 0)
            return status.st_uid == geteuid() && statvfs(part, &disk) == 0 &&
                   size <= (uint64_t)disk.f_bavail * disk.f_frsize / SHARE_OF_FREE_SPACE;
    }
    return false;
}

bool cache_begin(struct arena *arena, const char *path, struct cache_entry *out, struct error *err)
{
    const char *folder = arena_printf(arena, "%.*s", path_folder_length(path) - 1, path);
    char *temporary = (char *)arena_printf(arena, "%s/%sXXXXXX", folder, temporary_prefix);
    if (folder_make(folder, err)) {
        *out = (struct cache_entry){.fd = mkostemp(temporary, O_CLOEXEC),
                                    .path = path,
                                    .folder = folder,
                                    .temporary = temporary};
        if (out->fd >= 0)
            return true;
        FAIL_ERRNO(err, errno, "cache-folder-not-written", "cannot write in {folder:text}", folder);
    }
    return FAIL(err, "cache-unusable", "{cause:message}; XDG_CACHE_HOME names another place",
                err->cause);
}

void cache_abandon(struct cache_entry *entry)
{
    unlink(entry->temporary);
    close(entry->fd);
}

struct cached_file {
    uint64_t used, size;
    const char *name;
};

static bool is_memo(const char *name)
{
    return text_equal(strrchr(name, '.'), ".memo");
}

// Ours are named by a build ID and a suffix. Anything else in the folder is left alone.
static bool is_cached_file(const char *name)
{
    size_t digits = strspn(name, "0123456789abcdef");
    return digits >= 2 &&
           (text_equal(name + digits, ".index") || (name[digits] == '-' && is_memo(name)));
}

// Deletes the least used files, except `spared`, until the rest take at most `limit` bytes. An
// index was asked for, so every memo goes before it.
static void trim(DIR *folder, const char *spared, uint64_t limit)
{
    SCRATCH_ARENA(scratch);
    VECTOR(struct cached_file) files = {0};
    uint64_t total = 0, memos = is_memo(spared);
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        const char *name = entry->d_name;
        if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (text_starts_with(name, temporary_prefix) && status.st_mtime < time(NULL) - HOUR)
            unlinkat(dirfd(folder), name, 0); // its writer was killed
        if (!is_cached_file(name) || text_equal(name, spared))
            continue;
        uint64_t used =
            (uint64_t)status.st_mtime * 1000 + (uint64_t)status.st_mtim.tv_nsec / 1000000;
        used |= (uint64_t)!is_memo(name) << 63;
        total += (uint64_t)status.st_size;
        memos += is_memo(name);
        name = must(arena_strdup(&scratch, name));
        must_push(
            &scratch, &files,
            (struct cached_file){.used = used, .size = (uint64_t)status.st_size, .name = name});
    }
    must(sort_by_key(files.items, files.count, sizeof *files.items));
    vector_for_each (file, &files) {
        if (total <= limit && memos <= MAX_MEMOS)
            break;
        if (is_memo(spared) && !is_memo(file->name)) {
            unlinkat(dirfd(folder), spared, 0);
            break;
        }
        if (unlinkat(dirfd(folder), file->name, 0) == 0) {
            total -= file->size;
            memos -= is_memo(file->name);
        }
    }
}

// Nothing is synced: a file that a power cut spoils fails its checksums.
bool cache_commit(struct cache_entry *entry, struct error *err)
{
    uint64_t size = (uint64_t)lseek(entry->fd, 0, SEEK_END), limit = size_limit();
    if (size > limit) {
        cache_abandon(entry);
        return FAIL(err, "cache-too-small",
                    "{size:number} MiB would not fit in the cache's {limit:number}; raise "
                    "INQUEST_CACHE_MIB",
                    (size >> 20) + 1, limit >> 20);
    }
    if (rename(entry->temporary, entry->path) != 0) {
        FAIL_ERRNO(err, errno, "cache-file-not-written", "cannot write {path:text}", entry->path);
        cache_abandon(entry);
        return false;
    }
    close(entry->fd);
    DIR *folder = opendir(entry->folder);
    if (folder) {
        trim(folder, path_base_name(entry->path), limit - size);
        closedir(folder);
    }
    return true;
}
