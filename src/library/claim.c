#include "library/claim.h"

#include "library/callers.h"
#include "library/host.h"
#include "library/loaded.h"
#include "library/signals.h"
#include "library/timer.h"

#include <setjmp.h>
#include <ucontext.h>
#include <unistd.h>

static THREAD_LOCAL struct {
    sigjmp_buf *way_out;
    uint64_t pc; // of the fault
    struct timer timer;
} asked;

void claim_end(void)
{
    asked.way_out = NULL;
    timer_stop(&asked.timer);
}

// This needs no unwind rules.
static bool is_below_on_signal_stack(const ucontext_t *context)
{
    uint64_t bottom = (uintptr_t)context->uc_stack.ss_sp, way_out = (uintptr_t)asked.way_out;
    return way_out - bottom < context->uc_stack.ss_size &&
           context_sp(context) - bottom < way_out - bottom;
}

// A hook may leave by an exception, so only the stack can tell whether it is still running.
void claim_abandon(const void *context)
{
    if (!asked.way_out)
        return;
    if ((context && is_below_on_signal_stack(context)) ||
        callers_include_interrupted(context, asked.pc))
        siglongjmp(*asked.way_out, 1);
    claim_end();
}

static void on_timeout(void *context)
{
    claim_abandon(context);
}

// These must be quick, and a thread may wait at one for as long as a collection takes.
static bool may_be_barrier(const siginfo_t *info)
{
    struct loaded_object object;
    return signal_is_protection_fault(info) && !loaded_object_at((uintptr_t)info->si_addr, &object);
}

bool claim_ask(const struct inquest_options *options, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    sigjmp_buf way_out;
    volatile bool is_claimed = false;
    claim_abandon(context);
    if (sigsetjmp(way_out, 0) == 0) {
        asked.pc = context_pc(context);
        asked.way_out = &way_out;
        if (!may_be_barrier(info))
            timer_start(&asked.timer, on_timeout, options->timeout_ms);
        is_claimed = options->claim(info->si_signo, info, context, options->data);
    }
    claim_end();
    return is_claimed;
}
