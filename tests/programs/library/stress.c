// usage: stress SEED COUNT
// Interrupts threads that allocate, load libraries, fork and register code, and unwinds each time.
#define _GNU_SOURCE
#include "generate.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 3, CAPACITY = 128, SLOTS = 64, SLOT_BYTES = 16, NAMED_EVERY = 2000 };

static unsigned seed;
static long wanted;
static atomic_long samples, failures, in_generated_code;
static unsigned char *code;
static __thread uintptr_t outermost;
static __thread timer_t timer;
static __thread unsigned timer_seed;

static void check(const uintptr_t *addresses, size_t count)
{
    if (count && addresses[count - 1] == outermost)
        return;
    failures++;
    for (size_t i = 0; i < count; i++) {
        Dl_info place = {"?"};
        dladdr((void *)addresses[i], &place);
        fprintf(stderr, "%s+%#lx\n", place.dli_fname, addresses[i] - (uintptr_t)place.dli_fbase);
    }
    abort();
}

static int keep_last(const struct inquest_frame *frame, void *last)
{
    *(uintptr_t *)last = frame->address;
    return 0;
}

static void arm(void)
{
    timer_settime(timer, 0,
                  &(struct itimerspec){.it_value.tv_nsec = 5000 + rand_r(&timer_seed) % 20000},
                  NULL);
}

static void interrupt(int signal, siginfo_t *info, void *context)
{
    uintptr_t addresses[CAPACITY];
    long number = samples++;
    if (number >= wanted)
        return;
    size_t count = inquest_capture_context(context, addresses, CAPACITY);
    check(addresses, count);
    for (size_t i = 0; i < count; i++)
        in_generated_code += addresses[i] - (uintptr_t)code < THREADS * SLOTS * SLOT_BYTES;
    if (number % 8 == 0)
        check(addresses, inquest_capture(addresses, CAPACITY, 0));
    if (number % NAMED_EVERY == 0)
        check(addresses, inquest_backtrace(context, keep_last, addresses) == 0);
    arm();
}

static int capture_here(void)
{
    uintptr_t addresses[CAPACITY];
    check(addresses, inquest_capture(addresses, CAPACITY, 0));
    return 0;
}

static void allocate(unsigned *state)
{
    void *volatile blocks[32];
    for (int i = 0; i < 32; i++)
        blocks[i] = malloc(rand_r(state) % 20000);
    for (int i = 0; i < 32; i++)
        free(blocks[i]);
}

static void load(unsigned *state)
{
    void *library = dlopen(rand_r(state) % 2 ? "./libsmall.so" : "./liblarge.so", RTLD_NOW);
    ((generated_function *)dlsym(library, "plugin_call"))(capture_here);
    dlclose(library);
}

static void register_code(unsigned char *slots, unsigned *state)
{
    for (int i = 0; i < 32; i++) {
        unsigned char *at = slots + rand_r(state) % SLOTS * SLOT_BYTES;
        inquest_unregister_code(at);
        failures += generate(at, 8 + rand_r(state) % 7 * 16, "made", 1) != 0;
        ((generated_function *)at)(capture_here);
    }
}

static void fork_child(unsigned char *slots, unsigned *state)
{
    int status = -1;
    if (fork() == 0) {
        register_code(slots, state);
        _exit(failures != 0);
    }
    failures += wait(&status) < 0 || status != 0;
}

static void *work(void *number)
{
    uintptr_t addresses[CAPACITY];
    unsigned state = timer_seed = seed * THREADS + (uintptr_t)number;
    unsigned char *slots = code + (uintptr_t)number * SLOTS * SLOT_BYTES;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    outermost = addresses[inquest_capture(addresses, CAPACITY, 0) - 1];
    event._sigev_un._tid = gettid();
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    for (arm(); samples < wanted;) {
        allocate(&state);
        load(&state);
        register_code(slots, &state);
        if (rand_r(&state) % 256 == 0)
            fork_child(slots, &state);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    seed = atoi(argv[1]);
    wanted = atol(argv[2]);
    code = mmap(NULL, THREADS * SLOTS * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGPROF,
              &(struct sigaction){.sa_sigaction = interrupt, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld\n", (long)samples, (long)in_generated_code);
    return failures != 0;
}
