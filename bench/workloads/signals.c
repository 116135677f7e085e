// Raises and handles 20,000 signals.
#include <signal.h>
#include <stddef.h>

enum { COUNT = 20000 };
static volatile sig_atomic_t handled;

static void on_signal(int number)
{
    handled++;
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (int i = 0; i < COUNT; i++)
        raise(SIGUSR1);
    return handled != COUNT;
}
