#include "tool/commands/drop_ins/drop_in.h"

#include "engine/base/text.h"
#include "tool/commands/drop_ins/reply.h"

#include <stdlib.h>

const struct command *drop_in_named(const char *name)
{
    if (text_starts_with(name, drop_in_addr2line.name))
        return &drop_in_addr2line;
    return text_starts_with(name, drop_in_llvm_symbolizer.name) ? &drop_in_llvm_symbolizer : NULL;
}

bool ignore_option(struct arena *arena, void *target, const char *value, struct error *err)
{
    return true;
}

void drop_in_show_version(struct arena *arena, const struct command *drop_in)
{
    struct writer out = reply_writer(arena);
    writer_printf(&out, "inquest " INQUEST_VERSION ", standing in for %s\n", drop_in->name);
    reply_flush(&out);
    exit(EXIT_SUCCESS);
}
