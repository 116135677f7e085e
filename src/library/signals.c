#include "library/signals.h"

#include "library/host.h"

#include <sys/syscall.h>
#include <unistd.h>

const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

void signals_block_others(sigset_t *old)
{
    sigset_t others;
    sigfillset(&others);
    for (size_t i = 0; i < COUNT(fault_signals); i++)
        sigdelset(&others, fault_signals[i]);
    pthread_sigmask(SIG_BLOCK, &others, old);
}

bool signal_has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

void signal_call_handler(const struct sigaction *action, siginfo_t *info, void *context)
{
    sigset_t old;
    pthread_sigmask(SIG_BLOCK, &action->sa_mask, &old);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(info->si_signo, info, context);
    else
        action->sa_handler(info->si_signo);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void signal_resend(const struct sigaction *action, siginfo_t *info)
{
    static const struct sigaction by_default = {.sa_handler = SIG_DFL};
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, info->si_signo);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    sigaction(info->si_signo, signal_has_handler(action) ? action : &by_default, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread_id(), info->si_signo, info) != 0)
        syscall(SYS_tgkill, getpid(), thread_id(), info->si_signo);
}
