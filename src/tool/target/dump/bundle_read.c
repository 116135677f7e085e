#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/progress.h"
#include "tool/support/spill.h"
#include "tool/target/dump/bundle.h"
#include "tool/target/dump/libarchive.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENTRY_LIMIT = 8 * BUNDLE_FILE_LIMIT, // with the folders that tar would add
    HEADER_LIMIT = 16 << 20,             // libarchive holds a header's list of holes in memory
};

struct unpacking {
    const struct libarchive *lib;
    struct archive *archive;
    struct arena *arena;
    struct stream *stream;
    struct bundle *bundle;
    uint64_t taken, allowed; // bytes of the stream
    uint64_t room;           // on the disk
    bool has_manifest;
    const struct message *cut; // why the core ends early
    struct progress progress;
};

static ssize_t feed(struct archive *archive, void *data, const void **bytes)
{
    struct unpacking *u = data;
    if (u->taken > u->allowed)
        return -1;
    struct bytes next = stream_peek(u->stream, 1);
    stream_skip(u->stream, next.size);
    u->taken += next.size;
    progress_show(&u->progress, "unpacking the bundle: %'lu MiB", u->taken >> 20);
    *bytes = next.data;
    return (ssize_t)next.size;
}

static const struct message *why_unreadable(const struct unpacking *u)
{
    if (u->taken > u->allowed)
        return PHRASE("bundle-header-too-large", "an entry's header is over 16 MiB");
    if (stream_damage(u->stream))
        return stream_damage(u->stream);
    return MESSAGE(u->arena, "bundle-bad-tar", "{libarchive:text=it is cut short}",
                   u->lib->error_string(u->archive));
}

// Only a core may have holes, since nothing reads the whole of one. One that is cut short is kept.
static bool copy_entry(struct unpacking *u, struct spill *spill, uint64_t size, bool is_core,
                       struct error *err)
{
    int failure = 0, status;
    struct bytes block;
    int64_t offset;
    while (!failure && (status = u->lib->read_data_block(u->archive, (const void **)&block.data,
                                                         &block.size, &offset)) == ARCHIVE_OK) {
        if ((uint64_t)offset < spill->size || (uint64_t)offset + block.size > size ||
            (!is_core && (uint64_t)offset != spill->size))
            return FAIL(err, "bundle-entry-misfit", "an entry's parts do not fit together");
        spill->size = (uint64_t)offset;
        failure = spill_append(spill, block);
    }
    if (!failure && status != ARCHIVE_EOF) {
        if (!is_core)
            return error_pass_on(err, 0, why_unreadable(u));
        u->cut = why_unreadable(u);
    }
    size = is_core && !u->cut ? size : spill->size;
    if (!failure && (size > spill->size_limit || ftruncate(spill->fd, (off_t)size) != 0))
        failure = size > spill->size_limit ? EFBIG : errno;
    return !failure || error_pass_on(err, failure, spill_problem(u->arena, spill, failure));
}

// Returns a descriptor or -1.
static int unpack_entry(struct unpacking *u, struct archive_entry *entry, bool is_core,
                        struct error *err)
{
    struct spill spill;
    if (!spill_open(&spill, err))
        return -1;
    spill.room = min_u64(spill.room, u->room);
    u->allowed = UINT64_MAX;
    if (!copy_entry(u, &spill, (uint64_t)u->lib->entry_size(entry), is_core, err)) {
        close(spill.fd);
        return -1;
    }
    u->room = spill.room;
    struct timespec time = {.tv_sec = u->lib->entry_mtime(entry)};
    futimens(spill.fd, (struct timespec[]){time, time});
    return spill.fd;
}

static bool take_manifest(struct unpacking *u, int fd, struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct bytes text;
    u->has_manifest = file_map_fd(&scratch, fd, BUNDLE_MANIFEST, &text, err) &&
                      manifest_read(u->arena, text, u->bundle, err);
    close(fd);
    return u->has_manifest;
}

// The name under the bundle's folder, or NULL for one that lies anywhere else.
static const char *inner_name(const char *name)
{
    name += text_starts_with(name, "./") ? 2 : 0;
    if (!text_starts_with(name, BUNDLE_FOLDER "/") || strlen(name) > 4 * (size_t)PATH_LIMIT ||
        strstr(name, "/../") || text_ends_with(name, "/.."))
        return NULL;
    return name + strlen(BUNDLE_FOLDER "/");
}

