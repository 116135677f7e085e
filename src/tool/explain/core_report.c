#include "tool/explain/core_report.h"

#include "engine/base/text.h"
#include "tool/support/activity.h"
#include "tool/support/must.h"
#include "tool/target/bundle/replay.h"
#include "tool/target/bundle/small_core.h"
#include "tool/target/dump/bundle.h"
#include "tool/target/dump/core.h"

#include <unistd.h>

// A bundle is replayed through an examiner, which has no argument to find this by.
static const struct core_pages **wanted_core;

static struct report_process *examine_core(struct arena *arena, const struct snapshot *snapshot,
                                           const struct examine_options *options, struct error *err)
{
    struct report_process *process = examine(arena, snapshot, options, err);
    if (process && core_describe_misses(snapshot))
        must_push(arena, &process->incomplete, core_describe_misses(snapshot));
    if (process && wanted_core)
        *wanted_core = small_core_take(arena, (struct snapshot *)snapshot, 0, examine, options);
    return process;
}

static struct report_process *examine_input(struct arena *arena, const struct core_input *input,
                                            const struct examine_options *options,
                                            struct error *err)
{
    if (input->bundle)
        return replay_bundle(arena, input, examine_core, options, err);
    const struct snapshot *snapshot =
        core_read(arena, input, &(struct core_options){options->exe, options->sysroot}, err);
    return snapshot ? examine_core(arena, snapshot, options, err) : NULL;
}

bool core_report(struct arena *arena, const char *path, const struct examine_options *options,
                 struct report *out, struct error *err)
{
    return core_report_and_shrink(arena, path, options, out, NULL, err);
}

bool core_report_and_shrink(struct arena *arena, const char *path,
                            const struct examine_options *options, struct report *out,
                            const struct core_pages **small, struct error *err)
{
    wanted_core = small;
    struct core_input input;
    activity_begin("reading %s", text_equal(path, "-") ? "standard input" : path);
    bool is_open = core_input_open(arena, path, &input, err);
    struct report_process *process = is_open ? examine_input(arena, &input, options, err) : NULL;
    activity_end();
    if (!is_open)
        return false;
    close(input.fd);
    report_init(arena, out, input.time);
    if (input.bundle) {
        out->os = input.bundle->os;
        out->kernel = input.bundle->kernel;
        out->cpu = input.bundle->cpu;
        bundle_close(input.bundle);
    }
    if (!process)
        return false;
    must_push(arena, &out->processes, process);
    return true;
}
