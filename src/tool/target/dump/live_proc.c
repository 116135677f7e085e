#include "tool/target/dump/live_proc.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FILE_LIMIT = 256 << 20, STATUS_LIMIT = 16 << 10, NAME_LIMIT = 64 };

bool proc_check_mounted(struct error *err)
{
    char self[NAME_LIMIT] = "";
    return (readlink("/proc/self", self, sizeof self - 1) > 0 &&
            strtol(self, NULL, 10) == getpid()) ||
           FAIL(err, "proc-not-mounted",
                "/proc is missing, or is that of another pid namespace; mount it with "
                "'mount -t proc proc /proc'");
}

struct proc_path proc_path(int id, const char *name)
{
    struct proc_path path;
    buffer_printf(path.text, sizeof path.text, "/proc/%d/%s", id, name);
    return path;
}

struct proc_path proc_own_file(int id, const char *name)
{
    struct proc_path path;
    buffer_printf(path.text, sizeof path.text, "task/%d/%s", id, name);
    return path;
}

struct bytes proc_read(struct arena *arena, int id, const char *name)
{
    struct bytes contents;
    if (!file_read(arena, NULL, proc_path(id, name).text, FILE_LIMIT, &contents, NULL))
        return (struct bytes){(const uint8_t *)"", 0};
    return contents;
}

word_list proc_words(struct arena *arena, int id, const char *name)
{
    struct bytes all = proc_read(arena, id, name);
    word_list words = {0};
    for (size_t at = 0; at < all.size; at += strlen((const char *)all.data + at) + 1)
        must_push(arena, &words, (char *)all.data + at);
    must_push(arena, &words, NULL);
    words.count--;
    return words;
}

const char *proc_link(struct arena *arena, int id, const char *name)
{
    char target[PATH_LIMIT];
    ssize_t length = readlink(proc_path(id, name).text, target, sizeof target);
    return length > 0 ? must(arena_strndup(arena, target, length)) : NULL;
}

static size_t read_short_file(const char *path, char *text, size_t size)
{
    int fd = file_open(NULL, path, NULL);
    size_t length = fd >= 0 ? file_read_at(fd, 0, text, size - 1) : 0;
    if (fd >= 0)
        close(fd);
    text[length] = '\0';
    return length;
}

const char *proc_name(struct arena *arena, int id)
{
    char name[NAME_LIMIT];
    size_t length = read_short_file(proc_path(id, "comm").text, name, sizeof name);
    return length > 1 ? must(arena_strndup(arena, name, length - 1)) : NULL;
}

// Reads the status file into `text`, and returns the field's value there, or "".
static const char *status_field(int id, const char *field, char text[STATUS_LIMIT])
{
    char label[NAME_LIMIT];
    buffer_printf(label, sizeof label, "\n%s:\t", field);
    read_short_file(proc_path(id, "status").text, text, STATUS_LIMIT);
    const char *line = strstr(text, label);
    return line ? line + strlen(label) : "";
}

int proc_status_number(int id, const char *field)
{
    char text[STATUS_LIMIT];
    return (int)strtol(status_field(id, field, text), NULL, 10);
}

int proc_inner_id(int id)
{
    char text[STATUS_LIMIT];
    const char *ids = status_field(id, "NSpid", text); // one for each namespace, outermost first
    const char *last =
        memrchr(ids + strspn(ids, "\t"), '\t', strcspn(ids + strspn(ids, "\t"), "\n"));
    return last ? (int)strtol(last, NULL, 10) : 0;
}

bool proc_status_has_signal(int id, const char *field, int signal)
{
    char text[STATUS_LIMIT];
    return strtoull(status_field(id, field, text), NULL, 16) >> (signal - 1) & 1;
}

char proc_state(int id)
{
    char text[STATUS_LIMIT];
    return *status_field(id, "State", text);
}

uint64_t proc_caught_signals(int id)
{
    char text[STATUS_LIMIT];
    return strtoull(status_field(id, "SigCgt", text), NULL, 16);
}

uint64_t proc_signals_with_actions(int id)
{
    char text[STATUS_LIMIT], *rest;
    uint64_t ignored = strtoull(status_field(id, "SigIgn", text), &rest, 16);
    const char *caught = strchr(rest, '\t'); // the next line
    return ignored | (caught ? strtoull(caught, NULL, 16) : 0);
}

uint64_t proc_deliverable_signals(int id)
{
    char text[STATUS_LIMIT];
    uint64_t blocked = strtoull(status_field(id, "SigBlk", text), NULL, 16);
    uint64_t own = strtoull(status_field(id, "SigPnd", text), NULL, 16);
    return (own | strtoull(status_field(id, "ShdPnd", text), NULL, 16)) & ~blocked;
}

bool proc_has_exited(int id)
{
    char state = proc_state(id);
    return !state || state == 'Z' || state == 'X';
}

