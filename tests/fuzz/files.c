#include "fuzz/files.h"

#include "engine/base/file.h"
#include "engine/base/file_view.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "fuzz/target.h"
#include "tool/explain/source_file.h"
#include "tool/support/must.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 64, GAP = 64 };

struct file {
    const char *name;
    struct bytes stored;
    const struct part *sections;
    size_t section_count;
    struct bytes whole; // on the heap, once it is asked for
    bool is_written;    // to its twin
};

// The descriptor that stands for the file in the same slot. It serves every execution.
struct twin {
    int fd;
    ino_t inode;
    char path[32];
};

static struct file files[MAX_FILES];
static struct twin twins[MAX_FILES];
static size_t file_count;

static struct file *find(const char *path)
{
    const char *name = path_base_name(path);
    for (size_t i = file_count; i-- > 0;)
        if (text_equal(files[i].name, name))
            return &files[i];
    return NULL;
}

void files_add(const char *name, struct bytes bytes)
{
    require(file_count < MAX_FILES, "the input has too many files");
    files[file_count++] = (struct file){name, bytes};
}

const char *files_begin(const struct input *input)
{
    vector_for_each (part, &input->parts) {
        if (part_detail(part, "file")) {
            files_add(part_detail(part, "file"), part->bytes);
            files[file_count - 1].sections = part + 1;
        } else if (file_count && part_detail(part, "section")) {
            files[file_count - 1].section_count++;
        }
    }
    return file_count ? files[0].name : "";
}

void files_end(void)
{
    while (file_count)
        free((void *)files[--file_count].whole.data);
}

// Returns where the file ends now. Its headers are scenery, and so are trusted.
static size_t put_section(uint8_t *file, size_t end, const struct part *part)
{
    size_t index = strtoul(part_detail(part, "section"), NULL, 10);
    bool is_wide = file[EI_CLASS] == ELFCLASS64;
    Elf64_Shdr *wide =
        is_wide ? (Elf64_Shdr *)(file + ((Elf64_Ehdr *)file)->e_shoff) + index : NULL;
    Elf32_Shdr *slim =
        is_wide ? NULL : (Elf32_Shdr *)(file + ((Elf32_Ehdr *)file)->e_shoff) + index;
    if ((is_wide ? wide->sh_flags : slim->sh_flags) & SHF_ALLOC) {
        memcpy(file + (is_wide ? wide->sh_offset : slim->sh_offset), part->bytes.data,
               min_u64(part->bytes.size, is_wide ? wide->sh_size : slim->sh_size));
        return end;
    }
    size_t start = align_up(end + GAP, 8);
    ASAN_POISON_MEMORY_REGION(file + end, start - end);
    memcpy(file + start, part->bytes.data, part->bytes.size);
    if (is_wide) {
        wide->sh_offset = start;
        wide->sh_size = part->bytes.size;
    } else {
        slim->sh_offset = (uint32_t)start;
        slim->sh_size = (uint32_t)part->bytes.size;
    }
    return start + part->bytes.size;
}

static struct bytes contents_of(struct file *file)
{
    if (file->whole.data || !file->stored.size)
        return file->whole;
    size_t room = file->stored.size, end = file->stored.size;
    for (size_t i = 0; i < file->section_count; i++)
        room += GAP + 8 + file->sections[i].bytes.size;
    uint8_t *whole = memcpy(must(calloc(room, 1)), file->stored.data, end);
    for (size_t i = 0; i < file->section_count; i++)
        end = put_section(whole, end, &file->sections[i]);
    ASAN_POISON_MEMORY_REGION(whole + end, room - end);
    return file->whole = (struct bytes){whole, end};
}

