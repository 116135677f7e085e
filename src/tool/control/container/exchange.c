#include "tool/control/container/exchange.h"

#include "engine/base/file.h"
#include "engine/report/report_fields.h"
#include "tool/control/recipe/log.h"
#include "tool/control/supervise/faults.h"
#include "tool/explain/bare_crash.h"
#include "tool/format/load.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/support/option_words.h"
#include "tool/support/path.h"
#include "tool/support/shell_status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { VERSION = 1, ORDER_LIMIT = 1 << 20, MOST_EVENTS = 1000 };
enum { BUFFER_SIZE = 16 << 10 };

// clang-format off
#define R struct container_order
static const struct shape order_shape = SHAPE(NULL, R,
    {"version", AT(R, version)},
    {"try", AT(R, try_tag)},
    {OBJECT(R, settings, run_settings_shape)},
    {"whole-try", AT(R, is_whole_try)},
    {"guard-library", AT(R, guard_library)},
    {"observe", AT(R, observe)},
    {"details", AT(R, observe_details)},
    {"env-values", AT(R, observe_values)},
    {"core", AT(R, wants_core)},
    {"kept-core", LIST(R, kept_cores)});
#undef R

#define R struct container_message
static const struct shape message_shape = SHAPE(NULL, R,
    {"version", AT(R, version)},
    {"event", AT(R, event)},
    {"microseconds", LIST(R, microseconds)},
    {"pauses", POINTER(R, pauses, pause_log_shape)},
    {"report", OBJECT(R, report, report_shape)});
// clang-format on

int exchange_make_file(const char *path, mode_t mode, struct bytes contents, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0)
        fchmod(fd, mode);
    if (fd >= 0 &&
        (!contents.size || write(fd, contents.data, contents.size) == (ssize_t)contents.size))
        return fd;
    FAIL_ERRNO(err, errno, "cannot-write-exchange", "cannot write {path:text}", path);
    close(fd);
    return -1;
}

bool order_write(const char *shared, struct container_order order, struct error *err)
{
    SCRATCH_ARENA(scratch);
    order.version = VERSION;
    struct bytes words = words_pack(&scratch, option_words(&scratch, &order_shape, &order, NULL));
    int fd = exchange_make_file(arena_printf(&scratch, "%s/order", shared), 0644, words, err);
    return fd >= 0 && close(fd) == 0;
}

