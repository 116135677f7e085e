#include "tool/cli/drop_in.h"

#include "tool/compat/reply.h"

#include <stdlib.h>

bool ignore_option(struct arena *arena, void *target, const char *value, struct error *err)
{
    return true;
}

bool show_drop_in_version(struct arena *arena, void *target, const char *value, struct error *err)
{
    struct writer out = reply_writer(arena);
    writer_printf(&out, "inquest " INQUEST_VERSION ", standing in for %s\n", (const char *)target);
    reply_flush(&out);
    exit(EXIT_SUCCESS);
}
