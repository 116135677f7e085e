#include "tool/target/managed/managed.h"

#include "tool/target/managed/go/goroutines.h"
#include "tool/target/managed/hotspot/hotspot.h"
#include "tool/target/managed/mono/mono.h"
#include "tool/target/managed/perf/perf.h"
#include "tool/target/managed/python/python.h"
#include "tool/target/managed/v8/v8.h"

// The first source to claim an address has it, so those that know the most come first.
static managed_runtime *const runtimes[] = {
    mono_add_source, hotspot_add_source, python_add_source, v8_add_source, perf_add_source,
};

static managed_frame_reader *const frame_readers[] = {mono_read_tables, python_read_frames,
                                                      v8_read_frames, go_read_frames};

void managed_add_sources(struct space *space, const struct managed_options *options)
{
    for (size_t i = 0; i < COUNT(runtimes); i++)
        runtimes[i](space, options);
}

void managed_read_frames(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < COUNT(frame_readers); i++)
        frame_readers[i](snapshot);
}
