/* One program, many ways of treating a SIGSEGV. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
static sigjmp_buf back;
static char *page;
static sem_t wake;
static int *volatile nowhere = (int *)16;
NOINLINE static void original_fault(int *p)
{
    *(volatile int *)p = 1;
}
NOINLINE static void second_fault(void)
{
    *(volatile int *)(nowhere + 100) = 2;
}
static void h_exit(int s)
{
    _exit(s);
}
static void h_exit0(int s)
{
    (void)s;
    _exit(0);
}
static void h_abort(int s)
{
    (void)s;
    abort();
}
static void h_reraise(int s)
{
    signal(s, SIG_DFL);
    raise(s);
}
static void h_refault(int s)
{
    signal(s, SIG_DFL);
}
static void h_crash(int s)
{
    (void)s;
    second_fault();
}
static void h_crash_deep(int s)
{
    volatile char room[2 << 20];
    room[0] = (char)s;
    second_fault();
    room[1] = room[0];
}
static void h_jump(int s)
{
    (void)s;
    siglongjmp(back, 1);
}
static void h_fix(int s)
{
    (void)s;
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}
static void h_spin(int s)
{
    (void)s;
}
static void h_park(int s)
{
    (void)s;
    sem_post(&wake);
    for (;;)
        pause();
}
static void h_exec(int s)
{
    (void)s;
    execl("/bin/sh", "sh", "-c", "exit 1", (char *)0);
}
static void *reporter(void *a)
{
    sem_wait(&wake);
    _exit(70);
    return a;
}
static void on(void (*h)(int), int flags)
{
    struct sigaction a = {.sa_handler = h, .sa_flags = flags};
    sigaction(SIGSEGV, &a, 0);
}
NOINLINE static void leave_from_big_frame(void)
{
    char untouched[65536];
    __asm__ volatile("" : : "r"(untouched) : "memory");
    _exit(1);
}
int main(int argc, char **argv)
{
    const char *m = argc > 1 ? argv[1] : "plain";
    pthread_t t;
#define IS(x) !strcmp(m, x)
    page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (IS("barrier") || IS("stale-frame")) {
        on(h_fix, 0);
        for (int n = argc > 2 ? atoi(argv[2]) : 3; n > 0; n--) {
            mprotect(page, 4096, PROT_NONE);
            original_fault((int *)page);
        }
        if (IS("stale-frame"))
            leave_from_big_frame();
        return 1;
    }
    if (IS("probe") || IS("probe-then-crash") || IS("jump-and-die")) {
        on(h_jump, 0);
        if (!sigsetjmp(back, 1))
            original_fault(nowhere);
        if (IS("jump-and-die")) {
            fputs("internal error\n", stderr);
            return 1;
        }
        signal(SIGSEGV, SIG_DFL);
        usleep(20000);
        if (IS("probe-then-crash"))
            second_fault();
        fputs("no such file\n", stderr);
        return 1;
    }
    if (IS("exit"))
        on(h_exit, 0);
    if (IS("exit-nodefer"))
        on(h_exit, SA_NODEFER);
    if (IS("exit0"))
        on(h_exit0, 0);
    if (IS("abort"))
        on(h_abort, 0);
    if (IS("reraise"))
        on(h_reraise, 0);
    if (IS("refault"))
        on(h_refault, 0);
    if (IS("handler-crashes"))
        on(h_crash, 0);
    if (IS("deep-handler-crashes"))
        on(h_crash_deep, 0);
    if (IS("spin"))
        on(h_spin, 0);
    if (IS("exec"))
        on(h_exec, 0);
    if (IS("other-thread")) {
        sem_init(&wake, 0, 0);
        pthread_create(&t, 0, reporter, 0);
        on(h_park, 0);
    }
    original_fault(nowhere);
    return 0;
}
