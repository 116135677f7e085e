#include "tool/managed/mono/mono.h"

#include "engine/base/text.h"

void mono_add_source(struct space *space, const struct managed_options *options)
{
    (void)options;
    if (space->program && text_starts_with(path_base_name(space->program->path), "mono"))
        space_note(space, "Mono's managed frames are not read");
}
