// Bad pointers of each kind, and their innocent twins.     pointers NAME
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define CASE(name) APART void name(void)

struct item {
    struct item *next, *other, *third;
    long weight;
};
struct sample {
    double low, high, mean, spread;
};
struct user {
    char name[16];
    struct item *item;
};

volatile long sink;
struct item *kept, anchor = {&anchor, &anchor, &anchor, 1};

APART static void *hide(void *pointer)
{
    return pointer;
}
APART static long weigh(struct item *item)
{
    return item->weight;
}
APART static long weigh_next(struct item *item)
{
    return item->next->weight;
}
APART static long weigh_other(struct item *item)
{
    return item->other->weight;
}
APART static long weigh_third(struct item *item)
{
    return item->third->weight;
}

APART static struct item *new_item(size_t size)
{
    struct item *item = malloc(size);
    *item = anchor;
    return item;
}

APART static struct item *freed_item(size_t size)
{
    struct item *item = new_item(size);
    hide(malloc(1)); // which keeps it from the heap's top
    free(hide(item));
    return item;
}

CASE(freed_link)
{
    sink = weigh_next(kept = freed_item(32));
}
CASE(freed_key)
{
    sink = weigh_other(kept = freed_item(200));
}
CASE(freed_into_bin)
{
    sink = weigh_third(kept = freed_item(5000));
}
CASE(freed_mapping)
{
    sink = weigh(kept = freed_item(1 << 20));
}
CASE(freed_huge_mapping)
{
    sink = weigh(kept = freed_item(40 << 20));
}

CASE(freed_into_fastbin)
{
    struct item *items[8];
    for (int i = 0; i < 8; i++)
        items[i] = new_item(32);
    for (int i = 0; i < 8; i++)
        free(hide(items[i]));
    sink = weigh_next(kept = items[7]);
}

CASE(freed_into_top)
{
    kept = new_item(5000);
    kept->third = NULL;
    free(hide(kept));
    sink = weigh_third(kept);
}

CASE(freed_and_trimmed)
{
    struct item *items[20];
    for (int i = 0; i < 20; i++)
        items[i] = new_item(100000);
    for (int i = 0; i < 20; i++)
        free(hide(items[i]));
    sink = weigh(kept = items[15]);
}

static void *free_in_thread(void *unused)
{
    freed_link();
    return NULL;
}

CASE(freed_in_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, free_in_thread, NULL);
    pthread_join(thread, NULL);
}

CASE(freed_long_before)
{
    struct item *next = (kept = freed_item(32))->next;
    getpid();
    sink = weigh(next);
}

CASE(freed_then_strlen)
{
    kept = freed_item(32);
    sink = strlen(hide((char *)kept->other)) + 1;
}

CASE(freed_in_loop)
{
    for (kept = new_item(32); kept; kept = kept->next)
        free(hide(kept));
}

CASE(freed_in_plain_loop)
{
    for (kept = new_item(32); kept; kept = (*(struct item *volatile *)&kept)->next)
        free(kept);
}

struct sample *sample;
CASE(reused_by_struct)
{
    kept = freed_item(32);
    sample = malloc(sizeof *sample);
    *sample = (struct sample){0.1, 0.2, 0.3, 0.4};
    sink = weigh_third(kept);
}

char *buffer;
CASE(reused_by_text)
{
    kept = freed_item(32);
    buffer = strdup("a string as long as the item is");
    sink = weigh_other(kept);
}

CASE(never_set)
{
    freed_item(32);
    sink = weigh_next(kept = hide(malloc(32)));
}

CASE(null_member)
{
    freed_item(32);
    kept = new_item(48);
    kept->next = NULL;
    sink = weigh_next(kept);
}

// The NULL was read while the block was alive.
CASE(null_read_before_free)
{
    struct item *item = kept = hide(calloc(1, sizeof *item)), *third = item->third;
    free(hide(item));
    sink = weigh(third);
}

CASE(wild_member)
{
    freed_item(64);
    kept = new_item(32);
    kept->next = (struct item *)0x123456789a00;
    sink = weigh_next(kept);
}

CASE(struct_over_buffer)
{
    buffer = memset(calloc(1, 4096), 0xee, 8);
    sink = weigh_next(kept = (struct item *)buffer);
}

struct item *items;
CASE(past_array)
{
    items = hide(calloc(3, sizeof *items));
    char *after = hide(calloc(1, 5000));
    hide(malloc(5000));
    free(after);
    sink = weigh_third(kept = items + 4);
}

