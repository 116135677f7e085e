#include "library/signal_stack.h"

#include "inquest.h"
#include "library/host.h"
#include "library/side_stack.h"

#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

// A program's own handlers run there too if they ask for SA_ONSTACK. Unused pages cost nothing.
enum { SIZE = 4 * SIGNAL_STACK_SIZE, LEAST_USABLE = 16 << 10 };

// The kernel's frame and ours. A larger stack is left in place, since a program may count on its
// handler being there: some make their coroutines that way.
#if defined(__x86_64__)
enum { LEAST_FOR_FAULT = 5 << 10 };
#else
enum { LEAST_FOR_FAULT = 7 << 10 };
#endif

static THREAD_LOCAL struct {
    stack_t theirs;
    void *ours;
} replaced;

static pthread_key_t key;
static int key_error;

static void free_stack(void *start)
{
    size_t guard = getauxval(AT_PAGESZ);
    stack_t now;
    bool is_set = sigaltstack(NULL, &now) == 0 && now.ss_sp == (char *)start + guard;
    if (!is_set || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(start, guard + SIZE);
}

static void make_key(void)
{
    key_error = pthread_key_create(&key, free_stack);
}

static char *map_stack(size_t guard)
{
    char *start = mmap(NULL, guard + SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    mprotect(start, guard, PROT_NONE);
    pthread_setspecific(key, start);
    return start;
}

static int use_own_stack(int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    if (key_error)
        return key_error;
    size_t guard = getauxval(AT_PAGESZ);
    char *start = pthread_getspecific(key);
    if (!start && !(start = map_stack(guard)))
        return ENOMEM;
    stack_t own = {.ss_sp = start + guard, .ss_size = SIZE, .ss_flags = flags};
    return sigaltstack(&own, NULL) == 0 ? 0 : errno;
}

int inquest_thread_init(void)
{
    KEEP_ERRNO;
    stack_t now;
    if (sigaltstack(NULL, &now) == 0 && !(now.ss_flags & SS_DISABLE) && now.ss_size >= LEAST_USABLE)
        return 0;
    return use_own_stack(0);
}

void signal_stack_after_change(void)
{
    KEEP_ERRNO;
    stack_t now;
    replaced.ours = NULL;
    if (sigaltstack(NULL, &now) != 0 || now.ss_flags & SS_DISABLE ||
        now.ss_size >= LEAST_FOR_FAULT || use_own_stack(now.ss_flags) != 0)
        return;
    replaced.theirs = now;
    replaced.ours = (char *)pthread_getspecific(key) + getauxval(AT_PAGESZ);
}

void signal_stack_show(stack_t *stack)
{
    if (replaced.ours && stack->ss_sp == replaced.ours) {
        stack->ss_sp = replaced.theirs.ss_sp;
        stack->ss_size = replaced.theirs.ss_size;
    }
}
