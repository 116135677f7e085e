#include "tool/control/supervise/traits.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/symbols.h"
#include "tool/control/supervise/announcers.h"
#include "tool/control/supervise/leak_check.h"
#include "tool/control/supervise/throw_sites.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { ENVIRONMENT_LIMIT = 32 << 10, LOADER_STOPS = 2000, FEW_STARTS = 3 };

// These make the call themselves or through a library, so that no imported name gives them away.
static const char *const known_tracers[] = {
    "dlv",   "eu-stack", "gdb",    "gdbserver", "inquest", "inquest-static",
    "proot", "rr",       "strace", NULL};

bool has_name_ending(struct bytes names, const char *ending)
{
    return names.size && memmem(names.data, names.size, ending, strlen(ending) + 1);
}

struct file_traits {
    unsigned traits, starts;
    uint64_t leak_flag; // see leak_check_find_flag
};

struct bytes elf_dynamic_names(const struct elf *elf)
{
    uint64_t address, size;
    if (!elf_dynamic_value(elf, DT_STRTAB, &address) || !elf_dynamic_value(elf, DT_STRSZ, &size))
        return (struct bytes){0};
    return bytes_clip(elf_bytes_at(elf, address), 0, size);
}

static bool has_branch_to(uint16_t machine, struct bytes code, uint64_t distance)
{
    bool is_arm = machine == EM_AARCH64;
    for (size_t at = !is_arm; at + 4 <= code.size; at += is_arm ? 4 : 1) {
        uint32_t word;
        memcpy(&word, code.data + at, sizeof word);
        if (is_arm
                ? (word & 0x7fffffff) == (0x14000000 | ((distance - at) >> 2 & 0x3ffffff)) // b, bl
                : word == (uint32_t)(distance - at - 4) &&
                      (code.data[at - 1] & 0xfe) == 0xe8) // call, jmp
            return true;
    }
    return false;
}

// A sanitizer that is linked in whole defines ptrace, whether or not the program uses it.
static bool uses_ptrace(const struct elf *elf)
{
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (symbol.section == SHN_UNDEF || !text_equal(symbol.name, "ptrace"))
            continue;
        const struct elf_segment *code = elf_load_segment_at(elf, symbol.address);
        return !code || has_branch_to(elf->machine, elf_segment_bytes(elf, code),
                                      symbol.address - code->address);
    }
    return true;
}

// Shells and make have plugins that are seldom used, and start many processes, each of which would
// pay for the breakpoints.
static bool may_dlopen(const struct elf *elf, const char *program, struct bytes names)
{
    static const char *const plain[] = {"libc.so",   "libm.so", "libacl.",     "libgcc_s.",
                                        "libgmp.",   "libpcre", "libselinux.", "libstdc++.",
                                        "libtinfo.", "libz.",   "ld-",         NULL};
    if (word_is_listed(program, "bash gmake make"))
        return false;
    struct cursor c = cursor_over(elf_segment_bytes(elf, elf_find_segment(elf, PT_DYNAMIC)));
    for (int64_t tag; (tag = cursor_int(&c, elf->word_size)) != DT_NULL;) {
        const char *name = bytes_string(names, cursor_uint(&c, elf->word_size));
        if (tag == DT_NEEDED && !text_starts_with_any(name, plain))
            return true;
    }
    return has_name_ending(names, "dlopen");
}

static struct file_traits traits_of_code(int pid)
{
    SCRATCH_ARENA(scratch);
    const char *path = proc_link(&scratch, pid, "exe");
    struct file_traits file = {
        .traits = path && text_is_one_of(path_base_name(path), known_tracers) ? TRAIT_TRACER : 0};
    const struct elf *elf = elf_open(&scratch, NULL, proc_path(pid, "exe").text, NULL);
    if (!elf)
        return file;
    struct bytes names = elf_dynamic_names(elf);
    if (path && may_dlopen(elf, path_base_name(path), names))
        file.traits |= TRAIT_MAY_DLOPEN;
    // C++ leaves the unwinder to libstdc++; Rust calls it itself.
    if (bytes_contain(names, "_Unwind_GetIP") || bytes_contain(names, "libstd-") ||
        (!elf_find_segment(elf, PT_INTERP) && elf_find_section(elf, ".gcc_except_table")))
        file.traits |= TRAIT_UNWINDS;
    if (path && program_may_announce(path_base_name(path), names))
        file.traits |= TRAIT_ANNOUNCES;
    if (program_may_throw(elf, path))
        file.traits |= TRAIT_THROWS;
    // A sanitizer that is linked in whole exports only the functions that it wraps.
    bool holds_checker = has_name_ending(names, "malloc_usable_size") &&
                         has_name_ending(names, "mallinfo") && leak_check_is_in(elf);
    if (has_name_ending(names, "ptrace") && (!holds_checker || uses_ptrace(elf)))
        file.traits |= TRAIT_TRACER;
    if (holds_checker || leak_check_names_library(names))
        file.traits |= TRAIT_LEAK_CHECK;
    else if (bytes_contain(names, "__lsan_do_leak_check"))
        file.traits |= TRAIT_MAY_LOAD_LEAK_CHECK;
    file.leak_flag = holds_checker ? leak_check_find_flag(elf) : 0;
    return file;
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
           leak_check_names_library((struct bytes){(const uint8_t *)entry + 1, strlen(entry + 1)});
}

