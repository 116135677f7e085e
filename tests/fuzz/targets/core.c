// A core: how it is packed, its segments and notes, its link map, and the report on it.
#include "tool/dump/core.h"
#include "fuzz/target.h"

bool fuzz_core(const struct input *input, const char *subject)
{
    struct error err;
    struct snapshot *snapshot = core_open(input->arena, subject, NULL, &err);
    if (!snapshot)
        return false;
    const struct report_process *process =
        use_snapshot(input->arena, snapshot, input_choice(input, 0, 2));
    core_close(snapshot);
    return process && process->crash;
}