bool order_read(struct arena *arena, const char *shared, struct container_order *out)
{
    struct bytes text;
    *out = (struct container_order){0};
    return file_read(arena, NULL, arena_printf(arena, "%s/order", shared), ORDER_LIMIT, &text,
                     NULL) &&
           option_words_load(arena, &order_shape, words_unpack(arena, text), out) &&
           out->version == VERSION;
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

void answer_append(int fd, struct container_message message, timeline processes)
{
    SCRATCH_ARENA(scratch);
    message.version = VERSION;
    message.report.processes.count = 0;
    vector_for_each (timed, &processes) {
        must_push(&scratch, &message.microseconds, (int64_t)(timed->time * 1e6));
        must_push(&scratch, &message.report.processes, timed->process);
    }
    char buffer[BUFFER_SIZE];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    fields_put_members(&json, &message_shape, &message);
    if (message.more)
        fields_put_members(&json, message.more_shape, message.more);
    json_end_object(&json);
    writer_flush(&out);
}

// `earlier` counts the processes from before the container was last started.
static bool take_event(struct arena *arena, struct container_answer *answer, size_t *earlier,
                       json_t *object)
{
    const struct container_message *message = fields_load(arena, &message_shape, object);
    const struct report *report = &message->report;
    enum container_event event = message->event;
    if (message->version != VERSION || event > CONTAINER_ENDED ||
        !document_check(&report_shape, json_object_get(object, "report"), NULL))
        return false;
    answer->last_event = event;
    answer->report = *report;
    if (event == CONTAINER_STARTED)
        *earlier = answer->processes.count;
    if (event == CONTAINER_ENDED) {
        answer->processes.count = *earlier;
        answer->pauses = message->pauses;
        json_decref(answer->ending);
        answer->ending = json_incref(object);
    }
    for (size_t i = 0; i < report->processes.count; i++) {
        int64_t time = i < message->microseconds.count ? message->microseconds.items[i] : 0;
        struct timed_process timed = {report->processes.items[i], (double)time / 1e6};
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
static void finish_event(struct resymbolizer *resymbolizer, json_t *event)
{
    json_t *report = json_object_get(event, "report");
    const json_t *dumped = NULL;
    for (struct elements each = field_elements(report, "processes"); elements_next(&each);)
        if (!dumped && json_equal(signature_of(each.value), json_object_get(event, "core_of")))
            dumped = each.value;
    resymbolize_document(resymbolizer, report);
    if (signature_of(dumped))
        json_object_set(event, "core_of", signature_of(dumped));
}

static void take_lines(struct arena *arena, struct container_answer *answer, struct bytes rest,
                       struct resymbolizer *resymbolizer)
{
    for (size_t events = 0, earlier = 0; rest.size > 0 && events < MOST_EVENTS; events++) {
        const uint8_t *end = memchr(rest.data, '\n', rest.size);
        size_t length = end ? (size_t)(end - rest.data) + 1 : rest.size;
        json_t *object = json_loadb((const char *)rest.data, length, 0, NULL);
        if (resymbolizer)
            finish_event(resymbolizer, object);
        answer->is_damaged |= !take_event(arena, answer, &earlier, object);
        json_decref(object);
        rest = bytes_clip(rest, length, UINT64_MAX);
    }
    answer->is_damaged |= rest.size > 0;
}

struct container_answer answer_read(struct arena *arena, const char *path,
                                    struct resymbolizer *resymbolizer)
{
    SCRATCH_ARENA(scratch);
    struct container_answer answer = {0};
    struct bytes text = {0};
    answer.is_damaged = !file_read(&scratch, NULL, path, ANSWER_LIMIT, &text, NULL);
    take_lines(arena, &answer, text, resymbolizer);
    return answer;
}

timeline answer_follow(struct arena *arena, const char *path, uint64_t *offset,
                       struct resymbolizer *resymbolizer)
{
    SCRATCH_ARENA(scratch);
    struct container_answer answer = {0};
    int fd = *offset < ANSWER_LIMIT ? file_open(NULL, path, NULL) : -1;
    if (fd < 0)
        return answer.processes;
    uint64_t end = min_u64(file_size_of(fd), ANSWER_LIMIT);
    size_t size = end - min_u64(*offset, end);
    uint8_t *text = must(arena_alloc(&scratch, size + 1));
    const uint8_t *last = memrchr(text, '\n', file_read_at(fd, *offset, text, size));
    close(fd);
    size = last ? (size_t)(last + 1 - text) : 0;
    take_lines(arena, &answer, (struct bytes){text, size}, resymbolizer);
    json_decref(answer.ending);
    bool is_over = answer.is_damaged || answer.last_event == CONTAINER_ENDED ||
                   answer.last_event == CONTAINER_SKIPPED;
    *offset = is_over ? ANSWER_LIMIT : *offset + size;
    return answer.processes;
}

struct report_advice advice_not_watched(struct arena *arena, const struct message *why,
                                        const struct message *remedy)
{
    return advice_of(MESSAGE(arena, "container-not-watched", "{why:message}", why), remedy);
}

struct report_process *crash_by_status(struct arena *arena, char *const *command, int pid,
                                       int wait_status)
{
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status)
                                          : WEXITSTATUS(wait_status) - SHELL_SIGNAL_BASE;
    if (!is_fault_signal(signal))
        return NULL;
    const struct bare_crash bare = {
        .pid = pid,
        .command = (const char *const *)command,
        .fault.signal = signal,
        .gap =
            PHRASE("only-exit-status", "only its exit status could be seen, so there is no stack"),
    };
    return bare_crash_report(arena, &bare);
}
