// One use after free, drawn from a seed, in a heap that is drawn from it too. It is C, and with
// more forms, C++. It prints the stale pointer and what became of its block.
//     stale SEED [innocent]
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __cplusplus
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>
#endif

#define APART __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))

struct part {
    const char *label;
    long weight;
};
struct node {
    struct node *next;
    struct part *part;
    long (*measure)(struct node *);
    struct part *spare;
    long count;
};
struct job {
    long (*run)(struct job *);
    struct job *parent;
    int id;
};
struct sample {
    double low, high, mean, spread, last;
};
struct entry {
    unsigned long hash;
    long stamp, hits, misses, size;
};
struct workshop {
    void *kept[512];
    char *note;
    struct sample *sample;
    struct entry *entry;
    long *counts;
};

static unsigned long long state;
static volatile long sink;
static size_t size;
static int innocent, reuse, frees_elsewhere, clears;
static struct part shared_part = {"bolt", 3};

static unsigned draw(unsigned limit)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(state >> 33) % limit;
}

static size_t draw_size(void)
{
    static const size_t ranges[][2] = {{40, 120},    {40, 120},      {121, 1032},
                                       {1033, 8000}, {8000, 120000}, {140000, 3000000}};
    const size_t *range = ranges[draw(COUNT(ranges))];
    return range[0] + draw(range[1] - range[0]);
}

// Other work, which allocates and frees. It may take the freed block by chance.
APART static void churn(struct workshop *shop, unsigned steps)
{
    while (steps--) {
        void **slot = &shop->kept[draw(COUNT(shop->kept))];
        size_t bytes = draw(8) ? 8 + draw(200) : 8 + draw(6000);
        free(*slot);
        *slot = draw(3) ? memset(malloc(bytes), draw(256), bytes) : NULL;
    }
}

static void *free_it(void *block)
{
    free(block);
    return NULL;
}

static void tell(const void *block)
{
    dprintf(1, "%p %s\n", block, reuse ? "reused" : "free");
}

// Frees the block, into a fastbin or a bin if its tcache is full; then something may take it.
APART static void release(struct workshop *shop, void *block, void *others[7])
{
    pthread_t thread;
    tell(block);
    for (int i = 0; i < 7; i++)
        free(others[i]);
    if (frees_elsewhere && pthread_create(&thread, NULL, free_it, block) == 0)
        pthread_join(thread, NULL);
    else
        free(block);
}

APART static void go_on(struct workshop *shop)
{
    if (!reuse) {
        churn(shop, draw(2) ? 0 : draw(6));
        return;
    }
    switch (draw(5)) {
    case 0:
        shop->note = (char *)malloc(size);
        for (size_t i = 0; i < size; i++)
            shop->note[i] = i + 1 < size ? "the quick brown fox "[i % 20] : 0;
        break;
    case 1:
        shop->sample = (struct sample *)malloc(size);
        shop->sample->low = shop->sample->mean = 1.0 / (1 + draw(99));
        shop->sample->high = shop->sample->spread = shop->sample->last = 0.37 * (1 + draw(999));
        break;
    case 2:
        shop->entry = (struct entry *)calloc(1, size);
        shop->entry->hash = state;
        shop->entry->stamp = 1700000000 + draw(1000000);
        break;
    case 3:
        shop->counts = (long *)malloc(size);
        for (size_t i = 0; i < size / sizeof(long); i++)
            shop->counts[i] = draw(500);
        break;
    default: // by an owner that keeps no typed pointer
        shop->kept[0] = memset(malloc(size), 1 + draw(255), size);
    }
}

APART static long measure_node(struct node *node)
{
    return node->count;
}
APART static long run_job(struct job *job)
{
    return job->id;
}

static struct node *new_node(struct node *next)
{
    struct node *node = (struct node *)malloc(size);
    struct node whole = {next, &shared_part, measure_node, &shared_part, 1};
    *node = whole;
    return node;
}

APART static long weigh(struct node *node)
{
    return node->part->weight;
}
APART static long weigh_part(struct part *part)
{
    return part->weight + part->label[0];
}
APART static long weigh_spare(struct node *node)
{
    return node->spare->weight;
}
APART static long peek_next(struct node *node)
{
    return node->next->part->weight;
}
APART static long call_back(struct node *node)
{
    return node->measure(node) + 1;
}
APART static long start_job(struct job *job)
{
    return job->run(job) + job->parent->id;
}
APART static void raise_count(struct node *node)
{
    node->next->count++;
}

APART static long total(struct node *list)
{
    long sum = 0;
    for (struct node *node = list; node; node = node->next)
        sum += node->part->weight;
    return sum;
}

APART static long weigh_later(struct node *node)
{
    struct part *part = node->part;
    if (getpid() == 1)
        puts("the first process");
    return weigh_part(part);
}

