// Takes every signal in the way that the argument names, and prints "NUMBER SENDER VALUE" for each.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void tell(int signal, int sender, int value)
{
    dprintf(STDOUT_FILENO, "%d %d %d\n", signal, sender, value);
}

static void handler(int signal, siginfo_t *info, void *context)
{
    tell(signal, info->si_pid, info->si_code == SI_QUEUE ? info->si_int : 0);
}

int main(int argc, char **argv)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, &action, NULL);
    if (argc > 2)
        setpgid(0, 0);
    int fd = signalfd(-1, &action.sa_mask, 0);
    dprintf(STDOUT_FILENO, "ready\n");
    for (;;) {
        siginfo_t info;
        struct signalfd_siginfo record;
        if (strcmp(argv[1], "handler") == 0)
            sigsuspend(&(sigset_t){0});
        else if (strcmp(argv[1], "sigwait") == 0 && sigwaitinfo(&action.sa_mask, &info) > 0)
            handler(info.si_signo, &info, NULL);
        else if (strcmp(argv[1], "signalfd") == 0 && read(fd, &record, sizeof record) > 0)
            tell((int)record.ssi_signo, (int)record.ssi_pid, record.ssi_int);
    }
}
