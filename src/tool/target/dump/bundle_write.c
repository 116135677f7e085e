// libarchive writes the tar. Its own zstd filter adds no checksum, so libzstd is called directly.
#include "engine/base/file.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/progress.h"
#include "tool/target/dump/bundle.h"
#include "tool/target/dump/libarchive.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { CHUNK = 1 << 20, WORKER_LIMIT = 8 };

struct file_extent {
    uint64_t start, end;
};
typedef VECTOR(struct file_extent) extents;

struct bundle_output {
    const struct libarchive *lib;
    struct archive *archive;
    struct arena *arena;
    ZSTD_CCtx *zstd;
    struct writer out;
    uint8_t *plain, *packed; // a CHUNK each
    uint64_t taken, total, written;
    struct progress progress;
};

static bool compress(struct bundle_output *p, const void *bytes, size_t size,
                     ZSTD_EndDirective mode)
{
    ZSTD_inBuffer input = {.src = bytes, .size = size};
    for (size_t left = 1; !p->out.error && (mode == ZSTD_e_end ? left : input.pos < size);) {
        ZSTD_outBuffer output = {.dst = p->packed, .size = CHUNK};
        left = ZSTD_compressStream2(p->zstd, &output, &input, mode);
        if (ZSTD_isError(left))
            p->out.error = ENOMEM;
        writer_put(&p->out, output.dst, output.pos);
        p->written += output.pos;
    }
    return !p->out.error;
}

static ssize_t drain(struct archive *archive, void *data, const void *bytes, size_t size)
{
    return compress(data, bytes, size, ZSTD_e_continue) ? (ssize_t)size : -1;
}

static bool fail(const struct bundle_output *p, struct error *err)
{
    if (p->out.error)
        return error_pass_on(err, p->out.error, &MESSAGE_VALUE("errno", "{errno}", p->out.error));
    return FAIL(err, "libarchive-failed", "{libarchive:text=libarchive failed}",
                p->lib->error_string(p->archive));
}

// The parts that are not holes. The last one ends where the file does, even if it is empty.
static extents find_data(struct arena *arena, int fd, bool skips_holes)
{
    extents found = {0};
    uint64_t size = file_size_of(fd), at = 0;
    do {
        struct file_extent next = {at, size};
        if (skips_holes && found.count < BUNDLE_HOLE_LIMIT) {
            off_t start = lseek(fd, (off_t)at, SEEK_DATA);
            next.start = start >= 0 ? min_u64(start, size) : errno == ENXIO ? size : at;
            off_t end = lseek(fd, (off_t)next.start, SEEK_HOLE);
            next.end = end > (off_t)next.start ? min_u64(end, size) : size;
        }
        must_push(arena, &found, next);
        at = next.end;
    } while (at < size);
    return found;
}

static bool start_entry(struct bundle_output *p, const struct bundle_file *file,
                        const extents *data)
{
    const struct libarchive *lib = p->lib;
    struct archive_entry *entry = must(lib->entry_new());
    lib->entry_set_pathname(entry, arena_printf(p->arena, BUNDLE_FOLDER "/%s", file->name));
    lib->entry_set_mode(entry, S_IFREG | 0600);
    lib->entry_set_size(entry, (int64_t)data->items[data->count - 1].end);
    lib->entry_set_mtime(entry, file->time, 0);
    vector_for_each (extent, data)
        if (data->count > 1 && extent->end > extent->start)
            lib->entry_sparse_add_entry(entry, (int64_t)extent->start,
                                        (int64_t)(extent->end - extent->start));
    int status = lib->write_header(p->archive, entry);
    lib->entry_free(entry);
    return status == ARCHIVE_OK;
}