// The innocent twin: other bugs that end in the same faults, while the block is alive.
APART static struct node *spoil(struct node *node)
{
    struct node *array;
    dprintf(1, "%p live\n", (void *)node);
    switch (draw(5)) {
    case 0:
        return (struct node *)malloc(size); // and never filled in
    case 1:
        return (struct node *)memset(node, draw(2) * draw(256), sizeof *node);
    case 2:
        node->next = NULL, node->part = node->spare = NULL, node->measure = NULL;
        return node;
    case 3:
        ((unsigned long long *)node)[draw(4)] = state >> draw(60);
        return node;
    default:
        array = (struct node *)calloc(3 + size / sizeof *node, sizeof *node);
        return array + 3 + size / sizeof *node + draw(4);
    }
}

static void use_c(struct workshop *shop, void *others[7])
{
    unsigned form = draw(9);
    struct node *last = new_node(NULL), *node = new_node(last), *head = new_node(node);
    struct job *job = NULL;
    if (form == 8) {
        job = (struct job *)malloc(size);
        job->run = run_job, job->parent = job, job->id = 1;
    }
    churn(shop, draw(2) * draw(40));
    if (clears) // as a careful destructor does
        *(struct part *volatile *)&node->spare = NULL;
    if (innocent)
        head->next = node = spoil(node);
    else
        release(shop, job ? (void *)job : (void *)node, others);
    go_on(shop);
    switch (form) {
    case 0:
        sink = weigh(node);
        break;
    case 1:
        sink = weigh_part(node->part);
        break;
    case 2:
        sink = weigh_spare(node);
        break;
    case 3:
        sink = peek_next(node);
        break;
    case 4:
        sink = call_back(node);
        break;
    case 5:
        raise_count(node);
        break;
    case 6:
        sink = total(head);
        break;
    case 7:
        sink = weigh_later(head->next);
        break;
    default:
        sink = start_job(job);
    }
    sink = head->count + last->count;
}

#ifdef __cplusplus
struct Shape {
    virtual ~Shape() = default;
    virtual long area() const
    {
        return 1;
    }
};
struct Tile : Shape {
    std::unique_ptr<part> own = std::make_unique<part>(shared_part);
    std::vector<part *> parts{&shared_part};
    long area() const override
    {
        return own->weight;
    }
    static void *operator new(size_t)
    {
        return malloc(size);
    }
    static void operator delete(void *block)
    {
        free(block);
    }
};

APART static long draw_shape(const Shape &shape)
{
    return shape.area() + 1;
}
APART static long first_part(const Tile *tile)
{
    return tile->parts[0]->weight;
}

static void use_cxx(struct workshop *shop, void *others[7])
{
    unsigned form = draw(6);
    if (form < 3) {
        auto owner = std::unique_ptr<Tile>(new Tile);
        Tile *tile = owner.get();
        churn(shop, draw(2) * draw(40));
        tell(tile);
        for (int i = 0; i < 7; i++)
            free(others[i]);
        owner.reset();
        go_on(shop);
        sink = form == 0 ? draw_shape(*tile) : form == 1 ? first_part(tile) : tile->area();
    } else if (form == 3) {
        std::vector<node> nodes(size / sizeof(node), node{nullptr, &shared_part});
        node &kept = nodes[draw(2) * draw(nodes.size())];
        tell(&kept);
        nodes.push_back(nodes.back());
        go_on(shop);
        sink = weigh(&kept);
    } else if (form == 4) {
        std::list<part *> parts(2 + draw(12), &shared_part);
        reuse = 0;
        for (auto each = parts.begin(); each != parts.end(); ++each) {
            sink = (*each)->weight;
            if (draw(3) == 0) {
                tell(&*each);
                parts.erase(each);
            }
        }
    } else {
        auto shared = std::shared_ptr<Shape>(new Tile);
        std::function<long()> later = [shape = shared.get()] { return shape->area() + 2; };
        tell(shared.get());
        shared.reset();
        go_on(shop);
        sink = later();
    }
}
#endif

static void *work(void *unused)
{
    struct workshop shop = {{0}};
    void *others[7] = {0};
    churn(&shop, draw(4) ? draw(3000) : 0);
    if (size <= 1032 && draw(2))
        for (int i = 0; i < 7; i++)
            others[i] = malloc(size);
#ifdef __cplusplus
    if (draw(4) && !innocent) {
        use_cxx(&shop, others);
        _exit(0);
    }
#endif
    use_c(&shop, others);
    _exit(0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    state = strtoull(argv[1], NULL, 10) * 0x9e3779b97f4a7c15ULL;
    innocent = argc > 2;
    size = draw_size();
    reuse = draw(3) == 0;
    frees_elsewhere = draw(6) == 0;
    clears = draw(2);
    if (draw(3) == 0 && pthread_create(&thread, NULL, work, NULL) == 0)
        pthread_join(thread, NULL);
    work(NULL);
}
