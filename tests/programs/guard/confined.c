// Correct programs that lock, limit or filter themselves.     confined NAME [WORD...] [overflow]
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MIB = 1 << 20, PAGE = 4096, PROCESS_MADVISE = 440, OPEN = PROT_READ | PROT_WRITE };

static char **words;

static int has(const char *word)
{
    for (char **each = words; *each && strcmp(*each, "--") != 0; each++)
        if (strcmp(*each, word) == 0)
            return 1;
    return 0;
}

// Runs what follows "--", if anything does.
static void maybe_exec(void)
{
    for (char **each = words; *each; each++)
        if (strcmp(*each, "--") == 0)
            _exit(execvp(each[1], each + 1));
}

static void churn(int count)
{
    static char *kept[16];
    for (int i = 0; i < count; i++) {
        size_t size = i * 131 % 5000 + 1;
        free(kept[i % 16]);
        char *p = kept[i % 16] = calloc(size, 1);
        assert(p && !p[0] && !p[size - 1]);
        memset(p, 1, size);
    }
}

static void keep(int count)
{
    for (int i = 0; i < count; i++)
        assert(malloc(50));
}

// Past libc, where the guard cannot see it.
static long call_barely(long number, long a, long b, long c)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#endif
}

static void be_held_to_the_lock_limit(void)
{
    assert(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){6 * MIB, 6 * MIB}) == 0);
    assert(geteuid() != 0 || setuid(65534) == 0);
}

static int is_locked(void *page)
{
    return msync(page, PAGE, MS_INVALIDATE) != 0 && errno == EBUSY;
}

