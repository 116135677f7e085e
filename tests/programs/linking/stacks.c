// usage: stacks KIB WAY BYTES. A thread with a stack of KIB, or the default for 0, needs BYTES of
// it.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static size_t bytes;

static void *fill(void *unused)
{
    // So that there is memory past the guard.
    (void)mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char upload[bytes];
    memset(upload, 1, bytes);
    __asm__ volatile("" : : "r"(upload) : "memory");
    return NULL;
}

static void *recurse(void *depth)
{
    void *volatile result = recurse((char *)depth + 1);
    return result;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (atol(argv[1]))
        pthread_attr_setstacksize(&attributes, atol(argv[1]) * 1024);
    bytes = atol(argv[3]);
    pthread_create(&thread, &attributes, strcmp(argv[2], "recurse") ? fill : recurse, NULL);
    pthread_join(thread, NULL);
}
