// Misuses glibc's heap in the way that its argument names, then goes on until glibc notices.
// A second argument puts that in another setting: a thread, a thread's second heap, and so on.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUG(name) __attribute__((noinline)) static void name(void)

enum { WORD = sizeof(size_t), BIG = 2000, TCACHE_DEPTH = 16 };

struct table {
    int rows;
    struct {
        char *cells;
    } columns[3];
};

char *culprit, *victim, *fence;
struct table *table;
static char not_from_malloc[64] __attribute__((aligned(16)));

// Hides from the compiler where a pointer came from.
__attribute__((noinline)) static char *hide(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static char *take(size_t size)
{
    return hide(malloc(size));
}

#define drop(pointer) (hide(NULL), free(pointer), hide(NULL))

// Takes blocks until three lie in a row.
static void take_three(size_t first, size_t second)
{
    do {
        culprit = take(first);
        victim = take(second);
        fence = take(first);
    } while (culprit + malloc_usable_size(culprit) + WORD != victim ||
             victim + malloc_usable_size(victim) + WORD != fence);
}

static void overflow(char *block, int byte, size_t excess)
{
    memset(hide(block), byte, malloc_usable_size(block) + excess);
    hide(NULL);
}

static void overflow_with(char *block, size_t word)
{
    size_t size = malloc_usable_size(block);
    overflow(block, 'x', 0);
    memcpy(hide(block) + size, &word, WORD);
    hide(NULL);
}

static size_t size_field(char *block)
{
    return ((size_t *)hide(block))[-1];
}

// So that the next block of this size goes to a fastbin or a bin.
static void fill_tcache(char *blocks[TCACHE_DEPTH])
{
    for (int i = 0; i < TCACHE_DEPTH; i++)
        drop(blocks[i]);
}

static void take_many(char *blocks[TCACHE_DEPTH], size_t size)
{
    for (int i = 0; i < TCACHE_DEPTH; i++)
        blocks[i] = take(size);
}

static void churn(size_t size)
{
    for (int i = 0; i < 200; i++)
        take(size);
}

BUG(overflow_text)
{
    take_three(40, 100);
    overflow(culprit, 'A', 12);
    drop(victim);
}

BUG(overflow_zeros)
{
    take_three(40, 100);
    overflow(culprit, 0, WORD);
    drop(victim);
}

BUG(overflow_then_free_itself)
{
    take_three(BIG, BIG);
    overflow(culprit, 'A', WORD);
    drop(culprit);
}

BUG(overflow_many_blocks)
{
    take_three(40, 40);
    take(BIG);
    overflow(culprit, 'A', 70);
    drop(fence);
}

BUG(overflow_top)
{
    do
        culprit = take(30000);
    while (size_field(culprit + malloc_usable_size(culprit) + WORD) < 4096);
    overflow(culprit, 0xff, WORD);
    drop(culprit);
}

BUG(overflow_by_nul)
{
    take_three(BIG, 0x800 - WORD);
    overflow(culprit, 'A', 0);
    hide(culprit)[malloc_usable_size(culprit)] = 0;
    drop(victim);
}

BUG(overflow_to_larger_size)
{
    take_three(BIG, BIG);
    memset(fence, 0, BIG);
    overflow_with(culprit, size_field(victim) + 0x100);
    drop(victim);
}

BUG(overflow_to_smaller_size)
{
    take_three(BIG, BIG);
    memset(victim, 0, BIG);
    overflow_with(culprit, size_field(victim) - 0x100);
    drop(victim);
}

BUG(overflow_into_binned)
{
    take_three(BIG, BIG);
    drop(victim);
    overflow(culprit, 'A', 3 * (size_t)WORD);
    churn(BIG);
}

BUG(overflow_binned_to_valid_size)
{
    take_three(BIG, BIG);
    memset(victim, 0, BIG);
    drop(victim);
    overflow_with(culprit, size_field(victim) - 0x100);
    drop(fence);
    churn(BIG);
}

BUG(overflow_into_cached)
{
    take_three(40, 40);
    char *other = take(40);
    drop(other);
    drop(victim);
    overflow(culprit, 'A', 2 * (size_t)WORD);
    drop(take(40));
    churn(40);
}

BUG(overflow_through_member)
{
    table = (struct table *)take(sizeof *table);
    take_three(40, 100);
    table->columns[2].cells = culprit;
    overflow(culprit, 'A', WORD);
    culprit = NULL;
    drop(victim);
}

BUG(overflow_mmapped)
{
    do {
        victim = take(1 << 20);
        culprit = take(1 << 20);
        if (victim < culprit) {
            fence = victim;
            victim = culprit;
            culprit = fence;
        }
    } while ((size_t)(victim - culprit) > (1 << 20) + 4096);
    memset(culprit, 'A', victim - culprit);
    drop(victim);
}

BUG(overflow_off_the_end)
{
    do
        culprit = take(30000);
    while (size_field(culprit + malloc_usable_size(culprit) + WORD) < 4096);
    for (volatile char *at = culprit;; at++)
        *at = 'A';
}

BUG(underflow)
{
    take_three(BIG, BIG);
    memset(culprit, 0, malloc_usable_size(culprit));
    hide(victim)[-1] = 'A';
    drop(victim);
}

BUG(double_free_cached)
{
    take_three(40, 40);
    drop(victim);
    drop(victim);
}

BUG(double_free_binned)
{
    take_three(BIG, BIG);
    drop(victim);
    drop(victim);
}

BUG(double_free_merged)
{
    take_three(BIG, BIG);
    drop(culprit);
    drop(victim);
    drop(victim);
}

BUG(double_free_top)
{
    victim = take(100000);
    drop(victim);
    drop(victim);
}

BUG(double_free_mmapped)
{
    victim = take(1 << 20);
    drop(victim);
    drop(victim);
}

BUG(double_free_in_fastbin)
{
    char *blocks[TCACHE_DEPTH];
    take_many(blocks, 40);
    take_three(40, 40);
    fill_tcache(blocks);
    drop(victim);
    drop(blocks[0] = fence);
    drop(victim);
    drop(not_from_malloc + 1); // glibc misses that one
}

BUG(free_inside)
{
    take_three(100, 100);
    memset(victim, 0, 100);
    drop(victim + 32);
}

BUG(free_misaligned)
{
    take_three(100, 100);
    memset(victim, 0, 100);
    drop(victim + 1);
}

BUG(free_stack)
{
    char local[3 * 4096] = {0};
    take(1);
    drop(local + 4096 - (uintptr_t)local % 4096 + 16); // where a block with its own mapping starts
}

BUG(free_global)
{
    take(1);
    drop(not_from_malloc + 32);
}

BUG(realloc_inside)
{
    take_three(100, 100);
    memset(victim, 0, 100);
    hide(realloc(hide(victim + 32), 500));
}

BUG(write_after_free_cached)
{
    take_three(40, 40);
    drop(fence);
    drop(victim);
    memset(hide(victim), 'A', WORD);
    churn(40);
}

BUG(write_after_free_fastbin)
{
    char *blocks[TCACHE_DEPTH];
    take_many(blocks, 40);
    take_three(40, 40);
    fill_tcache(blocks);
    drop(victim);
    memset(hide(victim), 'A', WORD);
    churn(40);
}

BUG(write_after_free_unsorted)
{
    take_three(BIG, BIG);
    drop(victim);
    memset(hide(victim), 'A', 2 * (size_t)WORD);
    drop(fence);
}

// The block that free is given is whole, though it holds no links yet.
BUG(write_after_free_unsorted_then_free)
{
    char *innocent = take(BIG);
    take(BIG);
    drop(innocent); // which leaves its size at its end, as in a free chunk
    innocent = take(BIG);
    take_three(BIG, BIG);
    memset(innocent, 'B', BIG);
    drop(victim);
    memset(hide(victim), 'A', 2 * (size_t)WORD);
    drop(innocent);
}

BUG(write_after_free_small)
{
    char *blocks[TCACHE_DEPTH];
    take_many(blocks, 300);
    take_three(300, 300);
    fill_tcache(blocks);
    drop(victim);
    take(20000);
    memset(hide(victim) + WORD, 0, WORD);
    churn(300);
}

BUG(write_after_free_large)
{
    take_three(BIG, BIG);
    drop(victim);
    take(20000);
    memset(hide(victim) + 2 * (size_t)WORD, 'A', WORD);
    drop(fence);
}

#define ROW(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
static const struct {
    const char *name;
    void (*commit)(void);
} bugs[] = {
    ROW(overflow_text),
    ROW(overflow_zeros),
    ROW(overflow_then_free_itself),
    ROW(overflow_many_blocks),
    ROW(overflow_top),
    ROW(overflow_by_nul),
    ROW(overflow_to_larger_size),
    ROW(overflow_to_smaller_size),
    ROW(overflow_into_binned),
    ROW(overflow_binned_to_valid_size),
    ROW(overflow_into_cached),
    ROW(overflow_through_member),
    ROW(overflow_mmapped),
    ROW(overflow_off_the_end),
    ROW(underflow),
    ROW(double_free_cached),
    ROW(double_free_binned),
    ROW(double_free_merged),
    ROW(double_free_top),
    ROW(double_free_mmapped),
    ROW(double_free_in_fastbin),
    ROW(free_inside),
    ROW(free_misaligned),
    ROW(free_stack),
    ROW(free_global),
    ROW(realloc_inside),
    ROW(write_after_free_cached),
    ROW(write_after_free_fastbin),
    ROW(write_after_free_unsorted),
    ROW(write_after_free_unsorted_then_free),
    ROW(write_after_free_small),
    ROW(write_after_free_large),
};

static void (*commit)(void);
static const char *setting = "";

static void grow(size_t bytes)
{
    for (size_t taken = 0; taken < bytes; taken += 100000)
        take(100000);
}

static void *work(void *unused)
{
    if (strcmp(setting, "second-heap") == 0)
        grow(WORD == 8 ? 65 << 20 : 3 << 20);
    commit();
    return unused;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++)
        if (strcmp(argv[1], bugs[i].name) == 0)
            commit = bugs[i].commit;
    setting = argc > 2 ? argv[2] : "";
    take(1);
    if (strcmp(setting, "own-sbrk") == 0) {
        memset(sbrk(10000), 'S', 10000);
        grow(1 << 20);
    } else if (strcmp(setting, "no-sbrk") == 0) {
        char *end = (char *)(((uintptr_t)sbrk(0) + 4095) & ~(uintptr_t)4095);
        hide(mmap(end, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
        grow(2500000);
    } else if (*setting) {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 256 << 10);
        pthread_create(&thread, &small, work, NULL);
        return pthread_join(thread, NULL);
    }
    commit();
}
