#include "tool/commands/reduce/job/confining.h"

#include "tool/control/container/command_line.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <errno.h>
#include <unistd.h>

enum { MOST_MISSES = 8 };

bool confining_begin(struct confining *confining, struct arena *arena,
                     const struct permissions *permissions, const struct input *input,
                     const char *const *command, struct error *err)
{
    *confining = (struct confining){
        .is_on = !permissions->unconfined,
        .confinement = {.original = input->root,
                        .file = input->file,
                        .has_network = permissions->network},
    };
    if (!confining->is_on)
        return true;
    struct engine_line line = engine_line_read(arena, command[0], (char *const *)command);
    if (line.action != ENGINE_OTHER)
        return FAIL(err, "container-not-confinable",
                    "{engine:text} cannot be confined, and changed code could write to whatever "
                    "its container mounts; if that is safe, add --unconfined",
                    line.engine);
    vector_for_each (path, &permissions->writable) {
        const char *real = access(*path, F_OK) == 0 ? path_resolve(arena, *path) : NULL;
        if (!real)
            return FAIL_ERRNO(err, errno, "writable-missing", "cannot make {path:text} writable",
                              *path);
        if (!input->file && path_within(input->root, real))
            return FAIL(err, "writable-in-input",
                        "--writable {path:text} lies in the input, which is never written to",
                        *path);
        must_push(arena, &confining->confinement.writable, real);
    }
    return true;
}

struct confinement confining_choose(const struct confining *confining, enum purpose purpose,
                                    const char *spare)
{
    struct confinement chosen = confining->confinement;
    bool is_known = purpose != PURPOSE_CANDIDATE;
    if (is_known && confining->state == LAYER_WANTED)
        chosen.new_cache_layer = spare;
    if (confining->state == LAYER_PROVEN || (is_known && confining->state == LAYER_ON_TRIAL))
        chosen.cache_layer = confining->layer;
    return chosen;
}

void confining_learn(struct confining *confining, struct arena *arena,
                     const struct confinement *used, const struct run *run)
{
    bool crashed = run->result == RUN_CRASHED;
    if (used->new_cache_layer && crashed && confining->state == LAYER_WANTED) {
        confining->layer = must(arena_strdup(arena, used->new_cache_layer));
        confining->state = access(confining->layer, F_OK) == 0 ? LAYER_ON_TRIAL : LAYER_NONE;
    } else if (used->new_cache_layer) {
        folder_remove(used->new_cache_layer);
    } else if (used->cache_layer && confining->state == LAYER_ON_TRIAL) {
        if (crashed)
            confining->state = LAYER_PROVEN;
        else if (++confining->misses == MOST_MISSES)
            confining->state = LAYER_NONE;
    }
}
