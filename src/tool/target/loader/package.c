#include "tool/target/loader/package.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/elf/elf.h"
#include "tool/support/features.h"
#include "tool/support/folder.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/libarchive.h"
#include "tool/target/loader/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

enum { START_KEPT = 64 << 10, GAP_LIMIT = 8, MAGIC_SIZE = 8 };
static const uint64_t size_limit = (uint64_t)PACKAGE_GIB_LIMIT << 30;
#define DEB_MAGIC "!<arch>\ndebian-binary"
#define RPM_MAGIC "\xed\xab\xee\xdb"
#define RPM_6_MAGIC RPM_MAGIC "\4"

struct package_link {
    const char *path, *target;
};

struct unpacker {
    const struct libarchive *lib;
    struct archive *archive;
    struct arena *arena, *scratch;
    struct unpacked *package;
    const char *name;
    message_list *gaps;
    size_t entry_count, left_out;
    VECTOR(struct package_link) links;
};

bool package_has_magic(struct bytes file)
{
    static const char *const magics[] = {"PK\x03\x04",  "\x1f\x8b", "BZh",    "\x28\xb5\x2f\xfd",
                                         "\xfd\x37zXZ", DEB_MAGIC,  RPM_MAGIC};
    for (size_t i = 0; i < COUNT(magics); i++)
        if (bytes_match(file, 0, magics[i]))
            return true;
    return bytes_match(file, 257, "ustar") && !elf_has_magic(file);
}