static bool add_file(struct bundle_output *p, const struct bundle_file *file, const extents *data,
                     struct error *err)
{
    if (!start_entry(p, file, data))
        return fail(p, err);
    uint64_t at = 0;
    vector_for_each (extent, data) {
        while (at < extent->end) { // libarchive wants to be handed the holes too, and drops them
            bool is_hole = at < extent->start && data->count > 1;
            size_t size = min_u64(CHUNK, (is_hole ? extent->start : extent->end) - at);
            if (!is_hole && file_read_at(file->fd, at, p->plain, size) != size)
                return FAIL(err, "bundle-file-shrank", "{file} shrank, or could not be read",
                            file->name);
            if (p->lib->write_data(p->archive, p->plain, size) != (ssize_t)size)
                return fail(p, err);
            at += size;
            p->taken += is_hole ? 0 : size;
            progress_show(&p->progress, "packing: %'lu of %'lu MiB", p->taken >> 20,
                          p->total >> 20);
        }
    }
    return true;
}

static bool add_manifest(struct bundle_output *p, const struct bundle *bundle, struct error *err)
{
    struct writer text = writer_to_arena(p->arena);
    manifest_write(&text, bundle);
    must(!text.error);
    if (text.length > BUNDLE_MANIFEST_LIMIT)
        return FAIL(err, "bundle-manifest-too-large",
                    "the list of its files is over {limit:count} MiB", BUNDLE_MANIFEST_LIMIT >> 20);
    struct bundle_file file = {.name = BUNDLE_MANIFEST, .fd = -1, .time = bundle->core_time};
    return (start_entry(
                p, &file,
                &(extents){.items = &(struct file_extent){.end = text.length}, .count = 1}) &&
            p->lib->write_data(p->archive, text.data, text.length) == (ssize_t)text.length) ||
           fail(p, err);
}

// The core comes last, so that a bundle that is cut short still gives what a cut core would.
static bool add_all(struct bundle_output *p, const struct bundle *bundle, struct error *err)
{
    extents core = find_data(p->arena, bundle->core_fd, true);
    vector_for_each (extent, &core)
        p->total += extent->end - extent->start;
    vector_for_each (file, &bundle->files)
        p->total += file_size_of(file->fd);
    if (!add_manifest(p, bundle, err))
        return false;
    vector_for_each (file, &bundle->files) {
        extents whole = find_data(p->arena, file->fd, false);
        if (whole.items[0].end > BUNDLE_FILE_SIZE_LIMIT)
            return FAIL(err, "bundle-file-too-large", "{file} is over {limit:count} GiB",
                        file->name, BUNDLE_FILE_SIZE_LIMIT >> 30);
        if (!add_file(p, file, &whole, err))
            return false;
    }
    return add_file(p,
                    &(struct bundle_file){
                        .name = BUNDLE_CORE, .fd = bundle->core_fd, .time = bundle->core_time},
                    &core, err) &&
           ((p->lib->write_close(p->archive) == ARCHIVE_OK && compress(p, NULL, 0, ZSTD_e_end) &&
             writer_flush(&p->out)) ||
            fail(p, err));
}

bool bundle_write(const struct bundle *bundle, int fd, uint64_t *size, struct error *err)
{
    const struct libarchive *lib = libarchive_load(err);
    if (!lib)
        return false;
    SCRATCH_ARENA(scratch);
    struct bundle_output p = {
        .lib = lib,
        .archive = must(lib->write_new()),
        .arena = &scratch,
        .zstd = must(ZSTD_createCCtx()),
        .out = writer_to_fd(fd, must(arena_alloc(&scratch, CHUNK)), CHUNK),
        .plain = must(arena_alloc(&scratch, CHUNK)),
        .packed = must(arena_alloc(&scratch, CHUNK)),
    };
    ZSTD_CCtx_setParameter(p.zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(p.zstd, ZSTD_c_nbWorkers, // a libzstd without threads ignores this
                           (int)min_u64(sysconf(_SC_NPROCESSORS_ONLN), WORKER_LIMIT));
    bool is_written = lib->write_set_format_pax_restricted(p.archive) == ARCHIVE_OK &&
                              lib->write_set_bytes_per_block(p.archive, 0) == ARCHIVE_OK &&
                              lib->write_open(p.archive, &p, NULL, drain, NULL) == ARCHIVE_OK
                          ? add_all(&p, bundle, err)
                          : fail(&p, err);
    progress_clear(&p.progress);
    p.out.error = ECANCELED; // or freeing would pad an unfinished entry to its full size
    lib->free(p.archive);
    ZSTD_freeCCtx(p.zstd);
    *size = p.written;
    return is_written;
}
