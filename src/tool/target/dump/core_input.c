#include "tool/target/dump/core_input.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/elf/elf.h"
#include "tool/support/path.h"
#include "tool/target/dump/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LAYER_LIMIT = 4, // a gzipped apport report has three
    TRAILER_LIMIT = 16 << 20,
    PIPE_TIMEOUT_MS = 2000,
    KERNEL_FRONT_LIMIT = 128 << 20,
};

static struct stream *unwrap(struct stream *stream)
{
    for (int layers = 0; layers < LAYER_LIMIT; layers++) {
        struct stream *inner = stream_decompress(stream);
        if (!inner)
            inner = stream_from_apport(stream);
        if (!inner)
            break;
        stream = inner;
    }
    return stream;
}

static uint64_t end_of_segments(const struct elf *elf)
{
    uint64_t end = 0;
    for (size_t i = 0; i < elf->segment_count; i++)
        end = max_u64(end, elf->segments[i].offset + elf->segments[i].file_size);
    return end;
}

// How much is worth unpacking: a small file can unpack to far more than its headers account for.
static uint64_t useful_size(struct stream *stream)
{
    struct bytes start = stream_peek(stream, STREAM_BUFFER_SIZE);
    const struct elf *elf = elf_parse(stream->arena, start, "", NULL);
    if (!elf || elf->type != ET_CORE)
        return start.size; // enough to say what it is instead
    size_t entry_size = elf->word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    if (elf->segment_table_offset + (elf->segment_count + 1) * entry_size > start.size)
        return UINT64_MAX; // the table goes on past what has been seen
    return min_u64(end_of_segments(elf), INT64_MAX) + TRAILER_LIMIT;
}

// What the file is instead of a core, to follow its name.
static const struct message *describe_other_format(struct bytes start)
{
    if (bytes_match(start, 0, "BZh"))
        return PHRASE("core-bzip2", "is compressed with bzip2; try: bzcat FILE | inquest core -");
    if (bytes_match(start, 0, "\x02\x21\x4c\x18"))
        return PHRASE("core-legacy-lz4",
                      "is in lz4's legacy format; try: lz4cat FILE | inquest core -");
    if (bytes_match(start, 0, "PK\x03\x04"))
        return PHRASE("core-in-zip", "is a zip archive; unpack the core from it first");
    if (bytes_match(start, 257, "ustar"))
        return PHRASE("core-in-tar", "is a tar archive; unpack the core from it first");
    if (bytes_match(start, 0, "\xff\xfe"))
        return PHRASE(
            "core-as-utf16",
            "was saved as UTF-16 text, as PowerShell's > does; copy it again, byte for byte");
    if (bytes_match(start, 0, "MDMP"))
        return PHRASE("core-minidump", "is a minidump, not a core; minidump-2-core converts one");
    return NULL;
}

static bool refuse(struct stream *stream, const char *name, struct error *err)
{
    struct bytes start = stream_peek(stream, 512);
    if (stream_damage(stream))
        return FAIL(err, "core-unreadable",
                    "{file} holds no core that can be read: {cause:message}", name,
                    stream_damage(stream));
    if (start.size == 0)
        return FAIL(err, "core-empty", "{file} is empty{? once unpacked{packed:flag}}", name,
                    stream->source != NULL);
    const struct message *other = describe_other_format(start);
    if (other)
        return FAIL(err, "core-other-format", "{file} {what:message}", name, other);
    return FAIL(err, "not-a-core",
                "{file} is not a core file{?; to name the frames in a log: inquest symbolize "
                "LOG{is_text:flag}}",
                name, !memchr(start.data, 0, start.size));
}

static void unpack_bundle(struct arena *arena, struct stream *stream, struct core_input *input,
                          struct error *err)
{
    struct error why;
    const struct bundle *bundle = input->bundle = bundle_read(arena, stream, &why);
    if (bundle)
        *input = (struct core_input){.fd = bundle->core_fd,
                                     .name = input->name,
                                     .time = bundle->core_time,
                                     .damage = bundle->core_damage,
                                     .bundle = input->bundle};
    else
        FAIL(err, "bundle-unreadable", "cannot read the bundle {file}: {cause:message}",
             input->name, why.cause);
}

