// usage: ordeal NAME [FLAGS [PATH]]
// Installs the handler and crashes in the named way. From the moment of the crash, any use of the
// allocator ends the process with status 99.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inquest.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

volatile int crashing;
static int hides_proc;
static struct inquest_options options = {sizeof options};
static struct inquest_runtime runtime = {sizeof runtime, .hook_timeout_ms = 200};
static int *volatile nowhere;
static uintptr_t *page;

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size), __libc_free(void *block);

static void forbid(void)
{
    if (crashing)
        _exit(99);
}

void *malloc(size_t size)
{
    forbid();
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    forbid();
    return __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    forbid();
    return __libc_realloc(ptr, size);
}

void free(void *ptr)
{
    forbid();
    __libc_free(ptr);
}

int open(const char *file, int oflag, ...)
{
    errno = ENOENT;
    return hides_proc && !strncmp(file, "/proc", 5)
               ? -1
               : (int)syscall(SYS_openat, AT_FDCWD, file, oflag, 0600);
}

static void install(void)
{
    if (inquest_install(&options) != 0)
        exit(98);
}

KEPT static void crash(int answer)
{
    crashing = 1;
    *nowhere = answer;
}

KEPT static int recurse(int depth)
{
    volatile int kept = depth;
    crashing = 1;
    return recurse(depth + 1) + kept;
}

static void run_thread(void *(*routine)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    pthread_join(thread, NULL);
}

static void plain(void)
{
    crash(42);
}

static void allocate(void)
{
    crashing = 1;
    nowhere = malloc(1);
}

static void overflow(void)
{
    recurse(0);
}

static void *overflow_here(void *unused)
{
    inquest_thread_init();
    recurse(0);
    return NULL;
}

static void thread_overflow(void)
{
    run_thread(overflow_here);
}

static void *do_nothing(void *unused)
{
    return NULL;
}

// With a second thread, malloc takes its lock; then it follows a link that leads nowhere.
static void in_malloc(void)
{
    run_thread(do_nothing);
    nowhere = malloc(5000);
    volatile uintptr_t *volatile block = malloc(5000);
    nowhere = malloc(5000);
    free((void *)block);
    block[1] = 8;
    crashing = 1;
    nowhere = __libc_malloc(6000);
}

static void in_dlopen(void)
{
    dlopen("./libplugin.so", RTLD_NOW);
}

static void no_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    while (dup(0) >= 0) {
    }
    crash(42);
}

static void no_proc(void)
{
    hides_proc = 1;
    crash(42);
}

static void no_proc_overflow(void)
{
    hides_proc = 1;
    recurse(0);
}

static pthread_barrier_t barrier;

static void *crash_together(void *unused)
{
    pthread_barrier_wait(&barrier);
    crash(42);
    return NULL;
}

static void many_threads(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 17);
    for (int i = 0; i < 16; i++)
        pthread_create(&thread, NULL, crash_together, NULL);
    crash_together(NULL);
}

KEPT static void *bystander(void *is_deaf)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(is_deaf ? SIG_BLOCK : SIG_UNBLOCK, &all, NULL);
    pthread_barrier_wait(&barrier);
    for (;;)
        pause();
}

static void bystanders(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 4);
    for (intptr_t i = 0; i < 3; i++)
        pthread_create(&thread, NULL, bystander, (void *)(i / 2));
    pthread_barrier_wait(&barrier);
    crash(42);
}

KEPT static void rust_name(void) __asm__("_RNvC5crateu8gdel_5qa");
KEPT static void rust_name(void)
{
    crash(42);
}

#define TEN(text) text text text text text text text text text text
KEPT static void deep_name(void) __asm__("_Z4deepI" TEN(TEN("PPPPPPPPP")) "iEvv");
KEPT static void deep_name(void)
{
    crash(42);
}

static void leave(int signal, siginfo_t *info, void *context)
{
    _exit(info->si_code == SEGV_MAPERR && !info->si_addr ? 7 : 8);
}

static void install_after(void (*handler)(int, siginfo_t *, void *))
{
    inquest_uninstall();
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
    install();
}

