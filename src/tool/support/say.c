#include "tool/support/say.h"

#include "engine/base/writer.h"
#include "tool/support/activity.h"

#include <unistd.h>

void say(const char *format, ...)
{
    char buffer[4096];
    struct writer w = writer_to_fd(STDERR_FILENO, buffer, sizeof buffer);
    va_list values;
    va_start(values, format);
    writer_puts(&w, "inquest: ");
    writer_vprintf(&w, format, values);
    writer_puts(&w, "\n");
    va_end(values);
    activity_make_way();
    writer_flush(&w);
}
