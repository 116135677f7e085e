#include "library/code_list.h"

#include "library/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct registry inquest_registry_v1 = {.version = REGISTRY_VERSION};

struct retired {
    const void *block;
    size_t size;
};

// Readers count themselves in the current epoch. It moves on once the one before it is empty.
static atomic_uint epoch, readers[2];
static VECTOR(struct retired) retired[2];
static struct arena retired_arena;
static _Atomic uint64_t generation;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

unsigned code_list_enter(void)
{
    for (;;) {
        unsigned seen = epoch;
        readers[seen % 2]++;
        if (epoch == seen)
            return seen % 2;
        readers[seen % 2]--;
    }
}

void code_list_leave(unsigned ticket)
{
    readers[ticket]--;
}

void code_list_retire(const void *block, size_t size)
{
    unsigned current = epoch % 2, earlier = !current;
    vector_push(&retired_arena, &retired[current], (struct retired){block, size});
    if (readers[earlier] != 0)
        return;
    vector_for_each (each, &retired[earlier])
        pool_free((void *)each->block, each->size);
    retired[earlier].count = 0;
    epoch++;
}

uint64_t code_list_generation(void)
{
    return generation;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

void code_list_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void resume_in_child(void)
{
    readers[0] = readers[1] = 0; // their threads are gone
    code_list_unlock();
}

static void prepare_for_forks(void)
{
    pthread_atfork(take_lock, code_list_unlock, resume_in_child);
}

void code_list_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    take_lock();
}

static struct registry_node *follow(const uint64_t *link)
{
    return (struct registry_node *)__atomic_load_n(link, __ATOMIC_ACQUIRE);
}

// The last node that starts below `limit`, and at each level the link that passes `limit`.
static struct registry_node *last_below(uint64_t limit, uint64_t *links[REGISTRY_LEVELS])
{
    struct registry_node *last = NULL;
    uint64_t *next = inquest_registry_v1.first;
    for (int level = REGISTRY_LEVELS - 1; level >= 0; level--) {
        for (struct registry_node *node; (node = follow(&next[level])) && node->start < limit;) {
            last = node;
            next = node->next;
        }
        links[level] = &next[level];
    }
    return last;
}

const struct registry_node *code_list_find(uint64_t address)
{
    uint64_t *links[REGISTRY_LEVELS];
    const struct registry_node *node = last_below(address + 1, links);
    return node && address - node->start < node->length ? node : NULL;
}

// One node in four rises to the next level.
static uint16_t random_height(void)
{
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint16_t)(1 + __builtin_clzll(state | UINT64_C(1) << (65 - 2 * REGISTRY_LEVELS)) / 2);
}

static size_t node_size(size_t height, size_t name_length)
{
    return sizeof(struct registry_node) + height * sizeof(uint64_t) + name_length;
}

int code_list_insert(uint64_t start, uint32_t length, const char *name, void *cookie,
                     const struct code_details *details)
{
    uint64_t *links[REGISTRY_LEVELS];
    const struct registry_node *before = last_below(start, links), *after = follow(links[0]);
    if ((before && start - before->start < before->length) ||
        (after && after->start - start < length))
        return EEXIST;
    uint16_t height = random_height(), name_length = name ? (uint16_t)strnlen(name, UINT16_MAX) : 0;
    struct registry_node *node = pool_alloc(node_size(height, name_length));
    if (!node)
        return ENOMEM;
    *node = (struct registry_node){
        start, length, name_length, height, (uintptr_t)cookie, (uintptr_t)details};
    if (name)
        memcpy(node->next + height, name, name_length);
    for (unsigned level = 0; level < height; level++)
        node->next[level] = *links[level];
    for (unsigned level = 0; level < height; level++)
        __atomic_store_n(links[level], (uintptr_t)node, __ATOMIC_RELEASE);
    return 0;
}

void code_list_remove(const struct registry_node *node)
{
    uint64_t *links[REGISTRY_LEVELS];
    last_below(node->start, links);
    for (unsigned level = node->height; level-- > 0;)
        __atomic_store_n(links[level], node->next[level], __ATOMIC_SEQ_CST);
    generation++;
    code_list_retire(node, node_size(node->height, node->name_length));
}
