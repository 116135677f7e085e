// usage: fate SCENE [ARGUMENT]
// A process that must end, or live, just as it does without the library. Built with -DLINKED, it
// installs the library before its own handlers, or after them if INSTALL_LATE is set.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef LINKED
#include <inquest.h>
#else
#define inquest_install(options) (void)0
#endif

#define KEPT __attribute__((noipa))

static const char *argument;
static int *volatile nowhere;
static char *page;
static sigjmp_buf way_back;

static int is(const char *word)
{
    return strcmp(argument, word) == 0;
}

static void ready(void)
{
    if (getenv("INSTALL_LATE"))
        inquest_install(NULL);
}

KEPT static void crash(void)
{
    nowhere[2] = 1;
}

KEPT static int recurse(int depth)
{
    volatile int kept = depth;
    return recurse(depth + 1) + kept;
}

#if defined(__x86_64__)
#define UNDEFINED_INSTRUCTION "ud2"
#define BREAKPOINT "int3"
#else
#define UNDEFINED_INSTRUCTION "udf #0"
#define BREAKPOINT "brk #0"
#endif

// Past every function that the library could stand in for.
static long raw(long number, long a, long b, long c, long d)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(signal, &action, NULL);
}

/* ---- Rivals: another thread acts once the report has begun ---- */

static pthread_t victim;
static volatile int is_waiting;

static void *crash_soon(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    while (!is_waiting) {
    }
    crash();
    return NULL;
}

static void jump_back(int signal, siginfo_t *info, void *context)
{
    siglongjmp(way_back, 1);
}

static void *exit_raw(void *unused)
{
    return (void *)raw(SYS_exit_group, 0, 0, 0, 0);
}

