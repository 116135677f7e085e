// One way to die for each argument.
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

struct node {
    long key;
    struct node *next;
};

static volatile long sink;
static volatile int zero;
static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

KEPT long key_of(struct node *node)
{
    return node->key;
}

KEPT void set_next_key(struct node *node)
{
    node->next->key = 1;
}

KEPT static void null_read(void)
{
    sink = key_of((struct node *)(long)zero);
}

KEPT static void null_member(void)
{
    struct node last = {1, (struct node *)(long)zero};
    set_next_key(&last);
    sink = last.key;
}

KEPT static void wild(void)
{
    sink = key_of((struct node *)(0xdeadbeefdeadbeef + zero));
}

KEPT static void read_only(void)
{
    volatile char *volatile text = "constant";
    text[0] = 'C';
}

KEPT static void wild_call(void)
{
    ((void (*)(void))(0xdeadbeefdeadbeef + zero))();
    sink++;
}

KEPT static void divide(void)
{
    sink = sink / zero;
}

KEPT static void divide_least(void)
{
    sink = (INT_MIN + zero) / (zero - 1);
}

KEPT static void trap(void)
{
    __builtin_trap();
}

// Only AMD's processors of 2011 to 2016 had it.
KEPT static void extension(void)
{
#if defined(__x86_64__)
    __asm__ volatile("vprotb $1, %xmm0, %xmm0");
#endif
}

KEPT static void short_file(void)
{
    int fd = open("short.dat", O_RDWR | O_CREAT, 0600);
    const char *bytes = mmap(NULL, 16384, PROT_READ, MAP_SHARED, fd, 0);
    sink = (unsigned char)bytes[8200];
}

KEPT static void double_free(void)
{
    void *volatile block = malloc(24);
    free(block);
    free(block);
}

KEPT static void invalid_free(void)
{
    char *volatile block = calloc(1, 64);
    free(block + 1 + zero);
}

KEPT static void fill(volatile char *bytes, char value, int count)
{
    for (int i = 0; i < count + zero; i++)
        bytes[i] = value;
}

KEPT static void corrupt_heap(void)
{
    char *volatile block = malloc(24);
    fill(block, 0x7f, 40);
    sink = (long)malloc(5000);
}

KEPT static void canary(void)
{
    char name[8];
    fill(name, 'A', 32);
}

KEPT static void huge_frame(void)
{
    volatile char table[64 << 20];
    table[zero] = 1;
    sink = (unsigned char)table[0];
}

KEPT static void sent(void)
{
    pid_t parent = getpid();
    if (fork() == 0)
        _exit(kill(parent, SIGSEGV));
    pause();
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

KEPT static void raised_again(void)
{
    signal(SIGSEGV, raise_again);
    null_read();
}

KEPT static void sent_and_raised_again(void)
{
    signal(SIGSEGV, raise_again);
    kill(getpid(), SIGSEGV);
}

static sigjmp_buf survived;

static void survive(int number)
{
    signal(number, SIG_DFL);
    siglongjmp(survived, 1);
}

KEPT static void assertion(void)
{
    assert(zero == 9);
}

KEPT static void old_assertion(void)
{
    signal(SIGABRT, survive);
    if (!sigsetjmp(survived, 1))
        assertion();
    abort();
}

static void (*volatile hook)(void);

KEPT static void jump_to_hook(void)
{
    hook();
}

KEPT static void null_hook(void)
{
    jump_to_hook();
    sink++;
}

static void *lock_the_other_way(void *unused)
{
    pthread_mutex_lock(&journal);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&accounts);
    return unused;
}

KEPT static void deadlock(void)
{
    pthread_barrier_init(&both_hold, NULL, 2);
    pthread_mutex_lock(&accounts);
    pthread_create(&(pthread_t){0}, NULL, lock_the_other_way, NULL);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&journal);
}

// Which of the two comes next never repeats, so no period fits.
KEPT static long irregular(unsigned long state)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    if (state >> 63) {
        sink = 1;
        sink = irregular(state) + 1;
    } else if (!zero) {
        sink = irregular(state + 1) * 2;
        zero = 0;
    }
    return sink;
}

KEPT static void no_period(void)
{
    sink = irregular(1);
}

KEPT static void no_stack_for_handler(void)
{
    signal(SIGSEGV, raise_again);
    no_period();
}

KEPT static void inheriting_deadlock(void)
{
    pthread_mutexattr_t inherits;
    pthread_mutexattr_init(&inherits);
    pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&accounts, &inherits);
    pthread_mutex_init(&journal, &inherits);
    deadlock();
}

KEPT void greet(const char *name)
{
    sink = *(volatile char *)(long)zero + name[0];
}

KEPT static void hostile_text(void)
{
    greet("\033]0;owned\a\xff" + zero);
}

int main(int argc, char **argv)
{
#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*die)(void);
    } ways[] = {
        WAY(null_read),
        WAY(null_member),
        WAY(wild),
        WAY(read_only),
        WAY(wild_call),
        WAY(divide),
        WAY(divide_least),
        WAY(trap),
        WAY(extension),
        WAY(short_file),
        WAY(double_free),
        WAY(invalid_free),
        WAY(corrupt_heap),
        WAY(canary),
        WAY(huge_frame),
        WAY(sent),
        WAY(abort),
        WAY(deadlock),
        WAY(no_period),
        WAY(hostile_text),
        WAY(raised_again),
        WAY(sent_and_raised_again),
        WAY(assertion),
        WAY(old_assertion),
        WAY(null_hook),
        WAY(no_stack_for_handler),
        WAY(inheriting_deadlock),
    };
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].die();
    return 1;
}
