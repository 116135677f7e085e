#include "tool/support/saved_text.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *plain_lines(struct arena *arena, struct bytes saved)
{
    char *text = must(arena_alloc(arena, saved.size + 2)), *end = text;
    for (struct cursor c = cursor_over(saved); cursor_left(&c); *end++ = '\n') {
        struct bytes line = text_take_line(&c);
        for (size_t at = 0, skipped; at < line.size; at += max_u64(skipped, 1)) {
            skipped = control_sequence_size((const char *)line.data + at, line.size - at, NULL);
            if (!skipped)
                *end++ = (char)line.data[at];
        }
    }
    return text;
}

static bool read_all(int fd, size_t limit, struct writer *out, struct error *err)
{
    struct text_input input = {.fd = fd};
    char part[1 << 16];
    ssize_t size = 0;
    while (out->length <= limit && (size = text_input_read(&input, part, sizeof part)) > 0)
        writer_put(out, part, (size_t)size);
    arena_release(&input.arena);
    must(!out->error);
    if (size < 0)
        return error_pass_on(err, input.problem.code, input.problem.cause);
    if (out->length > limit)
        return FAIL(err, "text-too-large", "it is larger than the limit of {limit:count} bytes",
                    limit);
    return strlen(writer_text(out)) == out->length ||
           FAIL(err, "text-has-nul", "it holds a NUL byte, so it is not text");
}

char *saved_text_read(struct arena *arena, const char *path, size_t limit, struct error *err)
{
    bool standard_input = text_equal(path, "-");
    int fd = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        FAIL_ERRNO(err, errno, "cannot-open", "cannot open {file}", path);
        return NULL;
    }
    SCRATCH_ARENA(scratch);
    struct writer saved = writer_to_arena(&scratch);
    bool ok = read_all(fd, limit, &saved, err);
    if (!standard_input)
        close(fd);
    if (ok)
        return plain_lines(arena, (struct bytes){(const uint8_t *)saved.data, saved.length});
    if (err)
        FAIL(err, "cannot-read-text", "cannot read {file=standard input}: {cause:message}",
             standard_input ? NULL : path, err->cause);
    return NULL;
}

text_lines saved_text_lines(struct arena *arena, char *text)
{
    text_lines lines = {0};
    while (text && *text)
        must_push(arena, &lines, strsep(&text, "\n"));
    return lines;
}