static void earlier_handler(void)
{
    install_after(leave);
    crash(42);
}

static void uninstalled(void)
{
    inquest_uninstall();
    crash(42);
}

static int claim_page(int signal, void *info, void *context, void *data)
{
    return ((siginfo_t *)info)->si_addr == page && !mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void open_page(int signal, siginfo_t *info, void *context)
{
    if (!claim_page(signal, info, context, NULL))
        _exit(7);
}

static void hit_barriers(void)
{
    for (int i = 0; i < 100; i++) {
        mprotect(page, 1, i % 2 ? PROT_NONE : PROT_READ);
        ++*(volatile uintptr_t *)page;
    }
    crash((int)*page - 58);
}

static void claimed_barriers(void)
{
    options.claim = claim_page;
    install();
    hit_barriers();
}

static void earlier_barriers(void)
{
    install_after(open_page);
    hit_barriers();
}

static void live_on(int signal)
{
}

static void survived_trap(void)
{
    inquest_uninstall();
    signal(SIGTRAP, live_on);
    install();
    raise(SIGTRAP);
    crash(42);
}

static int claim_badly(int signal, void *info, void *context, void *data)
{
    return nowhere[1];
}

static void faulting_claim(void)
{
    options.claim = claim_badly;
    install();
    crash(42);
}

static void fault(void *data)
{
    *nowhere = 0;
}

static void hang(void *data)
{
    for (;;)
        pause();
}

static void expand_crash(const struct inquest_frame *frame, struct inquest_expansion *out,
                         void *data)
{
    struct inquest_call call = {sizeof call, "script", .arguments = page, .argument_count = 4};
    if (frame->function_start == (uintptr_t)crash)
        inquest_add_call(out, &call);
    else if (runtime.data)
        (*(void (**)(void *))runtime.data)(NULL);
}

static size_t print_badly(uintptr_t word, char *buffer, size_t capacity, void *data)
{
    if (word == 1)
        abort();
    if (word == 2)
        recurse(0);
    if (word == 4)
        hang(NULL);
    buffer[0] = '!';
    return 1;
}

static void with_hooks(void (*misdeed)(void *))
{
    memcpy(page, (uintptr_t[]){1, 2, 3, 4}, 4 * sizeof *page);
    mprotect(page, 1, PROT_NONE);
    runtime.freeze = misdeed;
    runtime.data = &misdeed;
    runtime.expand = expand_crash;
    runtime.print = print_badly;
    inquest_set_runtime(&runtime);
    crash(42);
}

static void faulting_hooks(void)
{
    with_hooks(fault);
}

static void hanging_hooks(void)
{
    with_hooks(hang);
}

static void slow_report(void)
{
    options.timeout_ms = 200;
    install();
    runtime.hook_timeout_ms = 100000;
    with_hooks(hang);
}

static void broken_pipe(void)
{
    int ends[2];
    if (pipe(ends) != 0)
        exit(98);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    abort();
}

int main(int argc, char **argv)
{
#define NAMED(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ordeals[] = {
        NAMED(plain),
        NAMED(allocate),
        NAMED(overflow),
        NAMED(thread_overflow),
        NAMED(in_malloc),
        NAMED(in_dlopen),
        NAMED(no_descriptors),
        NAMED(no_proc),
        NAMED(no_proc_overflow),
        NAMED(many_threads),
        NAMED(bystanders),
        NAMED(rust_name),
        NAMED(deep_name),
        NAMED(earlier_handler),
        NAMED(uninstalled),
        NAMED(claimed_barriers),
        NAMED(earlier_barriers),
        NAMED(survived_trap),
        NAMED(faulting_claim),
        NAMED(faulting_hooks),
        NAMED(hanging_hooks),
        NAMED(slow_report),
        NAMED(broken_pipe),
    };
    options.flags = argc > 2 ? atoi(argv[2]) : 0;
    options.path = argc > 3 ? argv[3] : NULL;
    page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    install();
    for (size_t i = 0; i < sizeof ordeals / sizeof *ordeals; i++)
        if (strcmp(argv[1], ordeals[i].name) == 0)
            ordeals[i].run();
    return 0;
}
