#include "tool/support/progress.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/clock.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static double pause_between_lines(const struct progress *progress)
{
    return progress->on_terminal ? 0.1 : 30;
}

bool progress_is_due(struct progress *progress)
{
    double now = monotonic_seconds();
    if (progress->next_time == 0) {
        progress->on_terminal = isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
        progress->next_time = now + pause_between_lines(progress);
    }
    return now >= progress->next_time;
}

// A line that wrapped could not be erased.
static size_t length_that_fits(const char *line, size_t length)
{
    struct winsize window;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    size_t fitting = min_u64(length, (known ? window.ws_col : 80) - 1);
    while (fitting > 0 && (line[fitting] & 0xc0) == 0x80) // not inside a character
        fitting--;
    return fitting;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    if (!progress_is_due(progress))
        return;
    char line_buffer[512], out_buffer[600];
    struct writer line = writer_to_buffer(line_buffer, sizeof line_buffer);
    line.escapes = true;
    va_list values;
    va_start(values, format);
    writer_vprintf(&line, format, values);
    va_end(values);

    const char *text = writer_text(&line);
    struct writer out = writer_to_fd(STDERR_FILENO, out_buffer, sizeof out_buffer);
    if (progress->on_terminal) {
        writer_puts(&out, ERASE_LINE);
        writer_put(&out, text, length_that_fits(text, strlen(text)));
    } else {
        writer_printf(&out, "inquest: %s\n", text);
    }
    writer_flush(&out);
    progress->visible = progress->on_terminal;
    progress->next_time = monotonic_seconds() + pause_between_lines(progress);
}

void progress_clear(struct progress *progress)
{
    if (progress->visible && write(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE)) >= 0)
        progress->visible = false;
}

const char *duration_text(struct arena *arena, double seconds)
{
    if (seconds < 0.9995)
        return arena_printf(arena, "%.0f ms", seconds * 1e3);
    if (seconds < 99.5)
        return arena_printf(arena, "%.*f s", seconds < 9.95, seconds);
    uint64_t minutes = (uint64_t)(seconds < 1e12 ? seconds / 60 + 0.5 : 1e12 / 60);
    if (minutes < 100)
        return arena_printf(arena, "%lu min", minutes);
    return arena_printf(arena, "%lu h %lu min", minutes / 60, minutes % 60);
}
