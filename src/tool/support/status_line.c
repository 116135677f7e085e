#include "tool/support/status_line.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool status_line_exists(void)
{
    return isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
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

void status_line_draw(const char *text)
{
    char buffer[600];
    struct writer out = writer_to_fd(STDERR_FILENO, buffer, sizeof buffer);
    writer_puts(&out, "\r\033[K");
    writer_put(&out, text, length_that_fits(text, strlen(text)));
    writer_flush(&out);
}

void status_line_erase(void)
{
    status_line_draw("");
}