APART static long weigh_at(struct item **list, long index)
{
    return list[index]->weight;
}

// No stale pointer is followed: the index leads to the link in a neighbour that has been freed.
static struct item **list_between_freed_blocks(void)
{
    void *before = hide(malloc(24)), *list = hide(calloc(3, sizeof kept)),
         *after = hide(malloc(24));
    free(before);
    free(after);
    return list;
}
CASE(past_list)
{
    sink = weigh_at(list_between_freed_blocks(), 4);
}
CASE(past_start_of_list)
{
    sink = weigh_at(list_between_freed_blocks(), -4);
}
CASE(wild_index)
{
    sink = weigh_at(list_between_freed_blocks(), UINT32_MAX);
}

CASE(filled)
{
    sink = weigh(*(struct item **)memset(hide(malloc(32)), 0x5a, 32));
}

CASE(never_filled_in)
{
    kept = memset(malloc(sizeof *kept), 0xee, sizeof *kept);
    sink = weigh_next(kept);
}

CASE(own_mapping)
{
    char *mapping = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(mapping, 1 << 20);
    sink = weigh((struct item *)(mapping + 16));
}

CASE(text_in_struct)
{
    struct user *user = malloc(sizeof *user);
    strcpy(hide(user->name), "Margarethe von Trotha-Li");
    sink = weigh(user->item);
}

CASE(text_as_pointer)
{
    sink = weigh(*(struct item **)hide("some words"));
}
CASE(cut_block)
{
    sink = weigh((void *)(intptr_t)(int)(intptr_t)(kept = new_item(32)));
}
CASE(small_number)
{
    sink = weigh((struct item *)0x12345678);
}

CASE(upper_half_overwritten)
{
    struct item *item = &anchor;
    memcpy((char *)hide(&item) + 4, &(int){7}, 4);
    sink = weigh(item);
}

APART static struct item *deep_local(void)
{
    struct item items[100] = {0};
    return hide(items);
}

APART static struct item *shallow_local(void)
{
    struct item items[4] = {anchor};
    return hide(items);
}

APART static long weigh_busily(struct item *item)
{
    char scratch[512];
    memset(hide(scratch), 0, sizeof scratch);
    return item->next->weight + 1;
}

CASE(dead_frame_below)
{
    sink = weigh_next(deep_local());
}

CASE(dead_frame_overlaid)
{
    struct item *volatile item = shallow_local();
    sink = weigh_busily(item);
}

APART static struct item *scribbled_local(void)
{
    struct item items[2] = {{(struct item *)0x5a0}};
    return hide(items);
}

CASE(dead_frame_then_strlen)
{
    kept = scribbled_local();
    sink = strlen((char *)*(struct item *volatile *)&kept->next) + 1;
}

CASE(live_frame)
{
    struct item item = {0};
    sink = weigh_busily(&item);
}

static ucontext_t fiber, outside;
static void run_fiber(void)
{
    sink = weigh_next(kept);
}

APART static void call_fiber(void)
{
    struct item item = {0};
    kept = &item;
    swapcontext(&outside, &fiber);
}

// The frame that it reads is alive, though it lies below the stack pointer.
CASE(live_frame_below_fiber)
{
    char stack[32768];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, run_fiber, 0);
    call_fiber();
}

CASE(unloaded_data)
{
    void *library = dlopen("./libscreen.so", RTLD_NOW);
    struct item *(*open_screen)(void) = dlsym(library, "screen_open");
    struct item *item = open_screen();
    dlclose(library);
    sink = *(int *)hide(item);
}

// Its own mapping has taken the library's place, and has gone too.
CASE(mapping_in_place_of_library)
{
    Dl_info where;
    void *library = dlopen("./libscreen.so", RTLD_NOW);
    dladdr(dlsym(library, "screen_open"), &where);
    dlclose(library);
    void *mapping = mmap(where.dli_fbase, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(mapping, 8192);
    sink = weigh(mapping);
}

CASE(wild_after_unloading)
{
    dlclose(dlopen("./libscreen.so", RTLD_NOW));
    own_mapping();
}

int main(int argc, char **argv)
{
#ifdef ONLY
    ONLY();
#else
    ((void (*)(void))dlsym(RTLD_DEFAULT, argv[1]))();
#endif
}
