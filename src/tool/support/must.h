/* must.h: the command's policy on running out of memory, which is to say so and stop.
 *
 * Use it where the size is ours. A size that a target chose gets a limit and an error instead. */
#pragma once

#include "engine/base/vector.h"

// Takes an errno of exhaustion.h, and names the limits on that resource which are set.
_Noreturn void die_out_of(int code);
_Noreturn void die_out_of_memory(void);
_Noreturn void exit_with_own_failure(void);

// The status to die with: 2, or 125 for the commands that pass on another's status.
void set_own_failure_status(int status);

// Yields a pointer or bool that is not NULL or false.
#define must(...)                                                                                  \
    ({                                                                                             \
        __typeof__(__VA_ARGS__) must_ = (__VA_ARGS__);                                             \
        if (!must_)                                                                                \
            die_out_of_memory();                                                                   \
        must_;                                                                                     \
    })

#define must_push(arena, vector, ...) ((void)must(vector_push(arena, vector, __VA_ARGS__)))

// NULL for NULL.
static inline const char *must_copy_text(struct arena *arena, const char *text)
{
    return text ? must(arena_strdup(arena, text)) : NULL;
}
