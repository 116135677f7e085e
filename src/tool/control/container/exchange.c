#include "tool/control/container/exchange.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/report/render.h"
#include "tool/control/supervise/faults.h"
#include "tool/format/load.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { VERSION = 1, ORDER_LIMIT = 1 << 20, MOST_EVENTS = 1000 };
enum { BUFFER_SIZE = 16 << 10 };

static text_list load_texts(struct arena *arena, const json_t *object, const char *key)
{
    text_list texts = {0};
    for (struct elements each = field_elements(object, key); elements_next(&each);)
        if (json_is_string(each.value))
            must_push(arena, &texts, element_text(arena, each.value));
    return texts;
}

bool order_write(const char *shared, const struct container_order *order, struct error *err)
{
    SCRATCH_ARENA(scratch);
    const char *path = arena_printf(&scratch, "%s/order", shared);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_set_errno(err, errno, "cannot write %s", path);
    fchmod(fd, 0644); // whatever the umask, for whichever user the container runs as
    char buffer[BUFFER_SIZE];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    json_put_integer(&json, "version", VERSION);
    json_put_string(&json, "try", order->try_tag);
    json_put_number(&json, "timeout", order->timeout);
    json_put_bool(&json, "whole_try", order->is_whole_try);
    json_put_bool(&json, "full", order->full);
    json_put_strings(&json, "debug_dirs", order->debug_dirs.items, order->debug_dirs.count);
    json_put_string(&json, "guard", order->guard);
    json_put_string(&json, "guard_library", order->guard_library);
    json_put_bool(&json, "observe", order->observe);
    json_put_bool(&json, "observe_details", order->observe_details);
    json_put_bool(&json, "observe_values", order->observe_values);
    json_put_bool(&json, "core", order->wants_core);
    json_put_strings(&json, "kept_cores", order->kept_cores.items, order->kept_cores.count);
    json_end_object(&json);
    bool written = writer_flush(&out);
    close(fd);
    return written || error_set_errno(err, out.error, "cannot write %s", path);
}

bool order_read(struct arena *arena, const char *shared, struct container_order *out)
{
    struct bytes text;
    *out = (struct container_order){0};
    if (!file_read(arena, NULL, arena_printf(arena, "%s/order", shared), ORDER_LIMIT, &text, NULL))
        return false;
    json_t *object = json_loadb((const char *)text.data, text.size, 0, NULL);
    bool is_ours = field_count(object, "version") == VERSION;
    *out = (struct container_order){
        .try_tag = field_text(arena, object, "try"),
        .timeout = field_number(object, "timeout"),
        .is_whole_try = field_flag(object, "whole_try"),
        .full = field_flag(object, "full"),
        .debug_dirs = load_texts(arena, object, "debug_dirs"),
        .guard = field_text(arena, object, "guard"),
        .guard_library = field_text(arena, object, "guard_library"),
        .observe = field_flag(object, "observe"),
        .observe_details = field_flag(object, "observe_details"),
        .observe_values = field_flag(object, "observe_values"),
        .wants_core = field_flag(object, "core"),
        .kept_cores = load_texts(arena, object, "kept_cores"),
    };
    json_decref(object);
    return is_ours;
}

const char *exchange_path(struct arena *arena, const char *folder, size_t number, const char *kind)
{
    return arena_printf(arena, "%s/%zu.%s", folder, number, kind);
}

// The monotonic clock may differ inside, in a time namespace.
static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void timeline_note(struct arena *arena, timeline *noted, struct report_process *process)
{
    must_push(arena, noted, (struct timed_process){process, wall_seconds()});
}

timeline timeline_of(struct arena *arena, const timeline *noted,
                     const struct supervise_result *result)
{
    timeline all = {0};
    vector_for_each (process, &result->processes) {
        struct timed_process timed = {*process, wall_seconds()};
        vector_for_each (earlier, noted)
            if (earlier->process == *process)
                timed = *earlier;
        must_push(arena, &all, timed);
    }
    return all;
}

