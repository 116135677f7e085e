#include "tool/trial/attempt.h"

#include "engine/base/writer.h"
#include "tool/control/pause/follow.h"
#include "tool/control/supervise/supervise.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/trial/capture.h"
#include "tool/trial/in_container.h"
#include "tool/trial/judge.h"
#include "tool/trial/kept_core.h"
#include "tool/trial/observation.h"
#include "tool/trial/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct try_state {
    struct arena *arena;
    const struct run_settings *settings;
    const struct try_request *request;
    const char *folder;
    VECTOR(char *) environment; // ends with NULL
    int no_input;

    struct output_reader *capture;
    struct observing observer;
    double seconds_observing; // which would make the first tries seem slow
    struct kept_core core;
};

static void set_variable(struct try_state *attempt, const char *name, const char *value)
{
    char *entry = (char *)arena_printf(attempt->arena, "%s=%s", name, value);
    vector_for_each (old, &attempt->environment) {
        if (strncmp(*old, entry, strlen(name) + 1) == 0) {
            *old = entry;
            return;
        }
    }
    must_push(attempt->arena, &attempt->environment, entry);
}

static const char *spare_path(const struct try_state *attempt, const char *variable)
{
    return arena_printf(attempt->arena, "%s/%s", attempt->folder, variable);
}

static const char *lent_path(const struct try_state *attempt, const char *variable)
{
    return arena_printf(attempt->arena, "%s/%s-%lu", attempt->folder, variable,
                        attempt->request->tag);
}

// Removing a folder can wait for the disk, so an emptied one is renamed for the next try.
static bool lend_folder(struct try_state *attempt, const char *variable, struct error *err)
{
    const char *path = lent_path(attempt, variable);
    set_variable(attempt, variable, path);
    return rename(spare_path(attempt, variable), path) == 0 || folder_make(path, err);
}

static void take_folder_back(const struct try_state *attempt, const char *variable)
{
    const char *path = lent_path(attempt, variable);
    if (!folder_empty(path) || rename(path, spare_path(attempt, variable)) != 0)
        folder_remove(path);
}

static bool make_environment(struct try_state *attempt, struct error *err)
{
    struct arena *arena = attempt->arena;
    for (char **entry = environ; *entry; entry++)
        must_push(arena, &attempt->environment, *entry);
    if (!lend_folder(attempt, "TMPDIR", err) ||
        (attempt->settings->fresh_cache && !lend_folder(attempt, "XDG_CACHE_HOME", err)))
        return false;
    if (attempt->request->folder)
        set_variable(attempt, "PWD", attempt->request->folder);
    set_variable(attempt, "INQUEST_TRY", arena_printf(arena, "%lu", attempt->request->tag));
    must_push(arena, &attempt->environment, NULL);
    return true;
}

static void observe(struct try_state *attempt, void (*look)(struct observing *, int), int pid)
{
    double start = monotonic_seconds();
    look(&attempt->observer, pid);
    attempt->seconds_observing += monotonic_seconds() - start;
}

static void after_exec(void *context, int pid)
{
    observe(context, observer_after_exec, pid);
}

static void before_exit(void *context, int pid, int wait_status)
{
    observe(context, observer_before_exit, pid);
}

static void after_crash(void *context, int pid, struct report_process *process)
{
    struct try_state *attempt = context;
    if (attempt->observer.observation) // one that hangs is killed with no last look at it
        observe(attempt, observer_before_exit, pid);
    if (!process_leaves_core(process))
        return;
    capture_note_crash(attempt->capture);
    if (attempt->request->core_prefix)
        kept_core_draft(&attempt->core, attempt->arena, attempt->request->core_prefix, process,
                        NULL);
}

bool attempt_stopped(struct error *err)
{
    return error_pass_on(err, EINTR, PHRASE("try-stopped", "the try was stopped"));
}

