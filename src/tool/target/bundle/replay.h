/* replay.h: examines a bundle's core as its own machine did.
 *
 * What the examination asks for is answered from the bundle. Of this machine it sees only what the
 * user names, and debug info in /usr/lib/debug or from debuginfod, which is taken by build ID. */
#pragma once

#include "tool/target/bundle/examine_options.h"
#include "tool/target/dump/core_input.h"

// `input->bundle` is set. NULL on failure.
struct report_process *replay_bundle(struct arena *arena, const struct core_input *input,
                                     examiner *examine, const struct examine_options *options,
                                     struct error *err);
