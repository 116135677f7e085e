// Heap bugs in C. Build it with -O0 -fno-builtin, so that each is committed as it is written.
#define _GNU_SOURCE
#include "bugs.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct node {
    struct node *next;
    long value;
};

static char sixteen[] = "sixteen letters.";

BUG(write_past_one_byte, "heap-overflow", "")
{
    char *p = malloc(1); // allocated
    p[1] = 0;            // here
    free(p);
}

BUG(loop_one_too_far, "heap-overflow", "")
{
    int *p = malloc(8 * sizeof *p); // allocated
    for (int i = 0; i <= 8; i++)
        p[i] = i; // here
    free(p);
}

BUG(read_past_calloc, "heap-overflow", "")
{
    long *p = calloc(4, sizeof *p); // allocated
    sink = p[4];                    // here
    free(p);
}

BUG(write_to_no_bytes, "heap-overflow", "")
{
    char *p = malloc(0); // allocated
    p[0] = 1;            // here
    free(p);
}

BUG(write_past_a_page, "heap-overflow", "")
{
    char *p = malloc(4096); // allocated
    p[4096] = 1;            // here
    free(p);
}

BUG(write_past_five_pages, "heap-overflow", "")
{
    char *p = malloc(20000); // allocated
    p[20100] = 1;            // here
    free(p);
}

BUG(read_past_ten_megabytes, "heap-overflow", "")
{
    char *p = calloc(10, 1000000); // allocated
    sink = p[10000000];            // here
    free(p);
}

BUG(write_a_row_too_far, "heap-overflow", "")
{
    double(*p)[100] = malloc(3 * sizeof *p); // allocated
    p[3][99] = 1;                            // here
    free(p);
}

BUG(struct_sized_as_pointer, "heap-overflow", "")
{
    struct node *p = malloc(sizeof p); // allocated
    p->value = 1;                      // here
    free(p);
}

BUG(read_across_the_end, "heap-overflow", "")
{
    char *p = calloc(1, 16);  // allocated
    sink = *(long *)(p + 12); // here
    free(p);
}

BUG(no_room_for_terminator, "heap-overflow", "")
{
    char *p = malloc(strlen(sixteen)); // allocated
    strcpy(p, sixteen);                // here
    free(p);
}

BUG(string_without_terminator, "heap-overflow", "")
{
    char *p = malloc(32); // allocated
    memset(p, 'x', 32);
    sink = (long)strlen(p); // here
    free(p);
}

BUG(memset_too_long, "heap-overflow", "")
{
    char *p = malloc(1008); // allocated
    memset(p, 0, 1100);     // here
    free(p);
}

BUG(sprintf_too_long, "heap-overflow", "")
{
    char *p = malloc(8);        // allocated
    sprintf(p, "%s!", sixteen); // here
    free(p);
}

BUG(append_to_strdup, "heap-overflow", "")
{
    char *p = strdup("seven.."); // allocated
    strcat(p, "x");              // here
    free(p);
}

BUG(write_past_shrunk, "heap-overflow", "")
{
    char *p = realloc(malloc(100), 48); // allocated
    p[48] = 1;                          // here
    free(p);
}

BUG(write_past_reallocarray, "heap-overflow", "")
{
    short *p = reallocarray(NULL, 24, sizeof *p); // allocated
    p[24] = 1;                                    // here
    free(p);
}

BUG(write_past_aligned_alloc, "heap-overflow", "")
{
    char *p = aligned_alloc(64, 128); // allocated
    p[128] = 1;                       // here
    free(p);
}

BUG(write_past_posix_memalign, "heap-overflow", "")
{
    void *p = NULL;
    sink = posix_memalign(&p, 256, 512); // allocated
    ((char *)p)[512] = 1;                // here
    free(p);
}

BUG(read_past_memalign, "heap-overflow", "")
{
    char *p = memalign(16384, 16384); // allocated
    sink = p[16384];                  // here
    free(p);
}

BUG(write_past_valloc, "heap-overflow", "")
{
    char *p = valloc(8192); // allocated
    p[8192] = 1;            // here
    free(p);
}

BUG(write_into_padding, "heap-overflow", "exact")
{
    char *p = malloc(13); // allocated
    p[13] = 0;            // here
    free(p);
}

BUG(write_into_padding_then_grow, "heap-overflow", "exact")
{
    int *p = malloc(5 * sizeof *p); // allocated
    p[5] = 5;                       // here
    free(realloc(p, 100));
}

BUG(write_into_padding_and_keep, "heap-overflow", "exact")
{
    static long *p;
    p = malloc(3 * sizeof *p); // allocated
    p[3] = 3;                  // here
}

