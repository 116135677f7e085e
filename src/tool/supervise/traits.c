#include "tool/supervise/traits.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/elf/elf.h"
#include "tool/dump/live_proc.h"
#include "tool/support/must.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { ENVIRONMENT_LIMIT = 32 << 10 };

// These make the call themselves or through a library, so that no imported name gives them away.
static const char *const known_tracers[] = {
    "dlv",   "eu-stack", "gdb",    "gdbserver", "inquest", "inquest-static",
    "proot", "rr",       "strace", NULL};

static bool holds(struct bytes bytes, const char *text, size_t size)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, size);
}
#define HOLDS(bytes, text) holds(bytes, text, sizeof(text) - 1)

static bool names_leak_checker(struct bytes names)
{
    return HOLDS(names, "libasan.so") || HOLDS(names, "liblsan.so") ||
           HOLDS(names, "libclang_rt.asan") || HOLDS(names, "__lsan_do_leak_check");
}

struct bytes elf_dynamic_names(const struct elf *elf)
{
    uint64_t address, size;
    if (!elf_dynamic_value(elf, DT_STRTAB, &address) || !elf_dynamic_value(elf, DT_STRSZ, &size))
        return (struct bytes){0};
    return bytes_clip(elf_bytes_at(elf, address), 0, size);
}

static unsigned traits_of_code(int pid)
{
    SCRATCH_ARENA(scratch);
    const char *path = proc_link(&scratch, pid, "exe");
    unsigned traits =
        path && text_is_one_of(path_base_name(path), known_tracers) ? TRAIT_TRACER : 0;
    const struct elf *elf = elf_open(&scratch, NULL, proc_path(pid, "exe").text, NULL);
    if (!elf)
        return traits;
    struct bytes names = elf_dynamic_names(elf);
    if (HOLDS(names, "ptrace\0"))
        traits |= TRAIT_TRACER;
    // A sanitizer that is linked in whole exports only the functions that it wraps.
    bool wraps_malloc = HOLDS(names, "malloc_usable_size\0") && HOLDS(names, "mallinfo\0");
    if (names_leak_checker(names) || (wraps_malloc && names_leak_checker(elf_section_bytes(
                                                          elf, elf_find_section(elf, ".strtab")))))
        traits |= TRAIT_LEAK_CHECK;
    return traits;
}

static bool grants_privilege(const char *path, const struct stat *file)
{
    bool sets_user = file->st_mode & S_ISUID && file->st_uid != geteuid();
    bool sets_group = file->st_mode & S_ISGID && file->st_gid != getegid();
    struct statvfs mount;
    return (sets_user || sets_group || getxattr(path, "security.capability", NULL, 0) > 0) &&
           statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID);
}

static bool preloads_leak_checker(int pid)
{
    char text[ENVIRONMENT_LIMIT + 2] = "";
    int fd = open(proc_path(pid, "environ").text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text + 1, ENVIRONMENT_LIMIT);
    close(fd);
    static const char name[] = "\0LD_PRELOAD=";
    const char *entry = size > 0 ? memmem(text, (size_t)size + 1, name, sizeof name - 1) : NULL;
    return entry &&
           names_leak_checker((struct bytes){(const uint8_t *)entry + 1, strlen(entry + 1)});
}

unsigned traits_of(struct arena *arena, struct traits_cache *cache, int pid)
{
    struct proc_path path = proc_path(pid, "exe");
    struct stat file;
    if (stat(path.text, &file) != 0) // one that we may run but not read is most often setuid
        return cache->may_trace_all ? 0 : TRAIT_PRIVILEGED;
    uint64_t identity[] = {file.st_dev, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    uint64_t key = hash_bytes(HASH_START, identity, sizeof identity);
    unsigned *traits = map_get(&cache->by_file, key);
    if (!traits) {
        traits = must(arena_new(arena, unsigned));
        *traits = traits_of_code(pid);
        if (!cache->may_trace_all && grants_privilege(path.text, &file))
            *traits |= TRAIT_PRIVILEGED;
        must(map_put(arena, &cache->by_file, key, traits));
    }
    return *traits | (preloads_leak_checker(pid) ? TRAIT_LEAK_CHECK : 0);
}