static void lock_all(void)
{
    int flags = (has("current") ? MCL_CURRENT : 0) | (has("future") ? MCL_FUTURE : 0) |
                (has("onfault") ? MCL_ONFAULT : 0);
    void *before = mmap(NULL, PAGE, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    churn(500);
    if (has("limited"))
        be_held_to_the_lock_limit();
    assert((has("barely") ? call_barely(SYS_mlockall, flags, 0, 0) : mlockall(flags)) == 0);
    churn(2000);
    keep(2000);
    free(malloc(MIB));
    void *after = mmap(NULL, MIB, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(after != MAP_FAILED);
    assert(is_locked(before) == has("current") && is_locked(after) == has("future"));
}

static void lock_blocks(void)
{
    static char *blocks[2000];
    be_held_to_the_lock_limit();
    for (size_t i = 0; i < COUNT(blocks); i++)
        assert(mlock(blocks[i] = malloc(32), 32) == 0);
    for (size_t i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
    churn(100);
}

// glibc unmaps so large a block, and with it whatever was done to its pages.
static void change_pages(void)
{
    size_t size = 300000;
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    for (int i = 0, status; i < 600; i++) {
        char *p = valloc(size);
        p[0] = p[size - 1] = 1;
        if (i % 200 == 0 && fork() == 0)
            exit(p[0] != 1);
        assert(i % 200 || (wait(&status) > 0 && status == 0));
        assert((i % 4 == 0   ? mprotect(p, size, PROT_NONE)
                : i % 4 == 1 ? madvise(p, size, MADV_DONTNEED)
                : i % 4 == 2 ? madvise(p, size, MADV_DONTFORK)
                             : madvise(p, size, MADV_WIPEONFORK)) == 0);
        free(p);
    }
}

static void limit(void)
{
    int resource = has("data") ? RLIMIT_DATA : RLIMIT_AS;
    struct rlimit wanted = {200 * MIB, 200 * MIB}, now;
    keep(has("late") ? 30000 : 0);
    assert(has("inherited") || setrlimit(resource, &wanted) == 0);
    maybe_exec();
    assert(getrlimit(resource, &now) == 0 && memcmp(&now, &wanted, sizeof now) == 0);
    keep(50000);
    churn(2000);
    size_t large = (300 << 10) - 24;
    for (int i = 0; i < 100; i++)
        assert(malloc_usable_size(malloc(large)) >= large);
    assert(mmap(NULL, 150 * MIB, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void many_mappings(void)
{
    int limit;
    assert(fscanf(fopen("/proc/sys/vm/max_map_count", "r"), "%d", &limit) == 1);
    for (int i = 0; i < limit - 4000 && limit < 100000; i++)
        assert(mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    keep(5000);
    for (int i = 0; i < 1000; i++)
        assert(mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

// It forbids one call of the guard's, some, or all but those that are listed.
static void install_filter(void)
{
    const int rare[] = {has("batch") ? PROCESS_MADVISE : SYS_acct};
    static const int advice[] = {SYS_madvise, PROCESS_MADVISE, SYS_getpid,
                                 SYS_gettid,  SYS_munlock,     SYS_ioctl};
    static const int needed[] = {SYS_write, SYS_brk, SYS_exit_group};
    const int *calls = has("all") ? needed : has("advice") ? advice : rare;
    size_t count = has("all") ? COUNT(needed) : has("advice") ? COUNT(advice) : COUNT(rare), n = 0;
    unsigned refusal = has("errno")  ? SECCOMP_RET_ERRNO | EPERM
                       : has("trap") ? SECCOMP_RET_TRAP
                                     : SECCOMP_RET_KILL_PROCESS;
    struct sock_filter code[16];
    code[n++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < count; i++)
        code[n++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], count - i, 0);
    code[n++] = (struct sock_filter)BPF_STMT(BPF_RET, has("all") ? refusal : SECCOMP_RET_ALLOW);
    code[n++] = (struct sock_filter)BPF_STMT(BPF_RET, has("all") ? SECCOMP_RET_ALLOW : refusal);
    struct sock_fprog program = {n, code};
    assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 && errno == EFAULT);
    assert((has("barely") ? call_barely(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program)
            : has("threads")
                ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program)
                : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) == 0);
}

static void *allocate_for_ever(void *nothing)
{
    for (;;)
        free(malloc(100));
}

static void filter(void)
{
    churn(500);
    int status;
    if (has("clone") && syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) > 0)
        _exit(wait(&status) < 0 || status != 0);
    if (has("threads"))
        assert(pthread_create(&(pthread_t){0}, NULL, allocate_for_ever, NULL) == 0 && !usleep(999));
    install_filter();
    maybe_exec();
    churn(2000);
    keep(2000);
}

static void strict(void)
{
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    mallopt(M_TOP_PAD, MIB);
    churn(500);
    assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    churn(2000);
    syscall(SYS_exit, write(1, "ok\n", 3) != 3);
}

static void plain(void)
{
    churn(2000);
}

// As an unwinder does, for whatever address it comes across.
static void probe(void)
{
    int ends[2];
    char *p = malloc(16);
    assert(pipe(ends) == 0 && (write(ends[1], p + 16, 1) == 1 || errno == EFAULT));
}

static void library(void)
{
    void *library = has("namespace") ? dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_LAZY)
                                     : dlopen("./plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
    char *(*resize)(void *, size_t) = dlsym(library, "resize");
    void (*drop)(void *) = dlsym(library, "drop");
    drop(malloc(40));
    drop(resize(NULL, 5000));
    free(resize(NULL, 40));
    char *p = resize(strdup("text"), 16);
    assert(strcmp(p, "text") == 0);
    drop(p);
}

// Once very many blocks have been freed, the guard has a userfaultfd.
static void descriptors(void)
{
    int listed = 0, found = 0;
    for (int i = 0; i < 66000; i++)
        free(malloc(40));
    if (has("list")) {
        for (DIR *folder = opendir("/proc/self/fd"); readdir(folder);)
            listed++;
        assert(listed == 2 + 3 + 1);
    } else if (has("scan")) {
        for (int fd = 0; fd < sysconf(_SC_OPEN_MAX) && fd < 1 << 16; fd++)
            found += fcntl(fd, F_GETFD) >= 0;
        assert(found == 3);
    } else {
        int fd = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
        struct uffdio_register range = {{(long)valloc(PAGE), PAGE}, UFFDIO_REGISTER_MODE_MISSING};
        assert(ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API}) == 0);
        assert(ioctl(fd, UFFDIO_REGISTER, &range) == 0);
        assert(ioctl(fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){range.range}) == 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } uses[] = {
        {"lock_all", lock_all},
        {"lock_blocks", lock_blocks},
        {"change_pages", change_pages},
        {"limit", limit},
        {"many_mappings", many_mappings},
        {"filter", filter},
        {"strict", strict},
        {"plain", plain},
        {"probe", probe},
        {"library", library},
        {"descriptors", descriptors},
    };
    words = argv + 1;
    for (size_t i = 0; i < COUNT(uses); i++) {
        if (argc > 1 && strcmp(argv[1], uses[i].name) == 0) {
            uses[i].run();
            if (has("overflow"))
                ((char *)malloc(16))[16] = 1;
            return write(1, "ok\n", 3) != 3;
        }
    }
    return 2;
}
