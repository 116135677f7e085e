#include "tool/support/workflow.h"

#include "engine/base/text.h"

#include <ctype.h>
#include <stdlib.h>

bool workflow_is_running(void)
{
    return text_equal(getenv("GITHUB_ACTIONS"), "true");
}

void workflow_put_inert(struct writer *out, const char *text, size_t size, const char *before,
                        const char *after)
{
    size_t on_line = 0; // leading blanks aside
    char last = 0, before_last = 0;
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if ((c == ':' && last == ':' && on_line == 1) ||
            (c == '[' && last == '#' && before_last == '#')) {
            writer_printf(out, "%s%02x%s", before, c, after);
        } else {
            writer_put(out, &c, 1);
        }
        if (!isascii(c)) // the runner trims Unicode's blanks too, and may skip what has no width
            continue;
        on_line = c == '\n' || c == '\r' ? 0 : on_line + (on_line || !isspace(c));
        before_last = last;
        last = c;
    }
}
