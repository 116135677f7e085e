#include "guard/addresses.h"

#include "guard/bindings.h"
#include "guard/kernel.h"
#include "guard/locking.h"
#include "guard/tally.h"
#include "library/host.h"

enum { USUAL_PART = 32, SMALL_LIMITS_PART = 8, USEFUL_SHARE = 5 << 20 };

static uint64_t held, lower_limit = RLIM_INFINITY;

static struct limit {
    int resource;
    struct rlimit asked, raised; // they differ only if it was raised
} limits[] = {{.resource = RLIMIT_AS}, {.resource = RLIMIT_DATA}};

static uint64_t share_of(rlim_t limit)
{
    return limit == RLIM_INFINITY
               ? UINT64_MAX
               : max_u64(limit / USUAL_PART, min_u64(limit / SMALL_LIMITS_PART, USEFUL_SHARE));
}

static bool are_equal(struct rlimit a, struct rlimit b)
{
    return a.rlim_cur == b.rlim_cur && a.rlim_max == b.rlim_max;
}

static struct rlimit as_asked(const struct limit *limit, struct rlimit real)
{
    return are_equal(real, limit->raised) ? limit->asked : real;
}

static bool read_limit(const struct limit *limit, struct rlimit *out)
{
    return KERNEL_CALL(SYS_prlimit64, 0, limit->resource, 0, (long)out) == 0;
}

void addresses_start(void)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < COUNT(limits); i++) {
        struct rlimit real;
        least = min_u64(least, read_limit(&limits[i], &real) ? as_asked(&limits[i], real).rlim_cur
                                                             : lower_limit);
    }
    lower_limit = least;
}

uint64_t addresses_limit_now(void)
{
    return lower_limit;
}

uint64_t addresses_share(void)
{
    return max_u64(share_of(lower_limit), held);
}

void addresses_count(size_t size)
{
    __atomic_fetch_add(&held, size, __ATOMIC_RELAXED);
}

static bool has_room(size_t size)
{
    return size <= addresses_share() - held;
}

uintptr_t addresses_map(uintptr_t hint, size_t size, int protection)
{
    if (has_room(size))
        addresses_start(); // another process may have set a limit
    if (!has_room(size)) {
        tally_note(EVENT_PASSED_SHARE);
        return 0;
    }
    uintptr_t start =
        locking_map(hint, size, protection, protection == PROT_NONE ? 0 : MAP_NORESERVE);
    addresses_count(start ? size : 0);
    return start;
}

void addresses_unmap(uintptr_t start, size_t size)
{
    if (size && kernel_unmap(start, size))
        __atomic_fetch_sub(&held, size, __ATOMIC_RELAXED);
}

static rlim_t raise_within(rlim_t asked, rlim_t most)
{
    return asked >= most ? asked : asked + min_u64(held, most - asked);
}

// The program's own call, which its filter may see.
static int call_prlimit(int resource, const struct rlimit *wanted, struct rlimit *old)
{
    long (*real)(long, ...) = (long (*)(long, ...))next_definition(WRAPPED_syscall);
    return (int)real(SYS_prlimit64, 0L, (long)resource, wanted, old);
}

int addresses_limit(int resource, const struct rlimit *wanted, struct rlimit *old)
{
    struct limit *limit = &limits[resource == RLIMIT_DATA];
    struct rlimit real, asked = wanted ? *wanted : (struct rlimit){0}, raised = asked;
    if (wanted)
        tally_fit(share_of(asked.rlim_cur));
    if (wanted && held > share_of(asked.rlim_cur) && asked.rlim_cur <= asked.rlim_max &&
        read_limit(limit, &real) && asked.rlim_max <= as_asked(limit, real).rlim_max) {
        raised.rlim_max = raise_within(asked.rlim_max, real.rlim_max);
        raised.rlim_cur = raise_within(asked.rlim_cur, raised.rlim_max);
    }
    if (call_prlimit(resource, wanted ? &raised : NULL, old ? &real : NULL) != 0)
        return -1;
    if (old)
        *old = as_asked(limit, real);
    if (wanted) {
        KEEP_ERRNO;
        limit->asked = asked;
        limit->raised = raised;
        addresses_start();
    }
    return 0;
}

// It changes nothing in memory, which may be a parent's.
void addresses_before_exec(void)
{
    struct rlimit real;
    for (const struct limit *limit = limits; limit < limits + COUNT(limits); limit++)
        if (!are_equal(limit->asked, limit->raised) && read_limit(limit, &real) &&
            are_equal(real, limit->raised))
            KERNEL_CALL(SYS_prlimit64, 0, limit->resource, (long)&limit->asked);
}