uint64_t traits_file_key(const struct stat *file)
{
    uint64_t identity[] = {file->st_dev, file->st_ino, file->st_ctim.tv_sec, file->st_ctim.tv_nsec};
    return hash_bytes(HASH_START, identity, sizeof identity);
}

// `link` is the name in /proc/TID of the file that holds LeakSanitizer.
static unsigned spare_calls(unsigned traits, const struct file_traits *file, int tid,
                            const char *link)
{
    SCRATCH_ARENA(scratch);
    traits &= ~(TRAIT_LEAK_CHECK | TRAIT_MAY_LOAD_LEAK_CHECK);
    bool stops = leak_check_clear_flag(tid, proc_link(&scratch, tid, link), file->leak_flag);
    return traits | (stops ? TRAIT_LEAK_CHECK_STOPS : TRAIT_LEAK_CHECK);
}

unsigned traits_of(struct arena *arena, struct traits_cache *cache, int pid)
{
    struct proc_path path = proc_path(pid, "exe");
    struct stat status;
    if (stat(path.text, &status) != 0) // one that we may run but not read is most often setuid
        return cache->may_trace_all ? 0 : TRAIT_PRIVILEGED;
    struct file_traits *file = map_get(&cache->by_file, traits_file_key(&status));
    if (!file) {
        file = must(arena_new(arena, struct file_traits));
        *file = traits_of_code(pid);
        if (!cache->may_trace_all && grants_privilege(path.text, &status))
            file->traits |= TRAIT_PRIVILEGED;
        must(map_put(arena, &cache->by_file, traits_file_key(&status), file));
    }
    file->traits &= ~TRAIT_NEW;
    file->traits |= file->starts++ < FEW_STARTS ? TRAIT_NEW : 0;
    if (file->leak_flag)
        return spare_calls(file->traits, file, pid, "exe");
    return file->traits | (preloads_leak_checker(pid) ? TRAIT_LEAK_CHECK : 0);
}

unsigned traits_start_stops(unsigned traits)
{
    if (traits & TRAIT_TRACER)
        return TRACER_START_STOPS;
    return traits & TRAIT_MAY_LOAD_LEAK_CHECK ? LOADER_STOPS : 0;
}

unsigned traits_at_close(struct arena *arena, struct traits_cache *cache, unsigned traits, int tid,
                         int fd)
{
    if (!(traits & (TRAIT_LEAK_CHECK | TRAIT_MAY_LOAD_LEAK_CHECK)))
        return traits;
    SCRATCH_ARENA(scratch);
    const char *link = arena_printf(&scratch, "fd/%d", fd), *name = proc_link(&scratch, tid, link);
    struct proc_path path = proc_path(tid, link);
    struct stat status;
    if (!name || !leak_check_names_library((struct bytes){(const uint8_t *)name, strlen(name)}) ||
        stat(path.text, &status) != 0)
        return traits;
    struct file_traits *file = map_get(&cache->by_file, traits_file_key(&status));
    if (!file) {
        const struct elf *elf = elf_open(&scratch, NULL, path.text, NULL);
        file = must(arena_new(arena, struct file_traits));
        file->leak_flag = elf && leak_check_is_in(elf) ? leak_check_find_flag(elf) : 0;
        must(map_put(arena, &cache->by_file, traits_file_key(&status), file));
    }
    return spare_calls(traits, file, tid, link);
}
