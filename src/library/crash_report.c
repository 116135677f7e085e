#include "library/crash_report.h"

#include "engine/base/create.h"
#include "engine/base/exhaustion.h"
#include "engine/report/render.h"
#include "library/backstop.h"
#include "library/descriptors.h"
#include "library/host.h"
#include "library/inspection.h"
#include "library/markup.h"
#include "library/side_stack.h"
#include "library/stop_threads.h"
#include "library/watchdog.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOTICE_TIMEOUT_MS = 1000,
    POLL_SLICE_MS = 100,
    READER_WAIT_MS = 2000,
    WRITE_TIMEOUT_MS = 3000,
    SLOW_BYTES_PER_MS = 10,
    BACKSTOP_DELAY_MS = 2000
};

struct crash {
    struct self_inspection inspection;
    const struct crash_settings *settings;
    const siginfo_t *info;
    int fd;
    const char *problem;
    struct vectors vectors;
};

// False for a full pipe that nobody reads, or a terminal that is stopped.
static bool is_writable(int fd, int timeout_ms)
{
    struct pollfd output = {.fd = fd, .events = POLLOUT};
    uint64_t since = clock_ms();
    int ready;
    while ((ready = poll(&output, 1, (int)min_u64(timeout_ms, POLL_SLICE_MS))) == 0 ||
           (ready < 0 && errno == EINTR))
        if (clock_ms() - since >= (uint64_t)timeout_ms)
            return false;
    return true;
}

PRINTF_LIKE(1, 2) static void tell(const char *format, ...)
{
    char buffer[512];
    if (!is_writable(STDERR_FILENO, 0))
        return;
    struct writer out = writer_to_fd(STDERR_FILENO, buffer, sizeof buffer);
    va_list values;
    va_start(values, format);
    writer_puts(&out, "inquest: ");
    writer_vprintf(&out, format, values);
    writer_puts(&out, "\n");
    va_end(values);
    writer_flush(&out);
}

static int open_output(const struct crash_settings *settings)
{
    if (!settings->path[0])
        return settings->options.fd;
    char buffer[PATH_LIMIT];
    struct writer path = writer_to_buffer(buffer, sizeof buffer);
    for (const char *at = settings->path; *at; at++) {
        if (at[0] == '%' && at[1] == 'p')
            writer_printf(&path, "%d", getpid());
        else
            writer_put(&path, at, 1);
        at += at[0] == '%' && (at[1] == 'p' || at[1] == '%');
    }
    struct error err;
    int fd = file_create(writer_text(&path), O_WRONLY | O_APPEND | O_NONBLOCK, &err);
    if (fd >= 0)
        return fd;
    if (err.code)
        FAIL_ERRNO(&err, err.code, "library-report-unwritable",
                   "cannot write the report to {path:text}", buffer);
    struct writer cause = writer_to_buffer(buffer, sizeof buffer);
    message_write(&cause, err.cause);
    tell("%s", writer_text(&cause));
    return STDERR_FILENO;
}

static void flush(void *writer)
{
    writer_flush(writer);
}

void crash_report_write(int fd, struct arena *arena, struct report_process *process, unsigned flags)
{
    struct report report;
    struct writer text = writer_to_arena(arena);
    char *folder = arena_alloc(arena, PATH_LIMIT);
    report_sign(arena, process);
    report_init(arena, &report, 0);
    vector_push(arena, &report.processes, process);
    text.escapes = true;
    if (flags & INQUEST_JSON)
        fields_put(&(struct json){.out = &text}, NULL, &report_shape, &report);
    else
        report_write_text(
            &text, &report,
            &(struct text_style){
                .all_threads = flags & INQUEST_ALL_THREADS,
                .full = flags & INQUEST_FULL,
                .no_headline = !process->crash, // it would count only the calling thread
                .folder = folder && current_folder(folder, PATH_LIMIT) ? folder : NULL,
            });
    struct writer out = writer_to_fd(fd, text.data, text.length);
    out.length = text.length;
    watchdog_call(flush, &out, WRITE_TIMEOUT_MS + out.length / SLOW_BYTES_PER_MS);
}

static void prepare(struct self_inspection *inspection)
{
    const struct crash *crash = CONTAINER_OF(inspection, struct crash, inspection);
    struct self *self = &inspection->self;
    self->snapshot.fault = fault_from_siginfo(
        arch_of_host(), (struct bytes){(const uint8_t *)crash->info, sizeof *crash->info});
    self_add_names(self);
}