BUG(read_from_padding, "heap-overflow", "exact")
{
    char *p = calloc(1, 21); // allocated
    sink = p[21];            // here
    free(p);
}

BUG(write_before, "heap-underflow", "before")
{
    char *p = malloc(40); // allocated
    p[-1] = 0;            // here
    free(p);
}

BUG(write_before_large, "heap-underflow", "before")
{
    long *p = malloc(300000); // allocated
    p[-2] = 0;                // here
    free(p);
}

BUG(read_before, "heap-underflow", "before")
{
    int *p = calloc(10, sizeof *p); // allocated
    sink = p[-1];                   // here
    free(p);
}

BUG(read_after_free, "use-after-free", "")
{
    struct node *p = calloc(1, sizeof *p); // allocated
    free(p);                               // freed
    sink = p->value;                       // here
}

BUG(write_after_free, "use-after-free", "")
{
    char *p = malloc(500); // allocated
    free(p);               // freed
    p[0] = 1;              // here
}

BUG(next_of_freed_node, "use-after-free", "")
{
    struct node *list = calloc(1, sizeof *list); // allocated
    while (list) {
        free(list);        // freed
        list = list->next; // here
    }
}

BUG(stale_after_realloc, "use-after-free", "")
{
    char *p = malloc(16);         // allocated
    char *grown = realloc(p, 17); // freed
    p[3] = 1;                     // here
    free(grown);
}

BUG(print_after_free, "use-after-free", "")
{
    char *p = strdup(sixteen); // allocated
    free(p);                   // freed
    puts(p);                   // here
}

BUG(use_long_after_free, "use-after-free", "")
{
    char *p = malloc(64); // allocated
    free(p);              // freed
    for (int i = 0; i < 5000; i++)
        free(malloc(64));
    p[8] = 1; // here
}

BUG(use_of_freed_megabytes, "use-after-free", "")
{
    char *p = malloc(4 << 20); // allocated
    free(p);                   // freed
    sink = p[1 << 20];         // here
}

BUG(free_twice, "double-free", "")
{
    char *p = malloc(24); // allocated
    free(p);              // freed
    free(p);              // here
}

BUG(free_twice_around_reuse, "double-free", "")
{
    char *p = malloc(24); // allocated
    free(p);              // freed
    sink = (long)malloc(24);
    free(p); // here
}

BUG(realloc_after_free, "double-free", "")
{
    char *p = malloc(2000);        // allocated
    free(p);                       // freed
    sink = (long)realloc(p, 4000); // here
}

BUG(free_after_realloc_to_nothing, "double-free", "")
{
    char *p = malloc(10);       // allocated
    sink = (long)realloc(p, 0); // freed
    free(p);                    // here
}

BUG(free_the_middle, "invalid-free", "")
{
    char *p = malloc(100); // allocated
    free(p + 16);          // here
}

BUG(free_a_local, "invalid-free", "")
{
    long local[4] = {0}, *volatile p = local + 2;
    free(p); // here
}

BUG(free_a_global, "invalid-free", "")
{
    char *volatile p = sixteen;
    free(p); // here
}

static void *overflow_it(void *block)
{
    ((char *)block)[80] = 1; // here in overflow_in_thread
    return NULL;
}

static void *free_it(void *block)
{
    free(block); // freed in use_after_free_in_thread, free_in_two_threads
    return NULL;
}

static void in_thread(void *(*work)(void *), void *block)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, block);
    pthread_join(thread, NULL);
}

BUG(overflow_in_thread, "heap-overflow", "")
{
    in_thread(overflow_it, malloc(80)); // allocated
}

BUG(use_after_free_in_thread, "use-after-free", "")
{
    char *p = malloc(80); // allocated
    in_thread(free_it, p);
    p[1] = 1; // here
}

BUG(free_in_two_threads, "double-free", "")
{
    char *p = malloc(80); // allocated
    in_thread(free_it, p);
    free(p); // here
}

BUG(overflow_in_child, "heap-overflow", "")
{
    char *p = malloc(32); // allocated
    if (fork() == 0) {
        p[32] = 1; // here
        _exit(0);
    }
    wait(NULL);
}

// No guard page sees these two.
BUG(leap_into_a_neighbour, "heap-overflow", "none")
{
    char *p = calloc(1, 64), *other = calloc(1, 64); // allocated
    p[other - p] = 1;                                // here
}

BUG(kernel_writes_past, "heap-overflow", "none")
{
    char *p = malloc(64);                            // allocated
    sink = read(open("/dev/zero", O_RDONLY), p, 72); // here
}

int main(int argc, char **argv)
{
    return run_bug(argc, argv);
}
