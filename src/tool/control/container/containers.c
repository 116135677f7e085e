#include "tool/control/container/outside.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/control/container/client.h"
#include "tool/control/container/image.h"
#include "tool/control/pause/follow.h"
#include "tool/control/supervise/guard_library.h"
#include "tool/control/supervise/reexec.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_INTERPRETER = 2, BIRTH_FIELD = 20, POLL_MICROSECONDS = 5000 };
static const double answer_timeout = 20, follow_interval = 0.25; // seconds

static struct outside *outside_of(struct supervise_delegate *delegate)
{
    return CONTAINER_OF(delegate, struct outside, delegate);
}

static void add_debug_dir(struct outside *outside, const char *path)
{
    char real[PATH_LIMIT];
    if (realpath(path, real))
        must_push(outside->arena, &outside->order.settings.examine.debug_dirs,
                  arena_printf(outside->arena, "%s", real));
}

// Whether the process is all that the command has left to do.
static bool is_whole_command(const struct outside *outside, int pid)
{
    char *const *argv = outside->options->argv;
    return pid == outside->result->pid ||
           (proc_status_number(pid, "PPid") == outside->result->pid &&
            text_equal(path_base_name(argv[0]), "sh") && text_equal(argv[1], "-c") && argv[2] &&
            !strpbrk(argv[2], ";&|(`\n"));
}

static void make_order(struct outside *outside, int pid)
{
    const struct run_settings *settings = &outside->options->settings;
    struct run_settings *inner = &outside->order.settings;
    // What names this machine's files, or is done out here, stays out here.
    *inner = *settings;
    inner->prepare = inner->match = NULL;
    inner->examine.debug_dirs = inner->examine.source_dirs = (text_list){0};
    inner->examine.no_cache = true;
    // Any program in the container could read them, so usually frames are named out here.
    if (text_equal(getenv("INQUEST_CONTAINERS"), "mount-debug-info")) {
        vector_for_each (folder, &settings->examine.debug_dirs)
            add_debug_dir(outside, *folder);
        add_debug_dir(outside, "/usr/lib/debug");
    }
    struct guard_library library;
    if (inner->guard && guard_library_open(outside->arena, &library, NULL)) {
        outside->order.guard_library = library.path;
        guard_library_close(&library);
    } else {
        inner->guard = NULL;
    }
    if (outside->hooks.complete_order)
        outside->hooks.complete_order(outside->hooks.context, &outside->order);
    outside->order.is_whole_try = outside->order.try_tag && is_whole_command(outside, pid);
}

static const char *make_folder(const struct outside *outside, struct error *err)
{
    if (!outside->hooks.folder)
        return folder_make_temporary(outside->arena, err);
    const char *path = arena_printf(outside->arena, "%s/containers-%s", outside->hooks.folder,
                                    outside->order.try_tag);
    return folder_make(path, err) ? path : NULL;
}

static bool open_exchange(struct outside *outside, int pid, struct error *err)
{
    make_order(outside, pid);
    const char *folder = make_folder(outside, err);
    if (!folder)
        return false;
    const char *shared = arena_printf(outside->arena, "%s/shared", folder);
    const char *request = arena_printf(outside->arena, "%s/request", shared);
    bool has_order = folder_make(shared, err) && order_write(shared, outside->order, err);
    outside->request = has_order ? exchange_make_file(request, 0644, (struct bytes){0}, err) : -1;
    if (outside->request < 0) {
        folder_remove(folder);
        return false;
    }
    chmod(shared, 0755);
    flock(outside->request, LOCK_EX);
    decoder_lend(&outside->decoder, shared);
    outside->folder = folder;
    return true;
}

static void close_exchange(struct outside *outside)
{
    decoder_stop_lending(&outside->decoder);
    folder_remove(outside->folder);
    close(outside->request);
}

static bool make_answer_file(const struct outside *outside, const char *kind, struct error *err)
{
    const char *path =
        exchange_path(outside->arena, outside->folder, outside->containers.count, kind);
    unlink(path); // of a process that could not be diverted
    int fd = exchange_make_file(path, 0666, (struct bytes){0}, err);
    return fd >= 0 && close(fd) == 0;
}

