// Correct uses of the heap, then bugs that hide among many blocks.     uses NAME [COUNT]
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, SHARED = 64, GUARD_INSTALL = 102 };

static long count;
static volatile size_t too_much = SIZE_MAX / 2 + 2;

static int is_all(const char *bytes, size_t size, char value)
{
    return size == 0 || (*bytes == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void try_sizes(void)
{
    for (size_t size = 0; size < 3 << 20; size += 1 + size / 5) {
        for (int turn = 0; turn < 3; turn++) {
            char *p = calloc(size, 1);
            assert(p && is_all(p, size, 0) && malloc_usable_size(p) >= size);
            assert(count || size < 16 || (uintptr_t)p % 16 == 0);
            assert(count || size < 8 || (uintptr_t)p % 8 == 0);
            memset(p, 7, malloc_usable_size(p));
            assert((p = realloc(p, size * 2 + 1)) && is_all(p, size, 7));
            assert((p = realloc(p, size / 2 + 1)) && is_all(p, size / 2, 7));
            free(p);
        }
    }
}

static void try_alignments(void)
{
    for (size_t alignment = 8; alignment <= 4 << 20; alignment *= 2) {
        for (size_t size = 0; size < 100000; size = size * 7 + 1) {
            void *blocks[] = {memalign(alignment, size), aligned_alloc(alignment, size), NULL};
            assert(posix_memalign(&blocks[2], alignment, size) == 0);
            for (int i = 0; i < 3; i++) {
                assert(blocks[i] && (uintptr_t)blocks[i] % alignment == 0);
                free(memset(blocks[i], 1, size));
            }
        }
    }
    size_t page = (size_t)getpagesize();
    char *rounded = pvalloc(1), *kept = valloc(1);
    assert((uintptr_t)rounded % page == 0 && malloc_usable_size(rounded) >= page);
    mlock(rounded, page);
    free(rounded);
    assert(mprotect(kept, page, PROT_NONE) == 0);
}

// With a count, alignment may be given up.
static void family(void)
{
    try_sizes();
    try_alignments();
    void *none = malloc(0), *other = malloc(0), *p = malloc(10);
    assert(none && other && none != other);
    assert(!malloc(too_much) && errno == ENOMEM);
    assert(!malloc((size_t)1 << 46) && !calloc(too_much, 2) && !pvalloc(too_much * 2 - 3));
    assert(!realloc(p, too_much) && !reallocarray(p, too_much, 2) && !memalign(too_much, 1));
    assert(posix_memalign(&p, 24, 8) == EINVAL && posix_memalign(&p, 64, too_much) == ENOMEM);
    errno = EDOM;
    free(none);
    free(NULL);
    free(malloc(1));
    assert(errno == EDOM && !realloc(p, 0) && malloc_usable_size(NULL) == 0);
}

static void many(void)
{
    char **blocks = malloc(count * sizeof *blocks);
    for (long i = 0; i < count; i++)
        memset(blocks[i] = malloc(24), (int)i, 24);
    for (int i = 0; i < 1000; i++) // the program still has mappings of its own
        assert(mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (long i = 0; i < count; i++)
        assert(is_all(blocks[i], 24, (char)i));
}

// No cell takes a block that is aligned to a page.
static void many_pages(void)
{
    void **blocks = malloc(count * sizeof *blocks);
    for (long i = 0; i < count; i++)
        assert((blocks[i] = valloc(4096)) && malloc_usable_size(blocks[i]) >= 4096);
    for (int i = 0; i < 1000; i++)
        assert(mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    assert(malloc_usable_size(blocks[count - 1]) < 8192);
    free(realloc(blocks[count - 1], 10));
    free(blocks[count - 2]);
}

static void churn(void)
{
    for (long i = 0; i < count; i++) {
        char *p = calloc(1, 40);
        assert(is_all(p, 40, 0));
        free(memset(p, 1, 40));
    }
}

// Once very many blocks have been freed, the guard may have the last descriptor, which is the
// program's to take.
static void churn_and_take_descriptors(void)
{
    int status, ends[2], last = sysconf(_SC_OPEN_MAX) < 1 << 15 ? sysconf(_SC_OPEN_MAX) - 1 : 32767;
    char *kept = memset(malloc(100), 5, 100), byte;
    churn();
    count = 500;
    if (fork() == 0) {
        assert(fcntl(last, F_GETFD) < 0);
        churn();
        _exit(0);
    }
    churn(); // its pages are shared with the child now
    assert(wait(&status) > 0 && status == 0 && pipe(ends) == 0 && dup2(ends[1], last) == last);
    churn();
    assert(write(last, "x", 1) == 1 && read(ends[0], &byte, 1) == 1 && is_all(kept, 100, 5));
}

static void churn_and_use_freed(void)
{
    churn();
    char *p = malloc(48);
    free(p);
    count = 1000;
    churn();
    p[1] = 1;
}

static void leap_towards_freed(void)
{
    char *p = malloc(400);
    free(malloc(4000));
    p[count] = 1;
}

// The second library takes the addresses of the first.
static void swap_libraries(void)
{
    void *first = dlopen("./first.so", RTLD_NOW);
    char *p = NULL;
    for (long i = 0; i <= count; i++)
        p = ((char *(*)(void))dlsym(first, "first"))();
    dlclose(first);
    assert(dlopen(count ? "./second.so" : "./first.so", RTLD_NOW));
    p[32] = 1;
}

static void own_guard_page(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(madvise(page, 1, GUARD_INSTALL) == 0 || mprotect(page, 1, PROT_NONE) == 0);
    *page = 1;
}

static void creep(void)
{
    char *p = NULL;
    for (long i = 0; i < count; i++)
        (p = realloc(p, i * 64 + 64))[i * 64] = (char)i;
    for (long i = 0; i < count; i++)
        assert(p[i * 64] == (char)i);
    free(p);
}

static void *trade(void *seed)
{
    static unsigned char *shared[SHARED];
    unsigned state = (unsigned)(uintptr_t)seed;
    for (long i = 0; i < count; i++) {
        size_t size = 1 + rand_r(&state) % 255;
        unsigned char *p = memset(malloc(size), (int)size, size);
        p = __atomic_exchange_n(&shared[rand_r(&state) % SHARED], p, __ATOMIC_ACQ_REL);
        assert(!p || is_all((char *)p, *p, (char)*p));
        free(p);
    }
    return NULL;
}

// It forks, and the children exit, while the threads are at work.
static void threads(void)
{
    pthread_t all[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, trade, (void *)i);
    for (int i = 0, status; i < 3; i++) {
        if (fork() == 0) {
            count = 100;
            trade(NULL);
            exit(0);
        }
        assert(wait(&status) > 0 && status == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

static volatile sig_atomic_t ticks;

static void allocate_on_tick(int signal)
{
    free(malloc(3000));
    if (++ticks == 20)
        exit(puts("ok") < 0);
}

static void handler(void)
{
    signal(SIGALRM, allocate_on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (;;)
        free(malloc(8));
}

// Children that allocate 10, 20 and 30 blocks, and then exit, exec and are killed.
static void endings(void)
{
    for (int i = 1; i <= 3; i++) {
        count = 10L * i;
        if (fork() == 0) {
            churn();
            if (i == 2)
                execve("/bin/true", (char *[]){"true", NULL}, (char *[]){NULL});
            if (i == 3)
                raise(SIGTERM);
            _exit(0);
        }
        wait(NULL);
    }
}

static void leave_at_once(int status)
{
    _Exit(status);
}

// The child damages a canary, lends its heap to a child of its own, and runs no destructor.
static void padding_then_leave(void)
{
    int status;
    if (fork() == 0) {
        signal(SIGABRT, count ? leave_at_once : SIG_DFL);
        ((char *)malloc(20))[20] = 1;
        printf("never flushed");
        if (vfork() == 0)
            _exit(0);
        _exit(wait(&status) < 0);
    }
    wait(&status);
    printf("status %d, signal %d\n", WEXITSTATUS(status), WTERMSIG(status));
}

static void rare_site(void)
{
    many();
    char *p = malloc(16);
    p[16] = 1;
}

// With --guard=sample, nearly all of a busy site's blocks have only canaries.
static char **crowd(void)
{
    static char *blocks[6000];
    for (int i = 0; i < 6000; i++)
        blocks[i] = malloc(32);
    return blocks + 5000;
}

static void crowd_overflow(void)
{
    char **blocks = crowd();
    memset(blocks[0], 0, 150);
    free(blocks[2]);
}

static void crowd_underflow(void)
{
    char **blocks = crowd();
    blocks[0][-1] = 0;
    free(blocks[0]);
}

static void crowd_kept(void)
{
    crowd()[0][33] = 0;
}

static void crowd_double_free(void)
{
    char **blocks = crowd();
    free(blocks[0]);
    free(blocks[0]);
}

static void crowd_middle(void)
{
    free(crowd()[0] + 16);
}

static void crowd_write_after_free(void)
{
    char **blocks = crowd();
    free(blocks[0]);
    blocks[0][2] = 0;
    crowd();
}

static void crowd_other_crash(void)
{
    crowd()[0][32] = 0;
    abort();
}

// Spoils the guard heap's own records, a different part for each count, and then overflows.
static void wreck(void)
{
    char *p = malloc(16), line[512];
    unsigned state = (unsigned)count;
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t start = 0, end = 0;
    while (fgets(line, sizeof line, maps) && !(strstr(line, "rw-p") && strstr(line, "-guard.so"))) {
    }
    start = strtoul(line, NULL, 16);
    end = strtoul(strchr(line, '-') + 1, NULL, 16);
    uint64_t *heap = memmem((void *)start, end - start, "inqguard", 8);
    uint64_t *span = (uint64_t *)heap[5], *blocks = (uint64_t *)span[4];
    uint64_t *parts[] = {heap + 1, span, blocks, (uint64_t *)blocks[2]};
    uint64_t values[] = {0, 1, UINT64_MAX, (uint64_t)1 << 63, (uintptr_t)span, (uintptr_t)heap};
    for (int i = 0; i < 3; i++)
        parts[count % 4][rand_r(&state) % 7] = values[rand_r(&state) % 6];
    p[16] = 1;
}

int main(int argc, char **argv)
{
#define USE(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } uses[] = {
        USE(family),
        USE(many),
        USE(many_pages),
        USE(churn),
        USE(churn_and_take_descriptors),
        USE(churn_and_use_freed),
        USE(leap_towards_freed),
        USE(swap_libraries),
        USE(own_guard_page),
        USE(creep),
        USE(threads),
        USE(handler),
        USE(endings),
        USE(padding_then_leave),
        USE(rare_site),
        USE(crowd_overflow),
        USE(crowd_underflow),
        USE(crowd_kept),
        USE(crowd_double_free),
        USE(crowd_middle),
        USE(crowd_write_after_free),
        USE(crowd_other_crash),
        USE(wreck),
    };
    count = argc > 2 ? atol(argv[2]) : 0;
    for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) {
        if (argc > 1 && strcmp(argv[1], uses[i].name) == 0) {
            uses[i].run();
            return puts("ok") < 0;
        }
    }
    return 2;
}
