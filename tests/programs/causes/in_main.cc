// Bugs of many kinds, all with the same stack. With -DMOVED every line is elsewhere.
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef MOVED
#line 500 "elsewhere/in_main.cc"
#endif

#define WAY(name) if (strcmp(argv[1], name) == 0)

static char *volatile first, *volatile second;
static volatile size_t size = 48;

template <typename F> __attribute__((noinline)) static void call(F function)
{
    function();
}

int main(int argc, char **argv)
{
    char small[8];
    first = (char *)calloc(24, 1);
    second = (char *)calloc(24, 1);
    WAY("double-free")
    free(first), free(first);
    WAY("invalid-free")
    free(first + 8);
    WAY("overflow")
    memset(first, 'A', size), free(second);
    WAY("overflow-of-zeros") // glibc's words are those for an invalid free
    memset(first, 0, size), free(second);
    WAY("fortify")
    __builtin___memset_chk(small, 0, size, sizeof small);
    WAY("exception")
    throw 7;
    WAY("assertion")
    assert(argc == 9);
    WAY("abort")
    abort();
    WAY("null")
    *(volatile int *)(size - 48) = 1;
    WAY("wild")
    *(volatile int *)(size << 20) = 1;
    WAY("lambda")
    call([] { abort(); });
#ifdef __clang__
    WAY("trap")
    __builtin_verbose_trap("ZqLicence", "ZqCustomer has no seat");
    WAY("hardened")
    {
#ifdef MOVED
        __builtin_verbose_trap("libc++", "/opt/include/vector:1406: assertion failed");
#else
        __builtin_verbose_trap("libc++", "/usr/include/vector:1393: assertion failed");
#endif
    }
#endif
    WAY("raise")
    raise(SIGABRT);
    WAY("kill")
    kill(getpid(), SIGABRT);
    WAY("pthread_kill")
    pthread_kill(pthread_self(), SIGABRT);
    WAY("raise-after-assertion")
    {
        static sigjmp_buf back;
        signal(SIGABRT, [](int) { siglongjmp(back, 1); });
        if (!sigsetjmp(back, 1))
            assert(argc == 9);
        signal(SIGABRT, SIG_DFL);
        raise(SIGABRT);
    }
    WAY("file-size")
    {
        struct rlimit none = {0, RLIM_INFINITY};
        FILE *file = tmpfile();
        setrlimit(RLIMIT_FSIZE, &none);
        return write(fileno(file), "x", 1);
    }
    WAY("code")
    { // stands in for a processor that has memory tags, keys or a shadow stack
        siginfo_t info = {};
        info.si_signo = SIGSEGV;
        info.si_code = atoi(argv[2]);
        info.si_addr = info.si_code == 8 ? NULL : first;
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGSEGV, &info);
    }
}
