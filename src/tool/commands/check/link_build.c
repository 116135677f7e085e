#include "tool/commands/check/link_build.h"

#include "engine/base/text.h"
#include "tool/commands/check/link_blame.h"
#include "tool/control/supervise/supervise.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <sys/wait.h>
#include <unistd.h>

struct running_link {
    int pid;
    struct link_command *command; // NULL once the process is no linker
};

struct build {
    struct checker *checker;
    struct arena scratch;
    VECTOR(struct running_link) running;
    VECTOR(struct diagnosis *) made; // the last word on each output
};

static struct link_command *take_running(struct build *build, int pid)
{
    vector_for_each (link, &build->running) {
        if (link->pid == pid) {
            struct link_command *command = link->command;
            *link = build->running.items[--build->running.count];
            return command;
        }
    }
    return NULL;
}

static bool runs_linker(int pid)
{
    SCRATCH_ARENA(scratch);
    const char *executable = proc_link(&scratch, pid, "exe");
    word_list words = proc_words(&scratch, pid, "cmdline");
    return executable && words.count && is_linker(executable, words.items[0]);
}

static void after_exec(void *context, int pid)
{
    struct build *build = context;
    struct arena *arena = &build->scratch;
    take_running(build, pid); // it was a wrapper
    if (!runs_linker(pid))
        return;
    word_list words = proc_words(arena, pid, "cmdline");
    struct link_command *command = must(arena_new(arena, struct link_command));
    *command = (struct link_command){
        .linker = proc_link(arena, pid, "exe"),
        .words = {(const char **)words.items, words.count},
        .environment = (const char *const *)proc_words(arena, pid, "environ").items,
        .folder = proc_link(arena, pid, "cwd"),
    };
    if (!command->linker || !command->folder)
        return;
    link_command_parse(arena, command);
    if (command->makes_loadable &&
        !text_starts_with(path_base_name(command->output), "build_script_"))
        must_push(arena, &build->running, (struct running_link){pid, command});
}

static void record(struct build *build, struct diagnosis *diagnosis)
{
    vector_for_each (earlier, &build->made) {
        if (text_equal((*earlier)->path, diagnosis->path)) {
            *earlier = diagnosis;
            return;
        }
    }
    must_push(&build->scratch, &build->made, diagnosis);
}

static void before_exit(void *context, int pid, int wait_status)
{
    struct build *build = context;
    const struct link_command *command =
        build->running.count ? take_running(build, proc_status_number(pid, "Tgid")) : NULL;
    if (!command)
        return;
    const struct message *why;
    struct diagnosis *diagnosis = wait_status == 0
                                      ? check_file(build->checker, command->output, &why)
                                      : link_find_missing_libraries(build->checker->arena, command);
    if (diagnosis && wait_status == 0)
        link_blame_inputs(build->checker, command, diagnosis);
    if (diagnosis)
        record(build, diagnosis);
}

// What is gone by the end was a trial, unless it is all there is: Go moves its one output.
static void keep_results(const struct build *build, bool succeeded, struct check_results *out)
{
    struct arena *arena = build->checker->arena;
    struct diagnosis *last = NULL;
    vector_for_each (diagnosis, &build->made) {
        bool linked = (*diagnosis)->kind != KIND_LINK;
        last = linked ? *diagnosis : last;
        if (linked ? access((*diagnosis)->path, F_OK) == 0 : !succeeded)
            must_push(arena, &out->files, *diagnosis);
    }
    if (!out->files.count && last && succeeded) {
        diagnosis_add_note(arena, last,
                           PHRASE("output-since-moved", "the build has since moved or removed it"));
        must_push(arena, &out->files, last);
    }
}

// NULL if the results are the whole answer.
static const struct message *what_went_wrong(struct arena *arena, const char *name,
                                             const struct supervise_result *result,
                                             const struct check_results *out)
{
    if (result->start_error)
        return MESSAGE(arena, "cannot-run-build", "cannot run {file}: {errno}", name,
                       result->start_error);
    vector_for_each (diagnosis, &out->files)
        if ((*diagnosis)->verdict == VERDICT_FAILS)
            return NULL;
    if (WIFSIGNALED(result->wait_status))
        return MESSAGE(arena, "build-died", "{file} died of {signal:word}", name,
                       signal_name(arena, WTERMSIG(result->wait_status)));
    if (result->wait_status != 0)
        return MESSAGE(arena, "build-failed",
                       "{file} failed with status {status:number}, and not for want of a library",
                       name, WEXITSTATUS(result->wait_status));
    if (out->files.count)
        return NULL;
    return MESSAGE(arena, "build-ran-no-linker",
                   "{file} ran no linker; if all is up to date, remove the program and try again",
                   name);
}

void check_build(struct checker *checker, char *const *command, struct check_results *out)
{
    struct build build = {checker};
    struct supervise_options options = {
        .argv = command,
        .streams = (const int[]){-1, STDERR_FILENO, -1},
        .mode = SUPERVISE_FOREGROUND,
        .hooks = {.context = &build, .after_exec = after_exec, .before_exit = before_exit},
    };
    struct supervise_result result;
    struct error err;
    checker->link_is_known = true;
    if (supervise(checker->arena, &options, &result, &err)) {
        keep_results(&build, result.wait_status == 0, out);
        const struct message *fault = what_went_wrong(checker->arena, command[0], &result, out);
        if (fault)
            must_push(checker->arena, &out->unreadable, fault);
    } else {
        must_push(checker->arena, &out->unreadable, message_copy(checker->arena, err.cause));
    }
    arena_release(&build.scratch);
}
