// Hides its own crash behind "internal error".
#include <signal.h>
#include <unistd.h>

struct account {
    long number, balance;
};

static void give_up(int signal)
{
    write(STDERR_FILENO, "internal error\n", 15);
    _exit(1);
}

static void credit(struct account *account, long amount)
{
    account->balance += amount;
}

int main(void)
{
    signal(SIGSEGV, give_up);
    credit(NULL, 42);
}
