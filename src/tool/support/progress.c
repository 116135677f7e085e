#include "tool/support/progress.h"

#include "engine/base/writer.h"
#include "tool/support/activity.h"
#include "tool/support/clock.h"
#include "tool/support/say.h"
#include "tool/support/status_line.h"

static double pause_between_lines(const struct progress *progress)
{
    return progress->on_terminal ? 0.1 : 30;
}

bool progress_is_due(struct progress *progress)
{
    double now = monotonic_seconds();
    if (progress->next_time == 0) {
        progress->on_terminal = status_line_exists();
        progress->next_time = now + pause_between_lines(progress);
    }
    return now >= progress->next_time;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    if (!progress_is_due(progress))
        return;
    char line_buffer[512];
    struct writer line = writer_to_buffer(line_buffer, sizeof line_buffer);
    line.escapes = true;
    va_list values;
    va_start(values, format);
    writer_vprintf(&line, format, values);
    va_end(values);

    activity_make_way();
    if (progress->on_terminal)
        status_line_draw(writer_text(&line));
    else
        say("%s", writer_text(&line));
    progress->visible = progress->on_terminal;
    progress->next_time = monotonic_seconds() + pause_between_lines(progress);
}

void progress_clear(struct progress *progress)
{
    if (progress->visible)
        status_line_erase();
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