static const struct twin *twin_of(struct file *file)
{
    struct twin *twin = &twins[file - files];
    if (!twin->inode) {
        struct stat status;
        twin->fd = memfd_create("fuzz", MFD_CLOEXEC);
        require(twin->fd >= 0 && fstat(twin->fd, &status) == 0, "cannot make a file");
        twin->inode = status.st_ino;
        buffer_printf(twin->path, sizeof twin->path, "/proc/self/fd/%d", twin->fd);
    }
    if (!file->is_written) {
        // One with sections is only ever mapped, which does not go through its twin.
        struct bytes bytes = file->stored;
        file->is_written = ftruncate(twin->fd, (off_t)bytes.size) == 0 &&
                           pwrite(twin->fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size &&
                           futimens(twin->fd, (struct timespec[2]){0}) == 0;
        require(file->is_written, "cannot write a file");
    }
    return twin;
}

struct bytes files_bytes(const char *name)
{
    return find(name) ? contents_of(find(name)) : (struct bytes){0};
}

const char *files_real_path(const char *name)
{
    return find(name) ? twin_of(find(name))->path : NULL;
}

static struct file *find_or_fail(const char *path, struct error *err)
{
    struct file *file = find(path);
    if (!file)
        FAIL_ERRNO(err, errno = ENOENT, "no-such-input", "cannot open {file}", path);
    return file;
}

static bool has_view; // a bundle's, which answers from its own files

WRAPPER(void, file_view_set, file_view *view)
{
    has_view = view;
    real_file_view_set(view);
}

WRAPPER(int, file_open_real, const char *root, const char *path, struct error *err)
{
    FAIL_ERRNO(err, ENOENT, "no-such-input", "cannot open {file}", path);
    return -1;
}

WRAPPER(int, file_open, const char *root, const char *path, struct error *err)
{
    if (has_view)
        return real_file_open(root, path, err);
    struct file *file = find_or_fail(path, err);
    int fd = file ? dup(twin_of(file)->fd) : -1;
    if (fd >= 0)
        lseek(fd, 0, SEEK_SET);
    return fd;
}

WRAPPER(bool, file_map_stamped, struct arena *arena, const char *root, const char *path,
        struct bytes *out, struct file_stamp *stamp, struct error *err)
{
    if (has_view)
        return real_file_map_stamped(arena, root, path, out, stamp, err);
    struct file *file = find_or_fail(path, err);
    if (file)
        *out = contents_of(file);
    if (file && stamp)
        *stamp = (struct file_stamp){.size = out->size};
    return file != NULL;
}

WRAPPER(bool, file_map_fd, struct arena *arena, int fd, const char *path, struct bytes *out,
        struct error *err)
{
    struct stat status;
    require(fstat(fd, &status) == 0, "a closed descriptor is mapped");
    for (size_t i = 0; i < file_count; i++) {
        if (files[i].is_written && twins[i].inode == status.st_ino) {
            *out = contents_of(&files[i]);
            return true;
        }
    }
    return real_file_map_fd(arena, fd, path, out, err);
}

WRAPPER(bool, file_read, struct arena *arena, const char *root, const char *path, size_t limit,
        struct bytes *out, struct error *err)
{
    if (has_view)
        return real_file_read(arena, root, path, limit, out, err);
    struct file *file = find_or_fail(path, err);
    if (!file)
        return false;
    size_t size = min_u64(file->stored.size, limit);
    *out =
        (struct bytes){memcpy(must(arena_alloc(arena, size + 1)), file->stored.data, size), size};
    return true;
}

// Source is read only under a real name that ends as source does, and a twin has none.
WRAPPER(bool, path_resolve_in_root, const char *root, const char *path, char out[PATH_LIMIT])
{
    if (!find(path) || !source_name_fits(path, &(struct report_frame){0}))
        return real_path_resolve_in_root(root, path, out);
    buffer_printf(out, PATH_LIMIT, "%s", path);
    return true;
}

// Nor has a bundle's file, which is quoted without being held to the frame.
WRAPPER(struct source_file *, source_file_read, struct arena *arena, int fd, const char *root,
        const char *path, const struct report_frame *frame)
{
    struct source_file *file = real_source_file_read(arena, fd, root, path, frame);
    if (file)
        file->is_packed = has_view;
    return file;
}

// No input gets to list the machine's folders or to start a program.
WRAPPER(DIR *, opendir, const char *path)
{
    errno = ENOENT;
    return file_count ? NULL : real_opendir(path); // between inputs, it is libFuzzer that asks
}

WRAPPER(int, posix_spawn, pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)
{
    return ENOENT;
}

WRAPPER(int, posix_spawnp, pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)
{
    return ENOENT;
}