// Replaces input->fd with a plain copy of what it holds.
static bool unpack(struct arena *arena, struct core_input *input, struct error *err)
{
    SCRATCH_ARENA(scratch);
    int stored = input->fd;
    struct stream *stream = unwrap(stream_from_fd(&scratch, stored));
    input->fd = -1;
    if (elf_has_magic(stream_peek(stream, SELFMAG)))
        input->fd = stream_spill(arena, stream, useful_size(stream), &input->damage, err);
    else if (stream_is_bundle(stream))
        unpack_bundle(arena, stream, input, err);
    else
        refuse(stream, input->name, err);
    if (!input->damage)
        input->damage = message_copy(arena, stream_damage(stream));
    stream_close(stream);
    close(stored);
    return input->fd >= 0;
}

static bool is_plain(int fd)
{
    uint8_t magic[SELFMAG];
    return lseek(fd, 0, SEEK_CUR) == 0 &&
           elf_has_magic((struct bytes){magic, file_read_at(fd, 0, magic, sizeof magic)});
}

// Unlike a path from a target, the user's own may be a pipe, as <(zcat core.gz) is.
static int open_stored(const char *path, const char *name, struct error *err)
{
    struct stat status;
    bool is_stdin = text_equal(path, "-");
    if (!is_stdin && (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode)))
        return file_open(NULL, path, err);
    if (is_stdin && isatty(STDIN_FILENO)) {
        FAIL(err, "core-from-terminal",
             "standard input is a terminal; pipe a core in, or name its file");
        return -1;
    }
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        FAIL_ERRNO(err, errno, "cannot-open", "cannot open {file}", name);
    return fd;
}

bool core_input_open(struct arena *arena, const char *path, struct core_input *out,
                     struct error *err)
{
    *out = (struct core_input){.name = text_equal(path, "-") ? "standard input" : path};
    out->fd = open_stored(path, out->name, err);
    if (out->fd < 0)
        return false;
    struct stat status;
    bool is_file = fstat(out->fd, &status) == 0 && S_ISREG(status.st_mode);
    out->time = is_file ? status.st_mtime : 0;
    return (is_file && is_plain(out->fd)) || unpack(arena, out, err);
}

// Copies from the pipe until `copy` has that size, and parses it. NULL if it is no ELF file.
static const struct elf *take_up_to(struct arena *arena, int pipe, int copy, uint64_t size)
{
    size = min_u64(size, KERNEL_FRONT_LIMIT);
    for (uint64_t done; (done = file_size_of(copy)) < size;)
        if (splice(pipe, NULL, copy, NULL, size - done, 0) <= 0)
            break;
    struct bytes bytes;
    return file_map_fd(arena, copy, "", &bytes, NULL) ? elf_parse(arena, bytes, "", NULL) : NULL;
}

bool core_input_from_kernel(int pipe, int memory, struct core_input *out, struct error *err)
{
    SCRATCH_ARENA(scratch);
    *out =
        (struct core_input){.fd = memfd_create("core", MFD_CLOEXEC), .name = "the kernel's core"};
    const struct elf *elf = take_up_to(&scratch, pipe, out->fd, PAGE);
    const struct elf_segment *notes = elf ? elf_find_segment(elf, PT_NOTE) : NULL;
    elf = notes ? take_up_to(&scratch, pipe, out->fd, notes->offset + notes->file_size) : NULL;
    if (!elf)
        return FAIL(err, "no-core-from-kernel", "the kernel gave no core");
    uint64_t size = end_of_segments(elf), buffered = (uint64_t)fcntl(pipe, F_GETPIPE_SZ);
    if (memory >= 0 && size > elf->bytes.size + 2 * buffered) {
        out->whole_size = size;
        out->process_memory = memory;
    } else {
        take_up_to(&scratch, pipe, out->fd, size);
    }
    return true;
}

static bool stream_is_core(struct stream *stream)
{
    struct bytes header = stream_peek(stream, sizeof(Elf64_Ehdr));
    const struct elf *elf = elf_parse(stream->arena, header, "", NULL);
    return elf && elf->type == ET_CORE;
}

static bool file_passes(const char *path, bool (*test)(struct stream *stream))
{
    SCRATCH_ARENA(scratch);
    int fd = file_open(NULL, path, NULL);
    if (fd < 0)
        return false;
    struct stream *stream = unwrap(stream_from_fd(&scratch, fd));
    bool passes = test(stream);
    stream_close(stream);
    close(fd);
    return passes;
}

bool core_input_is_core(const char *path)
{
    return file_passes(path, stream_is_core);
}

bool core_input_is_bundle(const char *path)
{
    return file_passes(path, stream_is_bundle);
}

bool core_input_is_on_stdin(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) != 0)
        return false;
    if (S_ISREG(status.st_mode))
        return status.st_size > lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int waiting = 0;
    return (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) &&
           poll(&input, 1, PIPE_TIMEOUT_MS) == 1 && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 &&
           waiting > 0;
}
