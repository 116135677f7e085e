#include "library/callers.h"

#include "engine/arch/arch.h"
#include "inquest.h"
#include "library/loaded.h"
#include "library/peek.h"
#include "library/side_stack.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FRAMES = 256, FRAMES_UNDER_ABORT = 6, SHORT_FUNCTION = 128 };

struct caller_search {
    const void *context;
    size_t depth;
    uint64_t start, end; // of the addresses that are sought
    bool follows_signal, is_found;
};

static bool is_trampoline(uint64_t address)
{
    for (const struct signal_trampoline *t = arch_of_host()->signals.trampolines; t->code; t++)
        if (peek_is_readable(address) && peek_is_readable(address + t->code_size - 1) &&
            memcmp((const void *)address, t->code, t->code_size) == 0)
            return true;
    return false;
}

static void search_stack(void *data)
{
    struct caller_search *search = data;
    uintptr_t addresses[MAX_FRAMES];
    size_t count = search->context
                       ? inquest_capture_context(search->context, addresses, search->depth)
                       : inquest_capture(addresses, search->depth, 0);
    for (size_t i = 1; i < count; i++)
        if (addresses[i] >= search->start && addresses[i] < search->end)
            search->is_found |= !search->follows_signal || is_trampoline(addresses[i - 1]);
}

bool callers_include_interrupted(const void *context, uint64_t pc)
{
    struct caller_search search = {.context = context,
                                   .depth = MAX_FRAMES,
                                   .start = pc,
                                   .end = pc + 1,
                                   .follows_signal = true};
    side_stack_run(search_stack, &search);
    return search.is_found;
}

// musl's functions have no unwind rules to give their ends.
static void search_for_abort(void *data)
{
    struct caller_search *search = data;
    struct loaded_object libc;
    struct cfi_row row;
    uint64_t start = (uintptr_t)abort;
    bool has_row = loaded_object_at(start, &libc) && loaded_find_row(&libc, start, &row);
    search->start = start + 1;
    search->end = start + (has_row ? row.function_end - row.function_start : SHORT_FUNCTION);
    search_stack(search);
}

bool callers_include_abort(const void *context)
{
    struct caller_search search = {.context = context, .depth = FRAMES_UNDER_ABORT};
    side_stack_run(search_for_abort, &search);
    return search.is_found;
}