// Standard error is a file, so the raw addresses show that the report has begun.
static void rival(void)
{
    const char *deafness = getenv("DEAF");
    sigset_t all;
    ready();
    pthread_create(&victim, NULL, crash_soon, NULL);
    sigfillset(&all);
    if (deafness && strcmp(deafness, "libc") == 0)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    else if (deafness)
        raw(SYS_rt_sigprocmask, SIG_BLOCK, (long)&(long){-1}, 0, 8);
    is_waiting = 1;
    while (lseek(STDERR_FILENO, 0, SEEK_END) == 0) {
    }
    if (is("_exit"))
        _exit(0);
    if (is("quick_exit"))
        quick_exit(0);
    if (is("exit_group"))
        exit_raw(NULL);
    if (is("exec"))
        execl("/bin/true", "true", NULL);
    if (is("abort"))
        abort();
    if (is("late_abort")) { // as musl's and later glibcs' does it
        raise(SIGABRT);
        raw(SYS_rt_sigaction, SIGABRT, (long)(long[4]){0}, 0, 8);
        raw(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&(long){1L << (SIGABRT - 1)}, 0, 8);
    }
    if (is("cancel"))
        pthread_cancel(victim);
    if (is("thread"))
        pthread_create(&victim, NULL, exit_raw, NULL);
    if (is("ignore"))
        signal(SIGSEGV, SIG_IGN);
    if (!is("return"))
        pthread_join(victim, NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile pid_t waiter;

KEPT static void *wait_for_lock(void *unused)
{
    waiter = gettid();
    pthread_mutex_lock(&lock);
    return NULL;
}

KEPT static void *spin(void *unused)
{
    for (;;)
        is_waiting = 1;
}

static int is_asleep(pid_t thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    int count = fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return count == 1 && state == 'S';
}

static void bystanders(void)
{
    pthread_mutex_lock(&lock);
    pthread_create(&victim, NULL, wait_for_lock, NULL);
    pthread_create(&victim, NULL, spin, NULL);
    while (!is_waiting || !waiter || !is_asleep(waiter))
        usleep(1000);
    crash();
}

/* ---- Filters ---- */

static void install_filter(struct sock_filter *code, unsigned short length)
{
    struct sock_fprog program = {length, code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (getenv("UNSEEN") ? raw(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program, 0)
        : length % 2     ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program)
                         : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        exit(98);
}

// ARGUMENT is "ACTION NUMBER ENDING". A negative number forbids every call but that one.
static void filtered(void)
{
    unsigned action;
    int number;
    char ending[16];
    ready();
    if (sscanf(argument, "%x %d %15s", &action, &number, ending) != 3)
        exit(98);
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, abs(number), number < 0, number >= 0),
        BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    install_filter(code, 4 + (number & 1));
    if (strcmp(ending, "abort") == 0)
        abort();
    if (strcmp(ending, "call") == 0)
        raw(number, 0, 0, 0, 0);
    crash();
}

static void strict(void)
{
    ready();
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    crash();
}

// ARGUMENT is how many bytes of room there are in the pipe.
static void full_pipe(void)
{
    static char filling[4096];
    int ends[2];
    ready();
    if (pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, 4096) < 0 ||
        write(ends[1], filling, 4096 - (size_t)atoi(argument)) < 0)
        exit(98);
    dup2(ends[1], STDERR_FILENO);
    crash();
}

/* ---- Handlers that end the process ---- */

static void give_up(int number, siginfo_t *info, void *context)
{
    if (is("_exit"))
        _exit(7);
    if (is("exit"))
        exit(7);
    if (is("abort"))
        abort();
    if (is("crash"))
        __asm__ volatile(UNDEFINED_INSTRUCTION);
    if (is("one_shot"))
        return;
    signal(number, SIG_DFL);
    if (is("raise") || is("raise_now"))
        raise(number);
    if (is("kill"))
        kill(getpid(), number);
}

static void fatal_handler(void)
{
    pthread_t thread;
    handle(SIGSEGV, give_up,
           is("one_shot")                  ? SA_RESETHAND
           : is("raise_now") || is("kill") ? SA_NODEFER
                                           : 0);
    ready();
    is_waiting = 1;
    pthread_create(&thread, NULL, crash_soon, NULL);
    pthread_join(thread, NULL);
}

static void do_nothing(int signal, siginfo_t *info, void *context)
{
}

static void handled_abort(void)
{
    handle(SIGABRT, do_nothing, 0);
    ready();
    abort();
}

// The kernel finds no stack for this handler.
static void handled_overflow(void)
{
    handle(SIGSEGV, jump_back, 0);
    ready();
    if (!sigsetjmp(way_back, 1))
        recurse(0);
}

/* ---- Handlers that recover ---- */

static void show_signals(const char *when)
{
    sigset_t mask;
    stack_t stack;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaltstack(NULL, &stack);
    printf("%s: errno %d, mask %lx, on a signal stack %d\n", when, errno, *(long *)&mask,
           stack.ss_flags == SS_ONSTACK);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        if (action.sa_handler != SIG_DFL)
            printf("  %d: ignored %d, flags %x, mask %lx\n", signal, action.sa_handler == SIG_IGN,
                   action.sa_flags &
                       (SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESETHAND | SA_RESTART),
                   *(long *)&action.sa_mask);
    }
}