bool proc_is_stopped(int id)
{
    return proc_state(id) == 'T';
}

// "running", or "-1 SP PC", or "NUMBER ARGUMENT... SP PC".
bool proc_system_call(int id, struct proc_call *out)
{
    char text[256], *rest;
    read_short_file(proc_path(id, "syscall").text, text, sizeof text);
    *out = (struct proc_call){.number = strtol(text, &rest, 10)};
    if (rest == text)
        return false;
    for (unsigned i = 0; out->number >= 0 && i < CALL_ARGUMENTS; i++)
        out->arguments[i] = strtoull(rest, &rest, 16);
    out->sp = strtoull(rest, &rest, 16);
    out->pc = strtoull(rest, &rest, 16);
    return true;
}

const struct arch *proc_arch(int id)
{
    Elf32_Ehdr header = {0}; // both classes begin alike
    int fd = file_open(NULL, proc_path(id, "exe").text, NULL);
    if (fd >= 0) {
        file_read_at(fd, 0, &header, sizeof header);
        close(fd);
    }
    const struct arch *arch =
        arch_for_elf(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
    return arch ? arch : arch_of_host();
}

static id_list numbers_in(struct arena *arena, const char *path)
{
    id_list numbers = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return numbers;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            must_push(arena, &numbers, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
    return numbers;
}

id_list proc_threads(struct arena *arena, int pid)
{
    return numbers_in(arena, proc_path(pid, "task").text);
}

id_list proc_descriptors(struct arena *arena, int id)
{
    return numbers_in(arena, proc_path(id, "fd").text);
}

id_list proc_processes(struct arena *arena)
{
    return numbers_in(arena, "/proc");
}

bool proc_may_trace_all(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective >> CAP_SYS_PTRACE & 1;
}

int proc_ptrace_scope(void)
{
    char text[16];
    read_short_file("/proc/sys/kernel/yama/ptrace_scope", text, sizeof text);
    return (int)strtol(text, NULL, 10);
}

// The reason for a denial that no other tracer explains, with the remedy.
static const struct message *denial_reason(int pid)
{
    int scope = proc_ptrace_scope();
    bool is_child = proc_status_number(pid, "PPid") == getpid();
    struct stat owner; // of a process that is not dumpable, root owns the files
    if (scope >= 3)
        return PHRASE("ptrace-scope-3",
                      "kernel.yama.ptrace_scope is 3, which forbids it until the next boot; "
                      "get a core (ulimit -c unlimited) and use 'inquest core'");
    if (!proc_may_trace_all()) {
        bool is_anothers = proc_status_number(pid, "Uid") != (int)geteuid();
        if (is_anothers && scope > 0) // so its own user would be refused too
            return PHRASE("ptrace-other-user-in-scope",
                          "it belongs to another user; run inquest with sudo");
        if (is_anothers)
            return PHRASE("ptrace-other-user",
                          "it belongs to another user; run inquest as that user, or with sudo");
        if (stat(proc_path(pid, "mem").text, &owner) == 0 && owner.st_uid != geteuid())
            return PHRASE("ptrace-undumpable",
                          "it is setuid or has made itself undumpable; run inquest with sudo");
        if (scope == 2 && is_child)
            return PHRASE("ptrace-scope-2",
                          "kernel.yama.ptrace_scope is 2, which leaves it to root; run inquest "
                          "with sudo, or 'sudo sysctl kernel.yama.ptrace_scope=1'");
        if (scope > 0 && !is_child)
            return PHRASE("ptrace-scope",
                          "kernel.yama.ptrace_scope forbids it; run inquest with sudo, "
                          "or 'sudo sysctl kernel.yama.ptrace_scope=0'");
    }
    if (proc_status_number(getpid(), "Seccomp"))
        return PHRASE(
            "ptrace-seccomp",
            "a seccomp filter forbids ptrace; start the container with --cap-add=SYS_PTRACE, "
            "or get a core (ulimit -c unlimited) and use 'inquest core'");
    return PHRASE("ptrace-forbidden", "a security policy, sandbox or emulator forbids ptrace; "
                                      "get a core (ulimit -c unlimited) and use 'inquest core'");
}

bool proc_explain_denial(int pid, int code, struct error *err)
{
    SCRATCH_ARENA(scratch);
    int tracer = proc_status_number(pid, "TracerPid");
    const char *name = tracer ? proc_name(&scratch, tracer) : NULL;
    if (code == ESRCH)
        return FAIL(err, "process-exited", "it has exited");
    if (name && proc_status_number(tracer, "Tgid") != getpid())
        return FAIL(
            err, "already-traced",
            "{tracer:text} (pid {pid:number}) already traces it, and there can be only one tracer; "
            "run inquest outside {tracer:text}",
            name, tracer);
    return error_pass_on(err, 0, denial_reason(pid));
}
