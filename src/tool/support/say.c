#include "tool/support/say.h"

#include "engine/base/writer.h"
#include "tool/support/activity.h"
#include "tool/support/workflow.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    int fd; // a file, so that threads and forked workers need no lock
    pid_t owner;
    bool is_censored;
} held = {STDERR_FILENO};

void say_release(void)
{
    if (held.fd == STDERR_FILENO || held.owner != getpid())
        return;
    int fd = held.fd;
    held.fd = STDERR_FILENO;
    char part[4096];
    off_t offset = 0;
    if (held.is_censored && lseek(fd, 0, SEEK_END) > 0)
        say("its messages are left out, as they are not redacted; without 2>&1 you see them");
    ssize_t size;
    while (!held.is_censored && (size = pread(fd, part, sizeof part, offset)) > 0 &&
           (size = write(STDERR_FILENO, part, (size_t)size)) > 0)
        offset += size;
    close(fd);
}

void say_hold(void)
{
    int fd = held.owner ? -1 : memfd_create("messages", MFD_CLOEXEC);
    if (fd <= STDERR_FILENO)
        return;
    held.fd = fd;
    held.owner = getpid();
    atexit(say_release);
}

void say_censor(void)
{
    held.is_censored = true;
}

void say(const char *format, ...)
{
    char buffer[4096];
    struct writer w = writer_to_fd(held.fd, buffer, sizeof buffer);
    va_list values;
    va_start(values, format);
    writer_puts(&w, "inquest: ");
    if (workflow_is_running()) {
        char words[sizeof buffer];
        struct writer aside = writer_to_buffer(words, sizeof words);
        aside.escapes = true;
        writer_vprintf(&aside, format, values);
        workflow_put_inert(&w, words, aside.length, "\\x", "");
    } else {
        writer_vprintf(&w, format, values);
    }
    writer_puts(&w, "\n");
    va_end(values);
    activity_make_way();
    writer_flush(&w);
}

void say_message(const struct message *message)
{
    char buffer[4096];
    struct writer words = writer_to_buffer(buffer, sizeof buffer);
    message_write(&words, message);
    say("%s", writer_text(&words));
}
