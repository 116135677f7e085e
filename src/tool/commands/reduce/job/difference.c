#include "tool/commands/reduce/job/difference.h"

#include "engine/base/vector.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

// The second time, the stack lies elsewhere and new heap blocks hold other bytes.
static const char script[] =
    "other=$1; shift; kept=$TMPDIR/inquest-output\n"
    "both() {\n"
    "    turn=$1; shift\n"
    "    \"$@\" >\"$kept-a$turn\" || exit %d\n"
    "    sh -c \"$other\" >\"$kept-b$turn\" || exit %d\n"
    "}\n"
    "both 1 \"$@\"\n"
    "cmp -s \"$kept-a1\" \"$kept-b1\" && exit %d\n"
    "export MALLOC_PERTURB_=165 INQUEST_PADDING=$(printf %%0999d 0)\n"
    "both 2 \"$@\"\n"
    "cmp -s \"$kept-a1\" \"$kept-a2\" && cmp -s \"$kept-b1\" \"$kept-b2\" || exit %d\n";

const char *const *difference_command(struct arena *arena, const char *const *command,
                                      const char *other)
{
    const char *lead[] = {"/bin/sh", "-c",
                          arena_printf(arena, script, DIFFERENCE_FIRST_FAILS,
                                       DIFFERENCE_OTHER_FAILS, DIFFERENCE_ABSENT,
                                       DIFFERENCE_UNSTABLE),
                          "sh", other};
    text_list words = {0};
    for (size_t i = 0; i < COUNT(lead); i++)
        must_push(arena, &words, lead[i]);
    do
        must_push(arena, &words, *command);
    while (*command++);
    return words.items;
}
