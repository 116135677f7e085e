#include "tool/explain/core_report.h"

#include "engine/base/text.h"
#include "tool/support/activity.h"
#include "tool/support/must.h"
#include "tool/target/bundle/replay.h"
#include "tool/target/dump/bundle.h"
#include "tool/target/dump/core.h"

#include <unistd.h>

static struct report_process *examine_input(struct arena *arena, const struct core_input *input,
                                            const struct examine_options *options,
                                            struct error *err)
{
    if (input->bundle)
        return replay_bundle(arena, input, examine, options, err);
    const struct snapshot *snapshot =
        core_read(arena, input, &(struct core_options){options->exe, options->sysroot}, err);
    return snapshot ? examine(arena, snapshot, options, err) : NULL;
}

bool core_report(struct arena *arena, const char *path, const struct examine_options *options,
                 struct report *out, struct error *err)
{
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
    return process && must(vector_push(arena, &out->processes, process));
}
