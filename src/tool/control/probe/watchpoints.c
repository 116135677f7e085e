#include "tool/control/probe/watchpoints.h"

#include <sys/ptrace.h>
#include <sys/user.h>

struct watchpoint watchpoint_within(uint64_t address, uint64_t size)
{
    struct watchpoint watchpoint = {.address = address, .size = 8};
    while (watchpoint.size > 1 && (watchpoint.size > size || address % watchpoint.size))
        watchpoint.size /= 2;
    return watchpoint;
}

#ifdef __x86_64__

enum { STATUS = 6, CONTROL = 7, ON_WRITE = 1, ON_ACCESS = 3 };

static size_t offset_of(unsigned number)
{
    return offsetof(struct user, u_debugreg) + number * sizeof(uint64_t);
}

static bool write_register(int tid, unsigned number, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, offset_of(number), value) == 0;
}

bool watchpoints_write(int tid, const struct watchpoint watchpoints[WATCHPOINTS])
{
    static const uint8_t lengths[] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    uint64_t control = 0;
    bool written = write_register(tid, CONTROL, 0);
    for (unsigned i = 0; i < WATCHPOINTS; i++) {
        const struct watchpoint *each = &watchpoints[i];
        if (!each->size)
            continue;
        uint64_t mode = lengths[each->size] << 2 | (each->sees_reads ? ON_ACCESS : ON_WRITE);
        control |= UINT64_C(1) << 2 * i | mode << (16 + 4 * i);
        // The kernel holds an address to the length that the slot had before.
        written &= write_register(tid, i, align_down(each->address, 8)) &&
                   write_register(tid, CONTROL, control) &&
                   (each->address % 8 == 0 || write_register(tid, i, each->address));
    }
    return written;
}

unsigned watchpoints_take_hits(int tid)
{
    long status = ptrace(PTRACE_PEEKUSER, tid, offset_of(STATUS), NULL);
    unsigned hits = status == -1 ? 0 : status & ((1 << WATCHPOINTS) - 1);
    if (hits)
        write_register(tid, STATUS, 0);
    return hits;
}

#else

bool watchpoints_write(int tid, const struct watchpoint watchpoints[WATCHPOINTS])
{
    return false;
}

unsigned watchpoints_take_hits(int tid)
{
    return 0;
}

#endif
