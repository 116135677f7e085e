#include "tool/compat/reply.h"

#include "tool/support/must.h"
#include "tool/support/say.h"

#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10, CHUNK = 16 };
typedef int8_t chunk __attribute__((vector_size(CHUNK)));

struct writer reply_writer(struct arena *arena)
{
    return writer_to_fd(STDOUT_FILENO, must(arena_alloc(arena, BUFFER_SIZE)), BUFFER_SIZE);
}

void reply_flush(struct writer *out)
{
    struct error err;
    if (writer_flush(out))
        return;
    error_set_errno(&err, out->error, "cannot write the answer");
    say("%s", err.message);
    exit(EXIT_FAILURE);
}

static bool is_printable_ascii(const char *text, size_t size)
{
    chunk others = {0}, bytes;
    for (size_t i = 0; i < size && size < CHUNK; i++)
        if ((int8_t)text[i] < ' ' || text[i] == 0x7f)
            return false;
    for (size_t i = 0; i < size && size >= CHUNK; i += CHUNK) {
        memcpy(&bytes, text + min_u64(i, size - CHUNK), CHUNK);
        others |= (bytes < ' ') | (bytes == 0x7f);
    }
    uint64_t halves[2];
    memcpy(halves, &others, CHUNK);
    return !(halves[0] | halves[1]);
}

void reply_name(struct writer *out, const char *name)
{
    name = name ? name : "??";
    size_t size = strlen(name);
    if (is_printable_ascii(name, size))
        writer_put(out, name, size);
    else
        writer_printf(out, "%s", name);
}

void reply_decimal(struct writer *out, uint64_t value)
{
    char digits[20], *end = digits + sizeof digits, *start = end;
    do
        *--start = (char)('0' + value % 10);
    while (value /= 10);
    writer_put(out, start, (size_t)(end - start));
}

void reply_address(struct writer *out, uint64_t address, unsigned least_digits)
{
    char digits[18], *end = digits + sizeof digits, *start = end;
    for (; address || end - start < least_digits; address /= 16)
        *--start = "0123456789abcdef"[address % 16];
    *--start = 'x';
    *--start = '0';
    writer_put(out, start, (size_t)(end - start));
}

void reply_prefetch(const struct named_address *next, const struct named_address *end)
{
    enum { CALLS_AHEAD = 8, NAMES_AHEAD = 3 };
    if (end - next <= CALLS_AHEAD)
        return;
    __builtin_prefetch(next[CALLS_AHEAD].calls);
    __builtin_prefetch(next[CALLS_AHEAD].calls + 1);
    for (size_t i = 0; i < next[NAMES_AHEAD].call_count; i++)
        __builtin_prefetch(next[NAMES_AHEAD].calls[i].function);
}

void reply_warn_once(struct symbolizer *symbolizer, bool *warned)
{
    const char *problem = *warned ? NULL : symbolizer_problem(symbolizer);
    if (problem)
        say("%s", problem);
    *warned |= problem != NULL;
}
