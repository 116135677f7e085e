#include "tool/trial/in_container.h"

#include "engine/base/text.h"
#include "tool/control/container/inside.h"
#include "tool/format/load.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_of_process.h"
#include "tool/trial/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { EXIT_BAD_USAGE = 125 };

struct inner_try {
    struct inside inside;
    struct observing observer;
    const char *core_of; // a signature
};

// What the inside adds to its last event.
static const struct shape inner_try_shape =
    SHAPE(NULL, struct inner_try, {"core_of", AT(struct inner_try, core_of)},
          {"observation", POINTER(struct inner_try, observer.observation, observation_shape)});

static void complete_order(void *context, struct container_order *order)
{
    const struct try_containers *containers = context;
    const struct try_request *request = containers->request;
    struct arena *arena = containers->arena;
    order->try_tag = arena_printf(arena, "%lu", request->tag);
    order->observe = containers->observation != NULL;
    order->observe_details = observers_have_details();
    order->observe_values = request->observe_values;
    const char *prefix = request->core_prefix;
    order->wants_core = prefix != NULL;
    if (!prefix)
        return;
    text_list names = {0};
    folder_list(arena, arena_printf(arena, "%.*s.", path_folder_length(prefix), prefix), &names);
    const char *start = path_base_name(prefix);
    vector_for_each (name, &names)
        if (text_starts_with(*name, start) && text_ends_with(*name, ".core"))
            must_push(arena, &order->kept_cores, *name + strlen(start));
}

// A shell that only starts the engine is no part of what is compared, and its C library would hide
// an image's copy of the same.
static bool ran_only_shells(const struct observation *observation)
{
    static const char *const shells[] = {"sh", "dash", "bash", "env", "busybox", NULL};
    vector_for_each (file, &observation->files)
        if (file->is_program && !text_is_one_of(path_base_name(file->path), shells))
            return false;
    return true;
}

static void take_observation(struct try_containers *containers,
                             const struct container_answer *answer, struct observation *inner)
{
    vector_for_each (file, &inner->files)
        file->image = answer->image;
    vector_for_each (file, &inner->named)
        file->image = answer->image;
    if (inner->files.count == 0)
        return;
    if (!containers->has_observed && ran_only_shells(containers->observation))
        containers->observation->files.count = 0;
    containers->has_observed = true;
    observation_add(containers->arena, containers->observation, inner);
}

static void after_answer(void *context, const struct container_answer *answer, const char *core)
{
    struct try_containers *containers = context;
    const struct inner_try *inner =
        fields_load(containers->arena, &inner_try_shape, answer->ending);
    if (containers->observation && inner->observer.observation)
        take_observation(containers, answer, inner->observer.observation);
    vector_for_each (timed, &answer->processes)
        if (core && text_equal(timed->process->crash->signature, inner->core_of))
            kept_core_draft(containers->core, containers->arena, containers->request->core_prefix,
                            timed->process, core);
}

struct container_hooks try_containers_hooks(struct try_containers *containers, const char *folder)
{
    return (struct container_hooks){.context = containers,
                                    .complete_order = complete_order,
                                    .after_answer = after_answer,
                                    .folder = folder};
}

static void after_exec(void *context, int pid)
{
    observer_after_exec(&((struct inner_try *)context)->observer, pid);
}

static void before_exit(void *context, int pid, int wait_status)
{
    observer_before_exit(&((struct inner_try *)context)->observer, pid);
}

static bool has_core(struct inside *inside, struct report_process *process)
{
    const char *name = kept_core_name(inside->arena, process->crash->signature);
    vector_for_each (kept, &inside->order.kept_cores)
        if (text_equal(*kept, name))
            return true;
    struct error err;
    int fd = open(INSIDE_FOLDER "/core", O_WRONLY | O_TRUNC | O_CLOEXEC);
    bool written = fd >= 0
                       ? core_write(fd, process, &err)
                       : FAIL_ERRNO(&err, errno, "cannot-open-inner-core", "cannot open its file");
    close(fd);
    if (!written)
        kept_core_note_failure(inside->arena, process, &err);
    return written;
}

static void after_crash(void *context, int pid, struct report_process *process)
{
    struct inner_try *inner = context;
    if (inner->observer.observation) // one that hangs is killed with no last look at it
        observer_before_exit(&inner->observer, pid);
    if (inner->inside.order.wants_core && !inner->core_of && process_leaves_core(process) &&
        process->crash->signature && has_core(&inner->inside, process))
        inner->core_of = process->crash->signature;
}

int in_container_main(struct arena *arena, int argc, char **argv)
{
    if (argc == 1 && text_equal(argv[0], ROLE_PROBE))
        return access(INSIDE_FOLDER "/shared/order", R_OK) == 0 ? 0 : EXIT_BAD_USAGE;
    struct inner_try inner = {0};
    if (!inside_open(&inner.inside, arena, argc, argv))
        return EXIT_BAD_USAGE;
    const struct container_order *order = &inner.inside.order;
    struct supervise_hooks *hooks = &inner.inside.options.hooks;
    *hooks = (struct supervise_hooks){.context = &inner, .after_crash = after_crash};
    inner.inside.more_shape = &inner_try_shape;
    // All the rest of its environment comes from the image or the line, and so may differ.
    const char *const inherited[] = {
        arena_printf(arena, "INQUEST_TRY=%s", order->try_tag ? order->try_tag : ""), NULL};
    if (order->observe_details)
        observers_add_details();
    if (order->observe) {
        inner.observer = (struct observing){
            .arena = arena,
            .environment = (char *const *)inherited,
            .keeps_values = order->observe_values,
            .observation = must(arena_new(arena, struct observation)),
        };
        hooks->after_exec = after_exec;
        hooks->before_exit = before_exit;
    }
    return inside_run(&inner.inside);
}
