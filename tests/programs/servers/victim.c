// Crashes under `inquest catch`, with a secret among its arguments. Each word does something first:
//   NUMBER      fills that many MiB of heap     wait       waits for a byte on standard input
//   thread      crashes in a second thread      unlink     deletes its own file
//   dumpable    asks to be dumped               private    asks not to be
//   tiny        leaves all memory out of its core
//   aside       puts its set-ID rights aside    drop       gives them up
//   ann         becomes user 1001 for good      ann-for-now  keeps root as its saved user
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

char *heap;

__attribute__((noinline)) static int charge(int *account, const char *card, const char *key)
{
    return *account;
}

static void *work(void *name)
{
    char *key = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(key, 4096, MADV_DONTDUMP);
    if (name)
        pthread_setname_np(pthread_self(), name);
    exit(charge(NULL, strdup("ZqCard"), memset(key, 'K', 32)));
}

int main(int argc, char **argv)
{
    for (char **word = argv + 1; *word; word++) {
        size_t size = strtoul(*word, NULL, 10) << 20;
        pthread_t thread;
        if (size)
            heap = memset(malloc(size), 'h', size);
        if (strcmp(*word, "wait") == 0)
            getchar();
        if (strcmp(*word, "unlink") == 0)
            unlink(argv[0]);
        if (strcmp(*word, "aside") == 0 || strcmp(*word, "drop") == 0)
            setresuid(-1, getuid(), **word == 'd' ? getuid() : 0);
        if (strncmp(*word, "ann", 3) == 0 && setgid(1001) == 0)
            setresuid(1001, 1001, (*word)[3] ? 0 : 1001);
        if (strcmp(*word, "dumpable") == 0 || strcmp(*word, "private") == 0)
            prctl(PR_SET_DUMPABLE, **word == 'd');
        if (strcmp(*word, "tiny") == 0)
            dprintf(fileno(fopen("/proc/self/coredump_filter", "w")), "0");
        if (strcmp(*word, "thread") == 0 && pthread_create(&thread, NULL, work, "teller") == 0)
            pthread_join(thread, NULL);
    }
    work(NULL);
}