static bool take_entry(struct unpacking *u, struct archive_entry *entry, struct error *err)
{
    struct bundle *bundle = u->bundle;
    const char *whole_name = u->lib->entry_pathname(entry), *name = inner_name(whole_name);
    if (!name)
        return FAIL(err, "bundle-entry-outside",
                    "its entry '{entry:text}' lies outside " BUNDLE_FOLDER "/", whole_name);
    if (u->lib->entry_filetype(entry) == S_IFDIR)
        return true;
    if (u->lib->entry_filetype(entry) != S_IFREG || u->lib->entry_hardlink(entry))
        return FAIL(err, "bundle-entry-not-a-file",
                    "its entry '{entry:text}' is a link or a device, not a file", name);

    bool is_core = text_equal(name, BUNDLE_CORE), is_manifest = text_equal(name, BUNDLE_MANIFEST);
    uint64_t limit = is_core       ? INT64_MAX
                     : is_manifest ? BUNDLE_MANIFEST_LIMIT
                                   : BUNDLE_FILE_SIZE_LIMIT;
    if ((uint64_t)u->lib->entry_size(entry) > limit)
        return FAIL(err, "bundle-entry-too-large",
                    "its entry '{entry:text}' is over {limit:count} MiB", name, limit >> 20);
    if ((is_core && bundle->core_fd >= 0) || (is_manifest && u->has_manifest))
        return FAIL(err, "bundle-entry-twice", "it has '{entry:text}' twice", name);
    if (!is_core && !is_manifest && bundle->files.count == BUNDLE_FILE_LIMIT)
        return FAIL(err, "bundle-too-many-files", "it has over {limit:count} files",
                    BUNDLE_FILE_LIMIT);

    struct bundle_file file = {.name = must(arena_strdup(u->arena, name))};
    if ((file.fd = unpack_entry(u, entry, is_core, err)) < 0)
        return false;
    if (is_manifest)
        return take_manifest(u, file.fd, err);
    if (is_core)
        bundle->core_fd = file.fd;
    else
        must_push(u->arena, &bundle->files, file);
    return true;
}

static bool take_entries(struct unpacking *u, struct error *err)
{
    for (size_t count = 0; !u->cut; count++) {
        struct archive_entry *entry;
        u->allowed = u->taken + HEADER_LIMIT;
        int status = u->lib->read_next_header(u->archive, &entry);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return error_pass_on(err, 0, why_unreadable(u));
        if (count == ENTRY_LIMIT)
            return FAIL(err, "bundle-too-many-entries", "it has over {limit:count} entries",
                        ENTRY_LIMIT);
        if (!take_entry(u, entry, err))
            return false;
    }
    return true;
}

static bool check_whole(struct unpacking *u, struct error *err)
{
    struct bundle *bundle = u->bundle;
    const void *rest; // the checksum comes last
    while (!u->cut && feed(u->archive, u, &rest) > 0)
        continue;
    const struct message *damage = u->cut ? u->cut : stream_damage(u->stream);
    if (!u->has_manifest)
        return FAIL(err, "bundle-no-manifest", "it has no manifest{?: {cause:message}}", damage);
    if (bundle->core_fd < 0)
        return FAIL(err, "bundle-no-core", "it has no core{?: {cause:message}}", damage);
    if (damage)
        bundle->core_damage = MESSAGE(u->arena, "bundle-not-whole",
                                      "its bundle is not whole: {cause:message}", damage);
    return true;
}

struct bundle *bundle_read(struct arena *arena, struct stream *stream, struct error *err)
{
    const struct libarchive *lib = libarchive_load(err);
    if (!lib)
        return NULL;
    bundle_allow_many_files();
    struct unpacking u = {
        .lib = lib,
        .archive = must(lib->read_new()),
        .arena = arena,
        .stream = stream,
        .bundle = must(arena_new(arena, struct bundle)),
        .allowed = HEADER_LIMIT,
        .room = UINT64_MAX,
    };
    u.bundle->core_fd = -1;
    bool is_read = lib->read_support_format_tar(u.archive) == ARCHIVE_OK &&
                           lib->read_open(u.archive, &u, NULL, feed, NULL) == ARCHIVE_OK
                       ? take_entries(&u, err) && check_whole(&u, err)
                       : error_pass_on(err, 0, why_unreadable(&u));
    progress_clear(&u.progress);
    lib->free(u.archive);
    if (is_read)
        return u.bundle;
    bundle_close(u.bundle);
    if (u.bundle->core_fd >= 0)
        close(u.bundle->core_fd);
    return NULL;
}