// 0 for a process that has gone.
static uint64_t birth_of(int pid)
{
    SCRATCH_ARENA(scratch);
    const char *field = strrchr((const char *)proc_read(&scratch, pid, "stat").data, ')');
    for (int i = 0; field && i < BIRTH_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field && !proc_has_exited(pid) ? strtoull(field, NULL, 10) + 1 : 0;
}

// `replaced` counts the words that the kernel put in front of a script's own.
static bool divert(struct outside *outside, int pid, const char *program, size_t replaced,
                   struct error *err)
{
    struct arena *arena = outside->arena;
    const char *self = proc_link(arena, getpid(), "exe");
    int user = proc_status_number(pid, "Uid");
    if (user != 0 && user != (int)geteuid())
        return FAIL(err, "engine-of-another-user", "it runs as another user");
    if (!self || !paths_lead_to_same_file("/proc/self/exe",
                                          arena_printf(arena, "/proc/%d/root%s", pid, self)))
        return FAIL(err, "engine-lacks-inquest", "inquest's own file is not there for it");
    if ((!outside->folder && !open_exchange(outside, pid, err)) ||
        !make_answer_file(outside, "answer", err) ||
        (outside->order.wants_core && !make_answer_file(outside, "core", err)))
        return false;
    const char *number = arena_printf(arena, "%zu", outside->containers.count);
    const char *const words[] = {self, "run", ROLE_CLIENT, outside->folder, number, program, NULL};
    return reexec_behind(pid, words, replaced) ||
           FAIL(err, "engine-unwritable", "its memory cannot be written");
}

static void add_container(struct outside *outside, int pid, const struct engine_line *line)
{
    must_push(outside->arena, &outside->containers,
              (struct container){.line = *line, .client = pid, .client_birth = birth_of(pid)});
    for (; pid > 1 && pid != getpid(); pid = proc_status_number(pid, "PPid"))
        must(map_put(outside->arena, &outside->waiters, (uint64_t)pid, outside));
    if (outside->options->suspend)
        advice_add(
            outside->arena, &outside->advice,
            advice_of(
                PHRASE("container-not-suspended", "--suspend does not reach into a container"),
                PHRASE("suspend-inside-container", "mount inquest-static, and make 'inquest-static "
                                                   "run --suspend --' its entry point")));
}

// A try must not pass in silence where a crash would be hidden.
static advice_list *list_for(struct outside *outside, bool was_asked)
{
    return was_asked || outside->options->mode == SUPERVISE_CONTAINED ? &outside->advice
                                                                      : &outside->advice_on_failure;
}

static void advise_on_build(struct outside *outside, int pid, const char *engine)
{
    struct arena *arena = outside->arena;
    const char *tool = static_tool_path(arena);
    const char *folder =
        tool ? shell_quote(arena, arena_printf(arena, "%.*s", path_folder_length(tool) - 1, tool))
             : "FOLDER";
    advice_add(
        arena, list_for(outside, pid == outside->result->pid),
        advice_of(
            MESSAGE(arena, "container-build",
                    "inquest cannot put itself into the steps of '{engine:word} build'", engine),
            MESSAGE(
                arena, "mount-inquest-in-build",
                "build with --build-context inquest={folder:text}, and write the step as: RUN "
                "--mount=from=inquest,source={tool:file},target=/inquest /inquest run -- COMMAND",
                folder, tool ? path_base_name(tool) : "inquest-static")));
}

static bool is_locked(const char *path)
{
    int fd = file_open(NULL, path, NULL);
    if (fd < 0)
        return false;
    bool locked = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return locked;
}

static bool watches_any(const struct outside *outside)
{
    SCRATCH_ARENA(scratch);
    for (size_t i = 0; i < outside->containers.count; i++)
        if (is_locked(exchange_path(&scratch, outside->folder, i, "answer")) ||
            container_is_removed_later(&outside->order, &outside->containers.items[i].line))
            return true;
    return false;
}

static bool take_over(struct supervise_delegate *delegate, int pid)
{
    struct outside *outside = outside_of(delegate);
    struct arena *arena = outside->arena;
    SCRATCH_ARENA(scratch);
    const char *name = proc_name(&scratch, pid);
    const char *program = engine_line_may_start_with(name) ? exec_path_of(arena, pid) : NULL;
    if (!program)
        return false;
    word_list words = proc_words(arena, pid, "cmdline");
    size_t first = 0;
    for (size_t i = 1; i <= LONGEST_INTERPRETER && i < words.count; i++)
        first = !first && text_equal(words.items[i], program) ? i : first;
    struct engine_line line = engine_line_read(arena, program, words.items + first);

    outside->saw_commit |= text_equal(line.verb, "commit") && watches_any(outside);
    struct error err;
    if (line.action == ENGINE_RUNS && divert(outside, pid, program, first, &err)) {
        add_container(outside, pid, &line);
        return true;
    }
    if (line.action == ENGINE_RUNS)
        advice_add(
            arena, &outside->advice,
            advice_not_watched(arena,
                               MESSAGE(arena, "cannot-follow-engine",
                                       "cannot follow '{engine:word} run' inside: {cause:message}",
                                       line.engine, err.cause),
                               NULL));
    else if (line.action == ENGINE_BUILDS)
        advise_on_build(outside, pid, line.engine);
    else if (line.action == ENGINE_STARTS_ELSEWHERE)
        advice_add(arena, list_for(outside, false),
                   advice_not_watched(
                       arena,
                       MESSAGE(arena, "engine-verb-not-followed",
                               "a crash under '{engine:word} {verb:word}' may go unseen",
                               line.engine, line.verb),
                       PHRASE("use-engine-run",
                              "use 'run', or mount inquest-static and start the command with it")));
    return false;
}

static void after_finding(struct supervise_delegate *delegate, struct report_process *process)
{
    struct outside *outside = outside_of(delegate);
    timeline_note(outside->arena, &outside->findings, process);
}

static bool client_lives(const struct container *container)
{
    return birth_of(container->client) == container->client_birth;
}

static bool outlives_a_second(const struct container *container)
{
    double deadline = monotonic_seconds() + 1;
    while (client_lives(container) && monotonic_seconds() < deadline)
        usleep(POLL_MICROSECONDS);
    return client_lives(container);
}

// The client passes the signal on, but process 1 is spared one that it has no handler for.
static void end_unwatched(const struct outside *outside, size_t number)
{
    SCRATCH_ARENA(scratch);
    const struct container *container = &outside->containers.items[number];
    if (!client_lives(container) || kill(container->client, SIGTERM) != 0 ||
        !outlives_a_second(container))
        return;
    engine_end(&scratch, ENGINE_KILL, &container->line,
               container_name(&scratch, &container->line, outside->folder, number));
    outlives_a_second(container);
}

// An engine's client removes its container, so one that is to end is given the time for that.
static void await_answer(const struct outside *outside, size_t number, bool ends, double deadline)
{
    SCRATCH_ARENA(scratch);
    const struct container *container = &outside->containers.items[number];
    const char *path = exchange_path(&scratch, outside->folder, number, "answer");
    enum container_event event = CONTAINER_ENDED;
    if (client_lives(container) || engine_line_flag(&container->line, "detach")) {
        struct container_answer answer = answer_read(&scratch, path, NULL);
        json_decref(answer.ending);
        event = answer.last_event;
    }
    if (ends && event == CONTAINER_SKIPPED) {
        end_unwatched(outside, number);
        return;
    }
    // One that is on its way up needs its mounts, even if it is to be let go.
    struct stat first, now;
    bool is_starting = !ends && event == CONTAINER_LAUNCHED && stat(path, &first) == 0;
    while (monotonic_seconds() < deadline) {
        is_starting = is_starting && stat(path, &now) == 0 && now.st_size == first.st_size;
        bool needs_client = is_starting || (ends && event != CONTAINER_SILENT);
        if (!is_locked(path) && !(needs_client && client_lives(container)))
            return;
        usleep(POLL_MICROSECONDS);
    }
}

static void before_end(struct supervise_delegate *delegate)
{
    struct outside *outside = outside_of(delegate);
    uint8_t request = outside->result->timed_out                      ? REQUEST_TIME_UP
                      : outside->options->mode == SUPERVISE_CONTAINED ? REQUEST_END
                                                                      : REQUEST_LET_GO;
    if (!outside->folder || pwrite(outside->request, &request, 1, 0) != 1)
        return;
    double deadline = monotonic_seconds() + answer_timeout;
    for (size_t i = 0; i < outside->containers.count; i++)
        await_answer(outside, i, request != REQUEST_LET_GO, deadline);
}

static double follow_answers(struct observer *self)
{
    struct outside *outside = CONTAINER_OF(self, struct outside, follower);
    if (!outside->containers.count)
        return INFINITY;
    if (monotonic_seconds() >= outside->next_follow_time) {
        outside_follow(outside);
        outside->next_follow_time = monotonic_seconds() + follow_interval;
    }
    return outside->next_follow_time - monotonic_seconds();
}

bool supervise_with_containers(struct arena *arena, const struct supervise_options *options,
                               const struct container_hooks *hooks, struct supervise_result *result,
                               struct error *err)
{
    struct outside outside = {
        .arena = arena,
        .options = options,
        .hooks = hooks ? *hooks : (struct container_hooks){0},
        .result = result,
        .delegate = {.take_over = take_over,
                     .after_finding = after_finding,
                     .before_end = before_end},
        .follower.at_time = follow_answers,
    };
    struct supervise_options delegating = *options;
    if (!text_equal(getenv("INQUEST_CONTAINERS"), "off"))
        delegating.delegate = &outside.delegate;
    if (outside.hooks.at_crash)
        delegating.observers[COUNT(delegating.observers) - 1] = &outside.follower;
    bool ran = supervise_with_recipe(arena, &delegating, result, err);
    if (ran) {
        outside_gather(&outside);
        recipe_advise(arena, &options->settings, result);
    }
    if (outside.folder)
        close_exchange(&outside);
    return ran;
}
