#include "tool/support/activity.h"

#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/status_line.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool has_ticker;

static struct {
    pthread_mutex_t lock;
    unsigned depth;
    double start, quiet_until;
    bool visible;
    char text[400];
} activity = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void *tick(void *unused)
{
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
        pthread_mutex_lock(&activity.lock);
        double now = monotonic_seconds();
        if (activity.depth && now >= activity.start + 1 && now >= activity.quiet_until &&
            !is_in_background()) {
            char line[sizeof activity.text + 32];
            buffer_printf(line, sizeof line, "%d s: %s", (int)(now - activity.start),
                          activity.text);
            status_line_draw(line);
            activity.visible = true;
        }
        pthread_mutex_unlock(&activity.lock);
    }
    return NULL;
}

static void start_ticker(void)
{
    if (!status_line_exists())
        return;
    sigset_t all, old; // signals are for the threads that expect them
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread;
    has_ticker = pthread_create(&thread, NULL, tick, NULL) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void activity_begin(const char *format, ...)
{
    pthread_once(&once, start_ticker);
    if (!has_ticker)
        return;
    pthread_mutex_lock(&activity.lock);
    if (activity.depth++ == 0) {
        struct writer text = writer_to_buffer(activity.text, sizeof activity.text);
        text.escapes = true;
        va_list values;
        va_start(values, format);
        writer_vprintf(&text, format, values);
        va_end(values);
        writer_text(&text);
        activity.start = monotonic_seconds();
    }
    pthread_mutex_unlock(&activity.lock);
}

static void hide(void)
{
    if (activity.visible)
        status_line_erase();
    activity.visible = false;
}

void activity_end(void)
{
    if (!has_ticker)
        return;
    pthread_mutex_lock(&activity.lock);
    if (--activity.depth == 0)
        hide();
    pthread_mutex_unlock(&activity.lock);
}

void activity_make_way(void)
{
    if (!has_ticker)
        return;
    pthread_mutex_lock(&activity.lock);
    hide();
    activity.quiet_until = monotonic_seconds() + 0.5;
    pthread_mutex_unlock(&activity.lock);
}
