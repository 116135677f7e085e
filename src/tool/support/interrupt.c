#include "tool/support/interrupt.h"

#include "engine/base/macros.h"

#include <signal.h>

static volatile sig_atomic_t caught;

static void remember(int signal)
{
    caught = signal;
}

void interrupt_catch(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction old, action = {.sa_handler = remember, .sa_flags = SA_RESTART};
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

int interrupt_signal(void)
{
    return caught;
}

void interrupt_pass_on(void)
{
    if (caught && signal(caught, SIG_DFL) != SIG_ERR)
        raise(caught);
}