// Fills in what the preparation and the command have in common, and runs one of them.
static bool execute(struct try_state *attempt, struct supervise_options options,
                    const char *pattern, struct execution *out, struct error *err)
{
    attempt->capture = capture_start(attempt->arena, pattern, attempt->settings->terminal, err);
    if (!attempt->capture)
        return false;
    int output = capture_input(attempt->capture);
    const int streams[] = {attempt->no_input, output, output};
    options.environment = attempt->environment.items;
    options.folder = attempt->request->folder;
    options.streams = streams;
    options.mode = SUPERVISE_CONTAINED;
    options.forbids_cores = true;
    options.settings.examine = attempt->settings->examine;

    *out = (struct execution){.command = (const char *const *)options.argv};
    double start = monotonic_seconds();
    struct try_containers containers = {.arena = attempt->arena,
                                        .request = attempt->request,
                                        .observation = attempt->observer.observation,
                                        .core = &attempt->core};
    struct container_hooks hooks = try_containers_hooks(&containers, attempt->folder);
    bool ran = interrupt_signal() ||
               supervise_with_containers(attempt->arena, &options, &hooks, &out->end, err);
    out->seconds = monotonic_seconds() - start - attempt->seconds_observing;
    out->output = capture_finish(attempt->capture);
    if (interrupt_signal() || out->end.interrupted_by)
        return attempt_stopped(err);
    return ran;
}

static bool run_command(struct try_state *attempt, struct try_outcome *out, struct error *err)
{
    const struct try_request *request = attempt->request;
    struct supervise_options options = {
        .argv = (char *const *)request->command,
        .settings = *attempt->settings,
        .hooks = {.context = attempt, .after_crash = after_crash},
    };
    options.settings.recipe_text = request->recipe ?: options.settings.recipe_text;
    options.settings.timeout = request->timeout ?: options.settings.timeout;
    if (request->observe) {
        attempt->observer = (struct observing){
            .arena = attempt->arena,
            .environment = attempt->environment.items,
            .keeps_values = request->observe_values,
            .observation = must(arena_new(attempt->arena, struct observation)),
        };
        options.hooks.after_exec = after_exec;
        options.hooks.before_exit = before_exit;
    }
    struct execution execution;
    if (!execute(attempt, options, attempt->settings->match, &execution, err))
        return false;
    execution.hung = recipe_hung_process(&options.settings, &execution.end);
    *out = judge_command(attempt->arena, &execution);
    out->observation = attempt->observer.observation;
    out->pauses = request->recipe ? execution.end.pauses : NULL;
    return true;
}

static bool prepare_and_run(struct try_state *attempt, struct try_outcome *out, struct error *err)
{
    if (attempt->settings->prepare) {
        const char *const shell[] = {"/bin/sh", "-c", attempt->settings->prepare, NULL};
        struct execution execution;
        if (!execute(attempt, (struct supervise_options){.argv = (char *const *)shell}, NULL,
                     &execution, err))
            return false;
        if (execution.end.wait_status != 0) {
            *out = judge_failed_preparation(attempt->arena, &execution);
            return true;
        }
    }
    return run_command(attempt, out, err);
}

bool attempt_run(struct arena *arena, const struct run_settings *settings,
                 const struct try_request *request, const char *folder, struct try_outcome *out,
                 struct error *err)
{
    struct try_state attempt = {
        .arena = arena, .settings = settings, .request = request, .folder = folder};
    if (!make_environment(&attempt, err))
        return false;
    attempt.no_input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (attempt.no_input < 0)
        return FAIL_ERRNO(err, errno, "cannot-open-null", "cannot open /dev/null");
    bool ran = prepare_and_run(&attempt, out, err);
    close(attempt.no_input);
    take_folder_back(&attempt, "TMPDIR");
    if (settings->fresh_cache)
        take_folder_back(&attempt, "XDG_CACHE_HOME");
    out->tag = request->tag;
    out->recipe = request->recipe;
    out->core = kept_core_settle(&attempt.core, ran ? out->signature : NULL);
    return ran;
}

bool attempt_answer(int fd, const struct try_outcome *outcome, const struct error *err)
{
    char buffer[16 << 10];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    struct try_reply reply = outcome ? (struct try_reply){.outcome = *outcome}
                                     : (struct try_reply){.failure = err->cause};
    fields_put(&(struct json){.out = &out}, NULL, &try_reply_shape, &reply);
    return writer_flush(&out);
}
