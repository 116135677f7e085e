#include "tool/commands/drop_ins/requests.h"

#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/support/reused_arena.h"
#include "tool/support/say.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 8 << 20, // also the longest line; a longer one counts as several
    FLOOD = 4096,          // bytes at once, which no client that waits for answers sends
    FLOOD_WAIT_MS = 20,
};

static bool input_is_ready(int milliseconds)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) > 0;
}

// Waits for some input, and takes what else is coming at once. False at the end.
static bool read_some(struct text_input *input, char *buffer, size_t *size)
{
    for (size_t before = *size;;) {
        // The first read is copied, to look for a byte-order mark, so it is kept small.
        ssize_t got =
            text_input_read(input, buffer + *size, input->has_begun ? BUFFER_SIZE - *size : FLOOD);
        if (got < 0) {
            say("cannot read standard input: %s",
                message_text(&input->arena, input->problem.cause));
            exit(EXIT_FAILURE);
        }
        if (got == 0)
            return false;
        *size += (size_t)got;
        if (*size >= BUFFER_SIZE || !input_is_ready(*size - before < FLOOD ? 0 : FLOOD_WAIT_MS))
            return true;
    }
}

static char *trimmed(struct bytes line)
{
    char *start = (char *)line.data, *end = start + line.size;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    while (*start == ' ' || *start == '\t')
        start++;
    return start;
}

static struct request_batch split_lines(struct arena *arena, char *text, size_t size)
{
    VECTOR(char *) lines = {0};
    for (struct cursor c = cursor_over((struct bytes){(uint8_t *)text, size}); cursor_left(&c);) {
        char *line = trimmed(text_take_line(&c));
        must_push(arena, &lines, line);
    }
    return (struct request_batch){.lines = lines.items, .count = lines.count, .arena = arena};
}

void requests_serve(char **arguments, size_t count, batch_handler *handle, void *context)
{
    SCRATCH_ARENA(arena);
    if (count) {
        handle(context,
               (struct request_batch){.lines = arguments, .count = count, .arena = &arena});
        return;
    }
    struct reused_arena batch_arena = {0};
    char *buffer = must(arena_alloc(&arena, BUFFER_SIZE + 2));
    struct text_input input = {.fd = STDIN_FILENO};
    size_t size = 0;
    for (bool more = true; more;) {
        more = read_some(&input, buffer, &size);
        const char *newline = memrchr(buffer, '\n', size);
        size_t whole = newline ? (size_t)(newline + 1 - buffer) : 0;
        if (!more || (!newline && size >= BUFFER_SIZE))
            whole = size;
        if (whole)
            handle(context, split_lines(reused_arena_begin(&batch_arena), buffer, whole));
        memmove(buffer, buffer + whole, size -= whole);
    }
    reused_arena_release(&batch_arena);
}

// 16 or more for what is no digit. A table, since branches on random digits are mispredicted.
static unsigned digit_value(char c)
{
    static const uint8_t plus_one[256] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, //
        ['A'] = 11, 12, 13, 14, 15, 16,              //
        ['a'] = 11, 12, 13, 14, 15, 16,
    };
    return plus_one[(uint8_t)c] - 1U;
}

bool request_number(const char *word, unsigned base, uint64_t *out)
{
    if (word[0] == '0' && (word[1] == 'x' || word[1] == 'X')) {
        word += 2;
        base = 16;
    } else if (base == 0) {
        base = word[0] == '0' ? 8 : 10;
    }
    uint64_t value = 0;
    bool overflows = false;
    const char *at = word;
    for (unsigned digit; (digit = digit_value(*at)) < base; at++) {
        overflows |= __builtin_mul_overflow(value, base, &value);
        overflows |= __builtin_add_overflow(value, digit, &value);
    }
    *out = overflows ? UINT64_MAX : value;
    return at > word && !*at;
}

bool request_symbol(struct module *module, const char *word, uint64_t *out)
{
    SCRATCH_ARENA(scratch);
    const char *plus = strchrnul(word, '+');
    uint64_t offset = 0;
    struct symbol symbol;
    bool may_be_name = *word == '_' || *word == '*' || (unsigned)((*word | 0x20) - 'a') < 26;
    if (!may_be_name || (*plus && !request_number(plus + 1, 0, &offset)) ||
        !module_symbol_named(module, must(arena_strndup(&scratch, word, (size_t)(plus - word))),
                             &symbol))
        return false;
    *out = symbol.address + offset;
    return true;
}
