/* usage: scripted LETTERS
 * Try number N does what letter N says, going round: p passes, f fails, h hangs, n reads through
 * NULL, a aborts, c catches its fault and exits, and t crashes in a second thread. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void last_words(int signal)
{
    fputs("Invalid memory access (signal 11)\n", stderr);
    for (int i = 0; i < 5000; i++)
        fprintf(stderr, "[0x%x] ???\n", i);
    _exit(11);
}

static int emit_code(const char *label, volatile int *slot)
{
    return *slot;
}

static void check_types(void)
{
    abort();
}

static void *in_thread(void *unused)
{
    emit_code("thread", NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *number = getenv("INQUEST_TRY");
    char letter = argv[1][(number ? atoi(number) : 0) % strlen(argv[1])];
    pthread_t thread;
    fputs("stage: parse\n", stderr);
    if (letter == 'a')
        check_types();
    fputs("stage: codegen\n", stderr);
    puts("buffered: linking");
    if (letter == 'c')
        signal(SIGSEGV, last_words);
    if (letter == 'n' || letter == 'c')
        emit_code(strdup("on the heap"), NULL);
    if (letter == 't' && pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    while (letter == 'h')
        pause();
    return letter == 'f' ? 3 : 0;
}
