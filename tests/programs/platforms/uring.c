// Has one of io_uring's kernel threads, as libuv and PostgreSQL do. Crashes when its input ends.
#include <linux/io_uring.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct io_uring_params ring = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1};
    if (syscall(SYS_io_uring_setup, 8, &ring) < 0)
        return 1;
    puts("ready");
    fflush(stdout);
    getchar();
    return *(volatile int *)8;
}
