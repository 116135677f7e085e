#include "tool/managed/managed.h"

#include "tool/managed/mono/mono.h"

// The first source to claim an address has it, so those that know the most come first.
static managed_runtime *const runtimes[] = {
    mono_add_source,
};

void managed_add_sources(struct space *space, const struct managed_options *options)
{
    for (size_t i = 0; i < COUNT(runtimes); i++)
        runtimes[i](space, options);
}

void managed_read_frames(const struct snapshot *snapshot)
{
    (void)snapshot;
}