static bool gather(struct self_inspection *inspection)
{
    const struct crash *crash = CONTAINER_OF(inspection, struct crash, inspection);
    struct self *self = &inspection->self;
    unsigned flags = crash->settings->options.flags;
    // The threads wait only between the runtime's hooks, which may need a lock that one holds.
    if (flags & INQUEST_ALL_THREADS)
        stop_threads_collect(&self->arena, &self->snapshot);
    bool is_gathered =
        analysis_gather(&inspection->analysis, &self->arena, self->space, flags & INQUEST_FULL);
    if (runtime_has_locking_hooks())
        stop_threads_resume();
    return is_gathered;
}

static void write_markup(void *data)
{
    const struct crash *crash = data;
    markup_write(crash->fd, &crash->inspection.thread.registers);
}

static void write_everything(void *data)
{
    struct crash *crash = data;
    struct self_inspection *inspection = &crash->inspection;
    unsigned flags = crash->settings->options.flags;
    crash->fd = STDERR_FILENO;
    if (flags & INQUEST_JSON && is_writable(crash->fd, 0))
        watchdog_call(write_markup, crash, WRITE_TIMEOUT_MS);
    crash->fd = open_output(crash->settings);
    if (!is_writable(crash->fd, READER_WAIT_MS))
        return;
    if (!(flags & INQUEST_JSON))
        watchdog_call(write_markup, crash, WRITE_TIMEOUT_MS);
    exhaustion_take();
    if (!inspection_run(inspection)) {
        crash->problem = "ran out of memory";
        return;
    }
    inspection_print_values(inspection);
    struct arena *arena = &inspection->self.arena;
    struct report_process *process = inspection->analysis.process;
    const struct message *lacking = exhausted_resource(exhaustion_take());
    if (lacking)
        ADD_GAP(&inspection->analysis, "process-out-of-resource",
                "the process was out of {resource:message}, so names may be missing", lacking);
    crash_report_write(crash->fd, arena, process, flags);
    if (exhaustion_take())
        crash->problem = "ran out of memory";
}

static void tell_problem(void *data)
{
    tell("the crash report %s; `inquest symbolize` can name the raw addresses",
         ((const struct crash *)data)->problem);
}

static void write_watched(void *data)
{
    struct crash *crash = data;
    bool has_watchdog = watchdog_start();
    if (runtime_is_described() || !has_watchdog || !watchdog_keeps_time())
        backstop_start(crash->info->si_signo,
                       min_u64(crash->settings->options.timeout_ms, UINT32_MAX) +
                           BACKSTOP_DELAY_MS);
    enum call_outcome outcome =
        watchdog_call(write_everything, crash, crash->settings->options.timeout_ms);
    if (outcome != CALL_RETURNED)
        crash->problem = outcome == CALL_HUNG ? "took too long" : "met a second fault";
    if (crash->problem)
        watchdog_call(tell_problem, crash, NOTICE_TIMEOUT_MS);
    backstop_stop();
    if (has_watchdog)
        watchdog_stop();
    if (crash->settings->path[0] && crash->fd > STDERR_FILENO)
        close(crash->fd);
    self_close(&crash->inspection.self);
}

static void suspend(void)
{
    int pid = getpid();
    syscall(SYS_prctl, (long)PR_SET_PTRACER,
            PR_SET_PTRACER_ANY); // where Yama lets only a parent attach
    tell("process %d is suspended: `gdb -p %d` looks into it, and `kill -CONT %d` lets it go on",
         pid, pid, pid);
    syscall(SYS_tgkill, (long)pid, (long)thread_id(), (long)SIGSTOP);
    syscall(SYS_prctl, (long)PR_SET_PTRACER, 0L);
}

struct report_request {
    const struct crash_settings *settings;
    const siginfo_t *info;
    const void *context;
};

static void report_on_side_stack(void *data)
{
    const struct report_request *request = data;
    struct crash crash = {
        .inspection = {.is_dying = true, .prepare = prepare, .gather = gather},
        .settings = request->settings,
        .info = request->info,
    };
    thread_from_context(request->context, &crash.inspection.thread, &crash.vectors);
    crash.inspection.thread.id = thread_id();
    descriptors_run(write_watched, &crash, request->settings->options.fd);
    if (request->settings->options.flags & INQUEST_SUSPEND)
        suspend();
}

void crash_report(const struct crash_settings *settings, const siginfo_t *info, const void *context)
{
    if (!side_stack_run(
            report_on_side_stack,
            &(struct report_request){.settings = settings, .info = info, .context = context}))
        tell("there is no memory for a crash report");
}