static void mend(int signal, siginfo_t *info, void *context)
{
    ucontext_t *state = context;
    show_signals("in the handler");
    errno = EDOM;
    if (is("jump"))
        siglongjmp(way_back, 1);
    if (is("nested"))
        raise(SIGUSR2); // whose handler writes over the signal stack
    if (is("skip")) {
#if defined(__x86_64__)
        state->uc_mcontext.gregs[REG_RIP] += 3;
        state->uc_mcontext.fpregs->_xmm[3].element[0] = 42;
#else
        state->uc_mcontext.pc += 4;
        ((struct fpsimd_context *)state->uc_mcontext.__reserved)->vregs[3] = 42;
#endif
    }
    mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void scribble(int signal, siginfo_t *info, void *context)
{
    char waste[16 << 10];
    explicit_bzero(waste, sizeof waste);
}

static void recover(void)
{
    static char stack[64 << 10];
    int flags = is("one_shot") ? SA_RESETHAND : is("own_stack") ? SA_ONSTACK | SA_NODEFER : 0;
    int result = 0;
    if (is("own_stack") || is("nested"))
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    handle(SIGSEGV, mend, flags);
    handle(SIGABRT, mend, flags);
    handle(SIGUSR2, scribble, SA_ONSTACK);
    ready();
    errno = ERANGE;
    if (!sigsetjmp(way_back, 1))
#if defined(__x86_64__)
        __asm__ volatile("pxor %%xmm3, %%xmm3; movb $1, (%%rax); movd %%xmm3, %0"
                         : "=c"(result)
                         : "a"(is("skip") ? NULL : page)
                         : "xmm3", "memory");
#else
        __asm__ volatile("movi d3, #0; strb wzr, [%1]; fmov %w0, s3"
                         : "=r"(result)
                         : "r"(is("skip") ? NULL : page)
                         : "v3", "memory");
#endif
    show_signals("after the fault");
    if (!sigsetjmp(way_back, 1) && !is("skip"))
        raise(SIGABRT);
    show_signals("after SIGABRT");
    printf("%d\n", result);
    fflush(stdout);
    if (getenv("THEN_CRASH"))
        __asm__ volatile(UNDEFINED_INSTRUCTION);
    if (is("jump"))
        _exit(0);
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
    if (signal == SIGSEGV)
        raw(SYS_mprotect, (long)page, 1, PROT_READ | PROT_WRITE, 0);
#if defined(__aarch64__) // whose breakpoint leaves the pc on itself
    if (signal == SIGTRAP)
        ((ucontext_t *)context)->uc_mcontext.pc += 4;
#endif
}

static void touch(void)
{
    if (is("trap"))
        __asm__ volatile(BREAKPOINT);
    else
        *(volatile char *)page = 1;
}

static stack_t guarded_stack(size_t size)
{
    char *start =
        mmap(NULL, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, 4096, PROT_NONE);
    return (stack_t){.ss_sp = start + 4096, .ss_size = size};
}

// Prints the least stack on which a coroutine survives its fault.
static void least_coroutine(void)
{
    static ucontext_t back, coroutine;
    handle(is("trap") ? SIGTRAP : SIGSEGV, unprotect, 0);
    ready();
    size_t fails = 512, fits = 32 << 10;
    while (fits - fails > 16) {
        size_t size = (fails + fits) / 32 * 16;
        int status;
        if (fork() != 0) {
            wait(&status);
            *(status ? &fails : &fits) = size;
            continue;
        }
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        getcontext(&coroutine);
        coroutine.uc_stack = guarded_stack(size);
        coroutine.uc_link = &back;
        makecontext(&coroutine, touch, 0);
        _exit(swapcontext(&back, &coroutine));
    }
    printf("%zu\n", fits);
}

// No handler asks for these stacks. ARGUMENT is the size of one to overflow with.
static void unused_signal_stack(void)
{
    handle(SIGSEGV, unprotect, 0);
    ready();
    for (size_t size = 2048; size <= 8192; size += 64) {
        stack_t stack = guarded_stack(size), shown;
        int result = sigaltstack(&stack, NULL);
        mprotect(page, 1, PROT_NONE);
        touch();
        sigaltstack(NULL, &shown);
        if (result == 0)
            printf("%d %zu %d\n", shown.ss_sp == stack.ss_sp, shown.ss_size, shown.ss_flags);
        if (size == (size_t)atoi(argument))
            recurse(0);
    }
}

static void ignore(void)
{
    signal(SIGTRAP, SIG_IGN);
    signal(SIGSEGV, SIG_IGN);
    ready();
    raise(SIGTRAP);
    raise(SIGSEGV);
    execlp("grep", "grep", "SigIgn", "/proc/self/status", NULL);
}

static void interrupt_read(void)
{
    int ends[2];
    pid_t parent = getpid();
    handle(SIGABRT, do_nothing, 0);
    ready();
    if (pipe(ends) != 0)
        exit(98);
    pid_t child = fork();
    while (!child && kill(parent, SIGABRT) == 0)
        usleep(1000);
    if (!child)
        _exit(0);
    int error = read(ends[0], ends + 1, 1) < 0 ? errno : 0;
    kill(child, SIGKILL);
    printf("%d\n", error);
}

static void vfork_resets(void)
{
    handle(SIGSEGV, jump_back, 0);
    ready();
    if (vfork() == 0) {
        signal(SIGSEGV, SIG_DFL); // NOLINT(clang-analyzer-unix.Vfork): as Python does
        _exit(0);
    }
    if (!sigsetjmp(way_back, 1))
        crash();
}

/* ---- Hooks ---- */

#ifdef LINKED
static void misbehave(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    if (is("block"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    if (is("block_raw"))
        raw(SYS_rt_sigprocmask, SIG_BLOCK, (long)&(long){-1}, 0, 8);
    if (is("exit"))
        exit(0);
    if (is("_exit"))
        _exit(0);
    if (is("exit_group"))
        exit_raw(NULL);
    if (is("abort"))
        abort();
    if (is("jump"))
        siglongjmp(way_back, 1);
    for (;;)
        pause();
}

static void hook(void)
{
    inquest_install(&(struct inquest_options){sizeof(struct inquest_options),
                                              .timeout_ms = is("block_raw") ? 1 : 0});
    inquest_set_runtime(&(struct inquest_runtime){sizeof(struct inquest_runtime),
                                                  .freeze = misbehave, .hook_timeout_ms = 1});
    if (!sigsetjmp(way_back, 1))
        crash();
}

static int claim_badly(int signal, void *info, void *context, void *data)
{
    misbehave(NULL);
    return 0;
}

static void claim(void)
{
    inquest_install(&(struct inquest_options){sizeof(struct inquest_options), .claim = claim_badly,
                                              .timeout_ms = is("jump") ? 50 : 700});
    if (!sigsetjmp(way_back, 1))
        crash();
    exit(usleep(150000) != 0);
}

static void do_no_freezing(void *unused)
{
}

static void prints(void)
{
    inquest_set_runtime(&(struct inquest_runtime){sizeof(struct inquest_runtime),
                                                  .freeze = misbehave, .hook_timeout_ms = 1});
    for (int i = 0; i < 2; i++) {
        char line[256];
        FILE *status = fopen("/proc/self/status", "r");
        while (fgets(line, sizeof line, status))
            if (strncmp(line, "Sig", 3) == 0 && line[3] != 'Q')
                fputs(line, stdout);
        fclose(status);
        errno = ERANGE;
        inquest_print_backtrace();
        show_signals("printed");
        puts("--");
    }
}

// With such a hook the other threads must run on.
static void rival_of_runtime(void)
{
    inquest_set_runtime(
        &(struct inquest_runtime){sizeof(struct inquest_runtime), .freeze = do_no_freezing});
    struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    if (getenv("UNSEEN"))
        install_filter(&allow, 1);
    rival();
}
#endif

int main(int argc, char **argv)
{
    argument = argc > 2 ? argv[2] : "";
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!getenv("INSTALL_LATE"))
        inquest_install(NULL);
#define SCENE(function)                                                                            \
    if (strcmp(argv[1], #function) == 0)                                                           \
    return function(), 0
    SCENE(rival);
    SCENE(bystanders);
    SCENE(filtered);
    SCENE(strict);
    SCENE(full_pipe);
    SCENE(fatal_handler);
    SCENE(handled_abort);
    SCENE(handled_overflow);
    SCENE(recover);
    SCENE(least_coroutine);
    SCENE(unused_signal_stack);
    SCENE(ignore);
    SCENE(interrupt_read);
    SCENE(vfork_resets);
#ifdef LINKED
    SCENE(hook);
    SCENE(claim);
    SCENE(prints);
    SCENE(rival_of_runtime);
#endif
    return 98;
}
