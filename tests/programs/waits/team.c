// A child uses OpenMP. Its parent has too, unless there is an argument.
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

static void work(int slowly)
{
#pragma omp parallel num_threads(2)
    if (slowly && omp_get_thread_num() == 1)
        sleep(1000);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        work(0);
    if (fork() == 0)
        work(1);
    wait(NULL);
}