void answer_append(int fd, const struct container_message *message)
{
    SCRATCH_ARENA(scratch);
    char buffer[BUFFER_SIZE];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    struct json json = {.out = &out};
    struct report report = message->report;
    json_begin_object(&json, NULL);
    json_put_integer(&json, "version", VERSION);
    json_put_integer(&json, "event", message->event);
    json_begin_array(&json, "microseconds");
    vector_for_each (timed, &message->processes) {
        json_put_integer(&json, NULL, (int64_t)(timed->time * 1e6));
        must_push(&scratch, &report.processes, timed->process);
    }
    json_end_array(&json);
    fields_put(&json, "report", &report_shape, &report);
    if (message->put_more)
        message->put_more(message->context, &json);
    json_end_object(&json);
    writer_flush(&out);
}

// `earlier` counts the processes from before the container was last started.
static bool take_event(struct arena *arena, struct container_answer *answer, size_t *earlier,
                       json_t *object)
{
    uint64_t event = field_count(object, "event");
    const struct report *report =
        document_load(arena, &report_shape, json_object_get(object, "report"), NULL);
    if (!report || field_count(object, "version") != VERSION || event > CONTAINER_ENDED)
        return false;
    answer->last_event = (enum container_event)event;
    answer->report = *report;
    if (event == CONTAINER_STARTED)
        *earlier = answer->processes.count;
    if (event == CONTAINER_ENDED) {
        answer->processes.count = *earlier;
        json_decref(answer->ending);
        answer->ending = json_incref(object);
    }
    const json_t *times = json_object_get(object, "microseconds");
    for (size_t i = 0; i < report->processes.count; i++) {
        struct timed_process timed = {report->processes.items[i],
                                      json_number_value(json_array_get(times, i)) / 1e6};
        if (!timed.process->crash || answer->processes.count == MOST_CONTAINER_CRASHES)
            return false;
        must_push(arena, &answer->processes, timed);
    }
    return true;
}

static json_t *signature_of(const json_t *process)
{
    return json_object_get(json_object_get(process, "crash"), "signature");
}

// New names bring a new signature, by which the core then goes too.
static void finish_event(struct finisher *finisher, json_t *event)
{
    json_t *report = json_object_get(event, "report");
    const json_t *dumped = NULL;
    for (struct elements each = field_elements(report, "processes"); elements_next(&each);)
        if (!dumped && json_equal(signature_of(each.value), json_object_get(event, "core_of")))
            dumped = each.value;
    finish_document(finisher, report);
    if (signature_of(dumped))
        json_object_set(event, "core_of", signature_of(dumped));
}

struct container_answer answer_read(struct arena *arena, const char *path,
                                    struct finisher *finisher)
{
    SCRATCH_ARENA(scratch);
    struct container_answer answer = {0};
    struct bytes rest = {0};
    answer.is_damaged = !file_read(&scratch, NULL, path, ANSWER_LIMIT, &rest, NULL);
    for (size_t events = 0, earlier = 0; rest.size > 0 && events < MOST_EVENTS; events++) {
        const uint8_t *end = memchr(rest.data, '\n', rest.size);
        size_t length = end ? (size_t)(end - rest.data) + 1 : rest.size;
        json_t *object = json_loadb((const char *)rest.data, length, 0, NULL);
        if (finisher)
            finish_event(finisher, object);
        answer.is_damaged |= !take_event(arena, &answer, &earlier, object);
        json_decref(object);
        rest = bytes_clip(rest, length, UINT64_MAX);
    }
    answer.is_damaged |= rest.size > 0;
    return answer;
}

struct report_process *crash_by_status(struct arena *arena, char *const *command, int pid,
                                       int wait_status)
{
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status)
                                          : WEXITSTATUS(wait_status) - SHELL_SIGNAL_BASE;
    if (!is_fault_signal(signal))
        return NULL;
    struct report_process *process = must(arena_new(arena, struct report_process));
    process->pid = pid;
    process->name = path_base_name(command[0]);
    for (; *command; command++)
        must_push(arena, &process->command, *command);
    process->crash = must(report_crash_new(arena, signal == SIGABRT ? CRASH_ABORT : CRASH_OTHER));
    process->crash->signal = signal_name(arena, signal);
    process->crash->summary = OLD_SENTENCE(process->crash->signal);
    must_push(arena, &process->incomplete,
              OLD_SENTENCE("only its exit status could be seen, so there is no stack"));
    report_sign(arena, process);
    return process;
}
