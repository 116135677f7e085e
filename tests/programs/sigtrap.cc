// usage: sigtrap STEP...   Prints SIGTRAP's action and whether it is blocked, after each step.
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstddef>
#include <stdexcept>
#include <string>

static void handler(int) { puts("handled"); }

// Meets the breakpoints of a plain run.
static std::exception_ptr work()
{
#ifndef STATIC
    dlopen("./none.so", RTLD_NOW);
#endif
    write(1, "work\n", 5);
    try {
        throw std::runtime_error("caught");
    } catch (const std::exception &) {
        return std::current_exception();
    }
}

static void show()
{
    struct sigaction action;
    sigset_t mask, pending;
    sigaction(SIGTRAP, nullptr, &action);
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    sigpending(&pending);
    printf("%s blocked=%d pending=%d\n",
           action.sa_handler == SIG_DFL   ? "default"
           : action.sa_handler == SIG_IGN ? "ignored"
                                          : "handler",
           sigismember(&mask, SIGTRAP), sigismember(&pending, SIGTRAP));
}

static void work_and_show(int)
{
    work();
    show();
}

static void set_mask(int how, bool all)
{
    sigset_t set;
    all ? sigfillset(&set) : sigemptyset(&set);
    sigaddset(&set, SIGTRAP);
    pthread_sigmask(how, &set, nullptr);
}

// From here on, any call about signals is fatal.
static void confine()
{
    sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                          BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigaction, 2, 0),
                          BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigprocmask, 1, 0),
                          BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
                          BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
    sock_fprog program = {5, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &program))
        abort();
}

static void *run(void *words)
{
    static const unsigned long ignore[4] = {1};
    for (char **word = (char **)words; *word; word++) {
        std::string step = *word;
        struct sigaction action = {};
        long result;
        pthread_t thread;
        if (step == "handle") {
            signal(SIGTRAP, handler);
        } else if (step == "ignore") {
            action.sa_handler = SIG_IGN;
            sigaction(SIGTRAP, &action, nullptr);
        } else if (step == "ignore-by-syscall") {
            syscall(SYS_rt_sigaction, SIGTRAP, ignore, nullptr, 8);
        } else if (step == "ignore-by-instruction") {
            asm volatile("mov $13, %%eax; mov $8, %%r10d; syscall"
                         : "=&a"(result)
                         : "D"(SIGTRAP), "S"(ignore), "d"(0)
                         : "rcx", "r10", "r11", "memory");
        } else if (step == "probe-address") {
            printf("%ld\n", syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8L, nullptr, 8L));
        } else if (step == "block" || step == "block-all" || step == "unblock") {
            set_mask(step == "unblock" ? SIG_UNBLOCK : SIG_BLOCK, step == "block-all");
        } else if (step == "spare-illegal" || step == "spare-faults") {
            sigaddset(&action.sa_mask, SIGILL);
            sigaddset(&action.sa_mask, step == "spare-faults" ? SIGTRAP : SIGSEGV);
            pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
        } else if (step == "in-handler" || step == "in-full-handler") {
            action.sa_handler = work_and_show;
            if (step == "in-full-handler")
                sigfillset(&action.sa_mask);
            sigaddset(&action.sa_mask, SIGTRAP);
            sigaction(SIGUSR1, &action, nullptr);
            raise(SIGUSR1);
        } else if (step == "raise") {
            raise(SIGTRAP);
        } else if (step == "work") {
            work();
        } else if (step == "escape") {
            std::rethrow_exception(work());
        } else if (step == "confined-work") {
            confine();
            work();
            _exit(0);
        } else if (step == "thread") {
            pthread_create(&thread, nullptr, run, word + 1);
            pthread_join(thread, nullptr);
            break;
        } else if (step == "fork" && fork()) {
            wait(nullptr);
            break;
        } else if (step == "exec") {
            execv("/proc/self/exe", word);
        }
        show();
    }
    show();
    return nullptr;
}

#ifdef EARLY
__attribute__((constructor)) static void early() { signal(SIGTRAP, SIG_IGN); }
#else
int main(int, char **argv)
{
    setvbuf(stdout, nullptr, _IONBF, 0);
    run(argv + 1);
}
#endif