bool package_has_name(const char *path)
{
    static const char *const endings[] = {".whl",    ".deb",     ".rpm",    ".tar",    ".tgz",
                                          ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return false;
}

// Returns false, which ends the unpacking.
static bool give_up(struct unpacker *u, const struct message *why)
{
    must_push(u->arena, u->gaps,
              MESSAGE(u->arena, "package-not-whole",
                      "cannot read {?{some:flag}all of }{file}: {cause:message}",
                      u->entry_count > 0, u->name, why));
    return false;
}

static bool give_up_on_damage(struct unpacker *u)
{
    return give_up(u, MESSAGE(u->scratch, "package-damaged",
                              "it is damaged, or no archive{? ({libarchive:text})}",
                              u->lib->error_string(u->archive)));
}

static bool give_up_on_format(struct unpacker *u, struct bytes file)
{
    if (!bytes_match(file, 0, RPM_6_MAGIC))
        return give_up_on_damage(u);
    return give_up(u, PHRASE("rpm-format-6", "it is an RPM of format 6, which libarchive does not "
                                             "read; check what rpm2archive makes of it"));
}

static bool give_up_on_size(struct unpacker *u)
{
    u->package->budget->bytes = size_limit;
    return give_up(u, MESSAGE(u->scratch, "package-too-large",
                              "it unpacks to over {limit:count} GiB", PACKAGE_GIB_LIMIT));
}

static bool give_up_on_disk(struct unpacker *u, int code)
{
    return give_up(u, MESSAGE(u->scratch, "package-not-written",
                              "cannot write its files: {errno}; TMPDIR says where they go", code));
}

// Returns true, since the other entries may be sound.
static bool leave_out(struct unpacker *u, const char *entry, const struct message *why)
{
    if (u->left_out++ < GAP_LIMIT)
        must_push(u->arena, u->gaps,
                  MESSAGE(u->arena, "package-entry-left-out",
                          "'{entry:text}' in {file} was left out: {cause:message}", entry, u->name,
                          why));
    return true;
}

static bool leave_out_or_give_up(struct unpacker *u, const char *entry, int code)
{
    if (code == EXDEV)
        return leave_out(u, entry, PHRASE("entry-leads-outside", "its path has \"..\" in it"));
    if (code == ENOSPC || code == EDQUOT || code == EMFILE)
        return give_up_on_disk(u, code);
    return leave_out(u, entry, MESSAGE(u->scratch, "entry-not-made", "{errno}", code));
}

// Makes the folders on the way to an entry, and opens the last. A leading slash is dropped, as tar
// does. Returns -1 and sets errno on failure, to EXDEV for "..".
static int open_parent(struct unpacker *u, const char *path, char name[NAME_MAX + 1])
{
    int folder = open(u->package->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (int depth = 0; folder >= 0; depth++) {
        path += strspn(path, "/");
        size_t length = strcspn(path, "/");
        int next = -1, code = ENAMETOOLONG;
        if (length <= NAME_MAX && depth < FOLDER_DEPTH_LIMIT) {
            *(char *)mempcpy(name, path, length) = '\0';
            path += length;
            code = EXDEV;
        }
        if (code == EXDEV && !text_equal(name, "..")) {
            if (!*path)
                return folder;
            u->package->budget->entries += mkdirat(folder, name, 0700) == 0;
            next = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            code = errno;
        }
        close(folder);
        folder = next;
        errno = code;
    }
    return -1;
}

static bool is_code(const char *path, struct bytes start)
{
    return start.size < MAGIC_SIZE || elf_has_magic(start) || archive_has_magic(start) ||
           package_has_name(path);
}

static int write_at(int fd, struct bytes block, int64_t offset)
{
    for (size_t done = 0; done < block.size;) {
        ssize_t written = pwrite(fd, block.data + done, block.size - done, offset + (off_t)done);
        if (written <= 0)
            return errno;
        done += (size_t)written;
    }
    return 0;
}

// With no descriptor it only counts the bytes, which must be inflated all the same.
static bool copy_data(struct unpacker *u, const char *path, int fd)
{
    struct package_budget *budget = u->package->budget;
    uint64_t before = budget->bytes, kept = fd < 0 ? 0 : UINT64_MAX;
    struct bytes block;
    int64_t offset;
    int status;
    while ((status = u->lib->read_data_block(u->archive, (const void **)&block.data, &block.size,
                                             &offset)) == ARCHIVE_OK) {
        if ((uint64_t)offset > size_limit)
            return give_up_on_size(u);
        budget->bytes = max_u64(budget->bytes + block.size, before + (uint64_t)offset + block.size);
        if (budget->bytes > size_limit)
            return give_up_on_size(u);
        if (offset == 0 && kept && !is_code(path, block))
            kept = START_KEPT;
        int code = (uint64_t)offset < kept ? write_at(fd, bytes_clip(block, 0, kept), offset) : 0;
        if (code)
            return give_up_on_disk(u, code);
        if (interrupt_signal())
            return false;
    }
    if (status != ARCHIVE_EOF)
        return give_up_on_damage(u);
    if (kept == UINT64_MAX && (uint64_t)offset > file_size_of(fd) &&
        (uint64_t)offset <= size_limit && ftruncate(fd, offset) != 0) // it ends in a hole
        return give_up_on_disk(u, errno);
    return true;
}

// Returns 0 or an errno.
static int make_hard_link(struct unpacker *u, const char *original, int folder, const char *name)
{
    char original_name[NAME_MAX + 1];
    int original_folder = open_parent(u, original, original_name);
    if (original_folder < 0)
        return errno;
    int code = linkat(original_folder, original_name, folder, name, 0) == 0 ? 0 : errno;
    close(original_folder);
    return code;
}

static bool unpack_file(struct unpacker *u, struct archive_entry *entry, const char *path)
{
    char name[NAME_MAX + 1];
    const char *original = u->lib->entry_hardlink(entry);
    int folder = open_parent(u, path, name), fd = -1, code = folder < 0 ? errno : 0;
    if (!code)
        unlinkat(folder, name, 0); // a later entry replaces an earlier one
    if (!code && original)
        code = make_hard_link(u, original, folder, name);
    // In cpio the data comes with the last of a file's names.
    if (!code && (fd = openat(folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                              u->lib->entry_perm(entry) & 0111 ? 0700 : 0600)) < 0)
        code = errno;
    bool goes_on = (!code || leave_out_or_give_up(u, path, code)) && copy_data(u, path, fd);
    if (!goes_on && fd >= 0)
        unlinkat(folder, name, 0);
    if (fd >= 0)
        close(fd);
    if (folder >= 0)
        close(folder);
    return goes_on;
}

static bool unpack_entry(struct unpacker *u, struct archive_entry *entry)
{
    const char *path = u->lib->entry_pathname(entry), *target = u->lib->entry_symlink(entry);
    struct package_budget *budget = u->package->budget;
    if (++budget->entries > PACKAGE_ENTRY_LIMIT)
        return give_up(u, MESSAGE(u->scratch, "package-too-many-entries",
                                  "it has over {limit:count} entries", PACKAGE_ENTRY_LIMIT));
    if ((uint64_t)u->lib->entry_size(entry) > size_limit - min_u64(budget->bytes, size_limit))
        return give_up_on_size(u);
    u->entry_count++;
    if (!path || strlen(path) >= PATH_LIMIT / 2 || (target && strlen(target) >= PATH_LIMIT / 2))
        leave_out(u, NULL,
                  PHRASE("entry-name-unusable", "its name is too long, or cannot be read"));
    else if (target && *target)
        must_push(u->scratch, &u->links,
                  (struct package_link){arena_printf(u->scratch, "%s", path),
                                        arena_printf(u->scratch, "%s", target)});
    else if (u->lib->entry_filetype(entry) == S_IFREG || u->lib->entry_hardlink(entry))
        return unpack_file(u, entry, path);
    return copy_data(u, path, -1);
}

static void make_link(struct unpacker *u, struct package_link *link)
{
    char name[NAME_MAX + 1];
    int folder = open_parent(u, link->path, name);
    if (folder < 0 || symlinkat(link->target, folder, name) != 0) {
        leave_out_or_give_up(u, link->path, errno);
        link->path = NULL;
    }
    if (folder >= 0)
        close(folder);
}

// They are first made as they were packed, to learn where each leads. Nothing else follows them.
static void make_links(struct unpacker *u)
{
    const char *folder = u->package->folder;
    vector_for_each (link, &u->links)
        make_link(u, link);
    vector_for_each (link, &u->links) {
        char resolved[PATH_LIMIT];
        bool resolves = link->path && path_resolve_in_root(folder, link->path, resolved);
        link->target = resolves ? must(arena_strdup(u->scratch, resolved)) : NULL;
    }
    vector_for_each (link, &u->links) {
        char name[NAME_MAX + 1];
        int parent = link->path ? open_parent(u, link->path, name) : -1;
        if (parent < 0)
            continue;
        unlinkat(parent, name, 0);
        if (link->target && symlinkat(link->target, parent, name) != 0)
            leave_out_or_give_up(u, link->path, errno);
        close(parent);
    }
}

static bool open_archive(struct unpacker *u, struct bytes file)
{
    const struct libarchive *lib = u->lib;
    int (*const supports[])(struct archive *) = {
        lib->read_support_format_tar,   lib->read_support_format_zip,
        lib->read_support_format_cpio,  lib->read_support_filter_gzip,
        lib->read_support_filter_bzip2, lib->read_support_filter_xz,
        lib->read_support_filter_zstd,  lib->read_support_filter_rpm};
    u->archive = must(lib->read_new());
    for (size_t i = 0; i < COUNT(supports); i++)
        supports[i](u->archive);
    return lib->read_open_memory(u->archive, file.data, file.size) == ARCHIVE_OK;
}

static void unpack_archive(struct unpacker *u, struct bytes file)
{
    bool goes_on = open_archive(u, file) || give_up_on_format(u, file);
    while (goes_on && !interrupt_signal()) {
        struct archive_entry *entry;
        int status = u->lib->read_next_header(u->archive, &entry);
        if (status == ARCHIVE_EOF)
            break;
        goes_on = status >= ARCHIVE_WARN && status != ARCHIVE_RETRY ? unpack_entry(u, entry)
                                                                    : give_up_on_damage(u);
    }
    u->lib->free(u->archive);
    make_links(u);
    u->links.count = 0;
}

static struct bytes member_named(const archive_members *members, const char *prefix)
{
    vector_for_each (member, members)
        if (text_starts_with(member->name, prefix))
            return member->bytes;
    return (struct bytes){0};
}

// Returns its control file, or NULL.
static const char *unpack_deb(struct unpacker *u, struct bytes file)
{
    archive_members members;
    struct bytes control = {0};
    if (!archive_read(u->scratch, file, u->name, &members, NULL) ||
        !member_named(&members, "data.tar").size) {
        give_up(u, PHRASE("deb-not-whole", "it is a Debian package that is damaged or cut short"));
        return NULL;
    }
    if (member_named(&members, "control.tar").size)
        unpack_archive(u, member_named(&members, "control.tar"));
    file_read(u->scratch, NULL, path_join(u->scratch, u->package->folder, "control"), START_KEPT,
              &control, NULL);
    folder_empty(u->package->folder);
    unpack_archive(u, member_named(&members, "data.tar"));
    return (const char *)control.data;
}

// The package's own name is made again inside, so that dropping a prefix gives the user's paths.
static bool make_folder(struct unpacker *u, struct error *err)
{
    struct unpacked *package = u->package;
    package->private_folder = folder_make_temporary(u->arena, err);
    if (!package->private_folder)
        return false;
    const char *top = path_resolve(u->arena, package->private_folder) ?: package->private_folder;
    const char *name = u->name;
    while (text_starts_with(name, "./"))
        name += 2;
    if (text_contains(name, "./") || text_contains(name, "//"))
        name = path_resolve(u->scratch, name) ?: path_base_name(name);
    package->prefix = arena_printf(u->arena, "%s%s", top, name[0] == '/' ? "" : "/");
    package->folder = arena_printf(u->arena, "%s%s", package->prefix, name);
    return folder_make(package->folder, err);
}

bool package_unpack(struct arena *arena, struct unpacked *package, const char *name,
                    struct bytes file, message_list *gaps)
{
    SCRATCH_ARENA(scratch);
    struct unpacker u = {
        .arena = arena, .scratch = &scratch, .package = package, .name = name, .gaps = gaps};
    struct error err;
    if (package->depth > PACKAGE_NESTING_LIMIT)
        return give_up(&u, MESSAGE(&scratch, "package-too-deep",
                                   "archives are followed only {limit:count} deep",
                                   PACKAGE_NESTING_LIMIT));
    if (build_is_static())
        return give_up(&u,
                       PHRASE("static-reads-no-package",
                              "inquest-static does not read packages; unpack it, or use inquest"));
    if (!(u.lib = libarchive_load(&err)) || !make_folder(&u, &err))
        return give_up(&u, err.cause);

    // libarchive converts names to the locale's encoding, and drops those that do not fit.
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    const char *control = NULL;
    package->is_installed = bytes_match(file, 0, DEB_MAGIC) || bytes_match(file, 0, RPM_MAGIC);
    if (bytes_match(file, 0, DEB_MAGIC))
        control = unpack_deb(&u, file) ?: "";
    else
        unpack_archive(&u, file);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    if (u.left_out > GAP_LIMIT)
        must_push(arena, gaps,
                  MESSAGE(arena, "package-more-left-out", "{count} more of {file} were left out",
                          u.left_out - GAP_LIMIT, name));
    package_read_claims(arena, package, name, control);
    return u.entry_count > 0;
}

void package_remove(const struct unpacked *package)
{
    if (package->private_folder)
        folder_remove(package->private_folder);
}
